// A widget dies with its kernel. Wherever it cannot be shown, its saved picture takes its place.

import { el } from "./dom.js";

const OUTPUT = ".jp-OutputArea-child";
const NO_WIDGETS = ".tensorlab-no-widgets"; // in the widget's place, in a viewer that has none
const DEAD = "Error displaying widget: model not found"; // all that JupyterLab says of it
const NOTICE = "This is a saved picture. To edit it, run its cell in a notebook.";

/**
 * The host is in the output after the widget's. A widget that is alive hides that output.
 * @param {HTMLElement} host @param {string} css @param {string} picture
 */
export function mount(host, css, picture) {
  host.replaceChildren();
  host.attachShadow({ mode: "open" });
  const show = () =>
    host.after(el("p", { style: css }, NOTICE), new Range().createContextualFragment(picture));
  const widget = host.closest(OUTPUT)?.previousElementSibling;
  if (!(widget instanceof HTMLElement) || widget.querySelector(NO_WIDGETS)) return show();

  const standIn = () => {
    if (!host.isConnected) return watcher.disconnect(); // a newer picture has replaced this one
    if (!widget.textContent?.endsWith(DEAD)) return;
    watcher.disconnect();
    widget.style.display = "none";
    show();
  };
  const watcher = new MutationObserver(standIn);
  watcher.observe(widget, { childList: true, subtree: true });
  standIn();
}
