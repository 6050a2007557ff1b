// A strided tensor beside its buffer. Pointing at either lights the other.

import { count, el, painted, tuple } from "../dom.js";
import { addressOf, positionsOf } from "../model/space.js";
import { CACHE_LINE, strip, written } from "../parts/strip.js";
import { arrowTarget, light, tables } from "../parts/table.js";

const SLOTS = 128; // the most addresses to draw
const COLOURS = 8;

/** @param {number} axis */
export const axisName = (axis) => "ijklmnpq"[axis] ?? `i${axis}`;

/** @param {number} rank @returns {Colours} */
export const axisColours = (rank) =>
  Object.fromEntries(Array.from({ length: rank }, (_, axis) => [axisName(axis), axis % COLOURS]));

/** @param {StridesStep} step @param {Strided} view */
export function picture(step, { shape, strides, offset }) {
  const colours = axisColours(shape.length);
  const positions = shape.map((size, axis) => [
    ...Array(Math.min(size, step.most[axis] ?? 1)).keys(),
  ]);
  const shown = positions.reduce((cells, along) => cells * along.length, 1);
  const places = Array.from({ length: shown }, (_, n) => positionsOf({ positions }, n));
  const addresses = places.map((cell) => addressOf({ strides, offset }, cell));
  const outside = (/** @type {number} */ address) => address < 0 || address >= step.length;
  const texts = addresses.map((address) => (outside(address) ? "✗" : (step.texts[address] ?? "?")));
  const sheet = { shape, positions, texts, across: positions.at(-3)?.length ?? 1 };
  const { element, cells } = tables(
    sheet,
    Object.entries(colours).map(([text, colour]) => ({ text, colour })),
  );
  cells.forEach((cell, n) => {
    cell.classList.toggle("bad", outside(addresses[n]));
    cell.append(el("small", {}, String(addresses[n])));
  });

  const [buffer, formula, hint] = [
    el(".strip"),
    el(".sum"),
    el("p.hint", { "aria-live": "polite" }),
  ];
  const perLine = Math.max(1, Math.floor(CACHE_LINE / step.unit));
  const used = new Set(addresses);
  const touched = [
    ...new Set(addresses.filter((at) => !outside(at)).map((at) => Math.floor(at / perLine))),
  ];
  /** @type {Map<number, HTMLElement>} */
  let slots = new Map();
  let now = 0;

  /** @param {number} address */
  function drawBuffer(address) {
    const [all, most] = [Math.ceil(step.length / perLine), Math.ceil(SLOTS / perLine)];
    const away = (/** @type {number} */ line) => Math.abs(line - Math.floor(address / perLine));
    const lines =
      all <= most
        ? [...Array(all).keys()]
        : touched.sort((a, b) => away(a) - away(b)).slice(0, most / 2);
    const made = strip(
      lines.sort((a, b) => a - b),
      { perLine, length: step.length },
      (at) => step.texts[at],
    );
    slots = made.slots;
    buffer.replaceChildren(...made.parts);
    for (const [at, slot] of slots) slot.classList.toggle("lit", used.has(at));
  }

  /** @param {number} cell */
  function point(cell) {
    const address = addresses[(now = cell)];
    if (!slots.has(address)) drawBuffer(address);
    if (!shown) return;
    const twins = new Set([...addresses.keys()].filter((n) => addresses[n] === address));
    light(cells, cell, twins);
    for (const [at, slot] of slots) slot.classList.toggle("now", at === address);
    /** @type {Index} */
    const index = {
      terms: strides.map((stride, axis) => [axisName(axis), stride]),
      offset,
      text: "",
    };
    const value = (/** @type {string} */ name) =>
      String(places[cell][Object.keys(colours).indexOf(name)]);
    const sides = new Set([written(index, String), written(index, value), String(address)]);
    formula.replaceChildren(...painted(`address = ${[...sides].join(" = ")}`, colours));
    const shared = twins.size > 1 ? ` ${count(twins.size, "cell")} shown share this address.` : "";
    const where = outside(address)
      ? "outside the buffer."
      : `at byte ${address * step.unit}.${shared}`;
    hint.textContent = `Cell [${places[cell].join(", ")}] is ${where}`;
  }

  /** @param {(at: number) => number} find @returns {(event: Event) => void} */
  const hover = (find) => (event) => {
    const at = /** @type {Element} */ (event.target).closest("[data-at]");
    const cell = at ? find(Number(at.getAttribute("data-at"))) : -1;
    if (cell >= 0) point(cell);
  };
  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const target = arrowTarget(event.key, now, sheet, () => true);
    if (target === null) return;
    event.preventDefault();
    point(target);
  }

  buffer.addEventListener(
    "pointerover",
    hover((address) => addresses.indexOf(address)),
  );
  point(Math.max(0, shown - 1));
  const inBytes = tuple(strides.map((stride) => stride * step.unit));
  const units =
    step.unit === step.itemsize
      ? count(step.length, "cell")
      : `${count(step.length, "place")}, ${count(step.unit, "byte")} apart`;
  return el(
    `.cells${shown > 48 ? ".small" : ""}`,
    {},
    el(
      ".tensors",
      {},
      el(
        "figure.tensor",
        {
          tabindex: 0,
          "aria-label": "The tensor. Arrow keys move the cursor.",
          onpointerover: hover(Number),
          onkeydown,
        },
        el(
          "figcaption",
          {},
          el("b", {}, `shape ${tuple(shape)}, strides ${tuple(strides)}`),
          el("span.quiet", {}, ` ${inBytes} in bytes`),
          step.rounded && el("span.mark", {}, "rounded"),
        ),
        element,
      ),
    ),
    formula,
    hint,
    el(
      ".buffer-head",
      {},
      el("b", {}, "Buffer"),
      el("span.quiet", {}, `${units}, in cache lines. The lit ones are in the picture.`),
    ),
    buffer,
  );
}
