"""Wherever torch.einsum accepts a call, tl.einsum gives its value and its dtype."""

import itertools

import pytest

import tensorlab as tl

pytestmark = pytest.mark.filterwarnings("ignore::tensorlab.TensorlabWarning")
DTYPES = """bool uint8 int8 int16 int32 int64 uint16 uint64 float16 bfloat16 float32 float64
complex64 complex128""".split()  # noqa: SIM905
CALLS = [
    ("ij->i", [(2, 5)]),
    ("ij->i", [(2, 1)]),
    ("ij->i", [(2, 0)]),
    ("ii->", [(4, 4)]),
    ("ij->ji", [(2, 3)]),
    ("...j->", [(1, 1)]),
    ("i,i->i", [(3,), (3,)]),
    ("ij,jk->ik", [(2, 3), (3, 2)]),
    ("i,i->", [(1,), (1,)]),
    ("i,i->", [(1,), (4,)]),
    ("ij,i->i", [(2, 4), (2,)]),
    ("ij,i->i", [(2, 1), (2,)]),
    ("ij,ik->", [(2, 3), (2, 3)]),
    (",i->i", [(), (3,)]),
    (",->", [(), ()]),
]


@pytest.mark.parametrize(("spec", "shapes"), CALLS)
def test_every_pair_of_dtypes(peer, spec, shapes):
    torch, accepted = peer("torch"), 0
    torch.manual_seed(0)
    for names in itertools.product(DTYPES, repeat=len(shapes)):
        tensors = [
            torch.randint(60, 120 if "int8" in name else 64, shape).to(getattr(torch, name))
            for name, shape in zip(names, shapes, strict=True)
        ]
        try:
            theirs = torch.einsum(spec, *tensors)
        except RuntimeError:
            continue
        accepted += 1
        torch.testing.assert_close(tl.einsum(spec, *tensors), theirs, msg=f"{names}: {{}}".format)
    assert accepted >= 11


def test_a_gradient_passes_an_integer_operand(peer):
    torch = peer("torch")
    x = torch.ones(2, requires_grad=True)
    result = tl.einsum("i,ij->", x, torch.tensor([[2**40 + 1, -(2**40)], [2, 3]]))
    result.backward()
    assert (result.dtype, result.item(), x.grad.tolist()) == (torch.float32, 6, [1, 5])
