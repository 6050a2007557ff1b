"""Pictures call an array as its variable is called. Code and data keep the letters."""

import re

import numpy as np
import pytest

import tensorlab as tl


def drawn(shown):
    return set(re.findall(r"(\w+)\[[a-z,]*\]", repr(shown)))


def test_every_picture_has_the_names_and_either_name_finds_the_operand():
    alias = basket = np.array([1.0, 2.0])
    price = np.array([3.0, 5.0])
    e = tl.explain("i,i->", basket, price)
    assert alias is basket and {"basket", "price"} <= drawn(e) and "A" not in drawn(e)
    assert {"dbasket", "price"} <= drawn(e.grad("A"))
    figure = e.figure("gradient", operand="B")
    texts = "".join(x.get_text() for x in figure.findobj(lambda x: hasattr(x, "get_text")))
    assert all("basket" in x for x in (e.to_html(), e.picture().to_html(), texts))
    for name, wanted in {"A": price, "basket": price, "B": basket, "price": basket}.items():
        assert e.grad(name).run().tolist() == wanted.tolist()
    assert e.reach(0, "price")["basket"].shape == e.reach(0, "B")["A"].shape == (2,)
    assert "def einsum(A, B)" in e.code() and e.to_dict()["operands"][0]["name"] == "A"


def test_a_name_that_would_mislead_is_not_used():
    A, B, i, x = np.eye(2), np.ones((2, 2)), np.ones((2, 2)), np.arange(4.0).reshape(2, 2)
    swapped = tl.explain("ij,jk->ik", B, A)
    assert "A[i,j]" in repr(swapped) and (swapped.grad("A").run() == 1).all()
    assert drawn(tl.explain("ij,jk,kl->il", x.T, i, x)) >= {"A", "B", "x"}
    named = tl.tensor(x, name="weights")
    assert drawn(tl.explain("ij,jk->ik", named, x)) >= {"weights", "x"}
    assert "x" not in drawn(tl.explain("y[i] = M[i,j]", x))


@pytest.mark.parametrize("name", ["A", "basket"])
def test_the_lab_has_them_while_it_shows_those_arrays(name):
    basket, price = np.ones((2, 3)), np.ones((3, 4))
    lab = tl.lab("pf,fs->ps", basket, price, layouts={name: "column-major"})
    assert lab.status["inputs"] == ["basket", "price"]
    assert np.asarray(lab.explanation.operation.operands[0]).flags.f_contiguous
    assert lab.explanation.grad("B").shape == (3, 4) and "price" in drawn(lab.explanation)
    lab.shapes = "5x3 3x4"
    assert lab.status["inputs"] == ["A", "B"]
