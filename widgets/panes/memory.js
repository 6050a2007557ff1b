// Where one access lands in memory.

import { el, painted, tuple } from "../dom.js";
import { addressOf, indexAt, inside, positionsOf } from "../model/space.js";
import { CACHE_LINE, strip, written } from "../parts/strip.js";

const ROOM = 52; // letters, for a formula and the same with its numbers filled in
const SLOTS = 48; // the most that one strip shows, unless one cache line has more

/** @param {Bench} bench @param {number} n which access */
export function memory({ cursor, space, view }, n) {
  const [access, sheet] = [space.scene.accesses[n], space.sheets[n]];
  const perLine = Math.max(1, Math.floor(CACHE_LINE / sheet.itemsize));
  const most = Math.max(1, Math.floor(SLOTS / perLine));
  const addresses = sheet.texts.map((_, cell) => {
    const at = positionsOf(sheet, cell);
    return inside(sheet, at) ? addressOf(sheet, at) : NaN;
  });
  const cellAt = new Map(addresses.map((address, cell) => [address, cell]));
  const lineOf = (/** @type {number} */ address) => Math.floor(address / perLine);

  const listeners = cursor.listeners((address) => {
    const point = space.nearest(n, cellAt.get(address) ?? -1, cursor.pinned[0]);
    return point && [point, n === space.result ? null : access];
  });
  const box = el(".strip", listeners);
  const formula = el("code.offset");
  /** @type {Map<number, HTMLElement>} */
  let slots = new Map();
  let drawn = "";

  /** All the lines if they are few, and else the nearest that are lit. @param {number[]} lit @param {number} now */
  function draw(lit, now) {
    const all = Math.ceil(sheet.span / perLine);
    const near = [...new Set(lit.map(lineOf))].sort(
      (a, b) => Math.abs(a - now) - Math.abs(b - now),
    );
    const lines = all <= most ? [...Array(all).keys()] : near.slice(0, Math.ceil(most * 0.66));
    lines.sort((a, b) => a - b);
    if (drawn === String(lines)) return;
    drawn = String(lines);
    const made = strip(
      lines,
      { perLine, length: sheet.span },
      (address) => sheet.texts[cellAt.get(address) ?? -1],
    );
    slots = made.slots;
    box.replaceChildren(...made.parts);
  }

  const inner = space.scene.loops.findLast((loop) => loop.size > 1)?.label;
  const step = access.address.terms.find((term) => term[0] === inner)?.[1] ?? 0;
  const pace = step ? `${inner} steps ${step}` : `${inner} stays put`;
  const facts = `strides ${tuple(sheet.strides)}${inner ? ` · ${pace}` : ""}`;
  const whose = sheet.stridesMark && el("span.mark.stand-in", {}, `strides ${sheet.stridesMark}`);
  const head = el(
    ".buffer-head",
    {},
    el("span.named", {}, el("b", {}, access.name), formula),
    el("span.quiet", {}, painted(facts, view.colours), whose || null),
  );

  return cursor.watch(el(".buffer", { "data-name": access.name }, head, box), () => {
    const { now, related } = space.lit(n, cursor);
    const address = addresses[now];
    const lit = [...related].map((cell) => addresses[cell]).filter(Number.isFinite);
    // Lines do not move under the pointer.
    if (!box.matches(":hover") || !slots.size) draw(lit, lineOf(address) || 0);
    for (const [at, slot] of slots) {
      slot.classList.toggle("now", at === address);
      slot.classList.toggle("lit", lit.includes(at));
    }
    if (!space.size) return;
    const point = space.clamped(cursor.point);
    const sides = [String, (/** @type {string} */ label) => String(point[label])].map((write) =>
      written(access.address, write),
    );
    if (sides.join("").length > ROOM) sides.pop();
    const sum = [...new Set([...sides, String(indexAt(access.address, point))])].join(" = ");
    const text = Number.isFinite(address)
      ? `${sum} · byte ${address * sheet.itemsize}`
      : `${sides[0]} · padding`;
    formula.replaceChildren(...painted(text, view.colours));
  });
}
