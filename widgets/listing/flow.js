// A program's tensors from left to right, with one cursor through all of them.

import { chooser, el, pieces, redraw, when } from "../dom.js";
import { cellNumber, positionsOf } from "../model/space.js";
import { editInPlace } from "../parts/grid.js";
import { arrowTarget, tables } from "../parts/table.js";
import { arithmetic } from "./arithmetic.js";
import { facetsAcross, heatMaps } from "./heat.js";
import { placeOf, Reach, volume } from "./reach.js";
import { sentence } from "./sentence.js";
import { tileAt } from "./tile.js";

const MOST_NUMBERS = 160; // in a tensor that is drawn as numbers unless the reader says otherwise
const MOST_ROWS = 16; // of such a tensor
const MOST_ON_REQUEST = 1100;
const MOST_TRIES = 16;
const COLUMNS = 9; // of numbers, in the facets that stand side by side

/** @typedef {import("./arithmetic.js").Spot} Spot */

/**
 * @param {Flow} flow @param {FlowChoices} choices which this keeps up to date
 * @param {(line: number | null, pinned: Point | null) => void} onMove
 *   hears of the cursor's line, and where it is pinned, of the values of its labels
 * @param {Kernel | null} kernel with which an input's cells can be edited
 * @returns {{element: HTMLElement, showTiles: (fusion: Fusion | null, hear?: (kernel: number) => void) => void}}
 */
export function flowPicture(flow, choices, onMove, kernel) {
  const { tensors } = flow;
  const reach = new Reach(flow);
  const plain = flow.steps.some((step) => step.unmasked) ? new Reach(flow, false) : null;
  const drawn = [...tensors.keys()].filter((n) => !tensors[n].inner);
  const shown = tensors.map((tensor) => (tensor.inner ? [] : placesShown(tensor)));
  const [row, sum, parts] = [el(".tensors"), el(".sum"), el(".parts.quiet")];
  const [said, switches] = [el("p.hint", { "aria-live": "polite" }), el(".switch")];
  /** @type {Map<number, Drawing>} */
  const drawings = new Map();
  const inFlight = el("p.in-flight");
  const fates = new Map(drawn.map((n) => [n, el("span.fate")]));
  /** @type {Map<number, InTile>} */
  const inTile = new Map();
  /** While this is set, the tile is drawn too. @type {Fusion | null} */
  let fusion = null;
  /** @type {((kernel: number) => void) | undefined} */
  let onKernel;
  let pinned = opening();
  let current = "";

  /** The cell that was chosen, if it is still there, or else one in the middle of the result. */
  function opening() {
    const [name, cell] = choices.spot ?? ["", []];
    const tensor = drawn.find((n) => tensors[n].buffer === name) ?? -1;
    const fits = tensors[tensor]?.shape.length === cell.length;
    return fits && cellNumber(tensors[tensor], cell) >= 0 ? { tensor, cell } : telling(flow.result);
  }

  /** The middle cell, or one near it that depends on more than nothing. @param {number} tensor */
  function telling(tensor) {
    const start = middle(tensor);
    const from = start ? cellNumber(tensors[tensor], start.cell) : 0;
    for (let n = 0; n < Math.min(shown[tensor].length, MOST_TRIES); n++) {
      const at = (from + n) % shown[tensor].length;
      const sources = reach.sources(tensor, shown[tensor][at]);
      if (sources.some((lit, other) => other !== tensor && lit.includes(1))) {
        return { tensor, cell: positionsOf(tensors[tensor], at) };
      }
    }
    return start;
  }

  /** @param {number} tensor @returns {Spot | null} */
  function middle(tensor) {
    if (!shown[tensor]?.length) return null;
    return { tensor, cell: tensors[tensor].positions.map((along) => along[along.length >> 1]) };
  }

  /** @param {Spot | null} spot */
  function move(spot) {
    if (!spot || JSON.stringify(spot) === current) return;
    current = JSON.stringify(spot);
    const tensor = tensors[spot.tensor];
    const place = placeOf(spot.cell, tensor.held);
    const [sources, fed] = [reach.sources(spot.tensor, place), reach.fed(spot.tensor, place)];
    placeTile(spot);
    for (const [n, drawing] of drawings) {
      const now = n === spot.tensor ? cellNumber(tensor, spot.cell) : -1;
      drawing.light(
        now,
        (at) => Boolean(sources[n][shown[n][at]] | fed[n][shown[n][at]]),
        inTile.get(n),
      );
    }
    const spelled = arithmetic(flow, spot);
    sum.replaceChildren(...spelled.main);
    parts.replaceChildren(...spelled.parts);
    const every = plain?.sources(spot.tensor, place) ?? sources;
    const masked = Boolean(reach.masked[spot.tensor][place]);
    said.textContent = flow.excuse || sentence(flow, spot.tensor, { sources, fed, every, masked });
    onMove(tensor.lines.at(-1) ?? null, null);
  }

  /** @param {Spot} spot */
  function placeTile({ tensor, cell }) {
    const tile = fusion && tileAt(fusion, tensors[tensor].buffer, cell);
    if (tile) onKernel?.(tile.kernel);
    if (tile?.text && tile.text === inFlight.textContent) return;
    inFlight.textContent = tile?.text ?? "";
    inTile.clear();
    if (!tile) return;
    for (const n of drawn) {
      const outside = fates.get(n)?.textContent ? "absent" : "";
      const held = shown[n].map((_, at) =>
        tile.holds(tensors[n].buffer, positionsOf(tensors[n], at)),
      );
      inTile.set(
        n,
        held.map((on) => (on ? "held" : outside)),
      );
    }
  }

  /** @param {Spot | null} spot */
  function pin(spot) {
    if (!spot) return;
    move((pinned = spot));
    choices.spot = [tensors[spot.tensor].buffer, spot.cell];
    onMove(tensors[spot.tensor].lines.at(-1) ?? null, labelsAt(flow, spot));
  }

  /** @param {number} n */
  function figure(n) {
    const tensor = tensors[n];
    const masked = shown[n].map((place) => Boolean(reach.masked[n][place]));
    const most = { auto: MOST_NUMBERS, numbers: MOST_ON_REQUEST, heat: 1 }[choices.look ?? "auto"];
    const tall = most === MOST_NUMBERS && (tensor.positions.at(-2)?.length ?? 1) > MOST_ROWS;
    const drawing = (masked.length > most || tall ? heatMaps : numbers)(tensor, masked);
    drawings.set(n, drawing);
    /** @param {number} at */
    const spotAt = (at) => (at < 0 ? null : { tensor: n, cell: positionsOf(tensor, at) });
    const editable = kernel?.get("status").inputs.includes(tensor.buffer);
    /** @param {number} at */
    function edit(at) {
      const cell = editable && drawing.element.querySelector(`td[data-at="${at}"]`);
      const home = drawing.element.parentElement;
      if (!(cell instanceof HTMLElement) || !home) return;
      const position = positionsOf(tensor, at);
      editInPlace(cell, home, (text) => kernel?.ask("edit", tensor.buffer, position, text));
    }
    /** @param {KeyboardEvent} event */
    function onkeydown(event) {
      const from = pinned?.tensor === n ? pinned : middle(n);
      if (event.key === "Enter" && from) {
        event.preventDefault();
        return edit(cellNumber(tensor, from.cell));
      }
      const grid = { ...tensor, across: 1, texts: masked.map(String) };
      const at = from && arrowTarget(event.key, cellNumber(tensor, from.cell), grid, () => true);
      if (at === null) return;
      event.preventDefault();
      pin(spotAt(at));
    }
    const part = tensor.positions.some((along, axis) => along.length < tensor.shape[axis]);
    return el(
      "figure.tensor",
      {
        tabindex: 0,
        "aria-label": `${tensor.name}. Arrow keys move the cursor.${editable ? " Enter edits a cell." : ""}`,
        "data-name": tensor.name,
        "data-key": `tensor ${n}`,
        onpointermove: (event) => move(spotAt(drawing.at(event))),
        onpointerleave: () => move(pinned),
        onclick: (event) => pin(spotAt(drawing.at(event))),
        onfocus: ({ target }) =>
          target.matches(":focus-visible") && pinned?.tensor !== n && pin(middle(n)),
        onkeydown,
        ondblclick: (event) => edit(drawing.at(event)),
      },
      el(
        "figcaption",
        {},
        el("b", {}, pieces(tensor.heading)),
        el("span.quiet", {}, ` ${tensor.shape.join(" × ") || "scalar"}`),
        part && el("span.mark", {}, `${tensor.positions.map((x) => x.length).join(" × ")} shown`),
        tensor.mark && el("span.mark.stand-in", {}, tensor.mark),
        fates.get(n),
      ),
      drawing.element,
    );
  }

  function draw() {
    const groups = columns(flow).map((column) => {
      const { lines } = tensors[column[0]];
      const number = el("span.quiet", {}, lines.map((line) => line + 1).join(", "));
      const arrow = lines.length > 0 && el(".arrow", { "aria-hidden": "true" }, "→", number);
      return el(".signed", {}, arrow, el(".column", {}, column.map(figure)));
    });
    row.replaceChildren(...groups);
    const looks = /** @type {const} */ (["auto", "numbers", "heat"]);
    const faces = ["By size", "Numbers", "Heat maps"];
    const pick = (/** @type {number} */ place) => ((choices.look = looks[place]), draw());
    redraw(switches, chooser("Draw", faces, looks.indexOf(choices.look ?? "auto"), pick));
    current = "";
    move(pinned);
  }

  draw();
  if (pinned) onMove(tensors[pinned.tensor].lines.at(-1) ?? null, labelsAt(flow, pinned));
  const cells = drawn.reduce((total, n) => total + Math.min(shown[n].length, MOST_NUMBERS), 0);
  const notice = flow.notice && el(`p.hint.notice${when("stand-in", flow.mixed)}`, {}, flow.notice);
  const words = el(".spelled", {}, sum, parts, said, inFlight);
  return {
    element: el(`.flow.cells.small${when("tiny", cells > 200)}`, {}, switches, row, notice, words),
    showTiles(shownNow, hear) {
      if (!shownNow && !fusion) return;
      [fusion, onKernel, current] = [shownNow, hear, ""];
      const marks = new Map(Object.entries(fusion?.marks ?? {}));
      fates.forEach((mark, n) => (mark.textContent = marks.get(tensors[n].buffer) ?? ""));
      move(pinned);
    },
  };
}

/** The values that a cell gives the plain labels on its line's left. @param {Flow} flow @param {Spot} spot */
function labelsAt({ steps }, { tensor, cell }) {
  const axes = steps.findLast(({ result }) => result.tensor === tensor)?.result.axes ?? [];
  return Object.fromEntries(axes.map(({ text }, axis) => [text, cell[axis]]));
}

/** Each line's tensor, above the inputs that the next line is the first to read. @param {Flow} flow */
function columns({ tensors }) {
  /** @type {number[][]} */
  const found = [];
  tensors.forEach(({ inner, lines }, n) => {
    if (!inner && (lines.length || !found.length)) found.push([]);
    if (!inner) found[found.length - 1].push(n);
  });
  return found;
}

/** For each cell that is shown, its place among those that are held. @param {Tensor} tensor */
function placesShown(tensor) {
  const length = volume(tensor.positions.map((along) => along.length));
  return Array.from({ length }, (_, n) => placeOf(positionsOf(tensor, n), tensor.held));
}

/** @param {Tensor} tensor @param {boolean[]} masked @returns {Drawing} */
function numbers(tensor, masked) {
  const texts = tensor.texts ?? masked.map(() => "?");
  const across = facetsAcross(tensor, COLUMNS);
  const { element, cells } = tables({ ...tensor, texts, across }, tensor.axes);
  /** @type {string[]} */
  const plain = masked.map((off) => (off ? "masked" : ""));
  for (const cell of tensor.edited) plain[cellNumber(tensor, cell)] += " edited";
  return {
    element,
    at: ({ target }) => cells.indexOf(/** @type {HTMLElement} */ (target)),
    light(now, lit, inTile) {
      cells.forEach((cell, n) => {
        const tiled = inTile ? ` ${inTile[n]}` : "";
        const state = plain[n] + (n === now ? " now" : lit(n) ? " lit" : "") + tiled;
        if (cell.firstElementChild) return; // it is being edited
        if (cell.className !== state) cell.className = state;
      });
    },
  };
}
