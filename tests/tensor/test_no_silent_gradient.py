"""Every route out of the graph is differentiated or refused, and backward sees the values used."""

import copy
import gc
import math
import tracemalloc
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorlab as tl
from tensorlab import ops

SIZES = [2, 3000]  # a value that is simply copied, and one that is not


def parameter(size=2):
    return tl.tensor(np.arange(1.0, size + 1), requires_grad=True, name="w")


def store(w, key):
    array = np.zeros(2)
    array[key] = w[key]


ROUTES_OUT = {
    "a list": lambda w: np.mean([w[0] ** 2, w[1] ** 2]),
    "asarray": np.asarray,
    "array": lambda w: np.array([w, w]),
    "several results": lambda w: np.array_split(w, 2),
    "a named tuple": lambda w: np.linalg.eigh(ops.stack([w, w])),
    "a ufunc with two results": np.modf,
    "a slice": lambda w: store(w, slice(None)),
    "a cell": lambda w: store(w, 0),
    "math": lambda w: math.exp(w[0]),
    "math inside float": lambda w: float(math.exp(w[0])),
    "a fill value": lambda w: np.full_like(w, w[0]),
    "dlpack": np.from_dlpack,
    "tl.tensor": lambda w: tl.tensor(w * 2, name="h"),
    "the copy module": lambda w: copy.deepcopy(w * 2),
    "a closure in apply": lambda w: ops.apply(lambda x: x * w, np.ones(2)),
    "a closure in map": lambda w: ops.map(lambda x: x * w[0], np.ones(2)),
}
WRITES = {
    "out": lambda w, array: tl.einsum("i,i->i", w, w, out=array),
    "+=": lambda w, array: array.__iadd__(w),
    "copyto": lambda w, array: np.copyto(array, w),
    "put": lambda w, array: np.put(array, [0, 1], w),
    "at": lambda w, array: np.add.at(array, [0, 1], w),
    "cumsum": lambda w, array: np.cumsum(w, out=array),
}


@pytest.mark.parametrize("route", ROUTES_OUT.values(), ids=ROUTES_OUT)
def test_a_route_out_of_the_graph_is_refused(route):
    with pytest.raises(ValueError) as caught:  # NumPy wraps the error of a cell in its own
        route(parameter())
    assert "would lose the gradient" in f"{caught.value} {caught.value.__cause__}"
    with tl.no_grad():
        route(parameter())


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_a_write_to_an_array_is_refused_before_it_happens(write):
    array = np.zeros(2)
    with pytest.raises(tl.TensorlabError, match="would lose the gradient"):
        write(parameter(), array)
    assert not array.any()
    write(parameter().detach(), array)
    assert array.all()


def test_asking_for_the_values_by_name_works():
    w = parameter()
    loss = (w * w).sum()
    assert float(loss) == loss.item() == complex(loss) == loss.numpy() == 5
    assert (f"{loss:.1f}", np.argmax(w), np.zeros_like(w).tolist()) == ("5.0", 1, [0, 0])
    assert copy.deepcopy(w).requires_grad


def test_other_libraries_cannot_drop_it_either(peer):
    torch, jnp = peer("torch"), peer("jax.numpy")
    for convert in torch.from_dlpack, jnp.asarray:
        with pytest.raises(tl.TensorlabError, match="would lose the gradient"):
            convert(parameter())


def handed_out(size, way):
    """A Tensor or an array of zeros, and an array through which it can be changed unseen."""
    array = np.zeros(size)
    if way in ("array", "tensor", "strided"):
        return {"array": array, "tensor": tl.tensor(array), "strided": array[::-1]}[
            way
        ], lambda: array
    own = tl.tensor(array).copy()
    ways = {"numpy": own.numpy, "data": lambda: own.data, "view": lambda: np.asarray(own[::-1])}
    return own, ways[way]


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("way", ["array", "tensor", "strided", "numpy", "data", "view"])
@pytest.mark.parametrize("product", [ops.multiply, lambda w, x: tl.einsum("i,i->i", w, x)])
def test_a_refilled_buffer_gives_the_gradient_of_the_values_used(size, way, product):
    w, loss = parameter(size), 0
    batch, array = handed_out(size, way)
    for value in 1, 1, 2, 5:
        loss = loss + product(w, batch).sum()
        array()[:] = value
    loss.backward()
    np.testing.assert_array_equal(w.grad.numpy(), np.full(size, 4))


@pytest.mark.parametrize("size", SIZES)
def test_a_result_that_is_changed_through_numpy(size):
    w = tl.tensor(np.zeros(size), requires_grad=True)
    loss = (powers := ops.exp(w)).sum()
    powers.numpy()[:] = 9
    loss.backward()
    np.testing.assert_array_equal(w.grad.numpy(), np.ones(size))


@pytest.mark.parametrize("size", SIZES)
def test_two_wrappers_of_one_pytorch_tensor(size, peer):
    theirs, w = peer("torch").ones(size), parameter(size)
    one, other = tl.tensor(theirs), tl.tensor(theirs)
    loss = (w * one).sum()
    other *= 10
    loss.backward()
    np.testing.assert_array_equal(w.grad.numpy(), np.ones(size))


def test_a_weight_that_is_used_in_a_loop_is_copied_once():
    weight, h = np.eye(300), parameter(300)
    tracemalloc.start()
    for _ in range(2):  # the first round plans and compiles
        before = tracemalloc.get_traced_memory()[0]
        for _ in range(30):
            h = tl.einsum("ij,j->i", weight.T, h, backend="cpu")
    grown = tracemalloc.get_traced_memory()[0] - before
    tracemalloc.stop()
    assert grown < weight.nbytes


def test_assigning_data_replaces_the_values():
    given = np.array([1.0, 2.0])
    w = tl.tensor(given, requires_grad=True)
    early = (w * w).sum()
    w.data = w.data * 0.5
    w.data -= 0.25
    assert tl.grad((w * w).sum(), w).numpy().tolist() == [0.5, 1.5]
    assert tl.grad(early, w).numpy().tolist() == [2, 4]
    assert given.tolist() == [1, 2]
    for target, values in (w, np.ones(1)), (w, np.ones(2, complex)), (w * 2, np.ones(2)):
        with pytest.raises(tl.TensorlabError, match="data"):
            target.data = values


def test_an_array_that_changed_its_shape_reaches_no_kernel():
    given = np.ones((300, 400))
    x, explanation = tl.tensor(given), tl.explain("ij->i", given)
    for use in lambda: x.sum(1), explanation.run:
        use()
    given.resize((2, 2), refcheck=False)
    for use in lambda: x.sum(1), lambda: x.T, lambda: x.reshape(-1), explanation.run:
        with pytest.raises(tl.TensorlabError, match=r"\(2, 2\)"):
            use()


def unlinked_view(y):
    with tl.no_grad():
        return y[:1]


@pytest.mark.parametrize("alias", [unlinked_view, tl.Tensor.detach])
def test_a_write_from_outside_the_graph_is_refused_when_the_tensor_is_used(alias):
    y = parameter() * 2
    view, outside = y[:], alias(y)
    outside *= 10
    for use in y.sum, y.backward, view.sum:
        with pytest.raises(tl.TensorlabError, match="outside its graph"):
            use()


def test_the_gradient_for_a_tensor_that_has_changed_since():
    h = parameter() * 2
    loss = (h * 3).sum()
    h += 1
    with pytest.raises(tl.TensorlabError, match="has been changed since"):
        tl.grad(loss, h)
    assert tl.grad(loss + (h * 2).sum(), h).numpy().tolist() == [2, 2]
    assert tl.grad(loss, parameter()).numpy().tolist() == [0, 0]


MOVES = {
    "product": lambda x, y: x * y,
    "sine": lambda x, y: x.sin() if hasattr(x, "sin") else ops.sin(x),
    "view": lambda x, y: x[:],
    "transpose": lambda x, y: x.T,
    "scale": lambda x, y: x.__imul__(1.5),
    "add": lambda x, y: x.__iadd__(y * 2),
    "store": lambda x, y: x.__setitem__(0, y[1] * 3) or x,
}


@settings(max_examples=60)
@given(st.lists(st.tuples(st.sampled_from(sorted(MOVES)), *[st.integers(0, 9)] * 2), max_size=7))
def test_views_and_writes_in_any_order_give_pytorchs_gradient_or_an_error(peer, moves):
    def gradient(w):
        made = [w * 1, w * w]
        for name, one, other in moves:
            made.append(MOVES[name](made[one % len(made)], made[other % len(made)]))
        sum((x * (n + 1)).sum() for n, x in enumerate(made)).backward()
        return w.grad.numpy()

    torch, values = peer("torch"), [[0.5, -1.0], [2.0, 0.25]]
    try:
        ours = gradient(tl.tensor(values, requires_grad=True))
    except tl.TensorlabError:
        with pytest.raises(RuntimeError):
            gradient(torch.tensor(values, requires_grad=True))
        return
    # Saving copies lets PyTorch answer where it would refuse.
    with torch.autograd.graph.saved_tensors_hooks(torch.clone, lambda x: x):
        theirs = gradient(torch.tensor(values, dtype=torch.float64, requires_grad=True))
    np.testing.assert_allclose(ours, theirs)


def test_training_with_adam_and_counters_runs_in_flat_memory():
    rng = np.random.default_rng(0)
    w = tl.tensor(rng.normal(size=(600, 2)), requires_grad=True)
    mean, square, right, batches, alive = 0, tl.tensor(np.zeros((600, 2))), 0, [], []
    for turn in range(200):
        x, y = rng.normal(size=(4, 600)), np.ones((4, 2))
        batches.append(weakref.ref(x))
        scores = ops.tanh(x @ w)
        ((scores - y) ** 2).mean().backward()
        right = right + ((scores > 0) == y).sum()
        mean = 0.9 * mean + 0.1 * w.grad
        square *= 0.99
        square += 0.01 * w.grad**2
        with tl.no_grad():
            w -= 0.01 * mean / (ops.sqrt(square) + 1e-8)
        w.grad = None
        if turn % 50 == 49:
            gc.collect()
            alive.append(sum(type(x).__name__ in ("Step", "Tape") for x in gc.get_objects()))
    assert sum(batch() is not None for batch in batches) == 1
    assert max(alive) - min(alive) < 3000  # and each turn makes about 50


def test_an_explanation_of_tensors_runs_in_their_graph():
    w = parameter()
    explanation = tl.explain("i,i->", w, w)
    assert tl.grad(explanation.run(), w).numpy().tolist() == [2, 4]
    assert tl.grad(explanation.grad(0).run(), w).numpy().tolist() == [1, 1]


@pytest.mark.parametrize("order", "CF")
def test_a_large_array_that_changes_in_one_cell_is_copied_again(order):
    array = np.ones((1024, 600), order=order)
    array[3, 5] = 7
    x = tl.tensor(array, requires_grad=True)
    first, same = x**2, x**2
    assert first.tape.saved[0].held is same.tape.saved[0].held
    array[-1, -2] = 3
    second, expected = x**2, 2 * array
    array[:] = 0
    np.testing.assert_array_equal(tl.grad(second, x).numpy(), expected)
    expected[-1, -2] = 2
    np.testing.assert_array_equal(tl.grad(first, x).numpy(), expected)
