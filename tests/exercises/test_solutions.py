"""Every solution in the course, worked out again from its task without tensorlab."""

import ast
import itertools
import re

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view as windows
from scipy.special import expit, logsumexp, softmax

from tensorlab.course import syllabus
from tensorlab.course.exercises import WriteSpec, get


def numbers(*shape):
    return np.random.default_rng(shape).integers(-9, 10, shape)


def interpreted(spec, operands, sizes):
    """A spec as loops. `sizes` has the labels that no plain axis gives."""
    spec, *settings = re.split(r" (?=\w+=)", spec.replace("...", "z"))
    if "=>" in spec:  # stored as batch, output, input
        spec = re.sub(r"(\w+)->(\w+)", r"\2\1", spec).translate({32: "", 124: "", 59: ","})
    axis = r"\(.*?\)|[\w+*]+" if " -> " in spec else r"(?:\d\*)?\w(?:\+(?:\d\*)?\w)?"
    *patterns, result = (re.findall(axis, part) for part in re.split(",|[-=]>", spec))
    for pattern, operand in zip(patterns, operands, strict=True):
        sizes = {x: n for x, n in zip(pattern, operand.shape, strict=True) if x.isalpha()} | sizes

    def cell(pattern, point):
        for text in pattern:
            outer, *inner = text.strip("()").split()
            yield (
                point[outer] * sizes[inner[0]] + point[inner[0]] if inner else eval(text, {}, point)
            )

    terms = {}
    for values in itertools.product(*map(range, sizes.values())):
        point = dict(zip(sizes, values, strict=True))
        factors = [x[tuple(cell(p, point))] for x, p in zip(operands, patterns, strict=True)]
        terms.setdefault(tuple(cell(result, point)), []).append(np.prod(factors))
    found = np.zeros([n + 1 for n in max(terms)], int)
    for position, listed in terms.items():
        found[position] = max(listed) if "reduce=max" in settings else sum(listed)
    return found


def gradient(forward, x, cotangent):
    """Exact, because every forward function here is linear in x."""
    nudges = np.eye(x.size, dtype=int).reshape(-1, *x.shape)
    return np.reshape([(forward(nudge) * cotangent).sum() for nudge in nudges], x.shape)


A, A2, B, SQUARE = numbers(2, 3), numbers(2, 3)[::-1] + 1, numbers(4, 3), numbers(3, 3)
u, v, signal, dC = numbers(2), numbers(3), numbers(8), numbers(2, 4)
STACK, OTHER, U = numbers(2, 3, 4), numbers(2, 5, 4), numbers(4, 2)
IMAGES, FILTERS = numbers(2, 3, 4, 6), numbers(2, 3, 2, 3)
Q, K, P = numbers(2, 3, 4, 2), numbers(2, 5, 4, 2), numbers(2, 4, 3, 5)
KEYS, WIDE, CORE = numbers(2, 5, 2), numbers(3, 8), numbers(3, 3, 4)
FLAT = P.reshape(2, 4, 15)
heads_first = (0, 2, 1, 3)

# The operands, the sizes that they leave open, and what the task asks for.
SPECS = {
    "row-totals": ([A], {}, A.sum(1)),
    "matrix-vector": ([A, v], {}, A @ v),
    "from-loops": ([A, U], {}, U @ A),
    "diagonal": ([SQUARE], {}, np.diag(SQUARE)),
    "row-dots": ([A, A2], {}, (A * A2).sum(1)),
    "linear-layer": ([A, B], {}, A @ B.T),
    "silent-typo": ([A, B], {}, A @ B.T),
    "any-batch": ([STACK], {}, STACK.swapaxes(-1, -2)),
    "batched-ger": ([A, dC], {}, np.stack(list(map(np.outer, A, dC)))),
    "gemv-t": ([A, u], {}, A.T @ u),
    "syrk": ([STACK, STACK], {}, STACK.reshape(6, 4).T @ STACK.reshape(6, 4)),
    "batched-gemm": ([STACK, OTHER], {}, STACK @ OTHER.swapaxes(1, 2)),
    "chain-rows": ([P, P.transpose(0, 2, 3, 1) + 1], {}, FLAT @ (FLAT + 1).swapaxes(1, 2)),
    "grad-vector": ([u, A], {}, gradient(lambda x: A @ x, v, u)),
    "grad-weights": ([dC, A], {}, gradient(lambda w: A @ w.T, B, dC)),
    "grad-sum": ([U], {"j": 3}, gradient(lambda a: a.sum(1).T, STACK, U)),
    "grad-bilinear": ([B[:, 0], U, B], {}, gradient(lambda m: (U @ m * B).sum(1), A, B[:, 0])),
    "grad-square": ([dC.T, B, U], {}, gradient(lambda x: B @ x @ U, B.T, dC.T)),
    "grad-diagonal": ([A[0], v], {}, gradient(lambda a: np.diag(a) * v, SQUARE, A[0])),
    "sliding-window": ([B, u], {"t": 3}, np.apply_along_axis(np.correlate, 0, B, u)),
    "max-pool": ([signal], {"i": 4, "p": 2}, np.maximum(signal[::2], signal[1::2])),
    "stride-or-dilation": ([signal, u], {"t": 3}, np.correlate(signal, [u[0], 0, 0, u[1]])[::2]),
    "conv-channels": (
        [IMAGES, FILTERS],
        {"h": 3, "w": 4},
        np.tensordot(FILTERS, windows(IMAGES, (2, 3), (2, 3)), ((1, 2, 3), (1, 4, 5))).swapaxes(
            0, 1
        ),
    ),
    "scores": ([Q, K], {}, Q.transpose(heads_first) @ K.transpose(0, 2, 3, 1)),
    "mix-values": ([P, K], {}, (P @ K.transpose(heads_first)).transpose(heads_first)),
    "split-heads": ([WIDE], {"h": 2, "d": 4}, np.stack([WIDE[:, :4], WIDE[:, 4:]])),
    "merge-heads": ([STACK], {}, np.hstack(list(STACK))),
    "grad-keys": (
        [P, Q],
        {},
        gradient(lambda k: Q.transpose(heads_first) @ k.swapaxes(1, 2)[:, None], KEYS, P),
    ),
    "train-full": ([A, CORE, U], {}, np.tensordot(A, CORE, 1) @ U),
    "train-dot": ([A, STACK, CORE], {}, sum(STACK[:, n].T @ A @ CORE[:, n] for n in range(3))),
}


def fails(function):
    with pytest.raises(ValueError):
        function()
    return "error"


def steps(view):
    """A view of np.arange holds its own addresses."""
    return tuple(int(np.diff(view, axis=axis).flat[0]) for axis in range(view.ndim))


def only(choices):
    (found,) = (choice for choice, is_so in choices.items() if is_so)
    return found


def walks(labels, *tensors):
    """The label that is the last axis of every tensor that has it."""
    return only({x: all(x not in axes[:-1] for axes in tensors) for x in labels})


def starts(length, window, stride=1):
    return len(range(0, length - window + 1, stride))


x = np.arange(24).reshape(4, 6)
SIDE = len(range(0, starts(starts(32, 5), 2, 2), 2))
CHAIN = {"(AB)C": 200 * 5 * 300 + 200 * 300 * 10, "A(BC)": 5 * 300 * 10 + 200 * 5 * 10}
TILES = itertools.product(range(0, 64, 16), range(0, 64, 8))
PREDICTIONS = {
    "by-hand": (np.array([10, 1]) @ [[1, 2], [3, 4]]).tolist(),
    "result-shape": (np.ones((5, 2, 7)) @ np.ones((7, 4))).sum(1).T.shape,
    "column-and-row": np.broadcast_shapes((4, 1), (3,)),
    "three-shapes": fails(lambda: np.broadcast_shapes((6, 1, 5), (2, 1), (6, 5))),
    "fresh-strides": steps(np.arange(60).reshape(3, 4, 5)),
    "moved-axes": steps(np.moveaxis(np.arange(30).reshape(2, 3, 5), 2, 0)),
    "every-other": steps(np.fliplr(np.arange(42).reshape(6, 7)[[1, 3, 5]])),
    "stretched-strides": steps(np.tile(np.arange(6).reshape(2, 1, 3), (5, 1, 4, 1))),
    "diagonal-stride": steps(np.diagonal(np.arange(48).reshape(4, 3, 4), 0, 0, 2)),
    "flatten-it": only({c: not np.shares_memory(eval(c), x) for c in get("flatten-it").choices}),
    "stored-rows": (7, 5, 2, 3),  # batch, output, input, by definition
    "conv-shape": (starts(20, 4, 3),),
    "network-shape": (10, SIDE * SIDE * 16),
    "scores-shape": (np.ones((2, 4, 5, 16)) @ np.ones((2, 1, 16, 9))).shape,
    "count-flops": 2 * int((np.ones((5, 10, 20)) @ np.ones((20, 30))).sum()),
    "cheapest-order": min(CHAIN, key=CHAIN.get),
    "intermediate": (np.ones((2, 1000, 16)) @ np.ones((2, 16, 1000))).size,
    "inner-stride": np.empty((50, 40, 30), np.float32).strides[1],
    "loop-order": walks("ijk", "ji", "ki", "jk"),
    "tile-loads": sum(16 * 64 + 64 * 8 for _ in TILES),
    "count-blocks": len(range(0, 3000, 256)),
    "thread-cell": np.argwhere(np.arange(500).reshape(10, 50) == 394)[0].tolist(),
    "neighbours": walks("bik", "bki", "bji", "kj"),
    "transactions": len(set(np.repeat(np.arange(99), 8)[:96:3])),
    "shared-loads": sum(2 for _ in range(0, 512, 16)),  # a cell of each matrix, for each tile
    "bank-conflict": np.bincount(np.arange(32 * 24).reshape(32, 24)[:, 0] % 32)[0],
    "fixed-step": min(range(-128, 128), key=lambda stored: abs(stored / 16 - 2.3)),
    "fixed-product": only({n: (2**6 * 2**10) >> n == 2**9 for n in range(16)}),  # 1.0 times 1.0
    "fixed-overflow": (np.int8([6.5 * 16]) + np.int8([3.25 * 16]))[0] / 16,
    "train-size": sum(left * 10 * right for left, right in itertools.pairwise([1, 3, 3, 3, 1])),
    "count-weights": np.empty((4, 100, 5, 20)).size,
    "unfused-bytes": np.empty((2, 2, 1000, 1000), np.float32).nbytes,
    "tile-rows": len(np.empty((3000, 2500), bool).reshape(-1, 10_000)),
    "revealing-test": only(
        {
            text: len(X := eval(text)) == 3 and not np.allclose((X / X.sum(1)).sum(1), 1)
            for text in get("revealing-test").choices
        }
    ),
}


def slopes(forward, x, cotangent):
    nudges = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
    changes = [((forward(x + n) - forward(x - n)) * cotangent).sum() / 2e-6 for n in nudges]
    return np.reshape(changes, x.shape)


def last_step(m, S, acc, V, **given):
    """The earlier tiles weigh as much as one key with that score."""
    total = given["l"]
    return softmax(np.append(S, m + np.log(total))) @ np.append(V, acc / total)


# What the task asks for, from the tensors of the card's example.
PROGRAMS = {
    "dense-relu": lambda X, W, b: np.maximum(X @ W + b, 0),
    "pick-scores": lambda Z, right: Z.max(1) - Z[range(len(Z)), right],
    "layer-norm": lambda X: (X - X.mean(1)[:, None]) / np.sqrt(X.var(1)[:, None] + 1e-5),
    "mask-too-late": lambda S: np.tril(np.exp(S)) / np.tril(np.exp(S)).sum(1)[:, None],
    "grad-table": lambda E, ids, scale, dX: slopes(lambda e: e[ids] * scale[:, None], E, dX),
    "grad-log-softmax": lambda Z, dY: slopes(lambda z: np.log(softmax(z, 1)), Z, dY),
    "tied-weights": lambda E, ids: E[ids] @ E.T,
    "newest-token": lambda Q, K, V: [softmax(K[0] @ Q[0] / Q.shape[1] ** 0.5) @ V[0]],
    "gated-layer": lambda X, Gate, Up, Down: (expit(X @ Gate) * (X @ Up)) @ Down,
    "sees-the-future": lambda X: X + np.cumsum(X / ((X**2).mean(1)[:, None] + 1e-5) ** 0.5, 0),
    "grad-residual": lambda Y, Up, Down, dZ: slopes(lambda y: y + (y @ Up).clip(0) @ Down, Y, dZ),
    "join-totals": lambda m, **x: np.exp(logsumexp(m, b=x["l"]) - m.max()),
    "join-results": lambda L, **x: np.average(x["O"], 0, np.exp(L)),
    "stale-sum": last_step,
    "grad-scores": lambda S, V, dO: slopes(lambda s: softmax(s, 1) @ V, S, dO),
    "read-broadcast": lambda A, B: np.abs(A[:, None] - B).sum(-1).min(1),
    "read-loops": lambda A, x: np.tril(A, -1) @ x,
    "lifted-variance": lambda X: X.var(1),
    "shared-keys": lambda Q, K: softmax((np.repeat(K, 2, 0) @ Q[..., None])[..., 0], 1),
    "handwritten-backward": lambda x, dy: slopes(lambda v: v / np.linalg.norm(v), x, dy),
}


def test_every_exercise_is_worked_out_here():
    assert sorted([*SPECS, *PREDICTIONS, *PROGRAMS]) == sorted(
        x.name for x in syllabus.everything()
    )


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_program_does_what_the_task_says(name):
    goal, rng = get(name).goal, np.random.default_rng(1)
    arrays = {
        x: rng.uniform(0.1 if x == "l" else -1, 2, y.shape) if y.dtype.kind == "f" else y
        for x, y in goal.arrays.items()
    }
    found = goal.read(get(name).solution).run(tuple(map(np.asarray, arrays.values())))
    np.testing.assert_allclose(found, PROGRAMS[name](**arrays), atol=1e-7, strict=True)


@pytest.mark.parametrize("name", SPECS)
def test_the_spec_does_what_the_task_says(name):
    operands, sizes, wanted = SPECS[name]
    assert isinstance(get(name), WriteSpec)
    assert wanted.any()
    np.testing.assert_array_equal(
        interpreted(get(name).solution, operands, sizes), wanted, strict=True
    )


@pytest.mark.parametrize("name", PREDICTIONS)
def test_the_prediction_is_what_happens(name):
    wanted, solution = PREDICTIONS[name], get(name).solution
    assert wanted == (solution if isinstance(wanted, str) else ast.literal_eval(solution))
    assert get(name).check(wanted).right


@pytest.mark.parametrize("exercise", list(syllabus.everything()), ids=lambda x: x.name)
def test_it_takes_its_solution_and_knows_its_mistakes(exercise):
    assert len(exercise.hints) >= 2 and exercise.why
    assert exercise.check(exercise.solution).right
    for mistake, said in exercise.foreseen():
        assert exercise.check(mistake).misconception == said


def test_each_lesson_goes_from_easy_to_hard():
    for exercises in syllabus.LESSONS.values():
        levels = [("easy", "medium", "hard").index(x.level) for x in exercises]
        assert levels == sorted(levels) and {*levels} == {0, 1, 2}
