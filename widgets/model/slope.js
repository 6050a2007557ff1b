// Check a gradient without calculus: nudge one cell, run the forward terms again, and compare.

import { total, valueOf } from "./evaluate.js";
import { add } from "./operators.js";

const NUDGE = 1e-5; // of the cell's size
const CORNER = 0.02; // between the two slopes; a smooth curve bends far less over one nudge
const TOLERANCE = 2e-3; // loose enough for float16 gradients

/**
 * The slope of the result's sum at one cell of an operand, from above and from below.
 * For a complex cell, the slope along the imaginary axis is the imaginary part.
 * @param {import("./space.js").Space[]} spaces the forward nests that write the result
 * @param {string} name @param {number} cell @param {boolean} complex
 */
export function slopes(spaces, name, cell, complex) {
  const moved = spaces.filter((space) => Object.hasOwn(space.scene.sheets, name));
  const sheet = moved[0]?.scene.sheets[name];
  const step = NUDGE * Math.max(1, sheet ? Math.hypot(...valueOf(sheet, cell)) : 0);
  const fed = moved.flatMap((space) => cellsFed(space, name, cell).map((sum) => ({ space, sum })));

  /** @param {Complex} nudge */
  function loss(nudge) {
    let result = 0;
    for (const { space, sum } of fed) {
      /** @type {typeof valueOf} */
      const read = (from, at) =>
        add(valueOf(from, at), from === space.scene.sheets[name] && at === cell ? nudge : [0, 0]);
      result += total(space, sum, read)?.[0] ?? 0;
    }
    return result;
  }

  const level = loss([0, 0]);
  const [above, below] = [step, -step].map(
    /** @returns {Complex} */
    (h) => [(loss([h, 0]) - level) / h, complex ? (loss([0, h]) - level) / h : 0],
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

/** The points of each result cell that reads the cell. In a sum, only those that read it matter.
 * @param {import("./space.js").Space} space @param {string} name @param {number} cell */
function cellsFed(space, name, cell) {
  const reads = space.scene.accesses.slice(0, -1);
  const points = new Set(reads.flatMap((a, n) => (a.name === name ? space.touching(n, cell) : [])));
  if (space.scene.reduce === "sum") return [[...points]];
  const results = new Set([...points].map((n) => space.cells[space.result][n]));
  return [...results].map((result) => space.touching(space.result, result));
}
