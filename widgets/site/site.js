// Brings an exported page to life, if it comes from a server. A file may not start a worker.

import { render } from "../lab/lab.js";
import { followAddress, linkIn } from "./address.js";
import { bringExercisesToLife } from "./exercises.js";
import { PageModel } from "./model.js";
import { Python, whenNear } from "./python.js";

/** @param {string} worker its URL @param {string} css of a lab @param {string} added exercises */
export function start(worker, css, added) {
  if (location.protocol === "file:") return;
  const python = new Python(worker);
  document.body.classList.add("alive");
  document.body.append(python.notice);
  document.querySelectorAll(".lab").forEach((host, key) => {
    const traits = JSON.parse(host.querySelector("script.traits")?.textContent ?? "");
    const model = new PageModel(python, key, traits);
    const share = document.querySelector("button.share");
    const link = share && linkIn(location.href);
    if (share) followAddress(model, /** @type {HTMLElement} */ (share));
    if (link) model.show({ view: "null", status: {} });
    if (link) model.open(link);
    else whenNear(host, () => model.save_changes());
    host.replaceChildren();
    render(model, /** @type {HTMLElement} */ (host), css);
  });
  bringExercisesToLife(python, added);
}
