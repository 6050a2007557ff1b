// The playground's state lives in the fragment of its address, which no server ever sees.

const PAUSE = 350; // milliseconds; browsers limit how often a page may change its address

/** The link in an address, if it has one. @param {string} address */
export function linkIn(address) {
  const { hash } = new URL(address);
  return hash.includes("=") ? hash.slice(1) : null;
}

/** @param {import("./model.js").PageModel} model @param {HTMLElement} share its button */
export function followAddress(model, share) {
  const [home, face] = [model.get("link"), share.textContent];
  let timer = 0;

  function write() {
    clearTimeout(timer);
    const link = model.get("link");
    if (link !== home || linkIn(location.href)) history.replaceState(null, "", `#${link}`);
  }

  async function copy() {
    if (model.busy()) await model.request(null); // for the link to the latest keystroke
    if (timer) write();
    try {
      await navigator.clipboard.writeText(location.href);
      share.textContent = "Copied";
    } catch {
      share.textContent = "Copy the address above"; // only https has a clipboard
    }
    setTimeout(() => (share.textContent = face), 2000);
  }

  model.on("change:link", () => {
    clearTimeout(timer);
    timer = setTimeout(write, PAUSE);
  });
  addEventListener("hashchange", ({ newURL }) => {
    clearTimeout(timer);
    timer = 0;
    model.open(linkIn(newURL) ?? home);
  });
  share.addEventListener("click", copy);
}
