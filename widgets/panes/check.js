// The gradient's cell under the cursor, beside the slope that nudging that cell gives.

import { el } from "../dom.js";
import { evaluable, format, total, valueOf } from "../model/evaluate.js";
import { add } from "../model/operators.js";
import { close, slopes } from "../model/slope.js";
import { cellNumber, inside, positionsOf } from "../model/space.js";
import { cellName } from "../model/sums.js";

/** @param {Bench} bench @param {string} name @param {Space[]} spaces the backward stages */
export function check({ cursor, spaces: forward }, name, spaces) {
  const last = spaces[spaces.length - 1];
  const backward = spaces.filter((space) => space.written === last.written);
  const [box, title] = [el(".check"), el("b", {}, "Check by finite differences")];
  const excused = (/** @type {string} */ why) => [title, el("p", {}, why)];
  const whole = ![...forward, last].some((space) => space.windowed);
  if (![...forward, ...backward].every(evaluable) || last.scene.logical) {
    return el(
      ".check",
      {},
      excused("The browser cannot redo this arithmetic, or lacks its values."),
    );
  }
  const [{ scene }, ...later] = forward;
  if (!whole && (later.length || !(scene.complete || (scene.reduce === "sum" && !scene.finish)))) {
    return el(".check", {}, excused("It needs every term of a cell to be in the window."));
  }
  const gradient = last.sheets[last.result];
  const complex = gradient.complex;

  return cursor.watch(box, () => {
    const now = last.lit(last.result, cursor).now;
    const cell = positionsOf(gradient, now);
    if (!inside(gradient, cell))
      return box.replaceChildren(...excused("There is no cell to nudge here."));
    const target = cellName(last, last.result, now);
    const { above, below, central, corner } = slopes(forward, name, cell, complex);
    const parts = backward.map((space) =>
      total(space, space.touching(space.result, cellNumber(space.sheets[space.result], cell))),
    );
    const inWindow = parts.reduce(
      (/** @type {Complex} */ sum, part) => add(sum, part ?? [0, 0]),
      [0, 0],
    );
    if (!complex) inWindow[1] = 0;
    const claimed = whole && gradient.numbers ? valueOf(gradient, now) : inWindow;
    const slope = corner ? `${format(above)} upward, ${format(below)} downward` : format(central);
    const nudged = `${name}[${cell}]`;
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
