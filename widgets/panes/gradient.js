// The "Gradient" pane: the backward nests of one operand, under the same cursor.

import { chooser, el, painted, pieces } from "../dom.js";
import { add, evaluable, format, total, valueOf } from "../model/evaluate.js";
import { close, slopes } from "../model/slope.js";
import { inside, positionsOf, Space } from "../model/space.js";
import { cells } from "../parts/cells.js";
import { loops } from "../parts/code.js";
import { cellName } from "../parts/sum.js";
import { absent } from "../parts/summary.js";

/** @param {Bench} bench @param {Gradient[]} gradients */
export function gradientPane(bench, gradients) {
  const { view, choices, choose, kernel } = bench;
  const chosen = Math.min(choices.gradient, gradients.length - 1);
  const { name, spec, program, refusal } = gradients[chosen];
  const names = gradients.map((gradient) => gradient.name);
  const top = chooser("Gradient for", names, chosen, (gradient) => choose({ gradient }));
  if (!program) return el("", {}, top, refusal ? el("p.hint", {}, refusal) : absent(kernel));
  const spaces = program.scenes.map((scene) => new Space(scene));
  const last = spaces[spaces.length - 1];
  const result = bench.spaces.at(-1)?.scene.accesses.at(-1)?.name;
  if (spec) top.append(el("code.backward", {}, pieces(spec)));
  const real = last.sheets.some((sheet) => sheet.complex) ? "the real parts of " : "";
  const why =
    `L is the sum of ${real}${result}, so the gradient that arrives from ${result} is all ones. ` +
    (spaces.length === 1
      ? `The loops are the same, and now write where they read ${name}.`
      : `No one spec says this gradient. It takes ${spaces.length} nests over the same loops.`);
  return el(
    ".gradient",
    {},
    top,
    el("p.quiet", {}, why),
    spaces.flatMap((space) => [
      el("code.formula", {}, painted(space.scene.formula, view.colours)),
      cells(bench, space),
    ]),
    el(
      ".columns.fitted",
      {},
      loops(bench, program, last),
      last.size > 0 && check(bench, name, spaces),
    ),
  );
}

/** @param {Bench} bench @param {string} name @param {Space[]} spaces the backward nests */
function check(bench, name, spaces) {
  const last = spaces[spaces.length - 1];
  const [forward, backward] = [bench.spaces, spaces].map(writersOfResult);
  const box = el(".check");
  const title = el("b", {}, "Check by finite differences");
  const whole = last.scene.loops.every((loop) => loop.count === loop.size);
  if (![...forward, ...backward].every(evaluable) || last.scene.logical) {
    return el(".check", {}, title, el("p", {}, "It needs floating-point values that are in view."));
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
    const { above, below, central } = slopes(forward, name, cell, complex);
    const parts = backward.map((space) => total(space, space.touching(space.result, cell)));
    const inWindow = parts.reduce(
      (/** @type {Complex} */ sum, part) => add(sum, part ?? [0, 0]),
      [0, 0],
    );
    if (!complex) inWindow[1] = 0;
    const claimed = whole && gradient.numbers ? valueOf(gradient, cell) : inWindow;
    const tie = forward.some(({ scene }) => scene.reduce !== "sum") && !close(above, below);
    const slope = tie ? `${format(above)} upward, ${format(below)} downward` : format(central);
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
      verdict(tie, central, claimed),
    );
  });
}

/** @param {boolean} tie @param {Complex} measured @param {Complex} claimed */
function verdict(tie, measured, claimed) {
  if (![...measured, ...claimed].every(Number.isFinite)) {
    return el("p", {}, "A value is not finite, so there is no slope to compare.");
  }
  if (tie) return el("p", {}, "Terms tie, so L has a corner. The first of them gets the gradient.");
  if (close(measured, claimed)) return el("p.good", {}, "✓ They agree.");
  return el("p.bad", {}, "✗ They differ. Rounding or overflow in a narrow dtype can do that.");
}

/** @param {Space[]} spaces */
function writersOfResult(spaces) {
  const written = (/** @type {Space} */ space) => space.scene.accesses[space.result].name;
  return spaces.filter((space) => written(space) === written(spaces[spaces.length - 1]));
}
