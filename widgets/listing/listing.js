// A program of several lines: its listing, its tensors under one cursor, and the tabs.
// A line opens in the workbench, and a backward pass in this same view.

import { chooser, el, painted, pieces, redraw } from "../dom.js";
import { frame } from "../frame.js";
import { code } from "../parts/code.js";
import { fusionFacts } from "../parts/fusion.js";
import { numberField, said } from "../parts/summary.js";
import { tabs, TITLES, workbench } from "../workbench.js";
import { costPane } from "./cost.js";
import { flowPicture } from "./flow.js";
import { listingLines } from "./lines.js";

/** @param {HTMLElement} host @param {string} css @param {[Listing, ListingChoices]} data */
export function mount(host, css, [listing, choices]) {
  programView(frame(host, css).appendChild(el(".picture")), listing, choices);
}

/**
 * @param {HTMLElement} root @param {Listing} listing
 * @param {ListingChoices} choices which this keeps up to date, so that it can be drawn again
 * @param {object} [host] what a lab adds
 * @param {Kernel | null} [host.kernel] answers "line", "backward", "fusion" and "cuda", for what the data lacks
 * @param {typeof listingLines | null} [host.lines] makes the listing; null for none
 * @param {(line: number | null) => void} [host.onLine] hears which line the cursor is on
 * @param {() => void} [host.onChoice] hears that `choices` has changed
 * @returns {{open: (line: number | null) => void}}
 */
export function programView(root, listing, choices, host = {}) {
  const { kernel = null, lines = listingLines, onLine, onChoice } = host;
  const rows = listing.lines.filter((line) => typeof line !== "string");
  const table = lines?.(listing.lines, (opened) => choose({ opened }));
  const header = table ? [el("header", {}, table.element)] : [];
  const pane = el("section.pane", { role: "tabpanel" });
  /** The line of the pinned cursor, which the loops and the code are for. */
  let chosen = rows[rows.length - 1];
  /** @type {Point} */
  let point = {};
  /** The cursor of that line's loops. @type {Cursor | null} */
  let inPane = null;
  /** @type {HTMLElement | null} */
  let stage = null;
  /** @type {ReturnType<typeof flowPicture> | null} */
  let picture = null;

  /** @param {Partial<ListingChoices>} changes */
  function choose(changes) {
    Object.assign(choices, changes);
    draw();
    onChoice?.();
  }

  /** @param {number | null} line */
  function mark(line) {
    table?.mark(line);
    onLine?.(line);
  }

  /** @param {number | null} number @param {Point | null} pinned */
  function follow(number, pinned) {
    mark(number);
    if (!pinned) return;
    const line = rows.find((row) => row.number === number);
    const moved = line !== chosen;
    if (line) [chosen, point] = [line, pinned];
    if (!stage) return; // it is still being drawn
    if (line && !moved) inPane?.pin(point);
    else if (line && !["gradient", "diagram"].includes(choices.pane)) drawPane();
    onChoice?.();
  }

  /** @type {Set<object>} */
  const asked = new Set();
  /** In place of a part that the data lacks. A kernel is asked to add it.
   * @param {(Line | Backward | Listing | typeof cuda) & {refusal?: string}} owner @param {string} action @param {number | string} which */
  function missing(owner, action, which) {
    if (owner.refusal) return el("p.hint", {}, owner.refusal);
    if (kernel && !asked.has(owner)) {
      asked.add(owner);
      kernel.ask(action, which).then((more) => more && Object.assign(owner, more) && drawPart());
    }
    return el("p.hint", {}, kernel ? "Working…" : listing.absent);
  }

  /** A part arrives at any time, and must leave a half-typed size alone. */
  function drawPart() {
    if (pane.isConnected && !choices.backward) drawPane();
    else draw();
  }

  /** @param {Partial<ListingChoices>} closed @param {string} words @param {HTMLElement[]} content */
  function opened(closed, words, content) {
    const props = { "data-key": "back", onclick: () => choose(closed) };
    const back = el("button", props, "← Back to the program");
    return [el(".way-back", {}, back, el("span.quiet", {}, words)), ...content];
  }

  /** @param {Line} line */
  function lineView(line) {
    mark(line.number);
    const inside = el(".picture");
    const start = line === chosen ? point : {};
    if (line.bench)
      workbench(inside, line.bench, { pane: "loops", gradient: 0, rung: "" }, start, null);
    else inside.append(el("section.stage", {}, missing(line, "line", line.number)));
    const words = `Line ${line.number + 1} on its own, with the values that it reads.`;
    return [...header, ...opened({ opened: null }, words, [inside])];
  }

  function gradient() {
    const place = Math.min(choices.gradient, listing.gradients.length - 1);
    return { place, entry: /** @type {Backward | undefined} */ (listing.gradients[place]) };
  }

  /** @param {Backward} entry @param {Listing} backward */
  function backwardView({ name }, backward) {
    const inner = el(".picture");
    programView(inner, backward, (choices.within ??= { pane: "", gradient: 0 }));
    return opened({ backward: false }, `The backward pass for ${name}.`, [inner]);
  }

  function gradientPane() {
    const { place, entry } = gradient();
    if (!entry) return [el("p.hint", {}, listing.noGradient)];
    const names = listing.gradients.map(({ name }) => name);
    const top = chooser("For", names, place, (gradient) => choose({ gradient, within: undefined }));
    if (!entry.listing) return [top, missing(entry, "backward", entry.name)];
    const open = () => choose({ backward: true });
    if (entry.listing.flow) {
      top.append(
        el("button.open", { "data-key": "open", onclick: open }, "Open with the cursor →"),
      );
    }
    const { element } = listingLines(entry.listing.lines, null);
    return [top, element, el("p.quiet", {}, entry.remark)];
  }

  function linePane() {
    const top = el(
      "p.for-line",
      {},
      el("span.quiet", {}, `Line ${chosen.number + 1}: `),
      el("code", {}, pieces(chosen.text)),
    );
    if (!chosen.bench) return [top, missing(chosen, "line", chosen.number)];
    const inner = el("");
    inPane = workbench(
      inner,
      chosen.bench,
      { pane: choices.pane, gradient: 0, rung: choices.rung ?? "", bare: true },
      point,
      null,
    );
    return [top, inner];
  }

  function costs() {
    const facts = listing.fusion && fusionFacts(listing.fusion);
    if (facts) picture?.showTiles(listing.fusion ?? null, facts.mark);
    const none = "Fusion changes nothing here: each step is a kernel of its own.";
    const instead = () =>
      listing.fusion === null ? el("p.hint", {}, none) : missing(listing, "fusion", "");
    return costPane(listing, facts ? facts.element : instead(), kernel?.get("timing").bars);
  }

  /** The fused kernel that has the line, or else the line's own. */
  function cpuCode() {
    const { fusion } = listing;
    if (fusion === undefined && kernel) return [missing(listing, "fusion", "")];
    const fused = fusion?.kernels.find((x) => x.source && x.lines.includes(chosen.number));
    if (!fusion || !fused) return linePane();
    picture?.showTiles(fusion);
    const [number, lines] = fused.cells.map(pieces);
    const top = el(
      "p.for-line.quiet",
      {},
      "Kernel ",
      number,
      ", which has line",
      fused.lines.length > 1 && "s",
      " ",
      lines,
      ":",
    );
    const source = code(fused.source, listing.colours, "The source that the cpu backend runs");
    return [top, source.element];
  }

  /** @type {{source?: string}} */
  const cuda = {};
  /** One line's threads, or in a lab the fused kernels of all the lines. */
  function gpuCode() {
    if (!kernel) return linePane();
    const names = ["This line", "The whole program"];
    const top = chooser("For", names, Number(!!choices.whole), (n) => choose({ whole: n > 0 }));
    if (!choices.whole) return [top, ...linePane()];
    if (!cuda.source) return [top, missing(cuda, "cuda", "")];
    return [top, code(cuda.source, listing.colours, "The source that cuda runs").element];
  }

  function drawPane() {
    inPane = null;
    picture?.showTiles(null);
    if (!choices.pane) return;
    pane.setAttribute("aria-label", TITLES[choices.pane]);
    if (choices.pane === "diagram") redraw(pane, costs());
    else if (choices.pane === "cpu") redraw(pane, ...cpuCode());
    else if (choices.pane === "gpu") redraw(pane, ...gpuCode());
    else redraw(pane, ...(choices.pane === "gradient" ? gradientPane() : linePane()));
  }

  function whole() {
    const { flow, sizes, colours } = listing;
    picture ??= flow && flowPicture(flow, choices, follow, kernel);
    stage ??= el("section.stage", {}, picture?.element);
    mark(chosen.number);
    const chips = sizes.map(([label, size]) => {
      /** @param {string} text */
      const resize = (text) => kernel?.ask("resize", label, text);
      const field = kernel && Number(size) >= 0 && numberField(`Size of ${label}`, size, resize);
      return el("li.chip", {}, painted(label, colours), field || size);
    });
    drawPane();
    const titles = { ...TITLES, diagram: "Cost" };
    const below = [tabs({ choices, choose }, titles), ...(choices.pane ? [pane] : [])];
    return [...header, said(listing, chips, choices, kernel), ...(flow ? [stage] : []), ...below];
  }

  function draw() {
    const line = rows.find(({ number }) => number === choices.opened);
    const { entry } = gradient();
    const focused = root.querySelector(":focus")?.getAttribute("data-key");
    if (line) redraw(root, ...lineView(line));
    else if (choices.backward && entry?.listing)
      redraw(root, ...backwardView(entry, entry.listing));
    else redraw(root, ...whole());
    if (!focused || root.querySelector(":focus")) return;
    const again = root.querySelector(`[data-key="${CSS.escape(focused)}"]`);
    const next = again ?? root.querySelector(".way-back button, .row.current, .tab");
    if (next instanceof HTMLElement) next.focus({ preventScroll: true });
  }

  draw();
  return { open: (line) => choose({ opened: line }) };
}
