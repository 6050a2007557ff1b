"""A call of every operator, beside NumPy code that must give the same values."""

import math
from typing import NamedTuple

import numpy as np

from tensorlab import ops
from tests.tensor import windows


class Case(NamedTuple):
    name: str
    ours: object
    theirs: object
    shapes: list
    low: float = -0.9  # the values lie between low and low + 1.8

    def arrays(self, dtype=float):
        rng = np.random.default_rng(len(self.name))
        return [np.array(rng.uniform(self.low, self.low + 1.8, x), dtype) for x in self.shapes]


def like_numpy(name, shapes, *args, low=-0.9, **options):
    def call(module):
        return lambda *x: getattr(module, name)(*x, *args, **options)

    return Case(name, call(ops), call(np), shapes, low)


def against(name, theirs, shapes, *args, **options):
    return Case(name, lambda *x: getattr(ops, name)(*x, *args, **options), theirs, shapes)


def dawson(x):
    """By Gauss-Legendre quadrature of its definition."""
    nodes, weights = np.polynomial.legendre.leggauss(200)
    t = x[..., None] * (nodes + 1) / 2
    return (np.exp(t**2 - x[..., None] ** 2) @ weights * x / 2).astype(x.dtype)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def blas(name, spec, shapes):
    def theirs(m, a, b):
        return 0.5 * m - 2 * np.einsum(spec, a, b)

    def in_place(m, a, b):
        return getattr(ops, f"{name}_")(m * 1, a, b, beta=0.5, alpha=-2)

    return [
        against(name, theirs, shapes, beta=0.5, alpha=-2),
        against(name, lambda m, a, b: m + np.einsum(spec, a, b), [shapes[0][-1:], *shapes[1:]]),
        Case(f"{name}_", in_place, theirs, shapes),
    ]


def sliding(rank):
    x, w = (1, *(5, 3, 2)[:rank], 2), (*(3, 2, 2)[:rank], 2, 1 + (rank == 1))
    window, stride = w[:rank], (2, 1, 1)[:rank]
    return [
        against(f"conv{rank}d", lambda x, w: windows.conv(x, w, stride), [x, w], stride=stride),
        against(
            f"conv_transpose{rank}d",
            lambda x, w: windows.transposed(x, w, stride),
            [x, w],
            stride=stride,
        ),
        against(
            f"max_pool{rank}d",
            lambda x: windows.pool(np.max, x, window, stride, "same"),
            [x],
            window,
            stride=stride,
            padding="same",
        ),
        against(
            f"avg_pool{rank}d",
            lambda x: windows.pool(np.mean, x, window, stride, "same"),
            [x],
            window,
            stride=stride,
            padding="same",
        ),
        against(
            f"avg_pool{rank}d", lambda x: windows.pool(np.mean, x, window, window), [x], window
        ),
        against(
            f"upsample{rank}d", lambda x: np.kron(x, np.ones((1, *stride, 1), x.dtype)), [x], stride
        ),
    ]


ONE, CUBE, TWO = [(2, 3)], [(2, 3, 4)], [(2, 1, 3), (2, 1)]
UNARY = """abs negative floor ceil rint round square exp sin cos tan sinh cosh tanh arcsin arccos
arctan arcsinh arctanh sign conj real copy transpose flip"""
BINARY = """add subtract multiply divide floor_divide remainder arctan2 hypot minimum maximum
equal not_equal less less_equal greater greater_equal"""

CASES = [
    *(like_numpy(name, ONE) for name in UNARY.split()),
    *(like_numpy(name, ONE, low=1.2) for name in ("sqrt", "log", "log2", "log10", "arccosh")),
    *(like_numpy(name, TWO) for name in BINARY.split()),
    like_numpy("power", TWO, low=0.3),
    like_numpy("power", ONE, 3),
    like_numpy("power", ONE, 2),
    Case("power", lambda x: 2.5**x, lambda x: 2.5**x, ONE),
    Case("subtract", lambda x: 1 - x / 3, lambda x: 1 - x / 3, [()]),
    like_numpy("round", ONE, 2),
    like_numpy("round", ONE, -1, low=14),
    like_numpy("clip", ONE, -0.3, 0.4),
    like_numpy("clip", ONE, None, 0.4),
    like_numpy("clip", [(2, 3), (3,), (2, 1)]),
    Case(
        "where",
        lambda x, y: ops.where(x > y, x, y * 2),
        lambda x, y: np.where(x > y, x, y * 2),
        TWO,
    ),
    against("relu", lambda x: np.maximum(x, 0), ONE),
    against("sigmoid", lambda x: (1 + np.tanh(x / 2)) / 2, ONE),
    against("erf", lambda x: np.vectorize(math.erf, [np.result_type(x, "f2")])(x), ONE),
    against("dawsn", dawson, ONE),
    against("fma", lambda x, y, z: x * y + z, [*TWO, (3,)]),
    against("adagrad_scale", lambda x: 0.1 / np.sqrt(x + 2), ONE, 0.1, 2),
    *(
        like_numpy(name, CUBE, axis=axis, keepdims=keepdims)
        for name in ("sum", "max", "min", "mean")
        for axis, keepdims in ((None, False), (1, True), ((0, -1), False))
    ),
    against("l1norm", lambda x: np.abs(x).sum(), ONE),
    against("l2norm", np.linalg.norm, ONE),
    against("l2norm_sqr", lambda x: np.vdot(x, x).real, ONE),
    against("clip_by_norm", lambda x: x * 0.5 / np.linalg.norm(x), ONE, 0.5),
    against("clip_by_norm", np.copy, ONE, 50),
    against("softmax", softmax, ONE),
    against("log_softmax", lambda x: np.log(softmax(x)), ONE),
    against("identity", np.copy, ONE),
    against("to", np.copy, ONE, "cpu"),
    like_numpy("astype", ONE, complex),
    like_numpy("transpose", CUBE, (1, -1, 0)),
    like_numpy("swapaxes", CUBE, 0, -1),
    like_numpy("flip", CUBE, (0, 2)),
    like_numpy("broadcast_to", [(3, 1)], (2, 3, 2)),
    like_numpy("diagonal", CUBE, 1, 2, 1),
    like_numpy("reshape", CUBE, (4, -1)),
    Case("reshape", lambda x: x.T.reshape(-1), lambda x: x.T.reshape(-1), ONE),
    against("view", lambda x: x.reshape(3, 2), ONE, (3, 2)),
    like_numpy("expand_dims", ONE, -1),
    like_numpy("squeeze", [(1, 3, 1)]),
    *(
        against("index", lambda x, key=key: x[key], CUBE, key)
        for key in (np.s_[1, ::-2, None, 1:3], np.s_[..., -1], np.s_[[1, 1], :, [0, 3]], np.s_[:0])
    ),
    against("item", lambda x: x[1, 2], ONE, (1, 2)),
    against("item", lambda x: x.flat[4], ONE, 4),
    against("row", lambda x: x[1:2], ONE, 1),
    like_numpy("take", CUBE, [[2, 0], [2, -1]], 1),
    like_numpy("take", ONE, [5, 0]),
    against("sample", lambda x: x[np.random.default_rng(3).integers(0, 2, 5)], ONE, 5, seed=3),
    Case("full", lambda x: ops.full((2, 3), x), lambda x: np.full((2, 3), x), [()]),
    Case(
        "array",
        lambda x, y: ops.array([[x, y], [y, y]]),
        lambda x, y: np.array([[x, y], [y, y]]),
        [(), ()],
    ),
    *(
        Case(
            name,
            lambda *x, name=name: getattr(ops, name)(x),
            lambda *x, name=name: getattr(np, name)(x),
            shapes,
        )
        for name, shapes in (
            ("concatenate", [(2, 3), (0, 3), (1, 3)]),
            ("stack", ONE * 2),
            ("vstack", [(3,), (2, 3)]),
        )
    ),
    Case("concatenate", lambda x: ops.concatenate([x, x], -1), lambda x: np.hstack([x, x]), ONE),
    Case("split", lambda x: ops.split(x, 2, 2)[1], lambda x: np.split(x, 2, 2)[1], CUBE),
    Case("split", lambda x: ops.split(x, [1, 3], 2)[1], lambda x: np.split(x, [1, 3], 2)[1], CUBE),
    Case("unstack", lambda x: ops.unstack(x, axis=1)[2], lambda x: x[:, 2], CUBE),
    like_numpy("pad", ONE, ((1, 0), (2, 1))),
    like_numpy("pad", ONE, 1, constant_values=-2),
    like_numpy("tile", ONE, (2, 1, 2)),
    like_numpy("repeat", ONE, 2),
    like_numpy("repeat", ONE, 3, 0),
    like_numpy("repeat", ONE, [1, 0, 2], 1),
    *(
        like_numpy("matmul", shapes)
        for shapes in (
            [(2, 3), (3, 4)],
            [(3,), (2, 3, 2)],
            [(2, 1, 2, 3), (2, 3, 1)],
            [(2, 3), (3,)],
            [(3,), (3,)],
        )
    ),
    against("dot", lambda a, b: a.ravel() @ b.ravel(), [(2, 3), (3, 2)]),
    like_numpy("trace", [(3, 3)]),
    like_numpy("trace", CUBE, -1, 1, 2),
    Case("compose", lambda a, b: ops.identity(a).compose(b), lambda a, b: a * b, [(3,), ()]),
    *blas("addmm", "ij,jk->ik", [(2, 4), (2, 3), (3, 4)]),
    *blas("addmv", "ij,j->i", [(2,), (2, 3), (3,)]),
    *blas("addr", "i,j->ij", [(2, 3), (2,), (3,)]),
    *blas("addbmm", "bij,bjk->ik", [(2, 2), (2, 2, 3), (2, 3, 2)]),
    *blas("baddbmm", "bij,bjk->bik", [(2, 1, 2), (2, 1, 3), (2, 3, 2)]),
    *(case for rank in (1, 2, 3) for case in sliding(rank)),
    against("inv", np.linalg.inv, [(2, 2, 2)]),
    Case(
        "one_hot",
        lambda x: ops.one_hot(x > 0, 3, x.dtype),
        lambda x: np.eye(3, dtype=x.dtype)[1 * (x > 0)],
        ONE,
    ),
    Case("map", lambda x: ops.map(lambda v: v * np.sin(v), x), lambda x: x * np.sin(x), ONE),
    Case(
        "fold",
        lambda x: ops.fold(ops.multiply, x, 2, axis=1),
        lambda x: 2 * x.prod(1, keepdims=True),
        ONE,
    ),
    Case("scan", lambda x: ops.scan(ops.multiply, x, axis=1), lambda x: x.cumprod(1), ONE),
    Case(
        "apply", lambda x: ops.apply(np.sin, x, backward=lambda g, x: g * ops.cos(x)), np.sin, ONE
    ),
    Case(
        "apply_many",
        lambda *x: ops.apply_many(np.outer, x, (2, 3), backward=lambda g, a, b: (g @ b, a @ g)),
        np.outer,
        [(2,), (3,)],
    ),
    against("debug_print", np.copy, ONE),
]
IDS = [f"{case.name}-{number}" for number, case in enumerate(CASES)]


def slopes(function, arrays, weights, step=1e-6):
    """Of the weighted sum of a NumPy function, by central differences."""
    for array in arrays:
        found = np.zeros(array.shape)
        for cell in np.ndindex(array.shape):
            kept, ends = array[cell], []
            for nudge in step, -step:
                array[cell] = kept + nudge
                ends.append(math.fsum(np.ravel(np.real(function(*arrays) * weights))))
            array[cell], found[cell] = kept, (ends[0] - ends[1]) / (2 * step)
        yield found
