// Evaluate a scene's body, for running totals and finite differences. All numbers are complex.

import { add, apply, knows } from "./operators.js";
import { indexAt } from "./space.js";

const LONGEST_EXACT = 7; // characters

/** The lowest position of a term that is the best. A NaN beats every number.
 * @param {string} extreme @returns {(terms: Complex[], positions: Complex[]) => Complex} */
const winner = (extreme) => (terms, positions) => {
  const [best] = REDUCERS[extreme](terms, []);
  const winning = positions.filter((_, n) => terms[n][0] === best || Number.isNaN(terms[n][0]));
  return REDUCERS.min(winning, []);
};

/** @type {Record<string, (terms: Complex[], positions: Complex[]) => Complex>} */
const REDUCERS = {
  sum: (terms) => apply("add", terms),
  prod: (terms) => apply("multiply", terms),
  max: (terms) => [Math.max(...terms.map(([x]) => x)), 0],
  min: (terms) => [Math.min(...terms.map(([x]) => x)), 0],
  argmax: winner("max"),
  argmin: winner("min"),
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
  function known(expr) {
    if (expr && "op" in expr) return knows(expr.op, complex) && expr.args.every(known);
    const leaf = expr && "leaf" in expr && scene.leaves[expr.leaf];
    return typeof leaf !== "number" || Boolean(sheets[leaf].numbers);
  }
  const expressions = [scene.body, scene.position, scene.finish, scene.narrow];
  return expressions.every(known);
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
    if ("value" in expr) return [Number(expr.value[0]), Number(expr.value[1])];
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
