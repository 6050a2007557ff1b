// Step, play and scrub through the points of the loops.

import { el, input, painted, svg } from "../dom.js";

const PACE = 450; // milliseconds a step
const LONGEST_PLAY = 40_000; // milliseconds: long loops play faster
const ICONS = {
  back: "M11 3v10L4 8z",
  forward: "M5 3v10l7-5z",
};

/** @param {Bench} bench */
export function stepper({ choices, cursor, space, view }) {
  const { size, scene, windowed } = space;
  let timer = 0;

  /** @param {number} by */
  const step = (by) => cursor.pin(space.point((space.number(cursor.pinned[0]) + by + size) % size));

  /** @param {boolean} playing */
  function setPlaying(playing) {
    clearInterval(timer);
    choices.playing = playing;
    if (playing) timer = setInterval(tick, Math.max(40, Math.min(PACE, LONGEST_PLAY / size)));
    play.textContent = playing ? "Pause" : "Play";
  }

  function tick() {
    if (!element.isConnected) return clearInterval(timer); // a new stepper carries on
    step(1);
    if (space.number(cursor.point) === size - 1) setPlaying(false);
  }

  /** @param {keyof typeof ICONS} way @param {number} by */
  const arrow = (way, by) =>
    el(
      "button.icon",
      { "aria-label": `Step ${way}`, "data-key": way, onclick: () => step(by) },
      svg("svg", { viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: ICONS[way] })),
    );

  const play = el("button.play", {
    "data-key": "play",
    onclick: () => {
      // A picture opens part of the way through, but a first Play should show the whole.
      const untouched = space.number(cursor.pinned[0]) === space.number(scene.opening);
      if (untouched && !choices.played) cursor.pin(space.point(0));
      choices.played = true;
      setPlaying(!choices.playing);
    },
  });
  const slider = input("", {
    type: "range",
    max: size - 1,
    "aria-label": "Step",
    "data-key": "slider",
    oninput: () => cursor.pin(space.point(slider.valueAsNumber)),
  });
  const stepText = (/** @type {number} */ n) => `step ${n} of ${size}${windowed ? " shown" : ""}`;
  const counter = el("span.counter", { style: `min-width: ${stepText(size).length - 2}ch` });
  const point = el("code.point");
  const element = el(
    ".stepper",
    {},
    arrow("back", -1),
    play,
    arrow("forward", 1),
    slider,
    counter,
    point,
  );

  setPlaying(Boolean(choices.playing));
  return cursor.watch(element, () => {
    const now = space.number(cursor.point);
    const values = space.point(now);
    const text = scene.loops.map(
      ({ label, start, count }) =>
        `${label}=${String(values[label]).padEnd(String(start + count - 1).length)}`,
    );
    slider.valueAsNumber = now;
    slider.setAttribute("aria-valuetext", text.join(" "));
    counter.textContent = stepText(now + 1);
    point.replaceChildren(...painted(text.join(" "), view.colours));
  });
}
