// The workbench in a saved page or notebook, with no kernel.

import { el, pieces } from "./dom.js";
import { frame } from "./frame.js";
import { workbench } from "./workbench.js";

/** @param {HTMLElement} host @param {string} css @param {[View, Choices]} data */
export function mount(host, css, [view, choices]) {
  const picture = el(".picture");
  workbench(picture, view, choices, {}, null);
  frame(host, css).append(el("header", {}, el("code.spec", {}, pieces(view.spec))), picture);
}
