// The "Tuned CPU code" pane.

import { el } from "../dom.js";
import { code } from "../parts/code.js";
import { owners } from "../parts/owners.js";

/** @param {Bench} bench @param {Cpu} data */
export function cpuPane(bench, { source, summary, tasks }) {
  const texts = tasks.map((task) => String(task ?? ""));
  const { figure, now } = owners(bench, tasks, texts, () => true);
  const beyond = bench.space.windowed ? " Its tile can reach beyond the window." : "";
  const hint = el("p.hint");
  bench.cursor.watch(hint, () => {
    const task = tasks[now()] ?? null;
    hint.textContent =
      task === null
        ? "The main kernel does not write this cell."
        : `Task ${task} writes the lit cells, all on one thread.${beyond}`;
  });
  return el(
    ".columns.wide-code",
    {},
    code(source, bench.view.colours, "The source that the cpu backend runs").element,
    el(
      ".cells.small",
      {},
      el("p.advice", {}, `${summary} Each cell shows its task.`),
      figure,
      hint,
    ),
  );
}
