// Starts Pyodide under Node.js for rehearsal.py. It is run from the folder that runtime.py fills.

import { loadPyodide } from "./package/pyodide.mjs";

const pyodide = await loadPyodide();
pyodide.mountNodeFS("/packages", "packages");
pyodide.mountNodeFS("/stdlib", "stdlib");
try {
  pyodide.runPython(`
    import sys
    sys.path.append("/packages")
    sys.dont_write_bytecode = False
    from tensorlab.course.site.rehearsal import rehearse
    rehearse("/stdlib")
  `);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
