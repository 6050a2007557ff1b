// The box to type a spec in. Its own text is invisible, over a copy in colour.

import { el, input, pieces } from "../dom.js";

/** @param {Model} model @param {Kernel} kernel */
export function specBox(model, kernel) {
  const mirror = el(".mirror", { "aria-hidden": "true" });
  const box = input("", {
    "aria-label": "Spec",
    placeholder: "ij,jk->ik",
    oninput: () => kernel.set({ spec: box.value }),
    onscroll: () => (mirror.scrollLeft = box.scrollLeft),
    onkeydown: ({ key, shiftKey }) => key === "Enter" && shiftKey && kernel.ask("run"),
  });

  /** Until Python has seen the newest text, the part that has not changed keeps its colours. */
  function paint() {
    /** @type {Piece[]} */
    const kept = [];
    let rest = box.value;
    for (const piece of model.get("status").pieces ?? []) {
      if (!rest.startsWith(piece[0])) break;
      kept.push(piece);
      rest = rest.slice(piece[0].length);
    }
    mirror.replaceChildren(...pieces(kept), `${rest} `);
    mirror.scrollLeft = box.scrollLeft;
  }

  function follow() {
    if (box.value !== model.get("spec")) box.value = model.get("spec");
    paint();
  }

  model.on("change:spec", follow);
  model.on("change:status", paint);
  follow();
  return el(".specbox.spec", {}, mirror, box);
}
