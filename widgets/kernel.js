// The way to Python, through anywidget's model.

import { el, pieces } from "./dom.js";

/**
 * @param {Model} model
 * @param {(problem: Problem | null) => void} report hears how each question went
 * @returns {Kernel}
 */
export function connect(model, report) {
  /** @type {Map<number, (value: unknown) => void>} */
  const waiting = new Map();
  model.on("msg:custom", ({ id, value, problem }) => {
    if (waiting.has(id)) report(problem ?? null);
    waiting.get(id)?.(value);
    waiting.delete(id);
  });
  return {
    get: (name) => model.get(name),
    set(changes) {
      for (const [name, value] of Object.entries(changes)) model.set(name, value);
      model.save_changes();
    },
    ask(action, ...args) {
      const id = Math.random(); // every view of the widget hears the answer
      model.send({ id, action, args });
      return new Promise((resolve) => waiting.set(id, resolve));
    },
  };
}

/** @param {Problem} problem @param {HTMLElement[]} [remedies] */
export function problemBox({ message, where }, remedies = []) {
  return el(
    ".problem",
    { role: "alert" },
    el("p", {}, message),
    where.length > 0 && el("code", {}, pieces(where)),
    remedies.length > 0 && el(".remedies", {}, remedies),
  );
}
