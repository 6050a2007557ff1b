// The steps that made a tensor, with the backward pass beside them. A step opens in the workbench.

import { el, when } from "./dom.js";
import { frame } from "./frame.js";
import { savedWorkbench } from "./page.js";

/** @param {HTMLElement} host @param {string} css @param {Graph} graph */
export function mount(host, css, graph) {
  const steps = graph.rows.map((row) => (typeof row === "string" ? undefined : row));
  const rows = graph.rows.map((row, n) =>
    typeof row === "string"
      ? el(".graph-gap.quiet", {}, row)
      : step(row, steps[n - 1], steps[n + 1]),
  );
  const goesBack = steps.some((row) => row?.contributions.length);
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

/** @param {GraphStep} row @param {GraphStep} [above] @param {GraphStep} [below] */
function step(row, above, below) {
  const sideways = row.operands.filter((operand) => operand.number !== above?.number);
  const joined = below?.operands.some((operand) => operand.number === row.number);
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
    if (!opened.firstChild) opened.append(el(".card", {}, inside(row)));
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
    el(`.graph-edge${when("graph-joined", joined)}`, {}, el("code", {}, row.shape)),
  );
}

/** @param {GraphOperand} operand */
function incoming(operand) {
  return el(
    ".graph-operand",
    {},
    el(`code.graph-name${when("graph-given", operand.given)}`, {}, operand.name),
    el("code.graph-arrow", {}, operand.shape),
  );
}

/** @param {GraphStep} row */
function inside({ bench, opens, number, remark }) {
  if (bench) return savedWorkbench(bench, { pane: "loops", gradient: 0, rung: "" });
  if (opens) return `This page does not hold that step. Use graph[${number}].`;
  return remark || "There are no loops to show for these sizes.";
}
