// A tensor's cells as tables: the last two axes are rows and columns, and the others make facets.

import { el, when } from "../dom.js";

/**
 * @typedef {object} Layout
 * @property {number[]} shape
 * @property {number[][]} positions
 * @property {number} across
 * @property {string[]} texts
 */

/**
 * @param {Layout} sheet
 * @param {Axis[]} axes what names and colours each axis
 */
export function tables(sheet, axes) {
  const { positions, texts } = sheet;
  const rank = positions.length;
  const cells = texts.map((text, n) => el("td", { "data-at": n }, text));
  const [rows, columns] = [positions[rank - 2] ?? [0], positions[rank - 1] ?? [0]];

  /** Whether cells are left out before this place. @param {number} axis @param {number} place */
  const gap = (axis, place) =>
    axis >= 0 &&
    (positions[axis][place] ?? sheet.shape[axis]) > (positions[axis][place - 1] ?? -1) + 1;
  /** The parts along an axis, with a mark in each gap.
   * @param {number} axis @param {HTMLElement[]} parts @param {() => HTMLElement} mark */
  const spaced = (axis, parts, mark) =>
    [...parts, null].flatMap((part, place) => (gap(axis, place) ? [mark(), part] : [part]));

  /** @param {number} facet */
  function table(facet) {
    const heads = columns.map(
      (at) => rank && el(`th${tint(axes[rank - 1])}`, { scope: "col" }, `${at}`),
    );
    const body = rows.map((at, row) => {
      const first = (facet * rows.length + row) * columns.length;
      const line = spaced(rank - 1, cells.slice(first, first + columns.length), () => dots("⋯"));
      return el(
        "tr",
        {},
        rank > 1 && el(`th${tint(axes[rank - 2])}`, { scope: "row" }, `${at}`),
        line,
      );
    });
    const top = spaced(
      rank - 1,
      heads.flatMap((head) => head || []),
      () => el("th"),
    );
    return el(
      "table",
      {},
      rank > 2 && el("caption", {}, caption(sheet, axes, facet)),
      rank > 0 && el("tr", {}, rank > 1 && el("th"), top),
      spaced(rank - 2, body, () => el("tr", {}, el("th"), dots("⋮"))),
    );
  }

  if (!cells.length) return { element: el(".facets.empty", {}, "no cells"), cells };
  const facets = Array.from({ length: cells.length / rows.length / columns.length }, (_, n) =>
    table(n),
  );
  const longest = Math.max(...texts.map((text) => text.length));
  const style = `--across: ${sheet.across}; --letters: ${longest}`;
  return { element: el(".facets", { style }, facets), cells };
}

/** @param {Axis} axis */
function tint({ colour }) {
  return when(`c${colour}`, colour !== null);
}

/** Such as `b=0 h=1`. @param {{positions: number[][]}} sheet @param {Axis[]} axes @param {number} facet */
export function caption({ positions }, axes, facet) {
  const parts = [];
  for (let axis = positions.length - 3; axis >= 0; axis--) {
    const along = positions[axis];
    const name = /^\d+$/.test(axes[axis].text) ? `axis${axis}` : axes[axis].text;
    parts.unshift(el(`span${tint(axes[axis])}`, {}, `${name}=${along[facet % along.length]}`));
    facet = Math.floor(facet / along.length);
  }
  return parts;
}

/** @param {string} mark */
function dots(mark) {
  return el("td.gap", { "aria-label": "more cells" }, mark);
}

/**
 * Where an arrow key leads from a cell: the next that is allowed; null for another key.
 * @param {string} key @param {number} from @param {Layout} sheet
 * @param {(cell: number) => boolean} allowed
 */
export function arrowTarget(key, from, sheet, allowed) {
  const width = sheet.positions.at(-1)?.length ?? 1;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -width, ArrowDown: width }[key];
  if (!step) return null;
  for (let cell = from + step; cell >= 0 && cell < sheet.texts.length; cell += step) {
    if (allowed(cell)) return cell;
  }
  return from;
}

/** @param {HTMLElement[]} cells @param {number} now @param {Set<number>} related */
export function light(cells, now, related) {
  cells.forEach((cell, n) => {
    cell.classList.toggle("now", n === now);
    cell.classList.toggle("lit", related.has(n));
  });
}
