// One mma.sync: which lane holds which cells of its three matrices, and why tiles are swizzled.

import { count, el, painted, svg, when } from "../dom.js";

const [CELL, MARGIN, GAP] = [19, 26, 22]; // pixels
const [PIECE, LINE, LEFT] = [25, 17, 16];
const GROUPS = 8; // of four banks, which a piece of 16 bytes fills

/** @param {Instruction} mma @param {Colours} colours */
export function lanesBox(mma, colours) {
  const { left, right, totals } = mma;
  const corner = [MARGIN + left.columns.length * CELL, MARGIN + right.rows.length * CELL];
  const [x, y] = corner.map((edge) => edge + GAP);
  const drawn = [
    matrix(left, MARGIN, y, pick),
    matrix(right, x, MARGIN, pick),
    matrix(totals, x, y, pick),
  ];
  const [width, height] = [x + right.columns.length * CELL + 2, y + left.rows.length * CELL + 2];
  const ticks = [
    left.rows.map((n, place) => tick(MARGIN - 5, y + (place + 0.5) * CELL, n, "end")),
    left.columns.map((n, place) => tick(MARGIN + (place + 0.5) * CELL, y - 9, n, "middle")),
    right.rows.map((n, place) => tick(x - 5, MARGIN + (place + 0.5) * CELL, n, "end")),
    right.columns.map((n, place) => tick(x + (place + 0.5) * CELL, MARGIN - 9, n, "middle")),
  ];
  const names = [
    svg("text.name", { x: MARGIN, y: height + 10 }, left.name),
    svg("text.name", { x: x - 20, y: y - GAP - CELL / 2, "text-anchor": "end" }, right.name),
    svg("text.name", { x, y: height + 10 }, totals.name),
  ];
  const padded = [left, right].some(({ lanes }) => lanes.flat().some((held) => !held[2]));
  const label = "The lane that holds each cell. Arrow keys choose a lane.";
  const picture = svg(
    "svg",
    {
      viewBox: `0 0 ${width} ${height + 20}`,
      width,
      tabindex: 0,
      "aria-label": label,
      onkeydown: step,
    },
    ticks.flat(),
    names,
    drawn.map((each) => each.element),
  );
  const holds = el(".holds", { "aria-live": "polite" });
  const key = el(
    ".key",
    { style: `width: ${(100 * (corner[0] - 8)) / width}%` },
    el("p", {}, el("code", {}, `${totals.name} += ${left.name} @ ${right.name}`)),
    holds,
  );
  let chosen = mma.lane;

  /** @param {number} lane */
  function pick(lane) {
    chosen = lane;
    for (const each of drawn) each.light(lane);
    const rows = [left, right, totals].map((each) => holding(each, lane, colours));
    holds.replaceChildren(el("p", {}, el("b", {}, `Lane ${lane}`), " holds"), ...rows);
  }

  /** @param {KeyboardEvent} event */
  function step(event) {
    const move = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -4, ArrowDown: 4 }[event.key];
    if (!move) return;
    event.preventDefault();
    event.stopPropagation();
    pick((chosen + move + 32) % 32);
  }

  pick(chosen);
  const element = el(
    ".lanes",
    {},
    el(
      "section",
      {},
      el("p", {}, el("b", {}, "One mma.sync"), ` of warp ${mma.warp} in block ${mma.block}`),
      el(".instruction", {}, picture, key),
      el(
        "p.quiet",
        {},
        "Numbers are lanes: point at one. Four lanes of one colour share a row of " +
          `${left.name} and of ${totals.name}, and a column of ${right.name}. ` +
          (padded ? "Grey cells are padding, which the instruction computes all the same." : ""),
      ),
    ),
    swizzleBox(mma.swizzles, colours),
  );

  /** @param {Owner} owner */
  function follow(owner) {
    if (owner?.[0] === mma.block && owner[1] >> 5 === mma.warp) pick(owner[1] % 32);
  }

  return { element, follow };
}

/** @param {number} x @param {number} y @param {number | string} text @param {string} anchor */
function tick(x, y, text, anchor) {
  return svg("text.tick", { x, y, "text-anchor": anchor }, String(text));
}

/**
 * @param {WarpMatrix} data @param {number} x @param {number} y
 * @param {(lane: number) => void} pick
 */
function matrix({ lanes, rows, columns }, x, y, pick) {
  const groups = lanes.map((held, lane) => {
    const [[row, column], [nextRow, nextColumn]] = held;
    const together = nextRow - row + nextColumn - column === 1 ? 2 : 1;
    const runs = held.flatMap((_, n) => (n % together ? [] : [held.slice(n, n + together)]));
    const props = { style: `--hue: ${hue(lane >> 2)}`, ...pointed(() => pick(lane)) };
    return svg("g.held", props, ...runs.map((run) => cells(run, lane)));
  });
  const [width, height] = [columns, rows].map((side) => side.length * CELL + 2);
  return {
    element: svg(
      "g",
      { transform: `translate(${x} ${y})` },
      groups,
      svg("rect.frame", { x: -1, y: -1, width, height, rx: 4 }),
    ),
    light: (/** @type {number} */ lane) =>
      groups.forEach((group, n) => group.classList.toggle("now", n === lane)),
  };
}

/** Cells side by side in one lane, under its number. @param {Held[]} run @param {number} lane */
function cells(run, lane) {
  /** @param {string} selector @param {Held[]} part */
  function box(selector, part) {
    const [[top, left], [bottom, right]] = [part[0], part[part.length - 1]];
    const [width, height] = [right - left, bottom - top].map((n) => (n + 1) * CELL - 2);
    return { x: left * CELL + 1, y: top * CELL + 1, width, height, rx: 3, class: selector };
  }
  const [real, whole] = [run.filter((held) => held[2]), box("padding", run)];
  const middle = { x: whole.x + whole.width / 2, y: whole.y + whole.height / 2 };
  return [
    svg("rect", whole),
    real.length > 0 && svg("rect", box("real", real)),
    svg(`text${when("padding", !real.length)}`, middle, String(lane)),
  ];
}

/** @param {WarpMatrix} data @param {number} lane @param {Colours} colours */
function holding({ name, labels, lanes }, lane, colours) {
  const real = lanes[lane].flatMap((held) => (held[2] ? [held[2]] : []));
  const padding = lanes[lane].length - real.length;
  const words = [...real, ...(padding ? [`${count(padding, "cell")} of padding`] : [])];
  return el(
    "",
    {},
    el(
      "p.quiet",
      {},
      `of ${name}, with `,
      painted(`${labels[0]} down, ${labels[1]} across`, colours),
    ),
    el(
      "p.names",
      {},
      words.map((word, n) => el(n < real.length ? "code" : "span.quiet", {}, word)),
    ),
  );
}

/** A pointer that rests must not undo the arrow keys. @param {() => void} listener */
function pointed(listener) {
  return { onpointermove: listener, onpointerdown: listener };
}

/** Neighbours lie far apart on the colour wheel. @param {number} n from 0 to 7 */
function hue(n) {
  return (250 + n * 135) % 360;
}

/** @param {Swizzle[]} swizzles @param {Colours} colours */
function swizzleBox(swizzles, colours) {
  const tiles = swizzles.map(({ name, label, line_bytes, plain, swizzled }) =>
    el(
      "",
      {},
      el(
        "p.quiet",
        {},
        `${name}'s tile has a line of ${line_bytes} bytes for each `,
        painted(label, colours),
      ),
      el(".pair", {}, banks("As it comes", plain), banks("Swizzled", swizzled)),
    ),
  );
  return el(
    "section.swizzles",
    {},
    el("p", {}, el("b", {}, "Why the tiles are swizzled")),
    el(
      "p.advice",
      {},
      "For ldmatrix, 8 lanes read the same 16-byte piece of 8 lines. Pieces in the same banks " +
        "wait for each other. The swizzle swaps each line's pieces by XOR, so that no two meet.",
    ),
    tiles,
    el(
      "p.quiet",
      {},
      "Each row is a line, laid over the 32 banks, and the numbers are its pieces: point at one. " +
        "Below the banks are the reads that each must serve.",
    ),
  );
}

/** @param {string} title @param {number[][]} lines the first bank of each piece */
function banks(title, lines) {
  const floor = (lines.length + 1) * LINE;
  /** @param {number} group @param {number} y @param {number} height */
  const box = (group, y, height) => {
    return {
      x: LEFT + group * PIECE + 1,
      y,
      width: PIECE - 2,
      height,
      rx: Math.min(3, height / 3),
    };
  };
  const pieces = lines[0].map((_, piece) =>
    svg(
      "g.held",
      { style: `--hue: ${hue(piece)}`, ...pointed(() => pick(piece)) },
      lines.flatMap((line, row) => {
        const rect = box(line[piece] / 4, row * LINE + 1, LINE - 2);
        const middle = { x: rect.x + rect.width / 2, y: rect.y + rect.height / 2 };
        return [svg("rect.real", rect), svg("text", middle, String(piece))];
      }),
    ),
  );
  const [queues, verdict] = [svg("g", {}), el("span")];

  /** @param {number} piece */
  function pick(piece) {
    pieces.forEach((each, n) => each.classList.toggle("now", n === piece));
    const groups = lines.map((line) => line[piece] / 4);
    const ahead = groups.map((group, n) => groups.slice(0, n).filter((x) => x === group).length);
    const turns = Math.max(...ahead) + 1;
    queues.setAttribute("class", `queues ${(verdict.className = turns > 1 ? "bad" : "good")}`);
    queues.replaceChildren(...groups.map((x, n) => svg("rect", box(x, floor + ahead[n] * 6, 4))));
    verdict.textContent = `${turns > 1 ? "✗" : "✓"} ${count(turns, "turn")}`;
  }

  pick(0);
  const all = Array.from({ length: GROUPS }, (_, n) => n);
  const [width, height] = [LEFT + GROUPS * PIECE, floor + lines.length * 6];
  return el(
    "figure",
    {},
    el("p", {}, title, verdict),
    svg(
      "svg",
      { viewBox: `0 0 ${width} ${height}`, "aria-hidden": "true" },
      all.map((n) => svg("rect.bank", box(n, 0, floor - LINE))),
      lines.map((_, n) => tick(LEFT - 4, (n + 0.5) * LINE, n, "end")),
      all.map((n) => tick(LEFT + n * PIECE + 2, floor - LINE / 2, 4 * n, "start")),
      pieces,
      queues,
    ),
  );
}
