// The way to Python, through anywidget's model.

import { el, pieces } from "./dom.js";

const PATIENCE = 2000; // milliseconds without an answer, before the page says so
const SILENT =
  "The kernel has not answered, so this picture is out of date. " +
  "If the kernel is busy, wait. If it was stopped or restarted, run the cell again.";
const GONE =
  "The kernel has gone, so this picture can no longer change. To edit it, run the cell again.";

/**
 * @param {Model} model
 * @param {(problem: Problem | null) => void} report hears how each question went, and of silence
 * @returns {Kernel & {quietly: Kernel["ask"], trouble: () => string}}
 */
export function connect(model, report) {
  /** In the order sent. @type {Map<number, (answer: {value?: any, problem?: Problem}) => void>} */
  const waiting = new Map();
  /** @type {Promise<unknown>} */
  let delivered = Promise.resolve();
  let [trouble, timer] = ["", 0];

  /** @param {string} message */
  function say(message) {
    if (message === trouble) return;
    trouble = message;
    report(message ? { message, where: [], repairs: [] } : null);
  }

  function listen() {
    if (!timer && waiting.size) timer = setTimeout(() => say(trouble || SILENT), PATIENCE);
  }

  /** @param {(id: number) => void} send @returns {Promise<{value?: any, problem?: Problem}>} */
  function request(send) {
    const id = Math.random(); // every view of the widget hears the answer
    return new Promise((resolve) => {
      waiting.set(id, resolve);
      listen();
      try {
        send(id);
      } catch {
        say(GONE);
      }
    });
  }

  /** Changes of traits are held back while one is under way, and a question must not overtake them.
   * @param {string} action @param {unknown[]} args */
  async function question(action, args) {
    await delivered;
    return request((id) => model.send({ id, action, args }));
  }

  model.on("msg:custom", (answer) => {
    if (!waiting.has(answer.id)) return;
    // Changes that were held back go as one, so an answer also stands for all before it.
    for (const [id, resolve] of waiting) {
      waiting.delete(id);
      resolve(id === answer.id ? answer : {});
      if (id === answer.id) break;
    }
    clearTimeout(timer);
    timer = 0;
    say("");
    listen();
  });
  model.on("comm_live_update", () => say(GONE)); // from JupyterLab, when its kernel restarts

  return {
    get: (name) => model.get(name),
    set(changes) {
      delivered = request((receipt) => {
        for (const [name, value] of Object.entries({ ...changes, receipt })) model.set(name, value);
        model.save_changes();
      });
    },
    async ask(action, ...args) {
      const { value, problem } = await question(action, args);
      report(problem ?? null);
      return value;
    },
    quietly: async (action, ...args) => (await question(action, args)).value,
    trouble: () => trouble,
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
