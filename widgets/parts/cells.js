// A stage as grids: the operands, the result, and the sum of the cell under the cursor.

import { el, when } from "../dom.js";
import { grid } from "./grid.js";
import { spreader } from "./spread.js";
import { sum } from "./sum.js";

/** @param {Bench} bench @param {Program} program @param {Space} space */
export function cells(bench, { notice, mixed }, space) {
  const { accesses, joiner } = space.scene;
  const tensors = accesses.map((_, n) => {
    const sign =
      n > 0 && el("span.sign", { "aria-hidden": "true" }, n < space.result ? joiner : "→");
    return el(".signed", {}, sign, grid(bench, space, n).figure);
  });
  const shown = space.sheets.reduce((cells, sheet) => cells + sheet.texts.length, 0);
  const wide = accesses.reduce((sum, _, n) => sum + lettersAcross(space.sheets[n]), 0);
  const crowded = shown > 64 || wide > 64 || accesses.length > 3;
  const density = shown > 150 || wide > 96 ? ".tiny" : crowded ? ".small" : "";
  const row = el(".tensors", {}, tensors);
  const said = notice && el(`p.hint.notice${when("stand-in", mixed)}`, {}, notice);
  const across = accesses.map((_, n) => space.sheets[n].across);
  return el(`.cells${density}`, {}, spreader(row, across), row, said || null, sum(bench, space));
}

/** About how wide a tensor's grid is. @param {Sheet} sheet */
function lettersAcross({ texts, across, positions }) {
  const longest = Math.max(2, ...texts.map((text) => text.length));
  return across * (positions.at(-1)?.length ?? 1) * (longest + 1);
}
