// A buffer as a strip of addresses, in cache lines.

import { el } from "../dom.js";

export const CACHE_LINE = 64; // bytes

/**
 * @param {number[]} lines which cache lines to draw, in order
 * @param {{perLine: number, length: number}} buffer
 * @param {(address: number) => string | undefined} textAt
 */
export function strip(lines, { perLine, length }, textAt) {
  /** @type {Map<number, HTMLElement>} */
  const slots = new Map();
  const gap = () => el("span.gap", {}, "⋯");
  const parts = lines.flatMap((line, place) => {
    const first = line * perLine;
    const row = Array.from({ length: Math.min(perLine, length - first) }, (_, n) => {
      const text = textAt(first + n);
      const title = `address ${first + n}${text ? `: ${text}` : ""}`;
      const slot = el(
        "span.slot",
        { "data-at": first + n, title },
        text && text.length > 8 ? "•" : text,
      );
      slots.set(first + n, slot);
      return slot;
    });
    const box = el(".cacheline", {}, el("span.address", {}, String(first)), el(".slots", {}, row));
    return line > (lines[place - 1] ?? -1) + 1 ? [gap(), box] : [box];
  });
  if (lines.length && (lines[lines.length - 1] + 1) * perLine < length) parts.push(gap());
  return { parts, slots };
}

/** `3·i + j`, given what to write for each label. @param {Index} index @param {(label: string) => string} write */
export function written({ terms, offset }, write) {
  const parts = terms.map(([label, step]) => {
    const times = Math.abs(step) === 1 ? "" : `${Math.abs(step)}·`;
    return `${step < 0 ? "−" : "+"} ${times}${write(label)}`;
  });
  if (offset || !parts.length) parts.push(`${offset < 0 ? "−" : "+"} ${Math.abs(offset)}`);
  parts.sort((a, b) => Number(a[0] !== "+") - Number(b[0] !== "+"));
  return parts.join(" ").replace(/^\+ /, "");
}
