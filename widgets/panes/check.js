// The gradient's cell under the cursor, beside the slope that nudging that cell gives.

import { el } from "../dom.js";
import { evaluable, format, total, valueOf } from "../model/evaluate.js";
import { add } from "../model/operators.js";
import { close, slopes } from "../model/slope.js";
import { inside, positionsOf } from "../model/space.js";
import { cellName } from "../model/sums.js";

/** @typedef {import("../model/space.js").Space} Space */

/** @param {Bench} bench @param {string} name @param {Space[]} spaces the backward nests */
export function check(bench, name, spaces) {
  const last = spaces[spaces.length - 1];
  const [forward, backward] = [bench.spaces, spaces].map(writersOfResult);
  const box = el(".check");
  const title = el("b", {}, "Check by finite differences");
  const whole = last.scene.loops.every((loop) => loop.count === loop.size);
  if (![...forward, ...backward].every(evaluable) || last.scene.logical) {
    return el(
      ".check",
      {},
      title,
      el("p", {}, "The browser cannot redo this arithmetic, or lacks its values."),
    );
  }
  if (!whole && !forward.every(({ scene }) => scene.complete || scene.reduce === "sum")) {
    return el(
      ".check",
      {},
      title,
      el("p", {}, "It needs every term of a cell to be in the window."),
    );
  }
  const gradient = last.sheets[last.result];
  const complex = gradient.complex;
  const operand = bench.spaces.map((space) => space.scene.sheets[name]).find(Boolean);

  return bench.cursor.watch(box, () => {
    const cell = last.lit(last.result, bench.cursor).now;
    if (
      !inside(gradient, positionsOf(gradient, cell)) ||
      `${operand?.positions}` !== `${gradient.positions}`
    ) {
      return box.replaceChildren(title, el("p", {}, "There is no cell to nudge here."));
    }
    const target = cellName(last, last.result, cell);
    const { above, below, central, corner } = slopes(forward, name, cell, complex);
    const parts = backward.map((space) => total(space, space.touching(space.result, cell)));
    const inWindow = parts.reduce(
      (/** @type {Complex} */ sum, part) => add(sum, part ?? [0, 0]),
      [0, 0],
    );
    if (!complex) inWindow[1] = 0;
    const claimed = whole && gradient.numbers ? valueOf(gradient, cell) : inWindow;
    const slope = corner ? `${format(above)} upward, ${format(below)} downward` : format(central);
    const nudged = name + target.slice(last.scene.accesses[last.result].name.length);
    box.replaceChildren(
      title,
      el(
        "p",
        {},
        `Nudge ${nudged}, run ${whole ? "the forward loops" : "the window's terms"} again, and measure L.`,
      ),
      el(
        "dl",
        {},
        el("dt", {}, `ΔL / Δ${nudged}`),
        el("dd", {}, slope),
        el("dt", {}, whole ? target : `${target} in the window`),
        el("dd", {}, format(claimed)),
      ),
      verdict(corner, central, claimed),
    );
  });
}

/** @param {boolean} corner @param {Complex} measured @param {Complex} claimed */
function verdict(corner, measured, claimed) {
  if (![...measured, ...claimed].every(Number.isFinite)) {
    return el("p", {}, "A value is not finite, so there is no slope to compare.");
  }
  if (corner)
    return el("p", {}, "L has a corner here. Where terms tie, the first gets the gradient.");
  if (close(measured, claimed)) return el("p.good", {}, "✓ They agree.");
  return el("p.bad", {}, "✗ They differ. Rounding or overflow in a narrow dtype can do that.");
}

/** @param {Space[]} spaces */
function writersOfResult(spaces) {
  const written = (/** @type {Space} */ space) => space.scene.accesses[space.result].name;
  return spaces.filter((space) => written(space) === written(spaces[spaces.length - 1]));
}
