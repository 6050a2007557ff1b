// The steps that made a tensor, with the backward pass beside them. A step opens in the workbench.

import { el, pieces, when } from "./dom.js";
import { frame } from "./frame.js";
import { workbench } from "./workbench.js";

/**
 * @typedef {{number: number, name: string, shape: string, given: boolean}} GraphOperand
 * @typedef {object} GraphStep
 * @property {number} number @property {string} name @property {string} call
 * @property {string} shape @property {string} kind @property {string} cost
 * @property {string} formula @property {string} remark @property {boolean} opens
 * @property {GraphOperand[]} operands @property {string[]} contributions @property {View | null} bench
 * @typedef {GraphStep | {gap: string}} GraphRow
 */

/**
 * @param {HTMLElement} host @param {string} css
 * @param {{title: string, summary: string, backward: string, rows: GraphRow[]}} graph
 */
export function mount(host, css, graph) {
  const rows = graph.rows.map((row, n) =>
    "gap" in row
      ? el(".graph-gap.quiet", {}, `… ${row.gap}`)
      : step(row, graph.rows[n - 1], graph.rows[n + 1]),
  );
  const goesBack = graph.rows.some((row) => "contributions" in row && row.contributions.length);
  frame(host, css).append(
    el(
      `.graph${when("graph-forward", !goesBack)}`,
      {},
      el("p", {}, el("b", {}, graph.title), " ", el("span.quiet", {}, graph.summary)),
      el(
        ".graph-row.graph-heads.quiet",
        {},
        el("span", {}),
        el("span", {}, "Forward. Click a step to open it."),
        el("span", {}, goesBack ? graph.backward : ""),
      ),
      rows,
      goesBack ? "" : el("p.quiet", {}, graph.backward),
    ),
  );
}

/** @param {GraphRow | undefined} from @param {GraphRow | undefined} to */
function feeds(from, to) {
  if (!from || !to || "gap" in from || "gap" in to) return false;
  return to.operands.some((operand) => operand.number === from.number);
}

/**
 * @param {GraphStep} row @param {GraphRow | undefined} above @param {GraphRow | undefined} below
 */
function step(row, above, below) {
  const fromAbove = above && "number" in above ? above.number : -1;
  const sideways = row.operands.filter((operand) => operand.number !== fromAbove);
  const opened = el(".graph-opened", {});
  opened.hidden = true;
  const box = el(
    `button.graph-step.graph-${row.kind}`,
    { type: "button", "aria-expanded": "false" },
    el(
      "span.graph-call",
      {},
      el("code", {}, el("b", {}, row.name), ` = ${row.call}`),
      el("span.graph-kind", {}, row.kind),
    ),
    el("code.graph-formula.quiet", {}, row.formula),
    el("span.quiet", {}, [row.cost, row.remark].filter(Boolean).join(". ")),
  );
  box.addEventListener("click", () => {
    if (!opened.firstChild) fill(opened, row);
    opened.hidden = !opened.hidden;
    box.setAttribute("aria-expanded", String(!opened.hidden));
  });
  return el(
    ".graph-row",
    {},
    el(".graph-operands", {}, sideways.map(incoming)),
    box,
    el(
      ".graph-back",
      {},
      row.contributions.map((formula) => el("code", {}, formula)),
    ),
    opened,
    el(`.graph-edge${feeds(row, below) ? ".graph-joined" : ""}`, {}, el("code", {}, row.shape)),
  );
}

/** @param {GraphOperand} operand */
function incoming(operand) {
  return el(
    ".graph-operand",
    {},
    el(`code.graph-name${operand.given ? ".graph-given" : ""}`, {}, operand.name),
    el("code.graph-arrow", {}, operand.shape),
  );
}

/** @param {HTMLElement} opened @param {GraphStep} row */
function fill(opened, row) {
  const [inside, picture] = [el(".card", {}), el(".picture", {})];
  opened.append(inside);
  if (row.bench) {
    inside.append(el("header", {}, el("code.spec", {}, pieces(row.bench.spec))), picture);
    workbench(picture, row.bench, { pane: "loops", gradient: 0, rung: "" }, {}, null);
  } else if (row.opens)
    inside.append(`This page does not hold that step. Use graph[${row.number}].`);
  else inside.append(row.remark || "There are no loops to show for these sizes.");
}
