// The "GPU threads" pane: one rung of the CUDA ladder, its threads, and the traffic of a warp.

import { chooser, el } from "../dom.js";
import { code, reveal } from "../parts/code.js";
import { owners } from "../parts/owners.js";
import { trafficRow, WARP } from "./warp.js";

const SETTLE = 60; // milliseconds that the cursor must rest on a warp before Python traces it

/** @param {Bench} bench @param {Rung[]} rungs */
export function gpuPane(bench, rungs) {
  const { choices, choose, cursor, kernel, view } = bench;
  const names = rungs.map((rung) => rung.name);
  const chosen = Math.max(0, names.indexOf(choices.rung));
  const { name, source, summary, owners: threads, traffic } = rungs[chosen];
  const top = chooser("Rung", names, chosen, (place) => choose({ rung: names[place] }));
  if (!source || !threads || !traffic) {
    const absent = kernel
      ? "Working…"
      : "A saved page has no room for this one. Open it in tl.lab().";
    return el("", {}, top, el("p.hint", {}, absent));
  }

  const listing = code(source, view.colours, "The CUDA source");
  const warps = threads.map((owner) => owner && `${owner[0]},${Math.floor(owner[1] / WARP)}`);
  const { figure, now } = owners(
    bench,
    threads.map((owner) => owner && owner[0]),
    threads.map((owner) => String(owner?.[1] ?? "")),
    (a, b) => warps[a] === warps[b],
  );
  const [who, box] = [el("p.advice.owner"), el(".traffic")];
  /** @type {ReturnType<typeof trafficRow>[]} */
  let rows = [];
  /** @type {string | null | undefined} */
  let drawn;
  let timer = 0;

  /** @param {string | null} warp */
  function draw(warp) {
    const accesses = (warp && traffic?.[warp]) || null;
    rows = (accesses ?? []).map(trafficRow);
    rows.forEach(({ element, line }) => {
      const pick = () => {
        listing.lines.forEach((each, n) => each.classList.toggle("now", n === line - 1));
        reveal(listing.lines[line - 1]);
      };
      element.addEventListener("pointerenter", pick);
      element.addEventListener("focus", pick);
    });
    listing.lines.forEach((each, n) =>
      each.classList.toggle(
        "lit",
        rows.some(({ line }) => line === n + 1),
      ),
    );
    const absent = kernel ? "Tracing this warp…" : "tl.lab() traces this warp's loads and stores.";
    box.replaceChildren(
      ...(accesses || !warp ? rows.map((row) => row.element) : [el("p.hint", {}, absent)]),
    );
    clearTimeout(timer);
    if (accesses || !warp || !kernel || !traffic) return;
    timer = setTimeout(async () => {
      traffic[warp] = (await kernel.ask("traffic", name, ...warp.split(",").map(Number))) ?? [];
      drawn = undefined;
      paint();
    }, SETTLE);
  }

  function paint() {
    const [owner, warp] = [threads?.[now()], warps[now()] ?? null];
    if (drawn !== warp) draw((drawn = warp));
    if (!owner) return who.replaceChildren("No thread writes this cell.");
    const [block, thread] = owner;
    const lane = `, lane ${thread % WARP} of warp ${Math.floor(thread / WARP)}, writes this cell. Its warp is lit.`;
    who.replaceChildren(el("b", {}, `Thread ${thread} of block ${block}`), lane);
    for (const row of rows) row.follow(thread % WARP);
  }

  cursor.watch(who, paint);
  const legend = el(
    "p.quiet",
    {},
    "Each cell shows its thread, and the shade changes with the block.",
  );
  const map = el(".cells.small", {}, el("p.advice", {}, summary), figure, legend, who);
  return el("", {}, top, el(".columns.wide-code", {}, listing.element, map), box);
}
