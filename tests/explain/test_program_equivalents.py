"""The NumPy and PyTorch code for a program runs, and reads as a person would write it."""

import numpy as np
import pytest

import tensorlab as tl
from tests.programs.random_programs import RandomProgram

pytestmark = pytest.mark.filterwarnings("ignore::tensorlab.TensorlabWarning")


def check(e, torch):
    """Both libraries give what tensorlab does, and leave the operands as they were."""
    expected, operation = np.asarray(e.run()), e.operation
    given = dict(zip((x.name for x in operation.program.inputs), operation.arrays(), strict=True))
    for library, wrap in ("numpy", np.array), ("torch", torch.tensor):
        names = {name: wrap(x) for name, x in given.items()} | {"np": np, "torch": torch}
        operands = dict(names)
        with np.errstate(all="ignore"):
            exec(code := e.equivalents[library], names)
        found = np.asarray(names[operation.program.result.name])
        tolerance = 1e-4 if expected.dtype == "float32" else 1e-9
        np.testing.assert_allclose(found, expected, tolerance, tolerance, err_msg=code, strict=True)
        assert all(np.array_equal(operands[name], x) for name, x in given.items()), code


@pytest.mark.parametrize("seed", range(40))
def test_random_programs_and_their_gradients(peer, seed):
    program = RandomProgram(torch := peer("torch"), seed)
    e = tl.explain(program.text, program.inputs)
    check(e, torch)
    check(e.grad(next(name for name, x in program.inputs.items() if x.requires_grad)), torch)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("text", "last"),
    [
        ("S[q,k] = Q[q,d] * K[k,d] / sqrt(size(d))", "S = (Q @ K.T) / math.sqrt({d})"),
        (
            "P[q,k] = softmax[k](where(k <= q, S[q,k], -inf))",
            "P = scipy.special.softmax(np.where(np.arange({k}) <= np.arange({q})[:, None], S, "
            "-np.inf), axis=1)",
        ),
        ("C[t,d] = X[t,d] - mean[d](X[t,d])", "C = X - X.mean(axis=1)[:, None]"),
        ("y[i] = relu(sum[j](W[i,j] * x[j]) + b[i])", "y = np.maximum((W @ x) + b, 0)"),
        ("y[i] = b[i] - W[i,j] * x[j]", "y = b - (W @ x)"),
        ("y[n] = Z[n,ids[n]]", "y = Z[np.arange({n}), ids]"),
        ("y[h] = K[h // 2] for h < 4", "y = K[np.arange(4) // 2]"),
        ("Y[dst[e],d] = w[e] * X[e,d] for dst < 3", "np.add.at(Y, dst, w[:, None] * X)"),
        ("y[k] = concat[k](a[k], b[k])", "y = np.concatenate([a, b], axis=0)"),
        ("y[i] = x[i]; y[i+1] += z[i] for i < 2", None),
        ("y[i] = int32(3 * x[i]) * ((x[i] > 0) & ~(x[i] > 1))", None),
        ("y[i] = sin(2 * pi * i / size(i)) * x[i] + where(x[i] > 0, 1, 2)", None),
    ],
)
def test_lines_read_as_a_person_would_write_them(peer, text, last, dtype):
    e = tl.explain(text, dtype=dtype)
    check(e, peer("torch"))
    if last:
        assert e.equivalents["numpy"].splitlines()[-1] == last.format(**e.sizes)
