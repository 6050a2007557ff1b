// The workbench: one view from Python, drawn as panes around one cursor.

import { chooser, el, painted, redraw } from "./dom.js";
import { Cursor } from "./model/cursor.js";
import { Space } from "./model/space.js";
import { cpuPane } from "./panes/cpu.js";
import { diagramPane } from "./panes/diagram.js";
import { gpuPane } from "./panes/gpu.js";
import { gradientPane } from "./panes/gradient.js";
import { loopsPane } from "./panes/loops.js";
import { cells } from "./parts/cells.js";
import { stepper } from "./parts/stepper.js";
import { summary } from "./parts/summary.js";

export const TITLES = {
  loops: "Loops and memory",
  gradient: "Gradient",
  diagram: "Diagram and cost",
  cpu: "Tuned CPU code",
  gpu: "GPU threads",
};

/** @type {Record<keyof PaneData, (bench: Bench, data: any) => HTMLElement>} */
const PANES = {
  loops: loopsPane,
  gradient: gradientPane,
  diagram: diagramPane,
  cpu: cpuPane,
  gpu: gpuPane,
};

/**
 * Draw a view in `root`, with the cursor as near to `point` as it can be.
 * @param {HTMLElement} root @param {View} view @param {Choices} choices @param {Point} point
 * @param {Kernel | null} kernel @param {(point: Point) => void} [onPin]
 * @returns {Cursor}
 */
export function workbench(root, view, choices, point, kernel, onPin = () => {}) {
  const spaces = view.program.scenes.map((scene) => new Space(scene));
  const busiest = spaces.reduce((most, space) => (space.size >= most.size ? space : most));
  const chosen = () => spaces[choices.stage ?? -1] ?? busiest;
  const start = chosen().clamped({ ...chosen().scene.opening, ...choices.cursor, ...point });
  const cursor = new Cursor(root, start, onPin);

  /** The labels of one stage mean nothing in another. @param {number} stage */
  function enter(stage) {
    cursor.pin(spaces[stage].scene.opening);
    choose({ stage });
  }

  /** @param {Partial<Choices>} changes */
  function choose(changes) {
    Object.assign(choices, changes);
    if (kernel) root.style.minHeight = `${root.offsetHeight}px`; // until Python sends the pane
    kernel?.set({ pane: choices.pane, gradient: choices.gradient, rung: choices.rung });
    draw();
  }

  function draw() {
    const space = chosen();
    const bench = { view, cursor, spaces, space, choices, choose, kernel };
    const formulas = spaces.map(({ scene }) =>
      el("code", {}, painted(scene.formula, view.colours)),
    );
    const stages = spaces.length > 1 && chooser("Stage", formulas, spaces.indexOf(space), enter);
    const open = choices.pane ? [pane(bench, choices.pane)] : [];
    if (choices.bare) return redraw(root, el("", {}, stages), ...open);
    const stage = el(
      "section.stage",
      {},
      stages,
      cells(bench, view.program, space),
      space.size > 1 && stepper(bench),
    );
    redraw(root, summary(bench), stage, tabs(bench), ...open);
  }

  draw();
  return cursor;
}

/** @param {{choices: Pick<Choices, "pane">, choose: (changes: Pick<Choices, "pane">) => void}} bench */
export function tabs({ choices, choose }, titles = TITLES) {
  const names = /** @type {(keyof PaneData)[]} */ (Object.keys(PANES));
  const buttons = names.map((pane) =>
    el(
      "button.tab",
      {
        role: "tab",
        "aria-selected": String(pane === choices.pane),
        tabindex: pane === (choices.pane || names[0]) ? 0 : -1,
        "data-key": pane,
        onclick: () => choose({ pane }),
      },
      titles[pane],
    ),
  );

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const by = { ArrowLeft: names.length - 1, ArrowRight: 1 }[event.key];
    if (!by) return;
    const place = (names.indexOf(choices.pane || names[0]) + by) % names.length;
    buttons[place].focus();
    choose({ pane: names[place] });
  }

  return el(".tabs", { role: "tablist", onkeydown }, buttons);
}

/** @param {Bench} bench @param {keyof PaneData} name */
function pane(bench, name) {
  const [title, draw] = [TITLES[name], PANES[name]];
  const data = bench.view.panes[name];
  const excuse = !data ? "Working…" : "refusal" in data && data.refusal;
  const content = excuse ? el("p.hint", {}, excuse) : draw(bench, data);
  return el("section.pane", { role: "tabpanel", "aria-label": title }, content);
}
