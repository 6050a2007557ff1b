// A cell of a line spelled out, and then the parts of the line that it reads, such as a total.

import { el } from "../dom.js";
import { cellNumber } from "../model/space.js";
import { NEEDS_BRACKETS } from "../model/sums.js";
import { loopsOf, placeOf, Points } from "./reach.js";

const ROOM = 84; // letters, for the terms that are written out
const MOST_TERMS = 12;
const MOST_PARTS = 2;

/** @typedef {{tensor: number, cell: number[]}} Spot */
/** @typedef {{text: string, spots: Spot[]}} Term */

/** @param {Flow} flow @param {Spot} spot */
export function arithmetic(flow, spot) {
  const { tensors } = flow;
  const main = equation(flow, spot);
  const inner = main.spots.filter(({ tensor }) => tensors[tensor].inner && !tensors[tensor].copy);
  const parts = [...new Map(inner.map((part) => [JSON.stringify(part), part])).values()];
  return {
    main: [`${nameOf(tensors[spot.tensor], spot.cell)} = ${main.text}`, el("b", {}, main.total)],
    parts: parts.slice(0, MOST_PARTS).flatMap((part, n) => {
      const { text, total } = equation(flow, part, ROOM / Math.min(parts.length, MOST_PARTS));
      return [n ? ",  " : "with ", text, el("b", {}, total)];
    }),
  };
}

/** @param {Tensor} tensor @param {number[]} cell */
export function nameOf({ name }, cell) {
  return cell.length ? `${name}[${cell}]` : name;
}

/** Empty if it is not known, or not in the page. @param {Tensor} tensor @param {number[]} cell */
function valueOf(tensor, cell) {
  return tensor.texts?.[cellNumber(tensor, cell)] ?? "";
}

/** @param {Flow} flow @param {Spot} spot */
function equation(flow, { tensor, cell }, room = ROOM) {
  const writers = flow.steps.filter((step) => step.result.tensor === tensor);
  const sums = writers.map((step) => sumOf(flow, step, cell, room / writers.length));
  const spots = sums.flatMap((sum) => sum.spots);
  const written = sums.map((sum) => sum.text).filter(Boolean);
  const total = valueOf(flow.tensors[tensor], cell);
  const text = signed(written.join(" + "));
  if (!total || !text || text === total) return { text: total ? "" : text || "?", total, spots };
  const rounded = [{ tensor }, ...spots].some((each) => flow.tensors[each.tensor].rounded);
  return { text: `${text} ${rounded ? "≈" : "="} `, total, spots };
}

/** @param {string} text */
function signed(text) {
  return text.replaceAll(" + -", " - ");
}

/** What one stage gives the cell. @param {Flow} flow @param {Step} step @param {number[]} cell
 * @param {number} room @returns {Term} */
function sumOf(flow, step, cell, room) {
  const [between, opening, closing] = step.punctuation;
  const { points, more } = landing(flow, step, cell);
  const all = points.map((point) => term(flow, step, point, points.length === 1));
  let used = 0;
  const terms = all.filter(({ text }, n) => (used += text.length + 3) <= room || !n);
  const cut = more || !step.complete || terms.length < all.length;
  const texts = [...terms.map(({ text }) => text), ...(cut ? ["…"] : [])];
  const text = texts.length ? opening + texts.join(between) + closing : "";
  return { text, spots: terms.flatMap(({ spots }) => spots) };
}

/** The first points that land on a cell, without those that are masked.
 * @param {Flow} flow @param {Step} step @param {number[]} cell */
function landing(flow, step, cell) {
  const { held } = flow.tensors[step.result.tensor];
  const choosing = loopsOf(step, step.result);
  const others = step.loops.map(([label]) => label).filter((label) => !choosing.includes(label));
  const [outer, place] = [new Points(step, choosing), placeOf(cell, held)];
  const cells = outer.cells(step.result, held);
  /** @type {Point[]} */
  const points = [];
  for (let n = cells.indexOf(place); n >= 0; n = cells.indexOf(place, n + 1)) {
    const inner = new Points(step, others, pointAt(outer, n));
    for (const [m, at] of inner.cells(step.result, held, step.result.tests).entries()) {
      if (at >= 0 && points.length === MOST_TERMS) return { points, more: true };
      if (at >= 0) points.push(pointAt(inner, m));
    }
  }
  return { points, more: false };
}

/** @param {Points} points @param {number} n @returns {Point} */
function pointAt({ loops, fixed }, n) {
  const entries = [...fixed];
  for (const [label, count] of loops.toReversed()) {
    entries.push([label, n % count]);
    n = Math.floor(n / count);
  }
  return Object.fromEntries(entries);
}

/** The body with numbers in it. A value that is not known keeps its name, and so does a copy.
 * @param {Flow} flow @param {Step} step @param {Point} point @param {boolean} alone @returns {Term} */
function term({ tensors, steps }, step, point, alone) {
  const here = new Points(step, [], point);
  const only = steps.every((other) => other === step || other.result.tensor !== step.result.tensor);
  const bare = step.term === "{0}";
  /** @type {Spot[]} */
  const spots = [];
  const text = step.term.replace(/\{(\d+)\}/g, (whole, place) => {
    const leaf = step.leaves[place];
    if ("terms" in leaf) return String(here.along(leaf)[0]);
    const { tensor, axes } = leaf;
    const cell = axes.map((index) => here.along(index)[0]);
    const value = valueOf(tensors[tensor], cell);
    if (value) spots.push({ tensor, cell });
    const copied = bare && alone && only && !step.punctuation[1] && !tensors[tensor].inner;
    if (!value || copied) return nameOf(tensors[tensor], cell);
    const free = bare
      ? (alone && only) || step.punctuation[0] === ", "
      : standsAlone(step.term, whole);
    return NEEDS_BRACKETS.test(value) && !free ? `(${value})` : value;
  });
  return { text, spots };
}

/** @param {string} template @param {string} place */
function standsAlone(template, place) {
  return new RegExp(`(^|\\(|, )\\{${place.slice(1, -1)}\\}($|\\)|, | [-+])`).test(template);
}
