// The loads and stores of the warp under the cursor, each tied to its line of the source.

import { el } from "../dom.js";
import { reveal } from "../parts/code.js";
import { trafficRow, WARP } from "./warp.js";

const SETTLE = 60; // milliseconds that the cursor must rest on a warp before Python traces it
const KEY = "Dots are the warp's 32 threads. Boxes are 32-byte sectors, or banks in shared memory.";

/**
 * @param {Launch} launch @param {HTMLElement[]} lines of its source
 * @param {((block: number, warp: number) => Promise<Traffic[] | {refusal: string}>) | null} trace
 */
export function trafficBox({ traffic }, lines, trace) {
  const element = el(".traffic");
  /** @type {ReturnType<typeof trafficRow>[]} */
  let rows = [];
  /** @type {Owner} */
  let current = null;
  let [drawn, timer] = ["", 0];

  /** @param {Traffic[]} accesses @param {string} caption */
  function draw(accesses, caption) {
    rows = accesses.map(trafficRow);
    for (const { element, line } of rows) {
      const pick = () => {
        lines.forEach((each, n) => each.classList.toggle("now", n === line - 1));
        reveal(lines[line - 1]);
      };
      element.addEventListener("pointerenter", pick);
      element.addEventListener("focus", pick);
    }
    const used = new Set(accesses.map(({ line }) => line - 1));
    lines.forEach((each, n) => each.classList.toggle("lit", used.has(n)));
    element.replaceChildren(...rows.map((row) => row.element), el("p.quiet", {}, caption));
  }

  /** @param {Owner} owner */
  function follow(owner) {
    current = owner;
    clearTimeout(timer);
    if (!owner) return draw([], (drawn = ""));
    const [block, warp] = [owner[0], Math.floor(owner[1] / WARP)];
    const key = `${block},${warp}`;
    // While Python traces, the last warp stays, dimmed, so that the page does not jump.
    element.classList.toggle("stale", !traffic[key] && Boolean(trace));
    if (traffic[key]) {
      if (drawn !== key) draw(traffic[key], KEY);
      drawn = key;
      for (const row of rows) row.follow(owner[1] % WARP);
    } else if (trace) {
      timer = setTimeout(async () => {
        const traced = await trace(block, warp);
        if ("refusal" in traced) return draw([], (drawn = traced.refusal));
        traffic[key] = traced;
        follow(current);
      }, SETTLE);
    } else {
      drawn = "";
      draw([], "This warp is not in the saved page. tl.lab() traces the loads and stores of any.");
    }
  }

  return { element, follow };
}
