// The result's grid, with who computes each cell written in place of its value.

import { grid } from "./grid.js";

/**
 * @param {Bench} bench @param {(number | null)[]} teams for each cell; neighbours get other shades
 * @param {string[]} texts @param {(a: number, b: number) => boolean} together which cells to light
 */
export function owners(bench, teams, texts, together) {
  const space = bench.spaces[bench.spaces.length - 1];
  /** @param {number} now */
  const related = (now) =>
    new Set(
      [...teams.keys()].filter(
        (n) => teams[n] !== null && teams[n] === teams[now] && together(n, now),
      ),
    );
  const { figure, cells } = grid(bench, space, space.result, { texts, related });
  const distinct = [...new Set(teams)];
  cells.forEach((cell, n) => cell.classList.toggle("shaded", distinct.indexOf(teams[n]) % 2 === 1));
  return { figure, now: () => space.lit(space.result, bench.cursor).now };
}
