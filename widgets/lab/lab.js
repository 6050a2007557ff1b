// tl.lab(): the workbench, with the controls that need Python.

import { el, redraw, when } from "../dom.js";
import { frame } from "../frame.js";
import { connect, problemBox } from "../kernel.js";
import { numberField, repair } from "../parts/summary.js";
import { keepSaved } from "../saving.js";
import { workbench } from "../workbench.js";
import { editor } from "./editor.js";
import { keepingFocus, typingIn } from "./focus.js";
import { programIn } from "./program.js";
import { actions, settings } from "./settings.js";

// A program's saved picture keeps Python busy for a while, so it waits longer for the next key.
const TYPING = 4000; // milliseconds

/** @param {Model} model @param {HTMLElement} element @param {string} css */
export function render(model, element, css) {
  const [messages, picture] = [el(".messages", { role: "status" }), el(".picture")];
  const connection = connect(model, (problem) => {
    refused = problem;
    showMessages();
    if (problem) drawWhenFree(); // a field that was refused gets its number back
  });
  const kernel = { ...connection, get: parsingView(model) };
  const lines = editor(model, kernel, (line) => program.open(line));
  const program = programIn(picture, model, kernel, lines.mark);
  const top = el(".top", {}, lines.element, actions(model, kernel));
  const card = frame(element.appendChild(el("")), css);
  card.append(el("header", {}, top, settings(model, kernel), messages), picture);

  /** @type {Cursor | null} */
  let cursor = null;
  /** @type {View | null} */
  let drawn = null;
  /** What went wrong with the last request. @type {Problem | null} */
  let refused = null;
  /** @type {Choices & Record<string, unknown>} */
  const choices = { pane: "loops", gradient: 0, rung: "" };
  const [drawWhenFree, showMessages] = [typingIn(picture, draw), typingIn(messages, drawMessages)];

  function drawMessages() {
    const [{ problem, sizes, code }, timing] = [kernel.get("status"), kernel.get("timing")];
    const text = timing.text && el(`p.timing${when("bad", timing.failed)}`, {}, timing.text);
    const offers = problem && (code ? [liftButton()] : remedies(problem, sizes));
    const mistake = !kernel.trouble() && problem && problemBox(problem, offers);
    const other = refused && refused.message !== problem?.message && problemBox(refused);
    keepingFocus(card, () => {
      picture.classList.toggle("stale", Boolean(problem || kernel.trouble()));
      picture.inert = Boolean(problem);
      card.classList.toggle("waiting", Boolean((problem && code) || kernel.trouble()));
      redraw(messages, ...[mistake, other, !mistake && !other && text].filter(Boolean));
    });
  }

  /** Nothing else ever runs the Python in the box. */
  function liftButton() {
    const props = { "data-key": "lift", onclick: () => kernel.ask("lift") };
    return el("button.repair", props, "Run it and lift it to index notation");
  }

  /** @param {Problem} problem @param {Record<string, string>} sizes in use, or asked for */
  function remedies({ repairs, changes }, sizes) {
    const fields = Object.entries(sizes).map(([label, value]) => {
      const box = numberField(`Size of ${label}`, value, (text) =>
        kernel.ask("resize", label, text),
      );
      return el("label", {}, el("code", {}, `${label} =`), box);
    });
    const free = el(
      "button.repair",
      { "data-key": "free", onclick: () => kernel.ask("reshape", "") },
      "Use made-up shapes",
    );
    return [
      ...repairs.map((spec, n) => repair(spec, kernel, changes?.[n])),
      ...fields,
      ...(kernel.get("shapes") ? [free] : []),
    ];
  }

  function draw() {
    const view = (drawn = kernel.get("view"));
    if (!view) return picture.replaceChildren();
    for (const name of ["pane", "gradient", "rung"]) choices[name] = kernel.get(name);
    picture.style.minHeight = "";
    keepingFocus(card, () => {
      picture.inert = Boolean(kernel.get("status").problem);
      cursor = null;
      if ("lines" in view) return program.draw(view);
      cursor = workbench(picture, view, choices, kernel.get("cursor"), kernel, (point) =>
        kernel.set({ cursor: point }),
      );
    });
  }

  /** The picture comes first, whichever trait says so first: the focus may be about to go there. */
  function follow() {
    if (!kernel.trouble()) refused = null;
    if (kernel.get("view") !== drawn) drawWhenFree();
    showMessages();
  }

  model.on("change:view", follow);
  model.on("change:status", follow);
  model.on("change:timing", () => {
    follow();
    if (kernel.get("pane") === "diagram") drawWhenFree();
  });
  model.on("change:cursor", () => {
    if (cursor && JSON.stringify(cursor.pinned[0]) !== JSON.stringify(kernel.get("cursor")))
      drawWhenFree();
  });
  draw();
  showMessages();
  if (!model.get("saved_key")) return; // only a notebook keeps a saved picture
  const traits = ["view", "status", "cursor", "cell", "backend", "pane", "gradient"];
  return keepSaved(model, element, kernel.quietly, traits, () => (lines.inUse() ? TYPING : 0));
}

/** The traits, of which the view comes as text. @param {Model} model @returns {Kernel["get"]} */
function parsingView(model) {
  let [text, view] = ["null", null];
  return (name) => {
    if (name !== "view") return model.get(name);
    if (text !== model.get(name)) view = JSON.parse((text = model.get(name)));
    return view;
  };
}
