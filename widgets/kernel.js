// The way to Python, through anywidget's model.

import { el, pieces } from "./dom.js";

/** @typedef {{value?: any, problem?: Problem}} Answer */

/** What a picture asks for by itself. An answer to those must not sweep away a refusal. */
export const PARTS = ["line", "backward", "fusion", "cuda", "traffic"];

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
  /** @type {Map<number, (answer: Answer) => void>} */
  const waiting = new Map();
  /** The requests that a person is waiting for. @type {Set<number>} */
  const urgent = new Set();
  /** The changes of traits that are not answered yet, in order. @type {number[]} */
  const receipts = [];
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
    if (!timer && urgent.size)
      timer = setTimeout(() => say(trouble || (model.silence ?? SILENT)), PATIENCE);
  }

  /**
   * @param {boolean} quiet whether silence is no news @param {(id: number) => unknown} send
   * @returns {Promise<Answer>}
   */
  function request(quiet, send) {
    const id = Math.random(); // every view of the widget hears the answer
    return new Promise((resolve) => {
      waiting.set(id, resolve);
      if (!quiet) urgent.add(id);
      listen();
      new Promise((sent) => sent(send(id))).catch(() => say(GONE));
    });
  }

  /** @param {boolean} quiet @param {string} action @param {unknown[]} args */
  function question(quiet, action, args) {
    // Changes of traits are held back while one is under way, and must not be overtaken.
    return request(quiet, (id) => delivered.then(() => model.send({ id, action, args })));
  }

  /** @param {number} id @param {Answer} answer */
  function settle(id, answer) {
    waiting.get(id)?.(answer);
    waiting.delete(id);
    urgent.delete(id);
  }

  model.on("msg:custom", (answer) => {
    if (!waiting.has(answer.id)) return;
    // Changes that were held back go as one, so a receipt also stands for all before it.
    for (const id of receipts.splice(0, receipts.indexOf(answer.id) + 1)) settle(id, {});
    settle(answer.id, answer);
    clearTimeout(timer);
    timer = 0;
    say("");
    listen();
  });
  // JupyterLab says this when it loses the kernel, and also when it has it back.
  model.on("comm_live_update", () => {
    say(GONE);
    request(true, (id) => model.send({ id, action: "wait", args: [] }));
  });

  return {
    get: (name) => model.get(name),
    set(changes) {
      const quiet = ["cursor", "cell"].includes(Object.keys(changes).join()); // they move without Python
      delivered = request(quiet, (receipt) => {
        receipts.push(receipt);
        for (const [name, value] of Object.entries({ ...changes, receipt })) model.set(name, value);
        model.save_changes();
      });
    },
    async ask(action, ...args) {
      const { value, problem } = await question(false, action, args);
      if (PARTS.includes(action)) return problem ? { refusal: problem.message } : value;
      report(problem ?? null);
      return value;
    },
    quietly: async (action, ...args) => (await question(true, action, args)).value,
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
