// The operation in words, its indices, and the notes on it.

import { count, el, input, pieces, when } from "../dom.js";

/** @param {Bench} bench */
export function summary(bench) {
  const { title, sentence, same, indices, notes } = bench.view;
  const words = el(
    "p.words",
    {},
    title && el("b", {}, `${title}. `),
    pieces(sentence),
    same && [" ", el("span.same", {}, "Same as ", el("code", {}, same), ".")],
  );
  const chips = el(
    "ul.indices",
    { "aria-label": "Indices" },
    indices.map((index) => chip(bench, index)),
  );
  /** @param {Note} note */
  const line = ({ message, warns, fix }) =>
    el(
      `p.note${when("warns", warns)}`,
      {},
      warns && el("b", {}, "Check this. "),
      pieces(message),
      fix && repair(fix, bench.kernel),
    );
  const asides = notes.filter((note) => !note.warns);
  const folded = el(
    "details",
    {
      open: Boolean(bench.choices.notes),
      ontoggle: ({ target }) => (bench.choices.notes = target.open),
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

/** A better spec, to click where there is a kernel. @param {string} spec @param {Kernel | null} kernel */
export function repair(spec, kernel) {
  if (!kernel) return el("span.repair", {}, "Try ", el("code", {}, spec));
  return el(
    "button.repair",
    { onclick: () => kernel.ask("repair", spec) },
    "Use ",
    el("code", {}, spec),
  );
}

/** In place of a part that the view does not hold. @param {Kernel | null} kernel */
export function absent(kernel) {
  return el("p.hint", {}, kernel ? "Working…" : "A saved page has no room for this. See tl.lab().");
}

/** @param {Bench} bench @param {View["indices"][number]} index */
function chip({ view, space, kernel }, { label, size, role }) {
  const loop = space.scene.loops.find((loop) => loop.label === label);

  /** @param {string} action @param {string} name @param {number} value */
  function field(action, name, value) {
    if (!kernel) return el("span", {}, String(value));
    const box = input(".number", {
      type: "number",
      min: 0,
      value,
      style: `--letters: ${String(value).length}`,
      "aria-label": name,
      "data-key": name,
      onchange: () => kernel.ask(action, label, box.value),
    });
    return box;
  }

  const part = loop &&
    loop.count < loop.size && [
      " · showing ",
      field("pan", `First ${label} shown`, loop.start),
      loop.count > 1 && `–${loop.start + loop.count - 1}`,
    ];
  return el(
    "li.chip",
    {},
    pieces([[label, view.colours[label]]]),
    field("resize", `Size of ${label}`, size),
    el("span.quiet", {}, role, part || null),
  );
}
