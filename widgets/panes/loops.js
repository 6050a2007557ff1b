// The "Loops and memory" pane.

import { el, painted, pieces } from "../dom.js";
import { loops } from "../parts/code.js";
import { memory } from "./memory.js";

/** @param {Bench} bench @param {LoopOrder[]} orders one for each stage */
export function loopsPane(bench, orders) {
  const { view, spaces, space, kernel } = bench;
  const data = orders[spaces.indexOf(space)];
  const better = data.best.join() !== data.order.join() && data.movable && kernel;
  const useBest =
    better &&
    el(
      "button.repair",
      { onclick: () => kernel.set({ loop_order: data.best }) },
      "Use ",
      painted(data.best.join(" "), view.colours),
    );
  return el(
    ".columns.fitted",
    {},
    el("", {}, data.order.length > 1 && orderChips(bench, data), loops(bench, view.program, space)),
    el(
      ".memory",
      {},
      space.scene.accesses.map((_, n) => memory(bench, n)),
      el("p.advice", {}, pieces(data.advice), useBest),
      el(
        "p.quiet",
        {},
        "Each box is a cache line of 64 bytes, under the address at which it starts.",
      ),
    ),
  );
}

/** @param {Bench} bench @param {LoopOrder} data */
function orderChips({ view, kernel }, { order, movable }) {
  let dragged = 0;

  /** @param {number} from @param {number} to */
  function move(from, to) {
    if (to < 0 || to >= order.length) return;
    kernel?.set({ loop_order: order.toSpliced(from, 1).toSpliced(to, 0, order[from]) });
  }

  const chips = order.map((label, place) => {
    const face = painted(label, view.colours);
    if (!kernel || !movable) return el("span.pill", {}, face);
    const props = {
      draggable: "true",
      "aria-label": `Loop ${label}. The left and right arrow keys move it.`,
      "data-key": `loop ${label}`,
    };
    return el(
      "button.pill.movable",
      {
        ...props,
        onclick: () => move(place, place ? place - 1 : order.length - 1),
        onkeydown: ({ key }) =>
          /^Arrow(Left|Right)/.test(key) && move(place, place + (key === "ArrowLeft" ? -1 : 1)),
        ondragstart: (event) => {
          dragged = place;
          event.dataTransfer.setData("text/plain", label);
        },
        ondragover: (event) => event.preventDefault(),
        ondrop: (event) => {
          event.preventDefault();
          move(dragged, place);
        },
      },
      face,
    );
  });
  const name = kernel && movable ? "Loop order, drag to change" : "Loop order";
  return el(".chooser", {}, el("span.quiet", {}, name), chips);
}
