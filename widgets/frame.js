// The shadow root that keeps a picture's styles in and the page's styles out.

import { el } from "./dom.js";

/** The page's theme reaches the shadow root as an inherited colour scheme. */
const THEMES = [
  '[data-jp-theme-light="true"] .tensorlab, .vscode-light .tensorlab { color-scheme: light }',
  '[data-jp-theme-light="false"] .tensorlab, .vscode-dark .tensorlab { color-scheme: dark }',
].join("\n");

/**
 * The element to draw in. Whatever the host held before, such as a static version, is hidden.
 * @param {HTMLElement} host @param {string} css
 */
export function frame(host, css) {
  const card = el(".card");
  host.classList.add("tensorlab");
  host.setAttribute("data-lm-suppress-shortcuts", "true"); // or JupyterLab would take the keys
  // It also cancels the input event of Enter, without which a field reports no change.
  card.addEventListener("beforeinput", (event) => event.stopPropagation());
  card.addEventListener("keydown", (event) => passOnSave(event, host), { capture: true });
  host.append(el("style", {}, THEMES));
  host.attachShadow({ mode: "open" }).append(el("style", {}, css), card);
  return card;
}

/** Ctrl+S is JupyterLab's after all. @param {KeyboardEvent} event @param {HTMLElement} host */
function passOnSave(event, host) {
  if (!(event.ctrlKey || event.metaKey) || event.key.toLowerCase() !== "s") return;
  const field = event.target;
  if (field instanceof HTMLInputElement) {
    const home = field.closest("figure"); // a cell's editor closes when it loses the focus
    field.blur(); // which commits what was typed
    (home ?? field).focus();
  }
  event.stopPropagation();
  if (!host.parentElement?.dispatchEvent(new KeyboardEvent("keydown", event))) {
    event.preventDefault();
  }
}
