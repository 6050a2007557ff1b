// The points in a scene's window, numbered in the order of the loops, and the cells they touch.

/** @param {Index} index @param {Point} point */
export function indexAt(index, point) {
  return index.terms.reduce((sum, [label, step]) => sum + step * point[label], index.offset);
}

/** The position along each axis of the nth cell shown.
 * @param {{positions: number[][]}} sheet @param {number} n */
export function positionsOf(sheet, n) {
  const cell = [];
  for (const along of [...sheet.positions].reverse()) {
    cell.unshift(along[n % along.length]);
    n = Math.floor(n / along.length);
  }
  return cell;
}

/** The number of the cell at these positions; -1 if it is not shown.
 * @param {{positions: number[][]}} sheet @param {number[]} cell */
export function cellNumber({ positions }, cell) {
  const places = cell.map((at, axis) => positions[axis].indexOf(at));
  if (places.includes(-1)) return -1;
  return places.reduce((n, place, axis) => n * positions[axis].length + place, 0);
}

/** @param {{strides: number[], offset: number}} layout @param {number[]} cell */
export function addressOf({ strides, offset }, cell) {
  return cell.reduce((sum, position, axis) => sum + position * strides[axis], offset);
}

/** Whether the cell is in the tensor, not its padding. @param {Sheet} sheet @param {number[]} cell */
export function inside(sheet, cell) {
  return cell.every((position, axis) => position >= 0 && position < sheet.shape[axis]);
}

export class Space {
  /** @param {Scene} scene */
  constructor(scene) {
    this.scene = scene;
    this.size = scene.excuse ? 0 : scene.loops.reduce((product, loop) => product * loop.count, 1);
    this.result = scene.accesses.length - 1;
    this.written = scene.accesses[this.result].name;
    /** Whether the window leaves out any point of the loops. */
    this.windowed = scene.loops.some((loop) => loop.count < loop.size);
    this.sheets = scene.accesses.map((access) => scene.sheets[access.name]);
    /** For each access and each point, the number of the cell in the sheet. */
    this.cells = scene.accesses.map((access, n) => this.cellsAlong(access, this.sheets[n]));
    /** @type {{point: Point, points: number[]} | null} */
    this.memo = null;
    this.skipped = new Uint8Array(this.size);
    for (const { values } of scene.lookups) {
      values.forEach((value, n) => (this.skipped[n] |= Number(value === null)));
    }
    for (const { position, size } of scene.guards) {
      this.along(position).forEach((at, n) => (this.skipped[n] |= Number(at < 0 || at >= size)));
    }
  }

  /** The value of an index at every point. @param {Index} index */
  along(index) {
    const values = new Float64Array(this.size).fill(index.offset);
    const stepOf = (/** @type {string} */ label) =>
      index.terms.find((term) => term[0] === label)?.[1] ?? 0;
    for (const lookup of this.scene.lookups) {
      const step = stepOf(lookup.label);
      if (step) lookup.values.forEach((value, n) => (values[n] += step * (value ?? NaN)));
    }
    let run = this.size;
    for (const { label, start, count } of this.scene.loops) {
      run /= count;
      const step = stepOf(label);
      for (let n = 0; step && n < this.size; n++) {
        values[n] += step * (start + (Math.floor(n / run) % count));
      }
    }
    return values;
  }

  /** @param {Access} access @param {Sheet} sheet */
  cellsAlong(access, sheet) {
    const cells = new Int32Array(this.size);
    access.axes.forEach((index, axis) => {
      const shown = sheet.positions[axis];
      this.along(index).forEach((at, n) => {
        const place = shown.indexOf(at); // none, where a skipped point has looked nothing up
        cells[n] = place < 0 || cells[n] < 0 ? -1 : cells[n] * shown.length + place;
      });
    });
    return cells;
  }

  /** @param {number} n @returns {Point} */
  point(n) {
    const found = this.scene.lookups.map(({ label, values }) => [label, values[n] ?? NaN]);
    const entries = [...this.scene.loops].reverse().map(({ label, start, count }) => {
      const value = start + (n % count);
      n = Math.floor(n / count);
      return [label, value];
    });
    return Object.fromEntries([...entries.reverse(), ...found]);
  }

  /** The number of the nearest point in the window. @param {Point} point */
  number(point) {
    return this.scene.loops.reduce((n, { label, start, count }) => {
      const value = Number.isInteger(point[label]) ? point[label] : start;
      return n * count + Math.max(0, Math.min(count - 1, value - start));
    }, 0);
  }

  /** The nearest point in the window; an empty one if there is none. @param {Point} point */
  clamped(point) {
    return this.size ? this.point(this.number(point)) : {};
  }

  /** The points at which an access touches a cell. @param {number} access @param {number} cell */
  touching(access, cell) {
    /** @type {number[]} */
    const points = [];
    this.cells[access].forEach((at, n) => at === cell && points.push(n));
    return points;
  }

  /** Of the points that touch a cell, the one most like `near`; null if none does.
   * @param {number} access @param {number} cell @param {Point} near */
  nearest(access, cell, near) {
    let [best, least] = [/** @type {Point | null} */ (null), Infinity];
    const from = this.number(near);
    for (const n of this.touching(access, cell)) {
      let [distance, a, b] = [this.skipped[n] * 1e6, n, from];
      for (let depth = this.scene.loops.length - 1; depth >= 0; depth--) {
        const { count } = this.scene.loops[depth];
        distance += Math.abs((a % count) - (b % count));
        [a, b] = [Math.floor(a / count), Math.floor(b / count)];
      }
      if (distance < least) [best, least] = [this.point(n), distance];
    }
    return best;
  }

  /**
   * The points that share the cursor's cell: the terms of a result, or all that an operand feeds.
   * @param {Cursor} cursor
   */
  related({ point, anchor }) {
    if (this.memo?.point === point) return this.memo.points;
    const [now, { accesses }] = [this.number(point), this.scene];
    const { name, axes } = anchor ?? accesses[this.result];
    const cell = axes.map((index) => this.along(index)[now]);
    const twins = accesses.filter((access) => access.name === name);
    const points = new Set([now]);
    for (const other of [axes, ...twins.map((access) => access.axes)]) {
      const values = other.map((index) => this.along(index));
      for (let n = 0; n < this.size; n++) {
        if (values.every((along, axis) => along[n] === cell[axis])) points.add(n);
      }
    }
    this.memo = { point, points: this.size ? [...points] : [] };
    return this.memo.points;
  }

  /** The cells of one access to light. @param {number} access
   * @param {Cursor} cursor */
  lit(access, cursor) {
    const cells = this.cells[access];
    const related = this.related(cursor).map((n) => cells[n]);
    return { now: cells[this.number(cursor.point)] ?? -1, related: new Set(related) };
  }
}
