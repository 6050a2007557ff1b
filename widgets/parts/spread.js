// Set the facets of a tall tensor side by side, as far as there is room.

import { el } from "../dom.js";

const TALL = 360; // pixels

/**
 * An element of no height that keeps the tensors of `row` spread to its own width.
 * @param {HTMLElement} row @param {number[]} across the facets side by side in each, at least
 */
export function spreader(row, across) {
  const ruler = el("");
  const grids = /** @type {HTMLElement[]} */ ([...row.querySelectorAll(".facets")]);
  const observer = new ResizeObserver(() => {
    if (!ruler.isConnected) return observer.disconnect();
    grids.forEach((grid, n) => grid.style.setProperty("--across", `${across[n]}`));
    const tall = grids.filter((grid) => grid.offsetHeight > TALL);
    while (tall.length) {
      const [tallest] = tall.sort((a, b) => b.offsetHeight - a.offsetHeight);
      if (!widen(tallest, row) || tallest.offsetHeight <= TALL) tall.shift();
    }
  });
  if (grids.some((grid) => grid.children.length > 1)) observer.observe(ruler);
  return ruler;
}

/** Halve the rows of facets, unless the tensors then need more height or overflow.
 * @param {HTMLElement} grid @param {HTMLElement} row */
function widen(grid, row) {
  const [facets, height] = [grid.children.length, row.offsetHeight];
  const before = Number(grid.style.getPropertyValue("--across"));
  if (before >= facets) return false;
  // Doubled, so that a column keeps to one position of the last axis that makes facets.
  grid.style.setProperty("--across", `${Math.min(2 * before, facets)}`);
  const fits = row.offsetHeight <= height && grid.scrollWidth <= grid.clientWidth;
  if (!fits) grid.style.setProperty("--across", `${before}`);
  return fits;
}
