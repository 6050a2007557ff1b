// The "Gradient" pane: the backward stages of one operand, under the same cursor.

import { chooser, count, el, painted, pieces } from "../dom.js";
import { Space } from "../model/space.js";
import { cells } from "../parts/cells.js";
import { loops } from "../parts/code.js";
import { absent } from "../parts/summary.js";
import { check } from "./check.js";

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
  const result = bench.spaces.at(-1)?.written;
  if (spec) top.append(el("code.backward", {}, pieces(spec)));
  const real = last.sheets.some((sheet) => sheet.complex) ? "the real parts of " : "";
  const why =
    `L is the sum of ${real}${result}, so the gradient that arrives from ${result} is all ones. ` +
    (spaces.length === 1 && bench.spaces.length === 1
      ? `The loops are the same, and now write where they read ${name}.`
      : `No one spec says this gradient. It takes ${count(spaces.length, "stage")}.`);
  /** @param {Space} space */
  const drawn = (space) => [
    el("code.formula", {}, painted(space.scene.formula, view.colours)),
    cells(bench, program, space),
  ];
  const early = spaces.filter((space) => space.written !== last.written);
  const folded = el(
    "details",
    {},
    el(
      "summary.quiet",
      {},
      `Finding ${[...new Set(early.map((space) => space.written))].join(", ")}`,
    ),
    early.flatMap(drawn),
  );
  return el(
    ".gradient",
    {},
    top,
    el("p.quiet", {}, why),
    early.length > 0 && folded,
    spaces.filter((space) => !early.includes(space)).flatMap(drawn),
    el(
      ".columns.fitted",
      {},
      loops(bench, program, last),
      last.size > 0 && check(bench, name, spaces),
    ),
  );
}
