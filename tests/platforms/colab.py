"""Take a lesson as a student on Colab does: `python colab.py LESSON [options for the kernel]`.

This Python has Colab's packages and no tensorlab, and the current folder holds the wheel. Colab's
own modules are in no registry, so a stand-in answers the first cell's request for an upload.
"""

import json
import sys
from importlib.metadata import version
from pathlib import Path

from jupyter_client.manager import start_new_kernel

STAND_IN = """
import sys
from unittest.mock import Mock

colab = Mock()
colab.output._widgets._installed_url = None
sys.modules.setdefault("google.colab", colab)
sys.modules.setdefault("google.colab.output", colab.output)
"""
AFTERWARDS = """
%load_ext tensorlab
%einsum ij,jk->ik 2x3 3x4
a = np.arange(6.0).reshape(2, 3)
for backend in "python", "cpu", "cudasim":
    assert (tl.einsum("ij,kj->ik", a, a, backend=backend) == a @ a.T).all()
lab = tl.lab()
lab.spec = "ij->ji"
assert lab.explanation.spec == "ij->ji"
display(lab)
"""
WIDGET = "application/vnd.jupyter.widget-view+json"


def main(lesson, *options):
    cells = json.loads(Path(lesson).read_bytes())["cells"]
    code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    manager, client = start_new_kernel(extra_arguments=list(options))
    try:
        for source in STAND_IN, *code, AFTERWARDS:
            shown = []
            reply = client.execute_interactive(source, output_hook=shown.append, timeout=600)
            assert reply["content"]["status"] == "ok", "\n".join(reply["content"]["traceback"])
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert any(WIDGET in message["content"].get("data", {}) for message in shown)
    lines = Path(__file__).with_name("colab.txt").read_text().splitlines()
    pins = (line.split("==") for line in lines if not line.startswith("#"))
    assert [name for name, pinned in pins if version(name) != pinned] == ["numba"]
    print(f"{len(code)} cells ran beside Colab's packages.")


if __name__ == "__main__":
    main(*sys.argv[1:])
