// The playground's state lives in the fragment of its address, which no server ever sees.

const PAUSE = 350; // milliseconds; browsers limit how often a page may change its address
const LEAPS = ["example", "lift"]; // these replace the text, so the Back button undoes them

/** The link in an address, if it has one. @param {string} address */
export function linkIn(address) {
  const { hash } = new URL(address);
  return /=|%3D/i.test(hash) ? hash.slice(1) : null;
}

/** @param {import("./model.js").PageModel} model @param {HTMLElement} share its button */
export function followAddress(model, share) {
  const [home, face] = [model.get("link"), share.textContent];
  let [timer, leaping] = [0, false];

  function write() {
    clearTimeout(timer);
    const link = model.get("link");
    if (link === (linkIn(location.href) ?? home)) return;
    history[leaping ? "pushState" : "replaceState"](null, "", `#${link}`);
    leaping = false;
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
  model.on("ask", (action) => {
    if (!LEAPS.includes(action)) return;
    if (timer) write();
    leaping = true;
  });
  addEventListener("hashchange", ({ newURL }) => {
    clearTimeout(timer);
    [timer, leaping] = [0, false];
    model.open(linkIn(newURL) ?? home);
  });
  share.addEventListener("click", copy);
}
