"""Windows, their values and the size of a page, with no browser."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorlab as tl
from tensorlab.codegen.cpu.schedules import in_groups, schedules
from tensorlab.codegen.source import define
from tensorlab.display.model.colouring import prose
from tensorlab.display.model.network import network
from tensorlab.display.model.scene import scenes
from tensorlab.display.model.window import WHOLE
from tensorlab.explain.parallelism import tiling
from tensorlab.runtime.cpu.backend import write_kernel


@st.composite
def contractions(draw, sizes=(1, 2, 3, 9, 20)):
    size = {label: draw(st.sampled_from(sizes)) for label in "ijkl"}
    patterns = draw(st.lists(st.text("ijkl", max_size=3), min_size=1, max_size=3))
    used = draw(st.permutations(sorted(set("".join(patterns)))))
    result = "".join(used[: draw(st.integers(0, len(used)))])
    rng = np.random.default_rng(0)
    arrays = [rng.integers(-9, 9, [size[x] for x in pattern]) * 1.0 for pattern in patterns]
    return f"{','.join(patterns)}->{result}", arrays


@settings(max_examples=30)
@given(contractions(), st.dictionaries(st.sampled_from("ijkl"), st.integers(0, 25)))
def test_a_window_anywhere_holds_the_true_values(contraction, starts):
    spec, arrays = contraction
    operation = tl.explain(spec, *arrays).operation
    (scene,) = scenes(operation, starts)
    for sheet, array in zip(
        scene.sheets.values(), [*arrays, np.einsum(spec, *arrays)], strict=True
    ):
        cells = list(sheet.cells)
        assert 0 < len(cells) <= WHOLE.tensor
        if sheet.values is None:
            assert sheet.buffer == operation.program.result and operation.nest.terms > 10_000
        else:
            assert sheet.values == {cell: array[cell] for cell in cells}


def test_a_window_on_a_group_skips_the_cells_between():
    array = np.arange(100 * 768.0).reshape(100, 768)
    operation = tl.explain("t (h d) -> h t d", array, sizes={"h": 12}).operation
    (scene,) = scenes(operation, {"h": 3})
    assert {n // 64 for n in scene.sheets["A"].positions[1]} == set(scene.window["h"])
    heads = array.reshape(100, 12, 64).transpose(1, 0, 2)
    assert scene.sheets["B"].values == {cell: heads[cell] for cell in scene.sheets["B"].cells}


def noise(*shape):
    rng = np.random.default_rng(0)
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)) * 1e-9


@pytest.mark.parametrize(
    ("spec", "operands"),
    [
        ("ij,jk->ik", [(10**6, 10**6)] * 2),
        ("abcdefgh,efghijkl->abcdijkl", [(20,) * 8] * 2),
        ("ab,bc,cd,de,ef,fg->ag", [noise(4, 4)] * 6),
        ("abc,abc,abc,abc->abc", [noise(4, 4, 4)] * 4),
        (",".join("a" * 40) + "->a", [noise(8)] * 40),
        *((",".join(f"a{n} a{n + 1}" for n in range(k)) + "->a0", []) for k in (100, 400)),
        (f"{'x' * 30_000} y -> y {'x' * 30_000}", []),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_page_stays_under_300_kb(spec, operands):
    assert len(tl.explain(spec, *operands).to_html().encode()) < 300_000


@settings(max_examples=20)
@given(contractions(sizes=(1, 2, 3)), st.sampled_from("CF"))
def test_a_tile_is_what_its_task_writes(contraction, order):
    spec, arrays = contraction
    operation = tl.explain(spec, *arrays, optimize=False, order=order).operation
    (plan,), shape = schedules(*in_groups(operation.job)), operation.program.result.shape
    kernel, task_of = write_kernel(plan), tiling(operation).task_of
    run = define(kernel.source, "kernel", at=int)
    for task in range(plan.tasks):
        result = np.full(math.prod(shape), np.nan)
        run(*map(np.ravel, arrays), result, task, task + 1, *kernel.numbers.values())
        written = ~np.isnan(result.reshape(shape, order=order))
        assert all(written[cell] == (task_of(cell) == task) for cell in np.ndindex(shape))


@settings(max_examples=30)
@given(contractions(sizes=(2,)))
def test_each_axis_of_each_operand_has_one_wire_of_its_label(contraction):
    spec, arrays = contraction
    drawn = network(tl.explain(spec, *arrays).operation.nest)
    for node, pattern in zip(drawn.nodes, spec.partition("->")[0].split(","), strict=True):
        ends = [w.label for w in drawn.wires for curve in w.curves if curve[0] == (node.x, 0)]
        assert sorted(ends) == sorted(pattern)


def test_the_article_a_is_not_the_label_a():
    pieces = prose("For each a and b, a window reads A[a].", {"a": 0, "b": 1})
    assert [text for text, colour in pieces if colour is not None] == ["a", "b", "a"]
