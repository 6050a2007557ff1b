// Exercises in an exported lesson. Python judges and draws them, and the browser keeps the progress.

import { el } from "../dom.js";
import { GOES_ON } from "../lab/editor.js";
import { whenNear } from "./python.js";

/** @typedef {(action: string, ...args: unknown[]) => Promise<any>} Ask */
/** @typedef {() => Promise<void>} View */

const KEY = "tensorlab progress";
const NOT_KEPT = "This browser stores nothing, so download your progress before you leave.";

/** The text of the progress file. Where the browser refuses to store it, it lasts as long as the page. */
const progress = {
  /** @type {string | null} */
  unstored: null,
  read() {
    try {
      return this.unstored ?? localStorage.getItem(KEY) ?? "";
    } catch {
      return "";
    }
  },
  /** @param {string} text */
  write(text) {
    try {
      localStorage.setItem(KEY, text);
      this.unstored = null;
    } catch {
      this.unstored = text;
    }
  },
};

/** @param {import("./python.js").Python} python @param {string} added the lecturer's own exercises */
export function bringExercisesToLife(python, added) {
  /** Each redraws something that the progress decides. @type {View[]} */
  const views = [];
  /** @param {View} view */
  const show = (view) => view().catch(() => {}); // what it shows stays, and a check would say why
  const redraw = () => views.forEach(show);

  /** @type {Ask} */
  async function ask(action, ...args) {
    let before = "";
    const make = () => ["grade", action, args, added, (before = progress.read())];
    const [value, after] = await python.ask(make);
    if (after === before) return value;
    if (progress.read() !== before) return ask(action, ...args); // another tab has saved meanwhile
    progress.write(after);
    redraw();
    return value;
  }

  /** @param {string} selector @param {(host: HTMLElement, ask: Ask) => View} mount */
  function each(selector, mount) {
    for (const host of document.querySelectorAll(selector)) {
      const view = mount(/** @type {HTMLElement} */ (host), ask);
      whenNear(host, () => {
        views.push(view);
        show(view);
      });
    }
  }

  each("[data-exercise]", exercise);
  each("[data-ticks]", ticks);
  each("[data-score]", score);
  document.querySelector(".progress-file")?.append(...fileControls(ask));
  addEventListener("storage", ({ key }) => key === KEY && redraw());
}

/** Python has escaped every text in it. @param {string} html */
function fragment(html) {
  return new Range().createContextualFragment(html);
}

/** The form stays where it is, in the card's slot, while the card is drawn again.
 * @param {HTMLElement} host @param {Ask} ask */
function exercise(host, ask) {
  const which = JSON.parse(host.dataset.exercise ?? "");
  const card = host.attachShadow({ mode: "open" });
  const quiet = { spellcheck: "false", autocapitalize: "off", autocorrect: "off" };
  const props = { "aria-label": `Answer to ${which.name}`, placeholder: "Your answer", rows: 1 };
  const box = /** @type {HTMLTextAreaElement} */ (
    el("textarea", { ...quiet, ...props, oninput: grow, onkeydown }, which.draft)
  );
  const button = el("button", { onclick: check }, "Check");
  const message = el("p.message", { role: "status" });
  card.append(...host.childNodes);
  host.append(el(".answer", {}, box, button), message);
  /** The answer that the card is about. */
  let shown = "";
  grow();

  function grow() {
    box.rows = box.value.split("\n").length;
  }

  /** Enter adds a line to a program, and hands in any other answer. @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (event.key !== "Enter" || event.isComposing) return;
    if (GOES_ON.test(box.value) && !event.shiftKey) return;
    event.preventDefault();
    check();
  }

  /** The hints that were open stay open. @param {string} html */
  function draw(html) {
    const open = card.querySelectorAll("details[open]").length;
    card.replaceChildren(fragment(html));
    card.querySelectorAll("details").forEach((hint, n) => (hint.open = n < open));
  }

  async function check() {
    shown = box.value;
    button.textContent = "Checking…";
    try {
      draw(await ask("check", which, shown));
      message.textContent = progress.unstored ? NOT_KEPT : "";
    } catch (error) {
      message.textContent = /** @type {Error} */ (error).message;
    }
    button.textContent = "Check";
  }

  return async () => {
    if (shown) return;
    const saved = await ask("saved", which);
    if (!saved || shown) return;
    draw(saved.html);
    shown = saved.answer;
    if (box.value === which.draft) box.value = shown;
    grow();
  };
}

/** @param {HTMLElement} host @param {Ask} ask */
function ticks(host, ask) {
  const titles = JSON.parse(host.dataset.ticks ?? "");
  return async () => host.replaceChildren(fragment(await ask("ticks", titles)));
}

/** Beside a lesson in the list. A new visitor needs no Python for it. @param {HTMLElement} host @param {Ask} ask */
function score(host, ask) {
  const exercises = JSON.parse(host.dataset.score ?? "");
  return async () => {
    if (!progress.read()) return;
    const solved = await ask("score", exercises);
    host.textContent = `${solved} of ${exercises.length} solved`;
    host.style.setProperty("--solved", `${(100 * solved) / exercises.length}%`);
  };
}

/** @param {Ask} ask */
function fileControls(ask) {
  const message = el("p.message", { role: "status" });
  const picker = /** @type {HTMLInputElement} */ (
    el("input", { type: "file", accept: ".json", hidden: true, onchange: load })
  );

  function save() {
    const text = progress.read();
    message.textContent = text ? "" : "Nothing is solved in this browser yet.";
    const href = `data:application/json;charset=utf-8,${encodeURIComponent(text)}`;
    if (text) el("a", { href, download: "progress.json" }).click();
  }

  async function load() {
    const [file] = picker.files ?? [];
    if (!file) return;
    message.textContent = await ask("merge", await file.text()).catch((error) => error.message);
    picker.value = "";
  }

  return [
    el("span", {}, "Your progress is kept in this browser."),
    el("button", { onclick: save }, "Download progress"),
    el("button", { onclick: () => picker.click() }, "Load a progress file"),
    picker,
    message,
  ];
}
