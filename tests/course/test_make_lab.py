"""`make lab` installs JupyterLab inside the clone, where Node applies our package.json to it."""

import shutil
import subprocess
from pathlib import Path


def test_jupyterlabs_own_scripts_run_inside_the_clone(tmp_path, peer, missing):
    installed = Path(peer("jupyterlab").__file__).parent
    node = shutil.which("node") or missing("Node is not installed")
    shutil.copy(Path(__file__).parents[2] / "package.json", tmp_path)
    folder = tmp_path / ".venv" / "jupyterlab"
    folder.mkdir(parents=True)
    (folder / "staging").symlink_to(installed / "staging")
    script = shutil.copy(installed / "node-version-check.js", folder)
    done = subprocess.run([node, script], capture_output=True, text=True)
    assert "ES module" not in done.stderr
