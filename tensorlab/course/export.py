"""`tensorlab export`: run notebooks, and write them as web pages that need nothing else."""

import json
import os
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbconvert.filters import strip_ansi

from tensorlab.common.errors import TensorlabError
from tensorlab.common.files import atomic_write
from tensorlab.course import gradebook
from tensorlab.course.site import pages
from tensorlab.course.site.runtime import NOTICE, WRITTEN_BY, runtime_files
from tensorlab.course.website import INDEX, MARK, Notebook, plain_pages
from tensorlab.display.live.in_notebook import STAND_IN

WIDGET = "application/vnd.jupyter.widget-view+json"


def export(folder: Path, paths: Sequence[Path], live: bool = False) -> None:
    """With `live`, the site has a Python of its own. Nothing is written until all has run."""
    folder = folder.expanduser()
    names = [f"{path.stem}.html" for path in paths]
    (name, uses), *_ = Counter(map(str.casefold, [*names, INDEX])).most_common()
    if uses > 1:
        raise TensorlabError(f"Two pages would be called {name}. Rename a notebook.")
    try:
        documents = {path: _read(path) for path in paths}
        lessons_at = folder / pages.COURSE if live else folder
        for page in (folder / INDEX, *(lessons_at / name for name in (*names, INDEX))):
            if page.exists() and MARK.encode() not in page.read_bytes():
                raise TensorlabError(f"{page} is not an exported page, so it is not replaced.")
        runtime = _runtime_for(folder / pages.PYTHON) if live else {}
        folder.mkdir(parents=True, exist_ok=True)
        lessons = [_run(document, path, live) for path, document in documents.items()]
        has_manual = (folder / pages.MANUAL / INDEX).exists()
        texts = pages.Site(lessons, runtime, has_manual).pages() if live else plain_pages(lessons)
        _write(folder / pages.PYTHON, runtime)
        _write(folder, {name: text.encode() for name, text in texts.items()})
    except OSError as error:
        raise TensorlabError(f"Cannot use {error.filename or folder}: {error.strerror}.") from None
    if live:
        print(f'Serve it, as with: python -m http.server --bind 127.0.0.1 -d "{folder}"')
    else:
        print("With --live, labs could be edited and exercises checked, from a web server.")
        print(f"Open {folder / INDEX}")


def _runtime_for(folder: Path) -> dict[str, bytes]:
    notice = folder / NOTICE
    ours = notice.is_file() and notice.read_bytes().startswith(WRITTEN_BY.encode())
    if not ours and any(folder.glob("*")):
        raise TensorlabError(f"{folder} is not from an export, so it is not replaced.")
    return runtime_files()


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(folder / name) as file:
            file.write(data)


def _read(path: Path) -> nbformat.NotebookNode:
    try:
        return nbformat.read(path, as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError):
        raise TensorlabError(f"{path} is not a notebook.") from None


def _run(notebook: nbformat.NotebookNode, path: Path, live: bool) -> Notebook:
    """In a new kernel of this same Python, and in the notebook's folder, with no progress."""
    print(f"Running {path.name}", flush=True)
    kernel = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    client = NotebookClient(notebook, kernel, coalesce_streams=True, shutdown_kernel="immediate")
    with tempfile.TemporaryDirectory() as private:
        if os.name == "posix":  # other users of the computer could read a port
            kernel.transport, kernel.ip = "ipc", f"{private}/kernel"
        environment = os.environ | {gradebook.VARIABLE: f"{private}/progress.json"}
        try:
            # `client.execute` would take Ctrl-C for itself, and end in a traceback.
            with client.setup_kernel(cwd=path.parent, env=environment, cleanup_kc=True):
                for place, cell in enumerate(notebook.cells):
                    client.execute_cell(cell, place)
                    if live:
                        _link_labs(client, cell)
                added = _ask(client, "print_added_exercises()") if live else ""
                client.shutdown_kernel = "graceful"  # a busy kernel would only complain
        except (CellExecutionError, DeadKernelError) as error:
            raise TensorlabError(f"{path.name} did not run. {strip_ansi(str(error))}") from None
    return Notebook(path, notebook.cells, added)


def _link_labs(client: NotebookClient, cell: nbformat.NotebookNode) -> None:
    """A lab is two outputs. The second, which is its saved picture, gets the link to its state."""
    pairs = [
        pair for pair in pairwise(cell.get("outputs", ())) if WIDGET in pair[0].get("data", ())
    ]
    if ids := [widget.data[WIDGET]["model_id"] for widget, _ in pairs]:
        for (widget, picture), link in zip(pairs, _ask(client, f"print_links({ids})"), strict=True):
            if link and STAND_IN in widget.metadata:
                picture.metadata[pages.LINK] = link


def _ask(client: NotebookClient, call: str) -> Any:
    """What a function of `carrying` prints in the kernel, from a cell that is then taken away."""
    code = f"__import__('importlib').import_module('tensorlab.course.site.carrying').{call}"
    client.nb.cells.append(cell := nbformat.v4.new_code_cell(code))
    client.execute_cell(cell, len(client.nb.cells) - 1, store_history=False)
    client.nb.cells.pop()
    printed = "".join(x.text for x in cell.outputs if x.get("name") == "stdout")
    return json.loads(printed.splitlines()[-1])
