// One result cell spelled out: C[1,2] = 4×3 + 5×7 + 6×11 = 113.

import { count, el } from "../dom.js";
import { about, evaluable, total } from "../model/evaluate.js";
import { cellName, frameOf, termValues } from "../model/sums.js";

const ROOM = 76; // letters, for the terms that are written out

/** @param {Bench} bench @param {Space} space */
export function sum({ cursor }, space) {
  const { scene, result } = space;
  if (!space.size)
    return el("p.hint", {}, scene.excuse || "An index has size 0, so there are no terms.");
  const line = el(
    ".sum",
    cursor.listeners((n) => [space.point(n), null]),
  );
  const hint = el("p.hint", { "aria-live": "polite" });
  const widest = space.sheets.slice(0, -1).map((s) => Math.max(...s.texts.map((t) => t.length)));
  const letters = scene.term.replace(/\{(\d+)\}/g, (_, n) => "x".repeat(widest[n] ?? 2)).length;
  const perPage = Math.max(1, Math.min(12, Math.floor(ROOM / (letters + 3))));
  let drawn = "";

  return cursor.watch(el(".spelled", {}, line, hint), () => {
    const now = space.number(cursor.point);
    const cell = space.cells[result][now];
    const points = space.touching(result, cell);
    line.hidden = cell < 0;
    const place = points.indexOf(now);
    const first = place - (place % perPage);
    if (drawn !== `${cell} ${first}`) {
      drawn = `${cell} ${first}`;
      line.replaceChildren(...equation(space, cell, points, first, first + perPage));
    }
    for (const term of line.querySelectorAll(".term")) {
      term.classList.toggle("now", term.getAttribute("data-at") === String(now));
    }
    hint.textContent = feeds(space, cursor) || progress(space, points, place);
  });
}

/**
 * @param {Space} space @param {number} cell @param {number[]} points
 * @param {number} first @param {number} stop
 */
function equation(space, cell, points, first, stop) {
  const { complete, punctuation } = space.scene;
  const { head, tail, total, remark } = frameOf(space, cell, points);
  const alone = complete && points.filter((n) => !space.skipped[n]).length === 1;
  /** @type {(Node | string)[]} */
  const terms = points.slice(first, stop).map((n) => term(space, n, alone));
  if (first > 0) terms.unshift("…");
  if (stop < points.length || !complete) terms.push("…");
  const spaced = terms.flatMap((part, n) => (n ? [punctuation[0], part] : [part]));
  return [head, ...spaced, tail, el("b", {}, total), remark];
}

/** @param {Space} space @param {number} n @param {boolean} alone */
function term(space, n, alone) {
  if (space.skipped[n]) return el("span.term.skipped", { "data-at": n }, "pad");
  return el("span.term", { "data-at": n }, termValues(space, n, alone));
}

/** @param {Space} space @param {number[]} points @param {number} place */
function progress(space, points, place) {
  const { complete, termsPerCell, logical, accumulate } = space.scene;
  if (space.skipped[points[place]]) return "This term falls in the padding, so it is skipped.";
  if (!complete) {
    const all = termsPerCell ? `of its ${termsPerCell} terms` : "of its terms";
    const unknown = space.sheets[space.result].known ? "" : " A ? is too much work to show.";
    return `The window holds ${points.length} ${all}.${unknown}`;
  }
  const read = space.cells.slice(0, -1).map((cells, n) => cellName(space, n, cells[points[place]]));
  const reads = read.length && read.length < 7 ? ` reads ${read.join(", ")}` : "";
  if (points.length === 1) return `The only term${reads}`;
  const sofar =
    evaluable(space) &&
    !logical &&
    !accumulate &&
    total(space, points.slice(0, place + 1), { finished: false });
  return `Term ${place + 1} of ${points.length}${reads}${sofar ? ` · ${about(sofar)} so far` : ""}`;
}

/** @param {Space} space @param {Cursor} cursor */
function feeds(space, cursor) {
  const { accesses } = space.scene;
  const n = cursor.anchor ? accesses.indexOf(cursor.anchor) : -1;
  if (n < 0 || n === space.result) return "";
  const points = space.related(cursor).filter((point) => !space.skipped[point]);
  const fed = new Set(points.map((point) => space.cells[space.result][point])).size;
  const here = space.windowed ? " in the window" : "";
  const cell = cellName(space, n, space.lit(n, cursor).now);
  return `${cell} feeds ${count(fed, "cell")} of ${space.written}${here}`;
}
