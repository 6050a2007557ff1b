// Keep a widget's saved picture, which is the output after it, as new as the widget.

import { el } from "./dom.js";

const PAUSE = 700; // milliseconds after the last change, so that typing and Play do not wait for it

/**
 * @param {Model} model @param {HTMLElement} element @param {Kernel["ask"]} ask
 * @param {string[]} traits those that the picture depends on
 * @param {() => number} longer how many milliseconds more to wait this time
 */
export function keepSaved(model, element, ask, traits, longer = () => 0) {
  const mark = `data-saved="${model.get("saved_key")}"`;
  const notebook = model.widget_manager?.context; // only JupyterLab has one
  // The number of changes so far, and how many the output and the file have.
  let [timer, changes, kept, written] = [0, 0, 0, 0];
  let repeating = false;
  element.append(el("style", {}, `[${mark}] { display: none }`));

  async function renew() {
    clearTimeout(timer);
    const upTo = changes;
    // JupyterLab ignores the kernel's updates of an output once the page has been loaded again.
    const data = await ask(notebook ? "saved" : "save");
    for (const output of data ? outputs(notebook) : []) {
      const html = String(output.data["text/html"]);
      if (html.startsWith(`<div ${mark}`) && html !== data["text/html"]) output.setData({ data });
    }
    kept = upTo;
  }

  /** A save that came too early is made again. @param {unknown} _ @param {string} stage */
  async function saving(_, stage) {
    if (stage === "started") written = kept;
    if (stage !== "completed") return;
    if (repeating) return void (repeating = false); // once is enough, as Play never rests
    await ask("wait"); // for what was typed just before
    if (kept !== changes) await renew();
    repeating = kept !== written;
    if (repeating) notebook.save();
  }

  /** Python works in small steps, so that a keystroke waits for only one of them. */
  async function prepare() {
    const upTo = changes;
    while (changes === upTo && (await ask("prepare")));
    if (changes === upTo) renew();
  }

  function changed() {
    changes += 1;
    clearTimeout(timer);
    timer = setTimeout(prepare, PAUSE + longer());
  }

  for (const trait of traits) model.on(`change:${trait}`, changed);
  changed(); // Python may have changed it before it was drawn
  notebook?.saveState.connect(saving);
  return () => notebook?.saveState.disconnect(saving);
}

/** @param {any} notebook JupyterLab's context of the document */
function outputs(notebook) {
  return [...notebook.model.cells].flatMap(({ outputs }) =>
    Array.from({ length: outputs?.length ?? 0 }, (_, n) => outputs.get(n)),
  );
}
