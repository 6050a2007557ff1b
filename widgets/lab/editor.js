// The editor of a spec or a program. Its own text is invisible, over a copy in colour.

import { el, pieces, when } from "../dom.js";

/** @typedef {{row: number, text: string, lines: number[], shape: string, warns: boolean}} Margin */

/** Enter adds a line to a formula, a program, a comment or Python, and not to a spec with an arrow. */
export const GOES_ON = /\n|^\s*(#|import |from )|:\s*$|^(?!.*(- ?>|=>|[→⟶⇒⟹])).*[=＝]/;

/** @param {Model} model @param {Kernel} kernel @param {(line: number) => void} open */
export function editor(model, kernel, open) {
  const mirror = el(".mirror", { "aria-hidden": "true" });
  const box = /** @type {HTMLTextAreaElement} */ (
    el("textarea", {
      "aria-label": "Spec",
      placeholder: "ij,jk->ik",
      spellcheck: "false",
      autocomplete: "off",
      autocapitalize: "off",
      autocorrect: "off",
      // `write` makes an input event too, which is no news to Python.
      oninput: () => box.value === model.get("spec") || kernel.set({ spec: box.value }),
      onscroll: () => (mirror.scrollLeft = box.scrollLeft),
      onkeydown,
    })
  );
  const heads = el(
    "span.beside.heads",
    { "aria-hidden": "true" },
    ["shape", "FLOPs", "memory"].map((name) => el("span", {}, name)),
  );
  const element = el(".editor.spec", {}, heads, mirror, box);
  /** The last that Python sent. A text with a mistake has none. @type {Margin[]} */
  let margin = [];
  /** @type {(Margin | undefined)[]} */
  let beside = [];
  /** The line that the picture's cursor is on. @type {number | null} */
  let current = null;

  /** @param {Margin | undefined} entry */
  const openAt = (entry) => entry && !model.get("status").problem && open(entry.lines[0]);

  /** @param {number | null} line */
  function mark(line) {
    current = line;
    [...mirror.children].forEach((child, n) => {
      child.classList.toggle("current", Boolean(beside[n]?.lines.includes(line ?? -1)));
    });
  }

  /** The shape, and the cost and memory if the row has one line. @param {Margin} entry */
  function facts({ lines, shape }) {
    /** @type {Line | undefined} */
    const line = kernel.get("view")?.lines?.find((/** @type {Line} */ x) => x.number === lines[0]);
    const more = line && !lines[1] ? [pieces(line.flops), line.memory] : [];
    return [shape, ...more].map((fact) => el("span", {}, fact));
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (event.key !== "Enter" || event.isComposing) return;
    const row = box.value.slice(0, box.selectionStart).split("\n").length;
    if (event.shiftKey) kernel.ask("run");
    else if (event.altKey) openAt(beside.slice(0, row).findLast(Boolean));
    if (event.shiftKey || event.altKey || !GOES_ON.test(box.value)) event.preventDefault();
  }

  /** @param {Piece[]} runs @param {Margin | undefined} entry */
  function row(runs, entry) {
    const wrong = runs.some(([, , fault]) => fault);
    const state = when("wrong", wrong) + when("warns", entry?.warns);
    const opens = { title: "Open this line (Alt+Enter)", onclick: () => openAt(entry) };
    return el(
      `.row${state}${when("current", entry?.lines.includes(current ?? -1))}`,
      {},
      entry && el("span.place", opens, String(entry.lines[0] + 1)),
      pieces(runs),
      entry && el("span.beside", opens, facts(entry)),
    );
  }

  function paint() {
    const status = model.get("status");
    const texts = box.value.split("\n");
    const rows = rowsOf(surviving(status.pieces ?? [], box.value));
    beside = placed((margin = status.margin ?? margin), texts);
    element.classList.toggle("program", Boolean(status.program) || texts.length > 1);
    element.classList.toggle("mistaken", Boolean(status.problem));
    const widest = Math.max(5, ...margin.map(({ shape }) => shape.length));
    element.style.setProperty("--letters", String(widest));
    while (mirror.children.length > rows.length) mirror.lastChild?.remove();
    rows.forEach((runs, n) => {
      const [old, next] = [mirror.children[n], row(runs, beside[n])];
      if (!old) mirror.append(next);
      else if (!old.isEqualNode(next)) old.replaceWith(next);
    });
  }

  function follow() {
    const text = model.get("spec").replace(/\r\n?/g, "\n"); // as a text area holds it
    if (box.value !== text) write(box, text);
    paint();
  }

  model.on("change:spec", follow);
  model.on("change:status", paint);
  model.on("change:view", paint);
  follow();
  return { element, mark, inUse: () => element.matches(".program:focus-within") };
}

/**
 * A repair is typed in, so that it can be undone and the caret is where it was made.
 * @param {HTMLTextAreaElement} box @param {string} text
 */
function write(box, text) {
  const focused = /** @type {ShadowRoot} */ (box.getRootNode()).activeElement;
  if (!focused?.matches("textarea, .repair")) return void (box.value = text);
  const [head, tail] = shared(box.value, text);
  box.focus();
  box.setSelectionRange(head, box.value.length - tail);
  document.execCommand("insertText", false, text.slice(head, text.length - tail));
}

/** How much of their beginning and of their end two texts share. @param {string} a @param {string} b */
function shared(a, b) {
  const most = Math.min(a.length, b.length);
  let [head, tail] = [0, 0];
  while (head < most && a[head] === b[head]) head += 1;
  while (head + tail < most && a.at(-1 - tail) === b.at(-1 - tail)) tail += 1;
  return [head, tail];
}

/**
 * Until Python has seen the newest text, the parts that have not changed keep their colours.
 * @param {Piece[]} runs @param {string} text @returns {Piece[]}
 */
function surviving(runs, text) {
  const old = runs.map(([run]) => run).join("");
  const [head, tail] = shared(old, text);
  /** @param {number} from @param {number} to @returns {Piece[]} */
  function part(from, to) {
    let start = 0;
    return runs.flatMap(([run, colour, fault]) => {
      const kept = run.slice(Math.max(from - start, 0), Math.max(to - start, 0));
      start += run.length;
      return kept ? [[kept, colour, fault]] : [];
    });
  }
  const typed = text.slice(head, text.length - tail);
  return [...part(0, head), [typed, null], ...part(old.length - tail, old.length)];
}

/** @param {Piece[]} runs */
function rowsOf(runs) {
  /** @type {Piece[][]} */
  const rows = [[]];
  for (const [run, colour, fault] of runs) {
    run.split("\n").forEach((text, n) => {
      if (n) rows.push([]);
      if (text) rows[rows.length - 1].push([text, colour, fault]);
    });
  }
  return rows;
}

/**
 * What stands beside each row. It moves with its text, and stays while that is being changed.
 * @param {Margin[]} margin @param {string[]} texts
 */
function placed(margin, texts) {
  /** @type {(Margin | undefined)[]} */
  const beside = [];
  let moved = 0;
  for (const entry of margin) {
    const near = entry.row + moved;
    const found = texts[near] === entry.text ? near : texts.indexOf(entry.text, beside.length);
    if (found >= 0) [moved, beside[found]] = [found - entry.row, entry];
    else if (texts[near]?.startsWith(entry.text.split("=")[0])) beside[near] = entry;
  }
  return beside;
}
