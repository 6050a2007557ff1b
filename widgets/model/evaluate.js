// Evaluate a scene's body, for running totals and finite differences. All numbers are complex.

import { add, apply, knows } from "./operators.js";
import { indexAt } from "./space.js";

const LONGEST_EXACT = 7; // characters

/** @type {Record<string, (a: Complex, b: Complex) => Complex>} */
const REDUCTIONS = {
  sum: add,
  prod: (a, b) => [a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]],
  max: (a, b) => [Math.max(a[0], b[0]), 0],
  min: (a, b) => [Math.min(a[0], b[0]), 0],
};

/** @param {Sheet} sheet @param {number} cell @returns {Complex} */
export function valueOf(sheet, cell) {
  const value = sheet.numbers?.[cell] ?? NaN;
  return Array.isArray(value) ? [Number(value[0]), Number(value[1])] : [Number(value), 0];
}

/** Whether every read has numbers, and every operator is known.
 * @param {import("./space.js").Space} space */
export function evaluable({ scene, sheets }) {
  const complex = sheets.some((sheet) => sheet.complex);
  /** @param {Expr} body @returns {boolean} */
  const known = (body) => !("op" in body) || (knows(body.op, complex) && body.args.every(known));
  const reducible = Object.hasOwn(REDUCTIONS, scene.reduce);
  return reducible && sheets.slice(0, -1).every((sheet) => sheet.numbers) && known(scene.body);
}

/**
 * The reduction of the terms at these points; null if all are skipped.
 * @param {import("./space.js").Space} space @param {number[]} points
 * @param {typeof valueOf} [read]
 */
export function total(space, points, read = valueOf) {
  /** @param {Expr} body @param {number} n @param {Complex} sum @returns {Complex} */
  function evaluate(body, n, sum = [0, 0]) {
    if ("total" in body) return sum;
    if ("value" in body) return [Number(body.value), 0];
    if ("op" in body)
      return apply(
        body.op,
        body.args.map((arg) => evaluate(arg, n, sum)),
      );
    const leaf = space.scene.leaves[body.leaf];
    if (typeof leaf === "number") return read(space.sheets[leaf], space.cells[leaf][n]);
    return [indexAt(leaf, space.point(n)), 0];
  }
  const terms = points.filter((n) => !space.skipped[n]).map((n) => evaluate(space.scene.body, n));
  if (!terms.length) return null;
  const { narrow, reduce } = space.scene;
  if (!narrow) return terms.reduce(REDUCTIONS[reduce]);
  return terms.reduce((sum, term) => evaluate(narrow, 0, add(sum, term)), [0, 0]);
}

/** As `format`, but it says so if digits are left out. @param {Complex} z */
export function about(z) {
  const rounded = z.some((x) => Number.isFinite(x) && Number(format([x, 0])) !== x);
  return `${rounded ? "about " : ""}${format(z)}`;
}

/** In full if short, or to four significant digits, like the cells. @param {Complex} z @returns {string} */
export function format([real, imaginary]) {
  if (imaginary) return `${format([real, 0])}${imaginary < 0 ? "" : "+"}${format([imaginary, 0])}j`;
  if (!Number.isFinite(real)) return String(real).toLowerCase().replace("infinity", "inf");
  const size = Math.abs(real);
  if (size >= 1e-3 && size < 1e9 && String(size).length <= LONGEST_EXACT) return String(real);
  if (size >= 1000 && (size < 1e9 || Number.isSafeInteger(real))) return String(Math.round(real));
  const rounded = Number(real.toPrecision(4));
  return size && (size < 1e-3 || size >= 1e9) ? rounded.toExponential() : String(rounded);
}
