// The operation in words, its indices, and the notes on it.

import { count, el, input, painted, pieces, when } from "../dom.js";

/** @param {Bench} bench */
export function summary(bench) {
  const { colours } = bench.view;
  const order = new Map(Object.keys(colours).map((label, place) => [label, place]));
  const place = (/** @type {Loop} */ loop) => order.get(loop.label) ?? order.size;
  const loops = bench.space.scene.loops.toSorted((a, b) => place(a) - place(b));
  const chips = loops.map((loop) => chip(bench, loop));
  return said(bench.view, chips, bench.choices, bench.kernel);
}

/**
 * @param {{title: string | null, sentence: Piece[], same?: string | null, notes: Note[]}} view
 * @param {HTMLElement[]} sizes @param {{notes?: boolean}} choices @param {Kernel | null} kernel
 */
export function said({ title, sentence, same, notes }, sizes, choices, kernel) {
  const words = el(
    "p.words",
    {},
    title && el("b", {}, `${title}. `),
    pieces(sentence),
    same && [" ", el("span.same", {}, "Same as ", el("code", {}, same), ".")],
  );
  const chips = el("ul.indices", { "aria-label": "Indices" }, sizes);
  /** @param {Note} note */
  const line = ({ message, warns, fix, change }) =>
    el(
      `p.note${when("warns", warns)}`,
      {},
      warns && el("b", {}, "Check this. "),
      pieces(message),
      fix && repair(fix, kernel, change),
    );
  const asides = notes.filter((note) => !note.warns);
  const folded = el(
    "details",
    {
      open: Boolean(choices.notes),
      ontoggle: ({ target }) => (choices.notes = target.open),
    },
    el("summary.quiet", {}, count(asides.length, "note")),
    asides.map(line),
  );
  const warnings = notes.filter((note) => note.warns).map(line);
  return el(
    "section.summary",
    {},
    el(".said", {}, words, chips, asides.length > 0 && folded),
    warnings,
  );
}

/** A better spec, to click where there is a kernel. Of a program, only the change is shown.
 * @param {string} spec @param {Kernel | null} kernel */
export function repair(spec, kernel, change = spec) {
  if (!kernel) return el("span.repair", {}, "Try ", el("code", {}, change));
  return el(
    "button.repair",
    { onclick: () => kernel.ask("repair", spec) },
    "Use ",
    el("code", {}, change),
  );
}

/** In place of a part that the view does not hold. @param {Kernel | null} kernel */
export function absent(kernel) {
  return el("p.hint", {}, kernel ? "Working…" : "A saved page has no room for this. See tl.lab().");
}

/** A whole number that Python is told of when it is entered.
 * @param {string} name @param {number | string} value @param {(text: string) => void} enter */
export function numberField(name, value, enter) {
  return input(".number", {
    type: "number",
    min: 0,
    value,
    style: value !== "" && `--letters: ${String(value).length}`,
    "aria-label": name,
    "data-key": name,
    onchange: ({ target }) => enter(target.value),
  });
}

/** @param {Bench} bench @param {Loop} loop */
function chip({ view, kernel }, { label, size, role, start, count }) {
  /** @param {string} action @param {string} name @param {number} value */
  const field = (action, name, value) =>
    kernel
      ? numberField(name, value, (text) => kernel.ask(action, label, text))
      : el("span", {}, String(value));
  const part = count < size && [
    " · showing ",
    field("pan", `First ${label} shown`, start),
    count > 1 && `–${start + count - 1}`,
  ];
  return el(
    "li.chip",
    {},
    painted(label, view.colours),
    field("resize", `Size of ${label}`, size),
    el("span.quiet", {}, role, part),
  );
}
