// A widget dies with its kernel. In a reopened notebook, its saved picture then takes its place.

import { el } from "./dom.js";

const OUTPUT = ".jp-OutputArea-child";
const DEAD = "Error displaying widget: model not found"; // all that JupyterLab says of it
const NOTICE = "This is a saved picture. To edit it, run the cells again.";

/**
 * The host is the output after the widget's. Outside JupyterLab, it stays empty.
 * @param {HTMLElement} host @param {string} css @param {string} picture
 */
export function mount(host, css, picture) {
  host.attachShadow({ mode: "open" });
  const widget = host.closest(OUTPUT)?.previousElementSibling;
  if (!(widget instanceof HTMLElement)) return;

  const standIn = () => {
    if (!widget.textContent?.endsWith(DEAD)) return;
    watcher.disconnect();
    widget.style.display = "none";
    host.after(el("p", { style: css }, NOTICE), new Range().createContextualFragment(picture));
  };
  const watcher = new MutationObserver(standIn);
  watcher.observe(widget, { childList: true, subtree: true });
  standIn();
}
