// tl.lab(): the workbench, with the controls that need Python.

import { el, when } from "../dom.js";
import { frame } from "../frame.js";
import { connect, problemBox } from "../kernel.js";
import { repair } from "../parts/summary.js";
import { workbench } from "../workbench.js";
import { actions, settings } from "./settings.js";
import { specBox } from "./specbox.js";

/** @param {Model} model @param {HTMLElement} element @param {string} css */
export function render(model, element, css) {
  const [messages, picture] = [el(".messages", { role: "status" }), el(".picture")];
  const kernel = connect(model, showMessages);
  const top = el(".top", {}, specBox(model, kernel), actions(model, kernel));
  const host = element.appendChild(el(""));
  frame(host, css).append(el("header", {}, top, settings(model, kernel), messages), picture);

  /** @type {import("../model/cursor.js").Cursor | null} */
  let cursor = null;
  /** @type {Choices & Record<string, unknown>} */
  const choices = { pane: "loops", gradient: 0, rung: "" };

  /** @param {Problem | null} [refused] what went wrong with the last request */
  function showMessages(refused = null) {
    const [{ problem }, timing] = [kernel.get("status"), kernel.get("timing")];
    picture.classList.toggle("stale", Boolean(problem));
    picture.inert = Boolean(problem);
    if (problem) return messages.replaceChildren(problemBox(problem, remedies(problem)));
    if (refused) return messages.replaceChildren(problemBox(refused));
    messages.replaceChildren(
      timing.text ? el(`p.timing${when("bad", timing.failed)}`, {}, timing.text) : "",
    );
  }

  /** @param {Problem} problem */
  function remedies({ repairs }) {
    const free = el(
      "button.repair",
      { onclick: () => kernel.ask("reshape", "") },
      "Use made-up shapes",
    );
    return [
      ...repairs.map((spec) => repair(spec, kernel)),
      ...(kernel.get("shapes") ? [free] : []),
    ];
  }

  function draw() {
    const view = kernel.get("view");
    if (!view) return;
    for (const name of ["pane", "gradient", "rung"]) choices[name] = kernel.get(name);
    picture.style.minHeight = "";
    cursor = workbench(picture, view, choices, kernel.get("cursor"), kernel, (point) =>
      kernel.set({ cursor: point }),
    );
  }

  model.on("change:view", draw);
  model.on("change:status", () => showMessages());
  model.on("change:timing", () => {
    showMessages();
    if (kernel.get("pane") === "diagram") draw();
  });
  model.on("change:cursor", () => {
    if (JSON.stringify(cursor?.pinned[0]) !== JSON.stringify(kernel.get("cursor"))) draw();
  });
  draw();
  showMessages();
}
