// The "Cost" tab of a program: which lines take the work, and the memory that is held.

import { el, pieces } from "../dom.js";
import { barChart } from "../panes/diagram.js";

/** @param {Listing} listing */
export function costPane({ bars, facts }) {
  const sentences = facts.map((fact) => el("p.advice", {}, pieces(fact)));
  return el(".columns", {}, el(".cost", {}, barChart(bars)), el(".cost", {}, sentences));
}
