"""Take a lesson as a student on Colab does: `python colab.py LESSON [options for the kernel]`.

This Python has Colab's packages and no tensorlab, and the current folder holds the wheel. Colab's
own modules are not on PyPI, so a stand-in takes their place. If you have installed them, from
googlecolab/colabtools, give these options:

    --IPKernelApp.kernel_class=google.colab._kernel.Kernel --ext=google.colab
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
colab.output._widgets._installed_url = "a manager of widgets"
sys.modules.setdefault("google.colab", colab)
sys.modules.setdefault("google.colab.output", colab.output)
"""
BACKENDS = """
a = np.arange(6.0).reshape(2, 3)
for backend in "python", "cpu", "cudasim":
    assert (tl.einsum("ij,kj->ik", a, a, backend=backend) == a @ a.T).all()
"""
# Cells to run after the lesson, and what each must show.
AFTERWARDS = {
    "%load_ext tensorlab\n%einsum ij,jk->ik 2x3 3x4": "Matrix product",
    "%einsum ij,jk->ik 2x3 5x4": "Mistake",
    "%%einsum\nP[i,j] = exp(S[i,j])\nt[i] = P[i,j]": "2 lines make t",
    "%%lift x=2x3\ny = x.sum(0)": "x[",
    "tl.exercises.check('matrix-vector', 'ij,k->i')": "Not yet",
    "tl.exercises.check('matrix-vector', 'ij,j->i')": "Right",
}
WHICH_KERNEL = "print(type(get_ipython().kernel).__module__)"
WIDGET = "application/vnd.jupyter.widget-view+json"


def run(client, source, may_fail=False):
    """The content of each message that the cell sends."""
    sent = []
    reply = client.execute_interactive(source, output_hook=sent.append, timeout=600)["content"]
    assert may_fail or reply["status"] == "ok", "\n".join(reply["traceback"])
    return [message["content"] for message in sent]


def tell_widget(client, widget, data):
    """As a browser does. It gives the content of each message that comes back."""
    client.shell_channel.send(client.session.msg("comm_msg", {"comm_id": widget, "data": data}))
    heard = []
    while not heard or heard[-1].get("execution_state") != "idle":
        heard.append(client.get_iopub_msg(timeout=600)["content"])
    return json.dumps(heard)


def use_a_lab(client):
    (shown,) = (x for x in run(client, "tl.lab()") if WIDGET in x.get("data", {}))
    assert shown["metadata"][WIDGET]["colab"]["custom_widget_manager"]["url"]
    widget = shown["data"][WIDGET]["model_id"]
    typing = {"method": "update", "state": {"spec": "ij->ji"}}
    assert "Transpose" in tell_widget(client, widget, typing)
    saving = {"method": "custom", "content": {"id": 1, "action": "save", "args": []}}
    assert "To go on from here" in tell_widget(client, widget, saving)


def main(lesson, *options):
    cells = json.loads(Path(lesson).read_bytes())["cells"]
    code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    manager, client = start_new_kernel(extra_arguments=list(options))
    try:
        for source in STAND_IN, *code, BACKENDS:
            run(client, source)
        for source, wanted in AFTERWARDS.items():
            outputs = [x for x in run(client, source, wanted == "Mistake") if "code" not in x]
            assert wanted in json.dumps(outputs), outputs
        use_a_lab(client)
        kernel = "".join(x.get("text", "") for x in run(client, WHICH_KERNEL))
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    lines = Path(__file__).with_name("colab.txt").read_text().splitlines()
    pins = (line.split("==") for line in lines if not line.startswith("#"))
    assert [name for name, pinned in pins if version(name) != pinned] == ["numba"]
    print(f"{len(code)} cells ran beside Colab's packages, in {kernel.strip()}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
