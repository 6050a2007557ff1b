// Build elements. Text always goes in as text, never as markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | null | ((event: any) => void)>} Props */

const NAME = /([\p{L}_][\p{L}\p{M}\p{N}_]*)/u;

/**
 * `el("p.note", {title: "Hi", onclick: go}, "text")`
 * @param {string} selector a tag and its classes
 * @param {Props} [props] attributes, and listeners under names that begin with "on"
 * @param {...(Child | Child[])} children
 */
export function el(selector, props = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag || "div"), classes, props, children.flat());
}

/** @param {string} selector @param {Props} props @param {...(Child | Child[])} children */
export function svg(selector, props, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return fill(node, classes, props, children.flat());
}

/** @param {string} selector @param {Props} props */
export function input(selector, props) {
  const quiet = { spellcheck: "false", autocomplete: "off", autocapitalize: "off" };
  return /** @type {HTMLInputElement} */ (el(`input${selector}`, { ...quiet, ...props }));
}

/**
 * @template {Element} T
 * @param {T} node @param {string[]} classes @param {Props} props @param {Child[]} children
 */
function fill(node, classes, props, children) {
  node.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(props)) {
    if (typeof value === "function") node.addEventListener(name.slice(2), value);
    else if (value !== null && value !== false) node.setAttribute(name, String(value));
  }
  for (const child of children) if (child) node.append(child);
  return node;
}

/** A class that is there only if the condition holds. @param {string} name @param {unknown} on */
export function when(name, on) {
  return on ? `.${name}` : "";
}

/** Text with each label in its colour. @param {string} text @param {Colours} colours */
export function painted(text, colours) {
  const parts = text.split(NAME).filter(Boolean);
  return pieces(parts.map((part) => [part, Object.hasOwn(colours, part) ? colours[part] : null]));
}

/** @param {Piece[]} runs @returns {(Node | string)[]} */
export function pieces(runs) {
  return runs.map(([text, colour, fault]) => {
    const classes = when(`label.c${colour}`, colour !== null) + when("fault", fault);
    return classes ? el(`span${classes}`, {}, text) : text;
  });
}

/**
 * A row of buttons, of which one is pressed.
 * @param {string} name @param {(Child | Child[])[]} faces @param {number} chosen
 * @param {(place: number) => void} pick
 */
export function chooser(name, faces, chosen, pick) {
  const buttons = faces.map((face, place) => {
    const props = { "aria-pressed": String(place === chosen), "data-key": `${name} ${place}` };
    return el("button.pill", { ...props, onclick: () => pick(place) }, face);
  });
  return el(".chooser", { role: "group", "aria-label": name }, el("span.quiet", {}, name), buttons);
}

/** Replace the children, and keep the focus on the control with the same `data-key`.
 * @param {HTMLElement} parent @param {...Node} children */
export function redraw(parent, ...children) {
  const key = parent.querySelector(":focus")?.getAttribute("data-key");
  // A child that stays is not moved, so the browser need not lay it out again.
  for (const old of [...parent.childNodes]) if (!children.includes(old)) old.remove();
  children.forEach((child, n) => {
    if (parent.childNodes[n] !== child) parent.insertBefore(child, parent.childNodes[n] ?? null);
  });
  const again = key && parent.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (again instanceof HTMLElement) again.focus({ preventScroll: true });
}

/** @param {number} n @param {string} noun */
export function count(n, noun) {
  return `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
}

/** As Python writes one. @param {number[]} values */
export function tuple(values) {
  return `(${values.join(", ")}${values.length === 1 ? "," : ""})`;
}
