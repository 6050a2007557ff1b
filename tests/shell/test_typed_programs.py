"""The one reader of typed lines reads programs, with their operands and settings."""

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.explore.line_operation import bind_line
from tensorlab.explore.typed_line import Line, read_line

LAYER = "y[i] = W[i,j]*x[j] + b[i]"
W, X, B = np.arange(6.0).reshape(2, 3), np.array([1.0, -2, 4]), np.array([10.0, 20])


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        (f"{LAYER} 5x3 3 5", (5,)),
        (f"{LAYER}, 5x3, (3,), (5,)", (5,)),
        (f'"{LAYER}" (5, 3) (3,) (5,)', (5,)),
        (f"{LAYER} i=7", (7,)),
        (f"{LAYER} sizes={{'i': 7}}  # a layer", (7,)),
        (f"# it's a layer\n{LAYER}  # on x\nz[i] = relu(y[i]) i=7", (7,)),
        ("y[i] = x[i] -2 for i < 3", (3,)),
        ("y[i] = x[i] - 2 9", (9,)),
        ("y = a*b", ()),
        ("y = a*b; z=y", ()),
        ("y = a*b\nz=3*y", ()),
        ("C_ik = A_ij B_jk", (4, 2)),
        ("C[i,k] = A[i,j] * B[j,k] 5x3 3x6", (5, 6)),
        ("D = ij,jk->ik 5x3 3x6", (5, 6)),
        ("y = np.einsum('ij,jk->ik', np.ones((5, 3)), np.ones((3, 6)))", (5, 6)),
    ],
)
def test_what_follows_a_program_is_its_operands_and_settings(text, shape):
    made_up = tl.explain("C[i,k] = A[i,j] * B[j,k]").shape
    assert tl.explain(text).shape == (made_up if text.startswith("C_") else shape)


@pytest.mark.parametrize(
    "text", [LAYER, f"{LAYER} A v b", "h[i] := W[i,j]*x[j]\ny[i] := h[i]+b[i]"]
)
def test_a_program_takes_variables(text):
    line = read_line(text, {"W": W, "x": X, "b": B, "A": W, "v": X})
    np.testing.assert_array_equal(tl.Explanation(bind_line(line)).run(), W @ X + B)


def test_a_mapping_with_other_names_makes_nothing_up():
    with pytest.raises(tl.TensorlabError, match="no array W"):
        tl.explain(LAYER, {"w": W, "X": X, "B": B})


def test_unknown_inputs_are_made_to_suit_the_known():
    operation = bind_line(Line(LAYER, (np.ones((7, 9)), None, None)))
    assert [x.shape for x in operation.operands] == [(7, 9), (9,), (7,)]


@pytest.mark.parametrize(
    ("text", "blamed"),
    [
        ("y[i] = 2 x[i] + b[i]", "x"),
        ("y[i] = -x[i] and b", "and"),
        ("y[i] = W[i,j]*x[j] + c[i]", "c"),
    ],
)
def test_a_mistake_is_pointed_at(text, blamed):
    with pytest.raises(tl.TensorlabError) as caught:
        tl.explain(text, {"W": W, "x": X, "b": B})
    assert caught.value.spec[slice(*caught.value.spans[0])].startswith(blamed)
