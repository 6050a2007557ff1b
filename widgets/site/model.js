// What anywidget's model is to a notebook: a lab's traits, kept in step with the page's Python.

/** Python can be stopped at any time, so each request brings the link to the latest state. */
export class PageModel {
  /** @type {Map<string, ((...args: any[]) => void)[]>} */
  listeners = new Map();
  /** Changes that Python has yet to hear of. @type {Record<string, unknown>} */
  unsent = {};
  /** A link to go to, with the next request. @type {string | null} */
  wanted = null;
  queued = false;
  silence = "Python has not answered yet, so this picture is out of date.";

  /**
   * @param {import("./python.js").Python} python @param {number} key which lab of the page it is
   * @param {Record<string, any>} traits
   */
  constructor(python, key, traits) {
    this.python = python;
    this.key = key;
    this.traits = traits;
  }

  /** @param {string} name */
  get(name) {
    return this.traits[name];
  }

  /** @param {string} name @param {unknown} value */
  set(name, value) {
    this.unsent[name] = value;
    this.show({ [name]: value });
  }

  /** Keys that are typed while Python is busy go together. */
  save_changes() {
    if (this.queued) return;
    this.queued = true;
    this.request(null);
  }

  /** @param {any} message */
  send(message) {
    if (message.action === "example") delete this.unsent.spec; // which may be what had to be stopped
    this.emit("ask", message.action);
    this.request(message);
  }

  /** @param {string} event @param {(...args: any[]) => void} listener */
  on(event, listener) {
    this.listeners.set(event, [...(this.listeners.get(event) ?? []), listener]);
  }

  /** The link's text shows at once, and its picture when Python has drawn it. @param {string} link */
  open(link) {
    const { receipt } = this.unsent;
    [this.wanted, this.unsent] = [link, receipt ? { receipt } : {}];
    this.show({ spec: new URLSearchParams(link).get("spec") ?? "" });
    this.save_changes();
  }

  busy() {
    return this.queued || this.python.running !== null;
  }

  /** @param {{id: number} | null} message */
  async request(message) {
    /** @type {Record<string, unknown>} */
    let changes = {};
    let opening = false;
    const make = () => {
      const link = this.wanted ?? this.traits.link;
      [changes, opening] = [this.unsent, this.wanted !== null];
      [this.unsent, this.wanted, this.queued] = [{}, null, false];
      const { backend } = this.traits; // which no link holds
      return ["lab", this.key, link, opening, { backend, ...changes }, message];
    };
    try {
      await this.python.ask(make, (news) => this.hear(news));
    } catch (error) {
      const problem = { message: /** @type {Error} */ (error).message, where: [], repairs: [] };
      if (changes.receipt) this.emit("msg:custom", { id: changes.receipt });
      if (message) this.emit("msg:custom", { id: message.id, problem });
      this.show({ timing: {} });
      if (this.wanted !== null) return;
      this.wanted = this.traits.link;
      if (opening || "spec" in changes) this.keepText(problem);
      else this.save_changes();
    }
  }

  /** It stays in the box, to be mended. @param {Problem} problem */
  keepText(problem) {
    this.unsent.spec = this.traits.spec;
    this.show({ status: { ...this.traits.status, problem, sizes: {}, code: false } });
  }

  /** @param {{traits?: Record<string, unknown>, message?: unknown}} news */
  hear({ traits = {}, message }) {
    const current = Object.entries(traits).filter(([name]) => !(name in this.unsent));
    if (this.wanted === null) this.show(Object.fromEntries(current));
    if (message) this.emit("msg:custom", message);
  }

  /** Listeners hear of it only once every trait has its new value. @param {Record<string, unknown>} traits */
  show(traits) {
    const text = (/** @type {unknown} */ x) => (typeof x === "string" ? x : JSON.stringify(x));
    const changed = Object.keys(traits).filter((x) => text(traits[x]) !== text(this.traits[x]));
    Object.assign(this.traits, traits);
    for (const name of changed) this.emit(`change:${name}`);
  }

  /** @param {string} event @param {...unknown} args */
  emit(event, ...args) {
    for (const listener of this.listeners.get(event) ?? []) listener(...args);
  }
}
