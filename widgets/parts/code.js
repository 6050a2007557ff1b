// Source code, with its labels in colour and one element for each line.

import { el, painted } from "../dom.js";
import { indexAt } from "../model/space.js";

/** @param {string} source @param {Colours} colours @param {string} name */
export function code(source, colours, name) {
  const lines = source
    .trimEnd()
    .split("\n")
    .map((line) => {
      const [, statement, comment] = /^([^#]*)(.*)$/s.exec(line) ?? [];
      const style = `--hang: ${Math.min(line.search(/\S|$/) + 4, 32)}ch`; // for a line that wraps
      return el(
        ".line",
        { style },
        painted(statement, colours),
        comment && el("span.comment", {}, comment),
      );
    });
  const props = { tabindex: 0, role: "group", "aria-label": name };
  return { element: el(".code", props, lines), lines };
}

/** Scroll a listing, and never the page, to show a line. @param {HTMLElement} line */
export function reveal(line) {
  const box = line.closest(".code");
  if (box) box.scrollTop = line.offsetTop - box.clientHeight / 2;
}

/**
 * A program's loops, with the line that runs at the cursor and the value of each label.
 * @param {Bench} bench @param {Program} program @param {Space} space
 */
export function loops({ cursor }, program, space) {
  const { element, lines } = code(program.source, program.colours, "The loops");
  const where = space.scene.lines;
  const watches = Object.entries(where.loops).map(([label, line]) => ({
    label,
    value: lines[line].appendChild(el("span.watch")),
  }));
  if (!space.size) return element;
  requestAnimationFrame(() => reveal(lines[where.term]));
  return cursor.watch(element, () => {
    const now = space.number(cursor.point);
    const point = space.point(now);
    const results = space.cells[space.result];
    const last = results.lastIndexOf(results[now]) === now && space.scene.complete;
    const failed = space.scene.guards.findIndex(({ position, size }) => {
      const at = indexAt(position, point);
      return at < 0 || at >= size;
    });
    const current = failed < 0 ? where.term : where.guards[failed];
    lines.forEach((line, n) => {
      line.classList.toggle("now", n === current);
      line.classList.toggle("lit", n === where.store && last);
    });
    for (const { label, value } of watches) value.textContent = `${label} = ${point[label]}`;
  });
}
