"""`%load_ext tensorlab`, in a real kernel."""

import os
import sys
from types import SimpleNamespace

import pytest

from tensorlab.shell.commands import TABLE


@pytest.fixture(scope="module")
def cell(tmp_path_factory, missing):
    try:
        from jupyter_client.manager import start_new_kernel
    except ImportError:
        missing("Jupyter is not installed")
    home = str(tmp_path_factory.mktemp("jupyter"))
    path = os.pathsep.join((os.path.dirname(sys.executable), os.environ["PATH"]))
    manager, client = start_new_kernel(env=os.environ | {"IPYTHONDIR": home, "PATH": path})

    def run(code):
        messages = []
        reply = client.execute_interactive(code, output_hook=messages.append, timeout=120)
        contents = [message["content"] for message in messages]
        data = [content["data"] for content in contents if "data" in content]
        texts = [content.get("text", "") for content in contents]
        return SimpleNamespace(
            ok=reply["content"]["status"] == "ok",
            text="".join(texts + [bundle["text/plain"] for bundle in data]),
            html="".join(bundle.get("text/html", "") for bundle in data),
            error="\n".join(reply["content"].get("traceback", [])),
        )

    assert run("%load_ext tensorlab\nimport numpy as np\na = np.arange(6).reshape(2, 3)").ok
    yield run
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_einsum_shows_the_workbench_on_the_notebooks_variables(cell):
    shown = cell("%einsum “ij，kj→ik” a a")
    assert "<script" in shown.html
    assert "C[i,k] = a[i,j]" in shown.text
    assert "color:" in cell("%grad").html


def test_a_magic_gives_its_value(cell):
    assert cell("%einsum S[j] := a[i,j]\ns = %tl run\nprint(s.tolist())").text.startswith(
        "[3, 5, 7]"
    )


def test_a_cell_is_a_program_and_cells_chain(cell):
    assert cell("%%einsum h=3\n# it's split\nH[i,h,d] := a[i,(h d)]\nT[h] := 2 * H[i,h,d]\n").ok
    assert cell("%%einsum\nloss := T[h] * T[h]\n").ok
    assert cell("print(loss, T.tolist())").text.strip() == "332 [6, 10, 14]"
    assert cell("g = %tl grad a run\nprint(g.tolist())").text.startswith("[[24")


def test_every_command_is_a_magic_and_ipythons_own_are_left_alone(cell):
    assert cell("%reload_ext tensorlab\n%einsum ij,jk->ik").ok
    for command in TABLE:
        if command.name not in ("run", "time", "html", "latex", "edit", "save", "load"):
            assert (
                command.summary
                in cell(f"print(get_ipython().find_magic({command.name!r}).__doc__)").text
            )
    assert "step 1 of" in cell("%step").html
    assert "step 2 of" in cell("%tl step").html
    assert "Wall time" in cell("%time 1").text
    assert "np.einsum" in cell("%tl time python").html


def test_a_mistake_fails_the_cell_without_a_traceback(cell):
    failed = cell("%einsum bi,io->bo a 5x3")
    assert not failed.ok
    assert "bi,oi->bo" in failed.error
    assert "Traceback" not in failed.error


def test_exercises_are_cards(cell):
    assert "<details" in cell("%exercise row-totals").html
    assert "Hint 1" in cell("%hint").html
    assert "✓ Right" in cell("%answer ab->a").html
