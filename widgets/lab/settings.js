// The lab's menus and fields.

import { count, el, input, redraw } from "../dom.js";

const MOST_LAYOUTS = 4; // menus, for a program

/**
 * @param {string} name @param {string[]} options @param {string} value
 * @param {(value: string) => void} pick
 */
function menu(name, options, value, pick) {
  const items = options.map((text) => el("option", { selected: text === value }, text));
  /** @param {{target: HTMLSelectElement}} event */
  const onchange = ({ target }) => pick(target.value);
  const props = { "aria-label": name, "data-key": name, onchange };
  return /** @type {HTMLSelectElement} */ (el("select", props, items));
}

/** Drawn again whenever one of the traits changes.
 * @param {string} selector @param {Model} model @param {string[]} traits @param {() => Node[]} draw */
function following(selector, model, traits, draw) {
  const element = el(selector, {}, draw());
  function follow() {
    const [now, next] = [element.childNodes, draw()];
    const same = now.length === next.length && next.every((node, n) => node.isEqualNode(now[n]));
    if (!same) redraw(element, ...next); // menus are slow to lay out, and a keystroke changes few
  }
  for (const trait of traits) model.on(`change:${trait}`, follow);
  return element;
}

/** The gallery, the backend and Run. @param {Model} model @param {Kernel} kernel */
export function actions(model, kernel) {
  const menus = kernel.get("menus");
  const examples = menu("Examples", ["Examples", ...menus.examples], "", (title) => {
    if (title !== "Examples") kernel.ask("example", title);
  });
  examples.addEventListener("blur", () => (examples.selectedIndex = 0));
  return following(".actions", model, ["backend", "timing"], () => [
    examples,
    menu("Backend", menus.backend, kernel.get("backend"), (backend) => kernel.set({ backend })),
    el(
      "button.run",
      {
        "data-key": "run",
        "aria-disabled": String(Boolean(kernel.get("timing").running)),
        onclick: () => kernel.get("timing").running || kernel.ask("run"),
      },
      "Run",
    ),
  ]);
}

/** The shapes, the two operations and each operand's layout. @param {Model} model @param {Kernel} kernel */
export function settings(model, kernel) {
  const menus = kernel.get("menus");
  const shapes = input(".field", { onchange: () => kernel.ask("reshape", shapes.value.trim()) });
  const [showShapes, showHint] = [
    () => (shapes.value = kernel.get("shapes")),
    () => (shapes.placeholder = kernel.get("status").shapes ?? ""),
  ];
  model.on("change:shapes", showShapes);
  model.on("change:status", showHint);
  showShapes();
  showHint();

  /** @param {string} name */
  const choice = (name) =>
    el(
      "label",
      {},
      name,
      menu(name, menus[name], kernel.get(name), (value) => kernel.set({ [name]: value })),
    );
  /** An operand's letter stands for it too, unless it is another's name. @param {string} name */
  function layoutOf(name) {
    const { inputs = [] } = kernel.get("status");
    const letter = String.fromCharCode(65 + inputs.indexOf(name));
    return (
      kernel.get("layouts")[name] ?? kernel.get("layouts")[inputs.includes(letter) ? name : letter]
    );
  }
  /** @param {string} name */
  const layout = (name) =>
    el(
      "label",
      {},
      `${name} layout`,
      menu(`Layout of ${name}`, menus.layouts, layoutOf(name), (value) =>
        kernel.set({ layouts: { ...kernel.get("layouts"), [name]: value } }),
      ),
    );
  /** @param {string} text @param {() => void} undo */
  const reset = (text, undo) =>
    el(
      "button.reset",
      {
        onclick: () => {
          shapes.focus(); // this button is about to go
          undo();
        },
      },
      text,
    );
  const resets = () => {
    const { edited, reordered, problem } = kernel.get("status");
    return [
      edited && reset(`Reset ${count(edited, "edited cell")}`, () => kernel.ask("reset")),
      reordered && reset("Reset the loop order", () => kernel.set({ loop_order: [] })),
    ].filter((button) => button && !problem);
  };
  const traits = ["view", "status", "reduce", "combine", "layouts", "fuse"];
  /** For a program, and wherever it is off, so that it can be put back. */
  function fuse() {
    const checked = kernel.get("fuse");
    if (checked && !kernel.get("status").program) return [];
    const onchange = () => kernel.set({ fuse: !checked });
    const box = el("input", { type: "checkbox", checked, "data-key": "fuse", onchange });
    return [el("label", { title: "Let lines share a kernel on the cpu backend" }, box, "fuse")];
  }
  /** A program says these in its lines. One that is left over shows, so that it can be put back. */
  const choices = () =>
    ["combine", "reduce"].filter(
      (name) => !kernel.get("status").program || kernel.get(name) !== menus[name][0],
    );
  /** Of a program's many inputs, one is chosen first. */
  let chosen = "";
  function layouts() {
    const { inputs = [], program } = kernel.get("status");
    if (!program || inputs.length <= MOST_LAYOUTS) return inputs.map(layout);
    if (!inputs.includes(chosen)) chosen = inputs[0];
    const place = el("span.menus", {}, layout(chosen));
    const pick = (/** @type {string} */ name) => place.replaceChildren(layout((chosen = name)));
    return [el("label", {}, "input", menu("Input", inputs, chosen, pick)), place];
  }
  const rest = following(".menus", model, traits, () => [
    ...choices().map(choice),
    ...layouts(),
    ...fuse(),
    ...resets(),
  ]);
  return el(".settings", {}, el("label", {}, "shapes", shapes), rest);
}
