"""An elementwise operator gives NumPy's value for a cell, at any size, layout and backend."""

import numpy as np
import pytest

import tensorlab as tl
from tensorlab import ops
from tensorlab.ir.expression import Const, op
from tensorlab.ir.operators import OPERATORS
from tensorlab.tensor.ops.elementwise import cell_by_cell
from tensorlab.tensor.planned import apply

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
ROWS = {name: row for name, row in OPERATORS.items() if row.description and name != "where"}
NOT_IN_NUMPY = {
    "fma": lambda x, y, z: (
        x.astype("f4") * y + z
        if x.dtype == "f2"
        else np.array([*map(lambda *c: c[0] * c[1] + c[2], x, y, z)])
    ),
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": lambda x: np.exp(-np.log(1 + np.exp(-x.astype(np.promote_types(x.dtype, "f4"))))),
    "erf": lambda x: pytest.importorskip("scipy.special").erf(x),
    "dawsn": lambda x: pytest.importorskip("scipy.special").dawsn(x),
}


def edges(dtype):
    if dtype.kind in "iu":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        return np.array([x for x in (low, low + 1, -3, -1, 0, 1, 2, 7, high) if x >= low], dtype)
    limits = np.finfo(dtype)
    if dtype.kind == "c":
        parts = [0, -1, 0.5, 100, -1000, limits.max**0.4]
        return np.array([*(complex(a, b) for a in parts for b in parts[:4]), np.nan], dtype)
    sizes = [0, limits.smallest_subnormal, limits.tiny**0.75, 0.5, 1, 3, 100, limits.max, np.inf]
    return np.array([*sizes, *(-x for x in sizes), np.nan], dtype)


def cases(name, dtype):
    """Every pair of edge values, and NumPy's results for them."""
    values = edges(dtype)
    x, y = np.repeat(values, len(values)), np.tile(values, len(values))
    if name == "power" and dtype.kind == "i":
        y = y & np.iinfo(dtype).max
    arguments = [x, y, x[::-1].copy()][: ROWS[name].arity]
    wanted = (NOT_IN_NUMPY.get(name) or getattr(np, name))(*arguments)
    return arguments, wanted


def assert_same(ours, theirs, name):
    if ours.dtype.kind in "biu":
        return np.testing.assert_array_equal(ours, theirs, err_msg=name)
    limits, theirs = np.finfo(ours.dtype), theirs.astype(ours.dtype)
    rtol = limits.eps * (2 if ours.dtype == "f2" else 200)
    return np.testing.assert_allclose(ours, theirs, rtol, 4 * limits.tiny, err_msg=name)


def rows_for(dtype):
    return [name for name, row in ROWS.items() if dtype.kind in row.takes]


@pytest.mark.parametrize(
    "dtype", [*map(np.dtype, ["i1", "i8", "u8", "f2", "f4", "f8", "c8", "c16"])]
)
def test_the_interpreter(dtype):
    for name in rows_for(dtype):
        arguments, wanted = cases(name, dtype)
        assert_same(tl.explain(getattr(ops, name)(*arguments))[-1].run("python"), wanted, name)


@pytest.mark.parametrize("dtype", [*map(np.dtype, ["f2", "f4", "f8", "c8", "c16"])])
def test_library_calls_in_every_layout(dtype):
    for name in (name for name in rows_for(dtype) if dtype.kind in ROWS[name].library):
        arguments, wanted = cases(name, dtype)
        rows = 70_000 // wanted.size + 1 if name in ("tanh", "power") else 3
        for laid_out in (
            lambda x, rows=rows: np.tile(x, (rows, 1)),
            lambda x, rows=rows: np.tile(x[::-1], (2 * rows, 1)).copy("F")[::2, ::-1],
            lambda x, rows=rows: np.broadcast_to(x, (rows, x.size)),
        ):
            operands = [tl.tensor(laid_out(x)) for x in arguments]
            made = getattr(ops, name)(*operands)
            for ours in made.numpy(), tl.explain(made)[-1].run("cpu"):
                assert_same(ours, np.tile(wanted, (rows, 1)), name)


@pytest.mark.parametrize("dtype", [*map(np.dtype, ["i1", "i8", "u8", "f2", "c8"])])
def test_compiled_kernels(dtype, backend):
    """One kernel picks its operator by a number, since a compile for each would be slow."""
    if backend == "python":
        return
    names = [name for name in rows_for(dtype) if dtype.kind not in ROWS[name].library]
    names += ["tanh"] * (dtype.kind == "c")
    by_row = [cases(name, dtype) for name in names]
    if backend == "cudasim":
        by_row = [([x[::7] for x in arguments], wanted[::7]) for arguments, wanted in by_row]

    def body(choice, *reads):
        zero, one = Const(0, dtype), Const(1, dtype)
        value = zero
        for number, name in enumerate(names):
            made = op(name, *reads[: ROWS[name].arity])
            made = op("where", made, one, zero) if ROWS[name].gives == "bool" else made
            value = op("where", op("equal", choice, Const(number, dtype)), made, value)
        return value

    choices = tl.tensor(np.arange(len(names)).astype(dtype)[:, None])
    operands = [tl.tensor(np.array([(x * 3)[n] for x, _ in by_row])) for n in range(3)]
    made = apply("rows", lambda *buffers: cell_by_cell(list(buffers), body), [choices, *operands])
    for name, ours, (_, wanted) in zip(
        names, tl.explain(made)[-1].run(backend), by_row, strict=True
    ):
        assert_same(ours, wanted, name)


def test_large_arrays():
    assert (ops.floor_divide(np.full(100_000, -(2**63)), -1).numpy() == -(2**63)).all()
    assert (ops.divide(np.full(100_000, 1 - 1j), 0).numpy() == complex(np.inf, -np.inf)).all()
