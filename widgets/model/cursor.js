// The one current point of the loops, which every pane shows and any pane can move.

export class Cursor {
  /** @param {HTMLElement} root @param {Point} point @param {(point: Point) => void} onPin */
  constructor(root, point, onPin) {
    this.root = root;
    this.point = point;
    this.onPin = onPin;
    /** The access through which the point was chosen; null stands for a stage's own result.
     * @type {Access | null} */
    this.anchor = null;
    /** @type {[Point, Access | null]} */
    this.pinned = [point, null];
    /** @type {Map<() => void, Element>} */
    this.painters = new Map();
  }

  /** Paint now, and after every move for as long as the element is in the picture.
   * @template {Element} T @param {T} element @param {() => void} paint */
  watch(element, paint) {
    this.painters.set(paint, element);
    paint();
    return element;
  }

  /** Move, as a click or a step does. @param {Point} point @param {Access | null} [anchor] */
  pin(point, anchor = null) {
    this.preview(point, anchor);
    this.pinned = [this.point, anchor];
    this.onPin(this.point);
  }

  /** Move until `restore`, as a hover does. @param {Point} point @param {Access | null} anchor */
  preview(point, anchor) {
    this.point = { ...this.point, ...point };
    this.anchor = anchor;
    for (const [paint, element] of this.painters) {
      if (this.root.contains(element)) paint();
      else this.painters.delete(paint);
    }
  }

  restore() {
    this.preview(...this.pinned);
  }

  /**
   * Listeners for an element whose parts carry `data-at`: a hover previews and a click pins.
   * @param {(at: number) => [Point, Access | null] | null} find
   */
  listeners(find) {
    /** @param {"preview" | "pin"} move @returns {(event: Event) => void} */
    const listener = (move) => (event) => {
      const at = /** @type {Element} */ (event.target).closest("[data-at]");
      const found = at && find(Number(at.getAttribute("data-at")));
      if (found) this[move](...found);
    };
    return {
      onpointerover: listener("preview"),
      onclick: listener("pin"),
      onpointerleave: () => this.restore(),
    };
  }
}
