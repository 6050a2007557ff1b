// One tensor of a stage: its name, its cells, and what pointing at them does to the cursor.

import { el, input, painted, when } from "../dom.js";
import { inside, positionsOf } from "../model/space.js";
import { arrowTarget, light, tables } from "./table.js";

/**
 * @param {Bench} bench @param {Space} space @param {number} n which access
 * @param {object} [options]
 * @param {string[]} [options.texts] to show in place of the values
 * @param {(now: number) => Set<number>} [options.related] to light in place of the usual cells
 */
export function grid(bench, space, n, { texts, related } = {}) {
  const { cursor, view, kernel } = bench;
  const [access, sheet] = [space.scene.accesses[n], space.sheets[n]];
  const axes = access.axes.map(({ terms, text }) => ({
    text,
    colour: terms.length === 1 ? (view.colours[terms[0][0]] ?? null) : null,
  }));
  const { element, cells } = tables({ ...sheet, texts: texts ?? sheet.texts }, axes);
  const touched = new Set(space.cells[n]);
  const edited = new Set(new Map(Object.entries(view.edited)).get(access.name)?.map(String));
  cells.forEach((cell, at) => {
    if (!inside(sheet, positionsOf(sheet, at))) mark(cell, "padding", "padding: skipped");
    else if (!touched.has(at))
      mark(cell, "untouched", n < space.result ? "not read" : "not written");
    if (!texts && edited.has(String(positionsOf(sheet, at)))) mark(cell, "edited", "edited");
  });

  const anchor = space === bench.space && n === space.result ? null : access;
  /** @param {number} at @returns {[Point, Access | null] | null} */
  function find(at) {
    const point = space.nearest(n, at, cursor.pinned[0]);
    return point && [point, anchor];
  }

  const editable = kernel && !texts && space === bench.space && view.inputs.includes(access.name);
  /** @param {number} at */
  function edit(at) {
    const cell = positionsOf(sheet, at);
    if (!editable || !cells[at] || !inside(sheet, cell)) return;
    editInPlace(cells[at], figure, (text) => kernel.ask("edit", access.name, cell, text));
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const { now } = space.lit(n, cursor);
    const target = arrowTarget(event.key, now, sheet, (at) => touched.has(at));
    if (target === null && event.key !== "Enter") return;
    event.preventDefault();
    const found = target === null ? edit(now) : find(target);
    if (found) cursor.pin(...found);
  }

  const name = `${access.name}[${access.axes.map((index) => index.text).join(", ")}]`;
  const figure = el(
    "figure.tensor",
    {
      tabindex: 0,
      "aria-label": `${name}. Arrow keys move the cursor.${editable ? " Enter edits a cell." : ""}`,
      "data-name": access.name,
      "data-key": `${space.scene.formula} ${n} ${Boolean(texts)}`,
      ...cursor.listeners(find),
      onkeydown,
      ondblclick: (event) => edit(cells.indexOf(event.target)),
    },
    el(
      "figcaption",
      {},
      el("b", {}, access.name, painted(name.slice(access.name.length), view.colours)),
      el("span.quiet", {}, ` ${sheet.shape.join(" × ") || "scalar"}`),
      !texts && sheet.mark && el(`span.mark${when("stand-in", sheet.standIn)}`, {}, sheet.mark),
      access.caption && el(".quiet", {}, painted(access.caption, view.colours)),
    ),
    element,
  );
  cursor.watch(figure, () => {
    const lit = space.lit(n, cursor);
    light(cells, lit.now, related ? related(lit.now) : lit.related);
  });
  return { figure, cells };
}

/** @param {HTMLElement} cell @param {string} kind @param {string} title */
function mark(cell, kind, title) {
  cell.classList.add(kind);
  cell.title = title;
}

/** @param {HTMLElement} cell @param {HTMLElement} home @param {(text: string) => void} save */
export function editInPlace(cell, home, save) {
  const before = cell.textContent ?? "";
  const box = input(".edit", {
    value: before,
    "aria-label": "New value",
    onkeydown: (event) => {
      event.stopPropagation();
      if (event.key === "Escape") box.value = before;
      if (event.key === "Escape" || event.key === "Enter") home.focus();
    },
    onblur: () => {
      box.remove();
      if (box.value !== before) save(box.value);
    },
  });
  cell.classList.add("editing");
  cell.append(box);
  box.focus();
  box.select();
}
