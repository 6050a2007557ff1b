// The page's Python. It starts when it is first needed, and takes one request at a time.

import { el } from "../dom.js";

/**
 * `make` is called when its turn comes, so that it can say the latest.
 * @typedef {{make: () => unknown[], hear: (news: any) => void,
 *   resolve: (value: any) => void, reject: (error: Error) => void}} Job
 */

const PATIENCE = 1000; // milliseconds of work, before the page offers to stop it
const STOPPED = "Python was stopped before it had finished.";

export class Python {
  /** @type {Worker | null} */
  worker = null;
  /** @type {Job[]} */
  queue = [];
  /** @type {Job | null} */
  running = null;
  ready = false;
  timer = 0;
  notice = el(".python", { role: "status" });

  /** @param {string} url of the worker's script */
  constructor(url) {
    this.url = url;
  }

  /**
   * Call a function of course/site/worker.py. It fails if Python raises an error or is stopped.
   * @param {Job["make"]} make gives its name and arguments
   * @param {Job["hear"]} hear gets what it sends on the way
   * @returns {Promise<any>}
   */
  ask(make, hear = () => {}) {
    return new Promise((resolve, reject) => {
      this.queue.push({ make, hear, resolve, reject });
      this.start();
      this.next();
    });
  }

  start(saying = "Starting Python…") {
    if (this.worker) return;
    this.say(saying);
    this.worker = new Worker(this.url, { type: "module" });
    this.worker.onmessage = ({ data }) => this.receive(data);
    this.worker.onerror = (event) => {
      event.preventDefault();
      if (this.ready) this.stop("Python crashed.");
      else this.fail(event.message ?? "Its files are missing.");
    };
  }

  next() {
    if (!this.ready || this.running) return;
    this.running = this.queue.shift() ?? null;
    if (!this.running) return;
    this.timer = setTimeout(() => {
      this.say("Python is working…", el("button", { onclick: () => this.stop() }, "Stop"));
    }, PATIENCE);
    this.worker?.postMessage(this.running.make());
  }

  /** @param {{ready?: true, failed?: string, news?: unknown, value?: unknown, error?: string}} data */
  receive({ ready, failed, news, value, error }) {
    if (failed) return this.fail(failed);
    if (news) return this.running?.hear(news);
    if (ready) this.ready = true;
    this.finish(value, error);
  }

  /** @param {unknown} value @param {string | undefined} error */
  finish(value, error) {
    if (error) this.running?.reject(new Error(error));
    else this.running?.resolve(value);
    this.running = null;
    clearTimeout(this.timer);
    this.notice.replaceChildren();
    setTimeout(() => this.next()); // once the caller has taken in the answer
  }

  /** Nothing less interrupts a worker on a host that sets no special headers. */
  stop(why = STOPPED) {
    this.end();
    this.finish(undefined, why);
    this.start(`${why} Starting it again…`);
  }

  /** The requests wait for the next try. @param {string} cause */
  fail(cause) {
    this.end();
    const again = el("button", { onclick: () => this.start() }, "Try again");
    this.notice.replaceChildren(`Python could not start. ${cause}`, again);
  }

  end() {
    if (this.worker) this.worker.onmessage = this.worker.onerror = null;
    this.worker?.terminate();
    [this.worker, this.ready] = [null, false];
  }

  /** @param {string} text @param {...Node} controls */
  say(text, ...controls) {
    this.notice.replaceChildren(el("span.spinner"), text, ...controls);
  }
}

/** Call `wake` once, when the element comes near the screen. @param {Element} element @param {() => void} wake */
export function whenNear(element, wake) {
  const watcher = new IntersectionObserver(
    (entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      watcher.disconnect();
      wake();
    },
    { rootMargin: "100% 0px" },
  );
  watcher.observe(element);
}
