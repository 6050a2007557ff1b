// A nest as grids: the operands, the result, and the sum of the cell under the cursor.

import { el } from "../dom.js";
import { grid } from "./grid.js";
import { sum } from "./sum.js";

/** @param {Bench} bench @param {import("../model/space.js").Space} space */
export function cells(bench, space) {
  const { accesses, joiner } = space.scene;
  const tensors = accesses.map((_, n) => {
    const sign =
      n > 0 && el("span.sign", { "aria-hidden": "true" }, n < space.result ? joiner : "→");
    return el(".signed", {}, sign, grid(bench, space, n).figure);
  });
  const shown = space.sheets.reduce((cells, sheet) => cells + sheet.texts.length, 0);
  const density = shown > 150 ? ".tiny" : shown > 64 || accesses.length > 3 ? ".small" : "";
  return el(`.cells${density}`, {}, el(".tensors", {}, tensors), sum(bench, space));
}
