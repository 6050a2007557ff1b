// Python's answers arrive at any time, and must not disturb the keyboard.

/**
 * Change the card. If that takes away the focused control, the focus goes to its successor with
 * the same `data-key`, or else to the spec. A field is selected, as it is after Tab.
 * @param {HTMLElement} card @param {() => void} change
 */
export function keepingFocus(card, change) {
  const focused = () => /** @type {ShadowRoot} */ (card.getRootNode()).activeElement;
  const before = focused();
  change();
  if (!before || (before.isConnected && !before.closest("[inert]"))) return;
  const key = CSS.escape(before.getAttribute("data-key") ?? "");
  const twin = [...card.querySelectorAll(`[data-key="${key}"]`)].find((x) => !x.closest("[inert]"));
  const next = /** @type {HTMLElement} */ (twin ?? card.querySelector(".editor textarea"));
  next.focus({ preventScroll: Boolean(twin) });
  if (twin instanceof HTMLInputElement) twin.select();
}

/**
 * `draw`, put off for as long as something is half typed in the element.
 * @param {HTMLElement} element @param {() => void} draw
 */
export function typingIn(element, draw) {
  let [typing, due] = [false, false];

  function whenFree() {
    due = typing || element.querySelector("input.edit") !== null;
    if (!due) draw();
  }

  element.addEventListener("input", (event) => (typing = event instanceof InputEvent));
  element.addEventListener("change", () => (typing = false));
  element.addEventListener("focusout", () => {
    typing = false;
    setTimeout(() => due && whenFree()); // once the focus has arrived elsewhere
  });
  return whenFree;
}
