// The strides view in a saved page or notebook, with no kernel.

import { frame } from "../frame.js";
import { stridesView } from "./strides.js";

/** @param {HTMLElement} host @param {string} css @param {StridesStep[]} steps */
export function mount(host, css, steps) {
  stridesView(frame(host, css), steps);
}
