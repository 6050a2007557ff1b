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
  /** What the running job has made. @type {unknown[]} */
  request = [];
  ready = false;
  retried = false;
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
      this.crashed(event.message ?? "Its files are missing.");
    };
  }

  next() {
    if (!this.ready || this.running) return;
    this.running = this.queue.shift() ?? null;
    if (!this.running) return;
    this.request = this.running.make();
    this.post();
  }

  post() {
    this.timer = setTimeout(() => {
      this.say("Python is working…", el("button", { onclick: () => this.stop() }, "Stop"));
    }, PATIENCE);
    this.worker?.postMessage(this.request);
  }

  /** @param {{ready?: true, failed?: string, news?: unknown, value?: unknown, error?: string}} data */
  receive({ ready, failed, news, value, error }) {
    if (failed) return this.crashed(failed);
    if (news) return this.running?.hear(news);
    if (ready) this.ready = true;
    if (ready && this.running) this.post();
    else this.finish(value, error);
  }

  /** @param {unknown} value @param {string | undefined} error */
  finish(value, error) {
    if (error) this.running?.reject(new Error(error));
    else this.running?.resolve(value);
    [this.running, this.retried] = [null, false];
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

  /** WebKit's WebAssembly can fail at random, so a new Python has one more go. @param {string} cause */
  crashed(cause) {
    if (this.retried) return this.ready ? this.stop("Python crashed.") : this.fail(cause);
    this.end();
    this.retried = true;
    this.start("Starting Python again…");
  }

  /** The requests wait for the next try. @param {string} cause */
  fail(cause) {
    this.end();
    const again = el("button", { onclick: () => this.start() }, "Try again");
    this.notice.replaceChildren(`Python could not start. ${cause}`, again);
  }

  end() {
    clearTimeout(this.timer);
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
