// The "GPU threads" pane: one rung of the CUDA ladder, its threads, and the traffic of a warp.

import { chooser, el } from "../dom.js";
import { code } from "../parts/code.js";
import { owners } from "../parts/owners.js";
import { absent } from "../parts/summary.js";
import { lanesBox } from "./lanes.js";
import { trafficBox } from "./traffic.js";
import { WARP } from "./warp.js";

/** @param {Bench} bench @param {Rung[]} rungs */
export function gpuPane(bench, rungs) {
  const { choices, choose, kernel, view } = bench;
  const names = rungs.map((rung) => rung.name);
  const chosen = Math.max(0, names.indexOf(choices.rung));
  const { name, launches, busiest = 0 } = rungs[chosen];
  const top = chooser("Rung", names, chosen, (place) => choose({ rung: names[place] }));
  if (!launches) return el("", {}, top, absent(kernel));

  const launch = launches[choices.launch ?? -1] ?? launches[busiest];
  const numbers = launches.map(({ step }) => String(step + 1));
  const which = chooser("Kernel", numbers, launches.indexOf(launch), (n) => choose({ launch: n }));
  const listing = code(launch.source, view.colours, "The CUDA source");
  const traffic = trafficBox(
    launch,
    listing.lines,
    kernel && ((block, warp) => kernel.ask("traffic", name, launch.step, block, warp)),
  );
  const side = el(".cells.small", {}, el("p.advice", {}, launch.summary));
  const lanes = launch.instruction && lanesBox(launch.instruction, view.colours);
  /** @param {Owner} owner */
  const follow = (owner) => [traffic, lanes].forEach((box) => box?.follow(owner));
  if (launch.owners) {
    side.append(...threadMap(bench, launch.owners, follow));
  } else {
    side.append(
      el("p.quiet", {}, "A later kernel reads what this one writes. Below is its first warp."),
    );
    traffic.follow([0, 0]);
  }
  return el(
    "",
    {},
    el(".choosers", {}, top, launches.length > 1 && which),
    el(".columns.wide-code", {}, listing.element, side),
    lanes?.element,
    traffic.element,
  );
}

/** @param {Bench} bench @param {Owner[]} threads @param {(owner: Owner) => void} follow */
function threadMap(bench, threads, follow) {
  const warps = threads.map((owner) => owner && Math.floor(owner[1] / WARP));
  const { figure, now } = owners(
    bench,
    threads.map((owner) => owner && owner[0]),
    threads.map((owner) => String(owner?.[1] ?? "")),
    (a, b) => warps[a] === warps[b],
  );
  const who = el("p.advice");
  bench.cursor.watch(who, () => {
    const owner = threads[now()] ?? null;
    follow(owner);
    if (!owner) return who.replaceChildren("No thread of this kernel writes this cell.");
    const [block, thread] = owner;
    const lane = ` writes this cell. It is lane ${thread % WARP} of warp ${warps[now()]}, which is lit.`;
    who.replaceChildren(el("b", {}, `Thread ${thread} of block ${block}`), lane);
  });
  return [figure, el("p.quiet", {}, "Numbers are threads, and shades are blocks."), who];
}
