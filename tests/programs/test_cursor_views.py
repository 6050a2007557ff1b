"""What the terminal and the figures show of a program is true, and stays small."""

import re

import numpy as np
import pytest
from rich.console import Console

import tensorlab as tl
from tensorlab.display.model.cursor import Cursor
from tensorlab.display.model.listing_rows import stage_text
from tensorlab.display.terminal.costs import cost_view
from tensorlab.display.terminal.gradients import gradients_view
from tensorlab.display.terminal.programs import cell_view
from tensorlab.display.terminal.screen import Screen, plain_text
from tensorlab.explain.all_values import AllValues
from tensorlab.ir.regions import whole
from tests.programs.random_programs import RandomProgram
from tests.programs.test_reach import ATTENTION, EXACT, QKV, TABLES

pytestmark = pytest.mark.filterwarnings("ignore:Nothing that leads")
FUNCTIONS = {
    **{name: getattr(np, name) for name in ("exp", "sqrt", "tanh")},
    "max": lambda *terms: max(terms),
    "argmax": lambda *terms: np.argmax(terms),
    "logsumexp": lambda *terms: np.logaddexp.reduce(terms),
    "relu": lambda x: max(x, 0),
}
MORE = [
    ("s = mean[n](logsumexp[v](Z[n,v]) - Z[n,src[n]])", {"Z": (3, 2)}),
    ("y[i] = -x[i]**2 / (2 - (w[i] - x[i])) - (i < 1) * relu(w[i])", {"x": (2,), "w": (2,)}),
    ("a[i] = argmax[j](X[i,j]); y[i] = X[i,a[i]] / sqrt(size(i))", {"X": (2, 3)}),
]


@pytest.mark.parametrize(("text", "shapes"), EXACT + MORE)
def test_the_arithmetic_of_every_line_comes_to_its_cell(text, shapes):
    rng = np.random.default_rng(1)
    e = tl.explain(
        text, {x: rng.normal(size=shape).round(1) for x, shape in shapes.items()} | TABLES
    )
    for name in {line.name for line in e.operation.listing.lines}:
        values = np.asarray(e[name].run("python"))
        for cell in list(np.ndindex(values.shape))[::4]:
            working, total = Cursor(e.operation, cell, name).arithmetic(500)
            for side in (*re.split(" [=≈] ", working)[1:-1], total):
                found = eval(side.replace("×", "*"), FUNCTIONS | {"inf": np.inf})
                assert float(found) == pytest.approx(float(values[cell]), rel=5e-3, abs=2e-3)


@pytest.mark.parametrize("seed", range(20))
def test_one_pass_gives_every_tensor(seed):
    made = RandomProgram(pytest.importorskip("torch"), seed)
    operation = tl.explain(
        made.text, {k: x.detach().numpy() for k, x in made.inputs.items()}
    ).operation
    values = AllValues(operation)
    for name, buffer in {line.name: line.buffer for line in operation.listing.lines}.items():
        expected = made.tensors[name].detach().numpy()
        np.testing.assert_allclose(values.window(buffer, whole(buffer.shape)), expected, atol=1e-12)


def test_a_heat_map_has_the_means_the_mask_and_the_reach():
    q, k, v = np.random.default_rng(0).normal(size=(3, 64, 16))
    scores = np.tril(np.exp(q @ k.T / 4))
    means = (scores / scores.sum(1)[:, None]).reshape(8, 8, 8, 8).mean((1, 3))
    tiles = Cursor(tl.explain(ATTENTION, q, k, v).operation, (20, 0)).tiles((8, 8))
    heat = next(tile.heat for tile in tiles if tile.buffer.name == "P")
    np.testing.assert_allclose(heat.shades * heat.largest, means, atol=1e-12)
    assert (heat.masked == (means == 0)).all()
    assert np.argwhere(heat.lit).tolist() == [[2, 0], [2, 1], [2, 2]]


@pytest.mark.parametrize("width", [40, 120])
def test_every_screen_of_a_long_program_fits(width):
    lines = (f"x{n + 1}[i] = tanh(x{n}[i]) * w[i] + {' + '.join('123456789')}" for n in range(26))
    e = tl.explain("\n".join(lines), (5,), (5,))
    views = [(cell_view, (1,), "x20"), (gradients_view,), (cost_view,)]
    for screen in (e, *(Screen(view, e.operation, *more) for view, *more in views)):
        shown = plain_text(screen, width).splitlines()
        assert max(map(len, shown)) <= width
        assert re.search(r"… \d+ more lines", "\n".join(shown))


def test_a_low_terminal_keeps_the_listing_and_the_cell():
    console = Console(width=80, height=20, force_terminal=True, color_system=None)
    with console.capture() as shown:
        console.print(tl.explain(ATTENTION, *QKV.values()))
    assert len(shown.get().splitlines()) <= 16
    assert "softmax[k]" in shown.get() and "O[2,1] = " in shown.get()


def test_the_first_cell_shown_is_not_masked_and_positions_stay_numbers():
    assert "It depends on x[0]." in str(tl.explain("y[i] = where(i < 1, x[i], 0)", (3,)))
    assert re.search(r"30 +31", str(tl.explain("y[i] = E[ids[i]] + 1", (99,), np.arange(60))))


def test_a_stage_is_headed_in_the_notation_of_the_lines():
    stages = tl.explain(ATTENTION).operation.program.stages
    assert stage_text(stages[1]) == "P_max[q] = max[k](where(k <= q, S[q,k], -inf))"


def test_a_line_that_is_not_run_can_be_drawn():
    e = tl.explain("u[i] = x[i] + 2; y[i] = x[i] + 1")
    assert "not run" in str(e)
    assert "u[" in "".join(text.get_text() for text in e.figure("memory").axes[0].texts)


def test_contributions_are_seen_to_add():
    e = tl.explain("h[i] = tanh(x[i])\ny[i] = h[i] * x[i] * E[ids[i]]")
    shown = plain_text(Screen(gradients_view, e.operation))
    assert re.search(r"dx\[i\] \+= .* from line 1", shown)
    assert "dx adds up what comes from lines 1 and 2." in shown
    assert "Gradient for ids" not in shown


@pytest.mark.parametrize(
    ("text", "operands", "says"),
    [
        (ATTENTION, [(10**5, 2)] * 3, "too large to follow"),
        ("y[i] = E[ids[i]] + 1", [np.ones(2), np.array([0, 7])], "ids holds 7"),
        ("y[i] = x[i] + 1; z[i] = y[i] * 2", [(0,)], "no cells"),
    ],
)
def test_what_cannot_be_lit_says_why(text, operands, says):
    e = tl.explain(text, *operands)
    assert says in " ".join(str(e).split())
    assert says in " ".join(text.get_text() for text in e.figure().axes[0].texts)


def test_an_axis_with_a_quotient_is_headed_by_its_arithmetic():
    e = tl.explain("y[i,k] = x[3*(i // 2)+k]  for i < 4, k < 3", (6,))
    assert "x[3*(i//2)+k]" in repr(e) and "quotient" not in repr(e)
