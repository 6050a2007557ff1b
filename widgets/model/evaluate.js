// Evaluate a scene's body, for running totals and finite differences. All numbers are complex.

import { add, apply, knows } from "./operators.js";
import { indexAt } from "./space.js";

const LONGEST_EXACT = 7; // characters

/** The position of the first term that no other beats.
 * @param {string} beats @returns {(terms: Complex[], positions: Complex[]) => Complex} */
const winner = (beats) => (terms, positions) => {
  const unbeaten = (/** @type {Complex} */ term) => !terms.some((x) => apply(beats, [x, term])[0]);
  return [Math.min(...positions.filter((_, n) => unbeaten(terms[n])).map(([at]) => at)), 0];
};

/** @type {Record<string, (terms: Complex[], positions: Complex[]) => Complex>} */
const REDUCERS = {
  sum: (terms) => apply("add", terms),
  prod: (terms) => apply("multiply", terms),
  max: (terms) => [Math.max(...terms.map(([x]) => x)), 0],
  min: (terms) => [Math.min(...terms.map(([x]) => x)), 0],
  argmax: winner("beats_max"),
  argmin: winner("beats_min"),
  logsumexp(terms) {
    const [peak] = REDUCERS.max(terms, []);
    const scaled = terms.reduce((sum, [x]) => sum + (x === peak ? 1 : Math.exp(x - peak)), 0);
    return [peak + Math.log(scaled), 0];
  },
};

/** @param {Sheet} sheet @param {number} cell @returns {Complex} */
export function valueOf(sheet, cell) {
  const value = sheet.numbers?.[cell] ?? NaN;
  return Array.isArray(value) ? [Number(value[0]), Number(value[1])] : [Number(value), 0];
}

/** Whether every read has numbers, and every operator is known.
 * @param {Space} space */
export function evaluable({ scene, sheets }) {
  const complex = sheets.some((sheet) => sheet.complex);
  /** @param {Expr | null} expr @returns {boolean} */
  const known = (expr) =>
    !expr || !("op" in expr) || (knows(expr.op, complex) && expr.args.every(known));
  const expressions = [scene.body, scene.position, scene.finish, scene.narrow];
  return sheets.slice(0, -1).every((sheet) => sheet.numbers) && expressions.every(known);
}

/**
 * The reduction of the terms at these points; null if all are skipped.
 * @param {Space} space @param {number[]} points
 * @param {{read?: typeof valueOf, finished?: boolean}} [options] `finished`, as it is stored
 */
export function total(space, points, { read = valueOf, finished = true } = {}) {
  const { body, leaves, reduce, position, narrow, finish } = space.scene;
  /** @param {Expr} expr @param {number} n @param {Complex} sum @returns {Complex} */
  function evaluate(expr, n, sum = [0, 0]) {
    if ("total" in expr) return sum;
    if ("value" in expr) return [Number(expr.value), 0];
    if ("op" in expr) {
      const args = expr.args.map((arg) => evaluate(arg, n, sum));
      return apply(expr.op, args);
    }
    const leaf = leaves[expr.leaf];
    if (typeof leaf === "number") return read(space.sheets[leaf], space.cells[leaf][n]);
    return [indexAt(leaf, space.point(n)), 0];
  }
  const visited = points.filter((n) => !space.skipped[n]);
  if (!visited.length) return null;
  const each = (/** @type {Expr} */ expr) => visited.map((n) => evaluate(expr, n));
  const reduced = narrow
    ? each(body).reduce((sum, term) => evaluate(narrow, 0, add(sum, term)), [0, 0])
    : REDUCERS[reduce](each(body), position ? each(position) : []);
  return finish && finished ? evaluate(finish, visited[0], reduced) : reduced;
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
