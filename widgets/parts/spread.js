// Set the facets of a tall tensor side by side, as far as there is room.

import { el } from "../dom.js";

// In pixels. Between the two, a tensor is tall only if it towers over the others: where all have
// the same facets, those read best in line.
const [SHORT, TALL] = [240, 360];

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
    const open = [...grids];
    while (open.length) {
      const [tallest, next] = open.sort((a, b) => b.offsetHeight - a.offsetHeight);
      const limit = Math.min(TALL, Math.max(SHORT, 1.4 * (next?.offsetHeight ?? 0)));
      if (tallest.offsetHeight <= limit) break;
      if (!widen(tallest, row)) open.shift();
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
