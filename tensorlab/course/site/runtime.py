"""The files of a site's Python: Pyodide, NumPy and this tensorlab, packed to start quickly."""

import importlib.metadata
import io
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path

from tensorlab.course.site.downloads import NUMPY, PYODIDE, fetched, run
from tensorlab.display.html.assets import PACKAGE, folder

OF_PYODIDE = ("pyodide.asm.mjs", "pyodide.asm.wasm", "pyodide-lock.json")
LIBRARIES = ("opt_einsum", "platformdirs", "rich", "traitlets")  # copied from this Python
UNUSED = shutil.ignore_patterns("__pycache__", "tests", "widgets", "notebooks", "shell")
UNUSED_IN_NUMPY = {"tests", "f2py", "_pyinstaller", "distutils", "testing", "_examples"}
NOTICE = "NOTICE.txt"
WRITTEN_BY = "Written by tensorlab export."
CREDITS = f"""{WRITTEN_BY}

{PYODIDE.file}: Pyodide, under the Mozilla Public License 2.0, with its source at
https://github.com/pyodide/pyodide. It includes Python, under the PSF License.
{NUMPY.file}: NumPy. Its licences are in numpy.zip.
tensorlab.zip has tensorlab and {", ".join(LIBRARIES)}, with their licences.

The files that end in .deflate are compressed with zlib.
"""


def runtime_files() -> dict[str, bytes]:
    """By name. widgets/site/worker.js is among them, and loads the others."""
    pyodide, numpy = fetched(PYODIDE), fetched(NUMPY)
    print("Packing Python", flush=True)
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        with tarfile.open(pyodide) as archive:
            archive.extractall(work, filter="data")
        package, packages = work / "package", work / "packages"
        shutil.unpack_archive(package / "python_stdlib.zip", work / "stdlib")
        shutil.unpack_archive(numpy, packages, "zip")
        _copy_libraries(packages)
        shutil.copy(Path(__file__).with_name("rehearse.mjs"), work)
        run(["node", "rehearse.mjs"], work, "tensorlab does not run in Pyodide.")

        of_numpy = set(packages.glob("numpy*/**/*"))
        used = (x for x in of_numpy if UNUSED_IN_NUMPY.isdisjoint(x.relative_to(packages).parts))
        large = {
            "python_stdlib.zip": _zipped(work / "stdlib", (work / "stdlib").rglob("*")),
            "numpy.zip": _zipped(packages, used),
            "tensorlab.zip": _zipped(packages, set(packages.rglob("*")) - of_numpy),
            **{name: (package / name).read_bytes() for name in OF_PYODIDE},
        }
        return {
            NOTICE: CREDITS.encode(),
            "worker.js": (folder("widgets") / "site" / "worker.js").read_bytes(),
            "pyodide.js": (package / "pyodide.mjs").read_bytes(),  # some servers do not know .mjs
            **{f"{name}.deflate": zlib.compress(data) for name, data in large.items()},
        }


def _copy_libraries(packages: Path) -> None:
    shutil.copytree(PACKAGE, packages / "tensorlab", ignore=UNUSED)
    for name in LIBRARIES:
        installed = importlib.metadata.distribution(name)
        shutil.copytree(str(installed.locate_file(name)), packages / name, ignore=UNUSED)
        for licence in (x for x in installed.files or () if x.name.startswith("LICENSE")):
            (packages / name / "LICENSE").write_bytes(licence.read_binary())


def _zipped(root: Path, paths: Iterable[Path]) -> bytes:
    """Bytecode takes the place of its source. It is not compressed, as the whole will be."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path in sorted(paths):
            name = path.relative_to(root).as_posix()
            if path.suffix not in (".py", ".so") and not path.match("LICEN[CS]E*"):
                continue
            if compiled := next(path.parent.glob(f"__pycache__/{path.stem}.*.pyc"), None):
                bytecode = compiled.read_bytes()  # its header has a date, which would vary by build
                data, name = bytecode[:8] + bytes(8) + bytecode[16:], name + "c"
                archive.writestr(zipfile.ZipInfo(name), data)
            elif path.is_file():
                archive.writestr(zipfile.ZipInfo(name), path.read_bytes())
    return buffer.getvalue()
