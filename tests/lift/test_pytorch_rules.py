"""What PyTorch does with memory, gradients and errors, beside computing values."""

import numpy as np
import pytest

import tensorlab as tl
from tests.lift.python_code import function

torch = pytest.importorskip("torch")
F = torch.nn.functional


def made(body):
    f = function("A, U", f"{body}\nreturn y")
    f.__globals__.update(torch=torch, F=F)
    return f


def arguments():
    return torch.arange(-3.0, 6).view(3, 3) / 4, torch.tensor([200, 1, 0], dtype=torch.uint8)


LOOP = "y = A.clone()\nfor i in range(3):\n  "


@pytest.mark.parametrize(
    "body",
    [
        "y = torch.add(A, 1, out=A)",
        "y = A[0]\ntorch.mul(A, 2, out=A)",
        "y = A\ntorch.einsum('ii->i', A).zero_()",
        "y = torch.einsum('ij->ji', A)\nA[0] = 9",
        "y = A\nF.dropout(A, training=False).add_(1)",
        LOOP + "row = A[i].clone()\n  row.unsqueeze_(0)\n  y[i] = row.sum(0)",
        LOOP + "column = y[:, i].contiguous()\n  column += 1",
        LOOP + "y[i] *= U + torch.tensor(100)",
        LOOP + "y[i] *= isinstance(A, torch.Tensor)",
        LOOP + "y[i] *= A.T.is_contiguous()",
    ],
)
def test_memory_and_dtypes_are_pytorchs(body):
    f = made(body)
    np.testing.assert_allclose(tl.lift(f, *arguments()).run("python"), f(*arguments()))


@pytest.mark.parametrize(
    "expression",
    [
        "F.logsigmoid(A)",
        "F.binary_cross_entropy_with_logits(A, torch.ones(3, 3))",
        "F.embedding(torch.tensor([0, 2, 0]), A, padding_idx=0)",
        "F.cosine_similarity(A[:, None], A[:2] + 1, dim=-1)",
        "A.fmod(0.4)",
    ],
)
def test_the_gradient_is_pytorchs_at_zero_too(expression):
    f, (A, U) = made(f"y = {expression}"), arguments()
    f(A.requires_grad_(), U).sum().backward()
    np.testing.assert_allclose(tl.lift(f, A, U).grad("A").run("python"), A.grad, 1e-4, 1e-6)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("y = A[5]", "IndexError"),
        ("y = A.sum().item()", "Keep it a tensor"),
        ("y = torch.func.grad(torch.sum)(A)", "only vmap"),
        ("y = A[A > 0]", "How many cells a mask picks"),
        ("y = torch.zeros(3); y.numpy()[0] = 1", "read-only"),
    ],
)
def test_an_error_has_the_cause_and_the_line(body, cause):
    with pytest.raises(tl.TensorlabError, match=f"(?s){cause}.*line 2"):
        tl.lift(made(body), *arguments())


def test_code_that_catches_a_refusal_is_still_refused():
    body = "try:\n  y = A * bool(A.sum() > 0)\nexcept Exception:\n  y = -A"
    with pytest.raises(tl.TensorlabError, match=r"(?s)tensor's values.*line 3"):
        tl.lift(made(body), *arguments())


def test_a_write_to_memory_that_two_arguments_share_is_refused():
    A, f = torch.ones(3, 3), made("A.add_(1)\ny = U * 2")
    with pytest.raises(tl.TensorlabError, match=r"(?s)shares its memory with U.*line 2"):
        tl.lift(f, A, A[0])
    assert tl.lift(f, A[1], A[0]).spec == "y[i] = 2 * U[i]"


def test_vmap_becomes_a_label():
    e = tl.lift(lambda x, w: torch.vmap(lambda row: row @ w)(x), torch.ones(5, 3), torch.ones(3, 2))
    assert e.spec == "y[i,k] = x[i,j] * w[j,k]"
