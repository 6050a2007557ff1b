// The cells that one cell depends on and feeds. Python says which terms count, in tables, and this
// follows them from stage to stage. A test holds it to tensorlab/explain/reach.py.

/** @typedef {{cells: Int32Array, keys: Int32Array}} Side */
/** A cell that is read meets a cell that is written where their keys are equal.
 * @typedef {{from: number, to: number, read: Side, written: Side, met: Uint8Array}} Link */

/** Values from their runs, each a value and how often it comes. @param {number[]} runs */
export function unpacked(runs) {
  const values = new Int32Array(runs.reduce((sum, n, place) => sum + (place % 2) * n, 0));
  for (let place = 0, at = 0; place < runs.length; at += runs[place + 1], place += 2) {
    values.fill(runs[place], at, at + runs[place + 1]);
  }
  return values;
}

/** @param {number[]} sizes */
export function volume(sizes) {
  return sizes.reduce((product, size) => product * size, 1);
}

/** The place of a cell in C order; -1 if it is outside. @param {number[]} cell @param {number[]} shape */
export function placeOf(cell, shape) {
  const inside = cell.every((at, axis) => at >= 0 && at < shape[axis]);
  return inside ? cell.reduce((place, at, axis) => place * shape[axis] + at, 0) : -1;
}

/** A grid of points: some loops of a stage run, and the others stand still. */
export class Points {
  /** @param {Step} step @param {string[]} labels those that run @param {Point} [fixed] */
  constructor(step, labels, fixed = {}) {
    this.step = step;
    this.fixed = new Map(Object.entries(fixed));
    this.loops = step.loops.filter(([label]) => labels.includes(label));
    this.size = volume(this.loops.map(([, count]) => count));
  }

  /** The value of an index at every point. @param {Omit<Index, "text">} index @returns {Int32Array} */
  along({ terms, offset }) {
    const [values, steps] = [new Int32Array(this.size), new Map(terms)];
    values[0] = terms.reduce((sum, [x, by]) => sum + by * (this.fixed.get(x) ?? 0), offset);
    let filled = 1;
    for (const [label, count] of this.loops.toReversed()) {
      const by = steps.get(label) ?? 0;
      for (let n = filled; n < filled * count; n++) values[n] = values[n - filled] + by;
      filled *= count;
    }
    for (const [label, table] of this.step.lookups) {
      const by = steps.get(label);
      if (by) this.read(table).forEach((value, n) => (values[n] += by * value));
    }
    return values;
  }

  /** The number of each point among those of only these loops. @param {string[]} labels */
  numbered(labels) {
    const loops = this.step.loops.filter(([label]) => labels.includes(label));
    const counts = loops.map(([, count]) => count);
    const terms = loops.map(
      ([x], n) => /** @type {[string, number]} */ ([x, volume(counts.slice(n + 1))]),
    );
    return this.along({ terms, offset: 0 });
  }

  /** @param {Table} table */
  read(table) {
    const values = unpacked(table.runs);
    return this.numbered(table.labels).map((n) => values[n]);
  }

  /** The place of the cell that is used at each point; -1 where none is, or a table says no.
   * @param {Use} use @param {number[]} held @param {Table[]} tests */
  cells({ axes }, held, tests = []) {
    const cells = new Int32Array(this.size);
    axes.forEach((index, axis) => {
      const along = this.along(index);
      for (let n = 0; n < cells.length; n++) {
        const inside = cells[n] >= 0 && along[n] >= 0 && along[n] < held[axis];
        cells[n] = inside ? cells[n] * held[axis] + along[n] : -1;
      }
    });
    for (const test of tests) this.read(test).forEach((holds, n) => holds || (cells[n] = -1));
    return cells;
  }
}

/** The loops that choose the cell. @param {Step} step @param {Use} use */
export function loopsOf(step, use) {
  const tables = new Map(step.lookups);
  return use.axes.flatMap(({ terms }) => terms.flatMap(([x]) => tables.get(x)?.labels ?? [x]));
}

/**
 * Each side runs over its own loops only, so a matrix product takes n² entries and not n³.
 * @param {Step} step @param {Use} read @param {Tensor[]} tensors @returns {Link}
 */
function link(step, read, tensors) {
  const own = loopsOf(step, read);
  const { tests } = read;
  const near = tests.filter(({ labels }) => labels.every((label) => own.includes(label)));
  const far = tests.filter((test) => !near.includes(test));
  const other = [...loopsOf(step, step.result), ...far.flatMap((test) => test.labels)];
  const shared = own.filter((label) => other.includes(label));
  /** @param {Use} use @param {string[]} labels @param {Table[]} checked */
  function side(use, labels, checked) {
    const points = new Points(step, labels);
    const cells = points.cells(use, tensors[use.tensor].held, checked);
    return { cells, keys: points.numbered(shared) };
  }
  return {
    from: read.tensor,
    to: step.result.tensor,
    read: side(read, own, near),
    written: side(step.result, other, far),
    met: new Uint8Array(new Points(step, shared).size),
  };
}

/** @param {Uint8Array} lit @param {Side} near @param {Uint8Array} met @param {Side} far
 * @param {Uint8Array} into @param {Int32Array} masked */
function cross(lit, near, met, far, into, masked) {
  met.fill(0);
  for (let n = 0; n < near.cells.length; n++) {
    if (near.cells[n] >= 0 && lit[near.cells[n]]) met[near.keys[n]] = 1;
  }
  for (let n = 0; n < far.cells.length; n++) {
    const cell = far.cells[n];
    if (cell >= 0 && met[far.keys[n]] && !masked[cell]) into[cell] = 1;
  }
}

export class Reach {
  /** @param {Flow} flow @param {boolean} masks without which every read counts */
  constructor({ steps, tensors }, masks = true) {
    this.masked = tensors.map(({ masked, held }) => unpacked(masks ? masked : [0, volume(held)]));
    const reads = (/** @type {Step} */ step) =>
      masks ? step.reads : (step.unmasked ?? step.reads);
    this.sizes = tensors.map(({ held }) => volume(held));
    this.links = steps
      .filter((step) => step.loops.every(([, count]) => count > 0))
      .flatMap((step) => reads(step).map((read) => link(step, read, tensors)));
  }

  /** For each tensor, a 1 for each cell that is this one or that it is computed from.
   * @param {number} tensor @param {number} cell */
  sources(tensor, cell) {
    const lit = this.only(tensor, cell);
    for (const { from, to, read, written, met } of this.links.toReversed()) {
      if (lit[to].includes(1)) cross(lit[to], written, met, read, lit[from], this.masked[from]);
    }
    return lit;
  }

  /** And for each that is computed from it. @param {number} tensor @param {number} cell */
  fed(tensor, cell) {
    const lit = this.only(tensor, cell);
    for (const { from, to, read, written, met } of this.links) {
      if (lit[from].includes(1)) cross(lit[from], read, met, written, lit[to], this.masked[to]);
    }
    return lit;
  }

  /** @param {number} tensor @param {number} cell */
  only(tensor, cell) {
    const lit = this.sizes.map((size) => new Uint8Array(size));
    lit[tensor][cell] = 1;
    return lit;
  }
}
