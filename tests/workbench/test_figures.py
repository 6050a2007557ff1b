import io

import numpy as np
import pytest
from matplotlib.text import Text

import tensorlab as tl
from tensorlab.explore.gallery import GALLERY

KINDS = ("cells", "memory", "gradient", "diagram")
UNLIKE = ("Trace", "Padded convolution", "Max pooling", "Polynomial product", "Gram matrix")
CASES = [(e.spec, e.shapes, e.options) for e in GALLERY if e.title in UNLIKE] + [
    ("bij,bjk->bik", [(50, 900, 70), (50, 70, 900)], {}),
    ("ij,jk->ik", [(2, 0), (0, 3)], {}),
    (",->", [(), ()], {}),
]


def texts(figure):
    return [text for text in figure.axes[0].texts if isinstance(text, Text)]


def words(figure):
    return [text.get_text() for text in texts(figure)]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("spec", "shapes", "options"), CASES)
def test_no_text_is_cut_off_or_covers_another(spec, shapes, options, kind):
    figure = tl.explain(spec, *shapes, **options).figure(kind)
    figure.draw_without_rendering()
    boxes = [text.get_window_extent().padded(-3) for text in texts(figure)]
    assert boxes
    for box in boxes:
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max)
        assert box.count_overlaps(boxes) == 1


@pytest.mark.parametrize(
    ("kind", "start"), [("svg", b"<?xml"), ("pdf", b"%PDF"), ("png", b"\x89PNG")]
)
def test_formats(kind, start):
    named = tl.tensor(np.ones(2), name=r"$\nonsense$")
    tl.explain("i->", named).figure(theme="dark").savefig(file := io.BytesIO(), format=kind)
    assert file.getvalue().startswith(start)


def test_the_chosen_cell_is_spelled_out_wherever_it_is():
    a, b = np.arange(200).reshape(100, 2), np.array([10, 1])
    figure = tl.explain("ij,j->i", a, b).figure(cell=[77])
    assert " ".join(words(figure)[-3:]) == f"C[77] = 154×10 + 155×1 = {a[77] @ b}"


def test_the_gradient_figure_has_the_gradient():
    a, seed = np.array([[1, 2], [3, 4]]), np.array([100, 1])
    figure = tl.explain("ij,j->i", a, [0, 0]).figure("gradient", operand=1, cotangent=seed)
    assert {str(value) for value in seed @ a} <= set(words(figure))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "pie"}, "kind is 'cells'"),
        ({"theme": "blue"}, "theme is 'light' or 'dark'"),
        ({"operand": 0}, "takes theme, cell, tensor and heat"),
        ({"cell": (9, 9)}, "has no cell"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(tl.TensorlabError, match=message):
        tl.explain("ij->ji").figure(**options)
