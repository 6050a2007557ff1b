// One load or store of a warp: its threads above, joined to the sectors or banks that they touch.

import { count, el, svg, when } from "../dom.js";

export const WARP = 32;
const SECTOR = 32; // bytes
const [BANKS, BANK_WIDTH] = [32, 4];
const [PITCH, DROP, BOX] = [14, 44, 9]; // pixels

/** @param {Traffic} traffic */
export function trafficRow({
  line,
  array,
  shared,
  write,
  addresses,
  width,
  itemsize,
  transactions,
  fewest,
}) {
  const bytes = addresses.map((cell) => (cell === null ? null : cell * itemsize));
  const { boxes, place } = (shared ? banks : sectors)(bytes, width * itemsize);
  const lanes = Array.from({ length: WARP }, (_, lane) => {
    const [x, byte] = [(lane + 0.5) * PITCH, bytes[lane] ?? null];
    return svg(
      `g.lane${when("idle", byte === null)}`,
      {},
      byte !== null && svg("line", { x1: x, y1: 6, x2: place(byte), y2: DROP }),
      svg("circle", { cx: x, cy: 6, r: 4 }),
    );
  });
  const wasteful = transactions > fewest;
  const cost = shared
    ? `${count(transactions, "turn")} at the banks: ${wasteful ? `conflicts; ${fewest} would do` : "no conflict"}`
    : `${count(transactions, "transaction")}: ${wasteful ? `not coalesced; ${fewest} would do` : "coalesced"}`;
  const active = addresses.filter((cell) => cell !== null);
  const listed = active.length > 8 ? [...active.slice(0, 6), "…", active.at(-1)] : active;
  const mine = el("b.mine");
  const element = el(
    ".access",
    { tabindex: 0 },
    el(
      "p",
      {},
      el("b", {}, `${write ? "Store to" : "Load from"} ${array}`),
      el("span.quiet", {}, ` line ${line} `),
      el(`span.verdict.${wasteful ? "bad" : "good"}`, {}, `${wasteful ? "✗" : "✓"} ${cost}`),
    ),
    svg(
      "svg",
      { viewBox: `0 0 ${WARP * PITCH} ${DROP + BOX + 1}`, "aria-hidden": "true" },
      boxes,
      lanes,
    ),
    el(
      "p.quiet",
      {},
      `${shared ? "In shared memory, addresses" : "Addresses"} ${listed.join(", ")}${width > 1 ? `, ${width} cells each` : ""}. `,
      mine,
    ),
  );

  /** @param {number} now */
  function follow(now) {
    lanes.forEach((lane, n) => lane.classList.toggle("now", n === now));
    mine.textContent = `Lane ${now}: ${addresses[now] ?? "sits out"}`;
  }

  return { element, line, follow };
}

/** A box for each sector that is touched. @param {(number | null)[]} bytes @param {number} size */
function sectors(bytes, size) {
  const ends = bytes.flatMap((byte) => (byte === null ? [] : [byte, byte + size - 1]));
  const touched = [...new Set(ends.map((byte) => Math.floor(byte / SECTOR)))].sort((a, b) => a - b);
  const pitch = (WARP * PITCH) / Math.max(8, touched.length);
  const left = (WARP * PITCH - touched.length * pitch) / 2;
  return {
    boxes: touched.map((_, n) => box(left + n * pitch, pitch, false)),
    place: (/** @type {number} */ byte) =>
      left +
      touched.indexOf(Math.floor(byte / SECTOR)) * pitch +
      1 +
      (((byte % SECTOR) + size / 2) / SECTOR) * (pitch - 2),
  };
}

/** A box for each bank. @param {(number | null)[]} bytes @param {number} size */
function banks(bytes, size) {
  const bank = (/** @type {number} */ byte) => Math.floor(byte / BANK_WIDTH) % BANKS;
  const words = Array.from({ length: Math.ceil(size / BANK_WIDTH) }, (_, n) => n);
  const used = new Set(bytes.flatMap((x) => (x === null ? [] : words.map((n) => bank(x) + n))));
  return {
    boxes: Array.from({ length: BANKS }, (_, n) => box(n * PITCH, PITCH, !used.has(n))),
    place: (/** @type {number} */ byte) => (bank(byte) + words.length / 2) * PITCH,
  };
}

/** @param {number} x @param {number} pitch @param {boolean} idle */
function box(x, pitch, idle) {
  return svg(`rect${when("idle", idle)}`, {
    x: x + 1,
    y: DROP,
    width: pitch - 2,
    height: BOX,
    rx: 2,
  });
}
