"""`tensorlab export`: run notebooks, and write them as web pages that need nothing else."""

import os
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbconvert.filters import strip_ansi

from tensorlab.common.errors import TensorlabError
from tensorlab.common.files import atomic_write
from tensorlab.course import gradebook
from tensorlab.course.website import MARK, Notebook, index_page, lesson_page

INDEX = "index.html"


def export(folder: Path, paths: Sequence[Path]) -> None:
    """Nothing is written until every notebook has run."""
    folder = folder.expanduser()
    names = [f"{path.stem}.html" for path in paths]
    (name, uses), *_ = Counter(map(str.casefold, [*names, INDEX])).most_common()
    if uses > 1:
        raise TensorlabError(f"Two pages would be called {name}. Rename a notebook.")
    try:
        documents = {path: _read(path) for path in paths}
        for page in (folder / name for name in (*names, INDEX)):
            if page.exists() and MARK.encode() not in page.read_bytes():
                raise TensorlabError(f"{page} is not an exported page, so it is not replaced.")
        folder.mkdir(parents=True, exist_ok=True)
        for path, document in documents.items():
            print(f"Running {path.name}", flush=True)
            _run(document, path)
        lessons = [Notebook(path, document.cells) for path, document in documents.items()]
        pages = {lesson.page: lesson_page(lesson, lessons, INDEX) for lesson in lessons}
        for name, text in (pages | {INDEX: index_page(lessons)}).items():
            with atomic_write(folder / name) as file:
                file.write(text.encode())
    except OSError as error:
        raise TensorlabError(f"Cannot use {error.filename or folder}: {error.strerror}.") from None
    print(f"Open {folder / INDEX}")


def _read(path: Path) -> nbformat.NotebookNode:
    try:
        return nbformat.read(path, as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError):
        raise TensorlabError(f"{path} is not a notebook.") from None


def _run(notebook: nbformat.NotebookNode, path: Path) -> None:
    """In a new kernel of this same Python, and in the notebook's folder, with no progress."""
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
                client.shutdown_kernel = "graceful"  # a busy kernel would only complain
        except (CellExecutionError, DeadKernelError) as error:
            raise TensorlabError(f"{path.name} did not run. {strip_ansi(str(error))}") from None
