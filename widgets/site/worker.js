// Python, on a thread of its own. This file is served as it is, beside Pyodide.

const PACKAGES = "/packages";
const version = location.search; // so that no cache mixes the files of two builds

/** The files are compressed, whether or not the server would do that. @param {string} name */
async function download(name) {
  const response = await plainFetch(`${name}.deflate${version}`);
  if (!response.ok || !response.body) throw new Error(`${name} gave status ${response.status}.`);
  const body = response.body.pipeThrough(new DecompressionStream("deflate"));
  return new Response(body, { headers: { "Content-Type": "application/wasm" } });
}

/** @param {string} name */
const bytes = async (name) => (await download(name)).arrayBuffer();

const plainFetch = fetch.bind(self);

async function start() {
  // Pyodide has no other hook for its own downloads, and does not report one that fails.
  const lost = new Promise((_, reject) => {
    self.fetch = (url) => {
      const response = download(String(url));
      response.catch(reject);
      return response;
    };
  });
  const [pyodide, numpy, tensorlab] = await Promise.all([
    Promise.race([interpreter(), lost]),
    bytes("numpy.zip"),
    bytes("tensorlab.zip"),
  ]);
  pyodide.unpackArchive(numpy, "zip", { extractDir: PACKAGES }); // its extensions must be files
  // WebKit ends a worker only while it is in JavaScript, where Python now keeps looking for Ctrl-C.
  pyodide.setInterruptBuffer(new Int32Array(1));
  pyodide.FS.writeFile(`${PACKAGES}.zip`, new Uint8Array(tensorlab));
  pyodide.pyimport("sys").path.push(PACKAGES, `${PACKAGES}.zip`);
  const serve = pyodide.pyimport("tensorlab.course.site.worker").serve;
  const post = (/** @type {string} */ text) => postMessage(JSON.parse(text));
  onmessage = ({ data }) => serve(JSON.stringify(data), post);
}

async function interpreter() {
  const [{ loadPyodide }, source] = await Promise.all([
    import(`./pyodide.js${version}`),
    bytes("pyodide.asm.mjs"),
  ]);
  const emscripten = await import(
    URL.createObjectURL(new Blob([source], { type: "text/javascript" }))
  );
  return loadPyodide({
    indexURL: new URL(".", location.href).href,
    createPyodideModule: emscripten.default,
  });
}

start().then(
  () => postMessage({ ready: true }),
  (error) => postMessage({ failed: String(error.message ?? error) }),
);
