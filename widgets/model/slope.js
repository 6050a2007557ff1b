// Check a gradient without calculus: nudge one cell, run the forward terms again, and compare.

import { total, valueOf } from "./evaluate.js";
import { add, subtract } from "./operators.js";
import { cellNumber, positionsOf } from "./space.js";

const NUDGE = 1e-5; // of the cell's size
const CORNER = 0.02; // between the two slopes; a smooth curve bends far less over one nudge
const TOLERANCE = 2e-3; // loose enough for float16 gradients

/**
 * The slope of the result's sum at one cell of an operand, from above and from below.
 * For a complex cell, the slope along the imaginary axis is the imaginary part.
 * @param {Space[]} spaces the forward stages @param {string} name @param {number[]} cell
 * @param {boolean} complex
 */
export function slopes(spaces, name, cell, complex) {
  const sizes = spaces.flatMap(({ scene }) => {
    const sheet = Object.hasOwn(scene.sheets, name) && scene.sheets[name];
    return sheet ? Math.hypot(...valueOf(sheet, cellNumber(sheet, cell))) || 0 : [];
  });
  const step = NUDGE * Math.max(1, ...sizes);
  const rise = (/** @type {Complex} */ nudge) => riseOfResult(spaces, name, cell, nudge);
  const [above, below] = [step, -step].map(
    /** @returns {Complex} */
    (h) => [rise([h, 0]) / h, complex ? rise([0, h]) / h : 0],
  );
  /** @type {Complex} */
  const central = [(above[0] + below[0]) / 2, (above[1] + below[1]) / 2];
  const bend = Math.hypot(above[0] - below[0], above[1] - below[1]);
  return { above, below, central, corner: bend > CORNER * Math.max(1, Math.hypot(...central)) };
}

/** @param {Complex} a @param {Complex} b */
export function close(a, b) {
  return Math.hypot(a[0] - b[0], a[1] - b[1]) <= TOLERANCE * Math.hypot(...b) + 1e-6;
}

/**
 * Carry a nudge through the stages, and add up how far the real parts of the result move.
 * @param {Space[]} spaces @param {string} name @param {number[]} cell @param {Complex} nudge
 */
function riseOfResult(spaces, name, cell, nudge) {
  /** How far cells have moved, by buffer and position. @type {Map<string, Map<string, Complex>>} */
  const moves = new Map([[name, new Map([[String(cell), nudge]])]]);
  for (const space of spaces) {
    const { scene, sheets, cells, result } = space;
    const moved = scene.accesses.slice(0, -1).map(({ name }) => moves.get(name));
    /** @param {Sheet} sheet @param {number} at */
    const moveAt = (sheet, at) => moved[sheets.indexOf(sheet)]?.get(String(positionsOf(sheet, at)));
    /** @type {typeof valueOf} */
    const nudged = (sheet, at) => add(valueOf(sheet, at), moveAt(sheet, at) ?? [0, 0]);
    const readsMoved = (/** @type {number} */ n) =>
      moved.some((found, read) => found && moveAt(sheets[read], cells[read][n]));
    const written = moves.get(space.written) ?? new Map();
    for (const at of new Set(cells[result])) {
      const points = space.touching(result, at).filter((n) => !space.skipped[n]);
      const key = String(positionsOf(sheets[result], at));
      if (points.length && !scene.accumulate) written.delete(key);
      const touched = points.filter(readsMoved);
      // In a sum, the other terms stay as they are.
      const terms = scene.reduce === "sum" && !scene.finish ? touched : points;
      const [after, before] = touched.length
        ? [total(space, terms, { read: nudged }), total(space, terms)]
        : [];
      if (after && before)
        written.set(key, add(written.get(key) ?? [0, 0], subtract(after, before)));
    }
    moves.set(space.written, written);
  }
  const last = moves.get(spaces[spaces.length - 1].written) ?? new Map();
  return [...last.values()].reduce((sum, [real]) => sum + real, 0);
}
