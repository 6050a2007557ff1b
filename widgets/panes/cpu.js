// The "Tuned CPU code" pane.

import { el } from "../dom.js";
import { code } from "../parts/code.js";
import { owners } from "../parts/owners.js";

/** @param {Bench} bench @param {CpuData} data */
export function cpuPane(bench, { source, summary, tasks }) {
  const texts = tasks.map((task) => String(task ?? ""));
  const { figure, now } = owners(bench, tasks, texts, () => true);
  const hint = el("p.hint");
  bench.cursor.watch(hint, () => {
    const task = tasks[now()] ?? null;
    hint.textContent = task === null ? "" : `Task ${task} writes the lit cells, all on one thread.`;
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
