"""A program's labels take their colours by name, and all its other text stays plain."""

import pytest

from tensorlab.display.model.colouring import spec_pieces
from tensorlab.notation.highlight import label_spans


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("P[q,k] = softmax[k](where(k <= q, S[q,k], -inf))", "q k k k q q k"),
        ("Y[t,(h d)] = E[ids[t],h,d] / sqrt(size(d))  # d is t", "t h d t h d d"),
        ("y[b] = x[b]; z[i] = y[i] + b", "b b i i"),
        ("y[e] = x[e] * 1e-5\n  + e", "e e e"),
        ("y = n  for n < 5", "n n"),
        ("y[row] = exp(x[row, c", "row row c"),
    ],
)
def test_only_labels_are_found(text, labels):
    assert [text[start:stop] for start, stop, _ in label_spans(text, "program")] == labels.split()


def test_a_label_has_one_colour_on_every_line():
    text = "h[j] = W[j,i] * x[i]\ny[i] = V[i,j] * h[j]"
    pieces = spec_pieces(text, None)
    assert "".join(run for run, _ in pieces) == text
    assert {piece for piece in pieces if piece[1] is not None} == {("j", 0), ("i", 1)}
