import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensorlab as tl
from tensorlab.notation.calls import PastedCall, pasted_call

PRODUCT = PastedCall("ij,jk->ik", ("a", "b"))


@pytest.mark.parametrize(
    ("text", "call"),
    [
        ('torch.einsum("ij,jk->ik", a, b)', PRODUCT),
        ("  return np.einsum(“ij,jk->ik”,\n a, b, optimize=True)  # why\r\n", PRODUCT),
        (">>> torch.einsum('ij,jk->ik', [a, b])", PRODUCT),
        ("oe.contract('ij,jk->ik', a, b)", PRODUCT),
        ("y = einsum('ii', self.w[0].T)", PastedCall("ii", ("self.w[0].T",), {}, "y")),
        ("np.einsum('i->', [1, 2])", PastedCall("i->", ("[1, 2]",))),
        ("np.einsum('ij,jk', *pair)", PastedCall("ij,jk", ())),
        ("np.einsum(a, [0, 1], b, [1], [0])", PastedCall("AB,B->A", ("a", "b"))),
        ("einops.einsum(a, b, 'i j, j -> i')", PastedCall("i j, j -> i", ("a", "b"))),
        (
            "reduce(x, '(y r) -> y', 'max', r=2)",
            PastedCall("(y r) -> y", ("x",), {"sizes": {"r": 2}, "reduce": "max"}),
        ),
        ("ij,jk->ik", None),
        ("np.einsum(spec, a, b)", None),
        ("np.einsum('ii', a) + 1", PastedCall("ii", ("a",), around="… + 1")),
        ("np.repeat(a, 3)", None),
        ("itertools.repeat('ij->i', 3)", None),
        ("reduce(x, 'i j -> i', 'mean')", PastedCall("i j -> i", ("x",), {"reduce": "mean"})),
        ("einsum('ii', " + "-" * 5000 + "a)", None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_pasted_call(text, call):
    assert pasted_call(text) == call


def test_einops_patterns_stay_words():
    call = pasted_call("rearrange(x, '... hw c -> ... c hw')")
    assert tl.explain(call.spec, (2, 3, 4)).shape == (2, 4, 3)


@given(st.lists(st.sampled_from(["'i->'", "a", "[0]", "*b", "{[]: 1}", "sizes=3", "\0", "..."])))
def test_no_arguments_make_it_raise(arguments):
    call = pasted_call(f"einsum({', '.join(arguments)})")
    assert call is None or isinstance(call.spec, str)
