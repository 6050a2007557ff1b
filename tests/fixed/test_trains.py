"""Tensor trains, against the dense matrix that they stand for."""

import copy
import functools
import importlib.util
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorlab as tl
from tensorlab.fixed import DATA, Format, quantize
from tensorlab.trains import Linear, Precision, decompose, rebuild
from tensorlab.trains.scaling import Scale

RNG = np.random.default_rng
modes = st.lists(st.tuples(st.integers(1, 4), st.integers(1, 3)), min_size=1, max_size=4)
FINE = Precision(Format(26, 24), Format(26, 22), None, "nearest")


def dense(cores):
    """Each cell is a product of one matrix from each core."""
    rows, columns = (list(np.ndindex(*[core.shape[n] for core in cores])) for n in (1, 2))

    def cell(row, column):
        slices = (core[:, i, j] for core, i, j in zip(cores, row, column, strict=True))
        return functools.reduce(np.matmul, slices).item()

    return np.array([[cell(row, column) for column in columns] for row in rows])


def error(found, wanted):
    return np.linalg.norm(tl.ops.identity(found).numpy() - wanted) / np.linalg.norm(wanted)


@settings(max_examples=15)
@given(modes, st.sampled_from([None, 0.1, 0.5, 0.9]), st.sampled_from([1, 1e-150, 1e150]))
def test_cores_are_within_the_tolerance(pairs, tolerance, scale):
    inputs, outputs = zip(*pairs, strict=True)
    matrix = RNG(0).normal(size=(math.prod(outputs), math.prod(inputs))) * scale
    cores = decompose(matrix, inputs, outputs, tolerance=tolerance)
    assert [core.shape[1:3] for core in cores] == list(zip(outputs, inputs, strict=True))
    assert error(rebuild(cores), matrix) <= (tolerance or 1e-13)
    assert error(rebuild(cores), dense(cores)) < 1e-13


def test_ranks_are_found_and_limits_are_kept():
    cores = [RNG(0).normal(size=x) for x in [(1, 3, 4, 2), (2, 2, 3, 5), (5, 4, 2, 1)]]
    matrix, sides = dense(cores), ((4, 3, 2), (3, 2, 4))

    def ranks(matrix, **options):
        return [core.shape[0] for core in decompose(matrix, *sides, **options)][1:]

    assert ranks(matrix) == ranks(matrix.astype("f4")) == ranks(matrix * 1j, rank=9) == [2, 5]
    assert ranks(matrix + 1e-4 * RNG(1).normal(size=matrix.shape), tolerance=0.01) == [2, 5]
    assert (ranks(matrix, rank=(1, 3)), ranks(matrix * 0)) == ([1, 3], [1, 1])


def test_two_cores_are_the_best_of_their_rank():
    matrix = RNG(0).normal(size=(6, 20))
    s = np.linalg.svd(matrix.reshape(2, 3, 4, 5).swapaxes(1, 2).reshape(8, 15), compute_uv=False)
    found = error(rebuild(decompose(matrix, (4, 5), (2, 3), rank=3)), matrix)
    assert found == pytest.approx(np.linalg.norm(s[3:]) / np.linalg.norm(s))


def errors_against_dense(layer, x, g):
    """A matrix is linear in each core, so a core's gradient is a sum over its unit cells."""
    x, cores = tl.tensor(x, True), [core.numpy() for core in layer.cores]
    y, matrix = layer(x), dense(cores)
    found = tl.grad(y, [x, layer.bias, *layer.cores], g)
    rows, cotangent = (np.reshape(z, (-1, z.shape[-1])) for z in (x.numpy(), g))
    wanted = [g @ matrix, cotangent.sum(axis=0)]
    for k, core in enumerate(cores):
        units = np.eye(core.size).reshape(-1, *core.shape)
        slopes = [dense([*cores[:k], unit, *cores[k + 1 :]]) for unit in units]
        wanted.append(np.tensordot(slopes, cotangent.T @ rows).reshape(core.shape))
    assert [a.shape for a in found] == [b.shape for b in wanted]
    return [error(y, x.numpy() @ matrix.T + layer.bias.numpy()), *map(error, found, wanted)]


@pytest.mark.parametrize(("fixed", "bound"), [(False, 1e-13), (FINE, 1e-5), (True, 0.06)])
@pytest.mark.parametrize("sides", [((3, 2, 4), (2, 3, 2)), ((5, 3), (1, 4)), ((6,), (5,))])
def test_values_and_gradients_are_the_dense_layers(sides, fixed, bound):
    layer, rng = Linear(*sides, 3, fixed=fixed, seed=0), RNG(1)
    layer.bias.numpy()[:] = rng.normal(size=layer.shape[0]) * 1e-9
    # Once shifts are set, far larger and far smaller values must still come out right.
    for batch, scale in ((4,), 1), ((2, 3), 1e6), ((), 1e-6):
        x, g = (rng.normal(size=(*batch, size)) * scale for size in layer.shape[::-1])
        assert max(errors_against_dense(layer, x, g)) < bound


def test_the_published_network_has_14800_parameters():
    layers = Linear((7, 4, 2, 16), (4, 4, 2, 16), 16), Linear((32, 16), (1, 16), 16)
    assert [layer.shape for layer in layers] == [(512, 896), (16, 512)]
    assert sum(layer.size for layer in layers) == 14_800
    assert sum(layer.bias.size for layer in layers) == 528
    assert sum(tl.explain(layer).dense.parameters for layer in layers) == 467_472


def test_the_stated_costs_are_those_of_the_steps_that_run():
    layer = Linear((3, 2, 4), (2, 3, 2), (2, 5), bias=False, fixed=True, seed=0)
    e, x = tl.explain(layer, batch=3), tl.tensor(RNG(0).normal(size=(3, 24)), True)
    assert e.train.forward == e.graph.flops == e.network.flops
    assert (e.train.bytes, e.dense.bytes, e.dense.forward) == (layer.size, 8 * 288, 2 * 3 * 288)
    y = layer(x)
    results = [y, *tl.grad(y, [x, *layer.cores])]
    rules = {node.step.rule for z in results for node in tl.explain(z).steps}
    calls = [(r.name, r.open([]).fixed.call) for r in rules if r and r.open]
    ran = [(name, tuple(x.shape for x in call.operands)) for name, call in calls]
    assert sorted(ran) == sorted((step.kernel, step.shapes) for step in e.steps)
    assert "G1 gradient" in repr(e)

    graph = tl.explain(y)
    node = next(node for node in graph.steps if node.operator == "middle")
    opened = graph[node.number]
    reader = next(x for x in graph.steps if x.operands == (node.number,))
    np.testing.assert_array_equal(opened.run() * DATA.step, reader.step.seen[0].values)
    assert "accumulator" in repr(opened)


def test_three_like_votes_move_a_shift():
    scale, shifts = Scale(), []
    for peak in [40, 64, 64, 40, 64, 64, 64, 64, 10, 10, 0, 10]:
        made, shift = scale.run(lambda n, x=peak: quantize(x / 2**n, DATA), voting=True)
        assert made.peak * 2**shift == peak
        shifts.append(scale.shift)
    assert shifts == [6, 6, 6, 6, 6, 6, 7, 7, 7, 7, 7, 6]


def test_predicting_changes_nothing_and_a_seed_repeats_training():
    x = RNG(0).normal(size=(5, 6))

    def gradient(layer):
        return tl.grad(layer(x), layer.cores[1]).numpy().tolist()

    a, b = (Linear((2, 3), (2, 2), 2, fixed=True, seed=1) for _ in range(2))
    assert gradient(a) == gradient(b)
    scales = copy.deepcopy(a.scales)
    with tl.no_grad():
        assert all(np.array_equal(a(x * 9).numpy(), a(x * 9).numpy()) for _ in range(3))
    assert a.scales == scales
    assert gradient(a) == gradient(copy.deepcopy(b))


def test_a_trained_matrix_becomes_a_layer():
    matrix, x = RNG(0).normal(size=(6, 8)).astype("f4") * 50, np.eye(8, dtype="f4")
    layer = Linear.from_cores(decompose(matrix, (2, 4), (3, 2)), np.ones(6, "f4"), fixed=True)
    assert error(layer(x), matrix.T + 1) < 0.03
    assert (layer(x).dtype, layer(x[:0]).shape) == ("float32", (0, 6))
    assert layer(tl.placeholder(("batch", 8))).shape == ("batch", 6)
    assert tl.grad(layer.matrix(), layer.cores[0]).shape == layer.cores[0].shape


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Linear((2, 3), (6,), 2), "A mode can be 1"),
        (lambda: Linear((2, 0), (2, 2), 2), "at least 1"),
        (lambda: Linear((2, 3), (2, 2), (2, 2)), "each of the 1 bond"),
        (lambda: Linear((2, 3), (2, 2), 0), "positive"),
        (lambda: Linear(2, 2, 1, dtype=int), "dtype"),
        (lambda: Linear(2, 2, 1, fixed=DATA), "tl.tt.Precision"),
        (lambda: Linear((2, 3), (2, 2), 2)(np.ones((6, 5))), "needs size 6"),
        (lambda: Linear(2, 2, 1, fixed=True)([1, np.inf]), "infinity"),
        (lambda: Linear(2, 2, 1, fixed=True)([1, np.nan]), "nan"),
        (lambda: Precision(weights=Format(8, 8)), "1 to 7 fraction bits"),
        (lambda: decompose(np.ones((6, 4)), (2, 3), (2, 2)), "Pass its transpose"),
        (lambda: decompose([[np.nan]], 1, 1), "NaN"),
        (lambda: decompose([[1]], 1, 1, tolerance=5), "fraction"),
        (lambda: rebuild([np.ones((1, 2, 2, 3)), np.ones((2, 2, 2, 1))]), "core 1 ends with 3"),
        (lambda: Linear.from_cores([np.ones((1, 2, 2, 1))], [1.0]), "for 2 outputs"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(tl.TensorlabError, match=message):
        call()


def test_the_digits_example_meets_its_targets(peer):
    peer("sklearn")
    spec = importlib.util.spec_from_file_location(
        "digits", Path(__file__).parents[2] / "examples/digits.py"
    )
    spec.loader.exec_module(digits := importlib.util.module_from_spec(spec))
    digits.EPOCHS = 7  # of 20, which only makes the targets harder
    learn, held_out = digits.split(validation=False)
    seen = {row.tobytes() for row in learn[0]}
    assert (len(held_out[1]), sum(row.tobytes() in seen for row in held_out[0])) == (540, 0)
    runs = {kind: digits.train(kind, learn, held_out, 0) for kind in digits.KINDS[1:]}
    floating, fixed = (run.accuracy[-1] for run in runs.values())
    assert fixed >= max(0.95, floating - 0.02)
    assert [len(axes.lines) for axes in digits.plot(runs, "held-out").axes] == [2, 3, 3]
    assert digits.table([runs], "held-out").row_count == 2


def test_an_imaginary_part_is_never_dropped():
    matrix = np.arange(16, dtype=np.clongdouble).reshape(4, 4) * 1j
    cores = tl.tt.decompose(matrix, (2, 2), (2, 2))
    np.testing.assert_allclose(tl.tt.rebuild(cores), matrix, atol=1e-12)
    with pytest.raises(tl.TensorlabError, match="real numbers"):
        tl.tt.Linear.from_cores([cores[0].real, cores[1]], fixed=True)(np.ones(4))
