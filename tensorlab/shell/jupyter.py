"""`tensorlab lab`: JupyterLab, on the user's own copy of the notebooks."""

import importlib.util
from pathlib import Path

import platformdirs

from tensorlab.common.errors import TensorlabError
from tensorlab.common.files import atomic_write
from tensorlab.display.html.assets import folder as shipped


def launch(folder: Path | None, extra_args: list[str]) -> int:
    """Run JupyterLab until it is stopped. By default it listens on loopback and wants a token."""
    require("jupyterlab")
    folder = folder or platformdirs.user_documents_path() / "tensorlab-notebooks"
    folder = folder.expanduser().resolve()
    first = copy_notebooks(folder)[0]
    print(f"Your notebooks are in {folder}", flush=True)
    from jupyterlab.labapp import LabApp

    start = [f"--ServerApp.root_dir={folder}", f"--LabApp.default_url=/lab/tree/{first.name}"]
    LabApp.launch_instance([*start, *extra_args])
    return 0


def copy_notebooks(folder: Path) -> list[Path]:
    """The user's copies of the notebooks. Those that exist already are left as they are."""
    copies = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for notebook in course():
            copies.append(copy := folder / notebook.name)
            if not copy.exists():
                with atomic_write(copy) as file:
                    file.write(notebook.read_bytes())
    except OSError as error:
        raise TensorlabError(f"Cannot put the notebooks in {folder}: {error.strerror}.") from None
    return copies


def course() -> list[Path]:
    """The lessons as they are shipped, in order."""
    return sorted(shipped("notebooks").glob("*.ipynb"))


def require(module: str) -> None:
    """One of the `lab` extra."""
    if importlib.util.find_spec(module) is None:
        raise TensorlabError(
            f"{module} is not installed. In a clone of tensorlab, run `uv sync --extra lab` "
            'or `pip install ".[lab]"`.'
        )
