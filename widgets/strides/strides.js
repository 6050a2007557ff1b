// The strides view: the steps that made a tensor, a picture of one of them, and its sliders.

import { chooser, el, input, painted, redraw, when } from "../dom.js";
import { axisColours, axisName, picture } from "./picture.js";

const REACH = 16; // how far a slider goes, unless its value is already further

/**
 * @param {HTMLElement} root @param {StridesStep[]} steps
 * @param {Strided} [slid] where the last step's sliders stand
 * @param {(view: Strided) => void} [onSlide] hears them move
 */
export function stridesView(root, steps, slid = steps[steps.length - 1], onSlide = () => {}) {
  /** @param {number} chosen */
  function show(chosen) {
    const [step, last] = [steps[chosen], chosen === steps.length - 1];
    const { shape, strides, offset } = last ? slid : step;
    const view = { shape: [...shape], strides: shape.map((_, axis) => strides[axis] ?? 0), offset };
    const stage = el("section.stage");
    const verdict = el("p.words");

    function paint() {
      const moved =
        `${[view.shape, view.strides, view.offset]}` !==
        `${[step.shape, step.strides, step.offset]}`;
      const source = steps.slice(0, chosen).some(({ copied }) => copied) ? " of the copy" : "";
      const kind = step.copied ? "A copy. " : chosen ? `A view${source}. ` : "";
      const words = moved ? ["Your own view. ", "The sliders move no data."] : [kind, step.verdict];
      verdict.replaceChildren(el(`b${when("bad", step.copied && !moved)}`, {}, words[0]), words[1]);
      stage.replaceChildren(picture(step, view));
    }

    const changed = () => {
      paint();
      if (last) onSlide((slid = structuredClone(view)));
    };
    const faces = steps.map(({ code, copied }) => [
      el("code", {}, code),
      copied && el("span.bad", {}, " copy"),
    ]);
    paint();
    redraw(
      root,
      el("section.summary", {}, chooser("Steps", faces, chosen, show), verdict),
      stage,
      sliders(step, view, changed),
    );
  }
  show(steps.length - 1);
}

/** @param {StridesStep} step @param {Strided} view @param {() => void} changed */
function sliders(step, view, changed) {
  const colours = axisColours(view.shape.length);

  /**
   * @param {string} name @param {number} value @param {number} min @param {number} max
   * @param {(value: number) => void} set
   */
  function slider(name, value, min, max, set) {
    const shown = el("code", {}, String(value));
    const range = input("", {
      type: "range",
      min: Math.min(min, value),
      max: Math.max(max, value),
      value,
      "aria-label": name,
      oninput: () => {
        shown.textContent = range.value;
        set(range.valueAsNumber);
        changed();
      },
    });
    return el("label", {}, el("span", {}, painted(name, colours)), range, shown);
  }

  const far = Math.min(REACH, step.length);
  const axes = view.shape.flatMap((size, axis) => [
    slider(`size of ${axisName(axis)}`, size, 1, REACH, (n) => (view.shape[axis] = n)),
    slider(
      `stride of ${axisName(axis)}`,
      view.strides[axis],
      -far,
      far,
      (n) => (view.strides[axis] = n),
    ),
  ]);
  const furthest = Math.min(step.length - 1, view.offset + 4 * REACH);
  return el(
    ".sliders",
    {},
    axes,
    slider(
      "offset",
      view.offset,
      Math.max(0, view.offset - 4 * REACH),
      furthest,
      (n) => (view.offset = n),
    ),
  );
}
