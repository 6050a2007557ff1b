// The strides view with a kernel, which can rearrange the tensor further.

import { el, input } from "../dom.js";
import { frame } from "../frame.js";
import { connect, problemBox } from "../kernel.js";
import { keepSaved } from "../saving.js";
import { stridesView } from "./strides.js";

const ACTIONS = {
  transpose: "transpose",
  slice: "slice",
  flip: "flip",
  broadcast: "broadcast_to",
  reshape: "reshape",
};

/** @param {Model} model @param {HTMLElement} element @param {string} css */
export function render(model, element, css) {
  const [messages, picture] = [el(""), el("")];
  const kernel = connect(model, (problem) =>
    messages.replaceChildren(problem ? problemBox(problem) : ""),
  );
  const box = input(".field", { "aria-label": "Arguments", placeholder: "2, -1   or   ::2, 1:" });
  const buttons = Object.entries(ACTIONS).map(([face, name]) =>
    el("button", { onclick: () => kernel.ask("apply", name, box.value) }, face),
  );
  const undo = el("button", { onclick: () => kernel.ask("undo") }, "Undo");
  const header = el("header", {}, el(".top", {}, box, buttons, undo), messages);
  frame(element.appendChild(el("")), css).append(header, picture);

  const wanted = () => ({
    shape: kernel.get("shape"),
    strides: kernel.get("strides"),
    offset: kernel.get("offset"),
  });
  let sliding = false; // drawing again would take the slider from under the pointer

  function draw() {
    if (sliding) return;
    stridesView(picture, kernel.get("view"), wanted(), (view) => {
      sliding = true;
      kernel.set({ ...view });
      sliding = false;
    });
  }

  const traits = ["view", "shape", "strides", "offset"];
  for (const trait of traits) model.on(`change:${trait}`, draw);
  draw();
  return keepSaved(model, element, kernel.quietly, traits);
}
