// A program's numbered lines, each with its shape, its cost and its memory.

import { el, pieces, when } from "../dom.js";

/**
 * @param {(Line | string)[]} lines a text stands for those that are left out
 * @param {((line: number) => void) | null} open
 * @returns {{element: HTMLElement, mark: (line: number | null) => void}}
 */
export function listingLines(lines, open) {
  const back = lines.some((line) => typeof line !== "string" && line.origin);
  /** @type {Map<number, HTMLElement>} */
  const rows = new Map();
  /** @param {Line} line */
  function row({ number, text, comment, shape, flops, memory, origin }) {
    const props = { "data-key": `line ${number}`, title: "Open this line" };
    const element = el(
      open ? "button.row" : ".row",
      open ? { ...props, onclick: () => open(number) } : {},
      el("span.quiet", {}, String(number + 1)),
      el("code", {}, pieces(text), comment && el("span.comment", {}, `  ${comment}`)),
      el("span.fact", {}, shape),
      el("span.fact", {}, pieces(flops)),
      el("span.fact.quiet", {}, memory),
      back && el("span.fact.quiet", {}, origin),
    );
    rows.set(number, element);
    return element;
  }
  /** A column that is empty has no heading. @param {"shape" | "memory"} name */
  const has = (name) => lines.some((line) => typeof line !== "string" && line[name]) && name;
  const names = ["", "", has("shape"), "FLOPs", has("memory"), ...(back ? [""] : [])];
  const element = el(
    `.lines${when("back", back)}`,
    { role: "group", "aria-label": "The lines of the program" },
    el(
      ".row.heads",
      { "aria-hidden": "true" },
      names.map((name) => el("span.quiet", {}, name)),
    ),
    lines.map((line) => (typeof line === "string" ? el("p.hint", {}, line) : row(line))),
  );
  return {
    element,
    mark: (line) => rows.forEach((each, n) => each.classList.toggle("current", n === line)),
  };
}
