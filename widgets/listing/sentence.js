// What a cell depends on and feeds, in words. A test holds them to tensorlab/explain/reach.py.

import { count } from "../dom.js";
import { nameOf } from "./arithmetic.js";
import { volume } from "./reach.js";

const MOST_LISTED = 8;
const MOST_FED = 3;

/** @typedef {[Tensor, Uint8Array][]} Region */

/**
 * @param {Flow} flow @param {number} own the cursor's tensor
 * @param {{sources: Uint8Array[], fed: Uint8Array[], every: Uint8Array[], masked: boolean}} reach
 *   `every` is what the sources would be without masks
 */
export function sentence({ tensors, named, result }, own, { sources, fed, every, masked }) {
  /** @param {(n: number) => Uint8Array | false} cells @returns {Region} */
  const region = (cells) =>
    named.flatMap((n) => {
      const found = cells(n);
      return found && found.includes(1) ? [[tensors[n], found]] : [];
    });
  const given = (/** @type {number} */ n) => !tensors[n].lines.length;
  const sentences = [];
  if (!given(own)) {
    const read = region((n) => given(n) && sources[n]);
    const hidden = region((n) => given(n) && every[n].map((on, at) => on & ~sources[n][at]));
    const lines = region((n) => every[n]).flatMap(([tensor]) => tensor.maskers.map((n) => n + 1));
    lines.sort((a, b) => a - b);
    const who = lines.length > 1 ? `Lines ${few(lines)} mask` : `Line ${lines} masks`;
    if (read.length) sentences.push(`It depends on ${said(read)}.`);
    else sentences.push(`It ${masked ? "is masked, so it " : ""}depends on no input.`);
    if (read.length && hidden.length) {
      sentences.push(`${lines.length ? who : "A mask hides"} ${said(hidden)}.`);
    }
  }
  if (own !== result) {
    const made = region((n) => n !== own && fed[n]);
    const more = made.length - MOST_FED;
    const way = more > 0 ? `, by way of ${count(more, "more tensor")}` : "";
    sentences.push(`It feeds ${made.length ? said(made.slice(-MOST_FED)) : "nothing"}${way}.`);
  }
  return sentences.join(" ");
}

/** Tensors with the same cells share a phrase. @param {Region} region */
function said(region) {
  /** @type {Map<string, string[]>} */
  const groups = new Map();
  for (const [tensor, cells] of region) {
    const words = phrase(tensor, cells);
    groups.set(words, [...(groups.get(words) ?? []), tensor.name]);
  }
  const phrases = [...groups].map(([words, names]) =>
    words.endsWith(" of ") ? words + few(names) : words,
  );
  const has = (/** @type {string} */ text) => phrases.some((words) => words.includes(text));
  if (phrases.length < 2 || phrases.length > MOST_LISTED || !has(" and ")) return few(phrases);
  return [...phrases.slice(0, -1), `and ${phrases.at(-1)}`].join(has(", ") ? "; " : ", ");
}

/** One that ends in "of " still needs the name. @param {Tensor} tensor @param {Uint8Array} cells */
function phrase(tensor, cells) {
  const { shape } = tensor;
  const total = cells.reduce((sum, on) => sum + on, 0);
  const used = shape.map((_, axis) => positions(cells, shape, axis));
  const parts = [...shape.keys()].filter((axis) => used[axis].length < shape[axis]);
  if (total === 1) return nameOf(tensor, used.flat());
  const scattered = used.some((along) => along.length > 4 && !unbroken(along));
  if (scattered || total < volume(used.map((along) => along.length))) {
    return `${count(total, "cell")} of `;
  }
  if (!parts.length) return "all of ";
  if (shape.length > 2) {
    return `${tensor.name}[${used.map((along, n) => (parts.includes(n) ? slice(along) : ":"))}]`;
  }
  const words = shape.length === 2 ? ["row", "column"] : ["cell"];
  return `${parts.map((axis) => numbered(words[axis], used[axis])).join(" in ")} of `;
}

/** @param {Uint8Array} cells @param {number[]} shape @param {number} axis */
function positions(cells, shape, axis) {
  const [used, run] = [new Uint8Array(shape[axis]), volume(shape.slice(axis + 1))];
  for (let n = 0; n < cells.length; n++) used[Math.floor(n / run) % used.length] |= cells[n];
  return [...used.keys()].filter((at) => used[at]);
}

/** @param {number[]} along */
function unbroken(along) {
  return along[along.length - 1] - along[0] + 1 === along.length;
}

/** @param {string} word @param {number[]} along */
function numbered(word, along) {
  if (unbroken(along) && along.length > 2) return `${word}s ${along[0]} to ${along.at(-1)}`;
  return `${word}${along.length > 1 ? "s" : ""} ${few(along)}`;
}

/** @param {number[]} along */
function slice(along) {
  if (along.length === 1) return String(along[0]);
  return unbroken(along) ? `${along[0]}:${along[0] + along.length}` : `[${along}]`;
}

/** @param {(string | number)[]} items */
function few(items) {
  const listed =
    items.length > MOST_LISTED ? [...items.slice(0, 5), `${items.length - 5} more`] : items;
  return [listed.slice(0, -1).join(", "), listed.at(-1)].filter((x) => x !== "").join(" and ");
}
