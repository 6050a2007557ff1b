// A program's picture in the lab, where the editor stands in for its listing.

import { PARTS } from "../kernel.js";
import { programView } from "../listing/listing.js";

const PAUSE = 400; // milliseconds without a keystroke, before Python is asked what a tab holds

/**
 * @param {HTMLElement} root @param {Model} model @param {Kernel} kernel
 * @param {(line: number | null) => void} onLine
 */
export function programIn(root, model, kernel, onLine) {
  /** @type {ListingChoices} */
  const choices = { pane: "", gradient: 0 };
  /** @type {{listing: Listing, open: (line: number | null) => void} | null} */
  let shown = null;
  let [typedAt, route] = [0, ""];

  /** The traits count all inputs, and the picture only those that have a gradient.
   * @param {Listing} listing */
  function traits({ gradients }) {
    const name = gradients[choices.gradient]?.name;
    const gradient = Math.max(kernel.get("status").inputs.indexOf(name), 0);
    return { pane: choices.pane, gradient, cell: choices.spot?.flat() ?? [] };
  }

  /** @param {Listing} listing */
  function changes(listing) {
    return Object.entries(traits(listing)).filter(([name, x]) => `${kernel.get(name)}` !== `${x}`);
  }

  /** @param {Listing} listing */
  function draw(listing) {
    route = kernel.get("status").route;
    const wanted = kernel.get("status").inputs[kernel.get("gradient")];
    const [tensor, ...cell] = kernel.get("cell");
    choices.spot = tensor && [tensor, cell];
    Object.assign(choices, { pane: kernel.get("pane"), rung: kernel.get("rung") });
    choices.gradient = Math.max(
      listing.gradients.findIndex(({ name }) => name === wanted),
      0,
    );
    const { pane, opened } = choices;
    const mine = (shown = { listing, open: () => {} });
    const current = () => shown === mine && kernel.get("view") === listing;

    /** A part that comes after the next keystroke's picture is of no use. @type {Kernel["ask"]} */
    async function ask(action, ...args) {
      if (!PARTS.includes(action)) return kernel.ask(action, ...args);
      do await new Promise((done) => setTimeout(done, typedAt + PAUSE - performance.now()));
      while (current() && performance.now() < typedAt + PAUSE);
      if (action === "line") args.push(typeof opened === "number" ? null : pane);
      const part = current() && (await kernel.ask(action, ...args));
      return current() && part;
    }

    /** Python sends only the pane that is open, so for another the lines are asked for again. */
    function onChoice() {
      if (changes(listing).length) kernel.set(Object.fromEntries(changes(listing)));
      if (choices.pane !== pane || choices.opened !== opened) draw(listing);
    }

    const lines = listing.lines.map((line) => (typeof line === "string" ? line : { ...line }));
    const host = { kernel: { ...kernel, ask }, lines: null, onLine, onChoice };
    Object.assign(mine, programView(root, { ...listing, lines }, choices, host));
  }

  /** Python has set what is open. */
  function follow() {
    if (shown && shown.listing === kernel.get("view") && changes(shown.listing).length)
      draw(shown.listing);
  }

  model.on("change:spec", () => (typedAt = performance.now()));
  for (const name of ["pane", "gradient", "cell"]) model.on(`change:${name}`, follow);
  model.on("change:status", () => {
    const rerouted = route !== kernel.get("status").route;
    if (rerouted && shown && shown.listing === kernel.get("view")) draw(shown.listing);
  });
  return {
    draw,
    /** Open a line, or close it if it is open. @param {number} line */
    open: (line) => shown?.open(choices.opened === line ? null : line),
  };
}
