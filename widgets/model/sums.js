// The words of one result cell's sum. A test holds them to tensorlab/display/model/sums.py.

import { indexAt, positionsOf } from "./space.js";

/** @typedef {[bigint, bigint]} Fraction a numerator, and a positive denominator */

const DECIMAL = /^(-?\d+)(?:\.(\d+))?(?:e([-+]?\d+))?$/;
export const NEEDS_BRACKETS = /^-|[^e][-+]|[ /]/;

/** @type {(a: Fraction, b: Fraction) => Fraction} */
const plus = ([a, b], [c, d]) => (b < d ? plus([c, d], [a, b]) : [a + c * (b / d), b]); // powers of 10
/** @type {(a: Fraction, b: Fraction) => Fraction} */
const minus = (a, [c, d]) => plus(a, [-c, d]);

/** @type {Record<string, (args: Fraction[]) => Fraction>} */
const EXACT = {
  add: (args) => args.reduce(plus),
  subtract: ([a, b]) => minus(a, b),
  negative: ([[a, b]]) => [-a, b],
  multiply: (args) => args.reduce(([a, b], [c, d]) => [a * c, b * d]),
};

/** @param {Space} space @param {number} access @param {number} cell */
export function cellName(space, access, cell) {
  return `${space.scene.accesses[access].name}[${positionsOf(space.sheets[access], cell)}]`;
}

/**
 * All but the terms: `C[1,2] = `, then ` = `, `113` and a remark if they do not add up.
 * @param {Space} space @param {number} cell @param {number[]} points that land on the cell
 */
export function frameOf(space, cell, points) {
  const { accumulate, punctuation } = space.scene;
  const [, opening, closing] = punctuation;
  const sheet = space.sheets[space.result];
  const head = `${cellName(space, space.result, cell)} ${accumulate ? "+=" : "="} ${opening}`;
  if (!sheet.known) return { head, tail: closing, total: "", remark: "" };
  const total = sheet.texts[cell] || "nothing: it is padding";
  const terms = points.filter((n) => !space.skipped[n]);
  const remark = remarkOn(space, cell, terms);
  const sign = accumulate ? ", which makes " : remark === "rounded" ? " ≈ " : " = ";
  return { head, tail: closing + sign, total, remark: remark && ` (${remark})` };
}

/**
 * The body with numbers in it: `4×(-3)`. A value that is not known keeps its name.
 * @param {Space} space @param {number} n @param {boolean} alone whether it is the cell's only term
 */
export function termValues(space, n, alone) {
  const { term, leaves, reduce, punctuation, accumulate } = space.scene;
  const copy = alone && term === "{0}" && !punctuation[1] && !accumulate;
  return term.replace(/\{(\d+)\}/g, (whole, place) => {
    const leaf = leaves[place];
    if (typeof leaf === "number" && (copy || !space.sheets[leaf].known))
      return cellName(space, leaf, space.cells[leaf][n]);
    const text = leafText(space, place, n);
    const free = ((alone || reduce !== "sum") && term === whole) || term.includes(`(${whole})`);
    return NEEDS_BRACKETS.test(text) && !free ? `(${text})` : text;
  });
}

/** @param {Space} space @param {number} place @param {number} n */
function leafText(space, place, n) {
  const leaf = space.scene.leaves[place];
  if (typeof leaf !== "number") return String(indexAt(leaf, space.point(n)));
  return space.sheets[leaf].texts[space.cells[leaf][n]];
}

/**
 * Redo the sum as a reader would, with the numbers as they are written, where that is exact.
 * @param {Space} space @param {number} cell @param {number[]} terms
 */
function remarkOn(space, cell, terms) {
  const { body, complete, accumulate, punctuation, limits, dtype } = space.scene;
  const { texts, rounded } = space.sheets[space.result];
  const plain = complete && !accumulate && punctuation.join("") === " + ";
  const parts = plain ? terms.map((n) => exactly(space, body, n)) : [];
  if (!parts.length || !parts.every((part) => part !== null)) {
    const reads = space.cells.slice(0, -1);
    const any = terms.some((n) => reads.some((at, r) => space.sheets[r].rounded?.includes(at[n])));
    return any || rounded?.includes(cell) || hasRoundedConstant(body) ? "rounded" : "";
  }
  const [exact, total] = [parts.reduce(plus), asWritten(texts[cell])];
  if (total && minus(exact, total)[0] === 0n) return "";
  const [low, high] = (limits ?? []).map(asWritten);
  const outside = low && high && (minus(exact, low)[0] < 0n || minus(exact, high)[0] > 0n);
  if (!total || outside) return limits ? `overflows ${dtype}` : "";
  return "rounded";
}

/** @param {Expr} body @returns {boolean} */
function hasRoundedConstant(body) {
  return "op" in body ? body.args.some(hasRoundedConstant) : "value" in body && body.rounded;
}

/** @param {Space} space @param {Expr} body @param {number} n @returns {Fraction | null} */
function exactly(space, body, n) {
  if ("leaf" in body) return asWritten(leafText(space, body.leaf, n));
  if ("value" in body) return asWritten(body.text);
  if (!("op" in body) || !Object.hasOwn(EXACT, body.op)) return null;
  const args = body.args.map((arg) => exactly(space, arg, n));
  return args.every((arg) => arg !== null) ? EXACT[body.op](args) : null;
}

/** @param {string} text @returns {Fraction | null} */
function asWritten(text) {
  const [, whole, decimals = "", exponent = "0"] = DECIMAL.exec(text) ?? [];
  if (!whole) return null;
  const [digits, shift] = [BigInt(whole + decimals), BigInt(Number(exponent) - decimals.length)];
  return shift < 0n ? [digits, 10n ** -shift] : [digits * 10n ** shift, 1n];
}
