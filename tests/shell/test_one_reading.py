"""`tl.explain`, the lab and the REPL read a typed line in the same way."""

import numpy as np
import pytest

import tensorlab as tl

a, b = np.arange(6.0).reshape(2, 3), np.arange(12.0).reshape(3, 4)

# Each line, with its formula and the shapes of its operands and result, or with its error.
LINES = {
    "bi,io->bo 2x3 3x5": ("C[b,o] = A[b,i] * B[i,o]", (2, 3), (3, 5), (2, 5)),
    "i,i-> [1,2,3] [4,5,6]": ("C[] = A[i] * B[i]", (3,), (3,), ()),
    "ij,j->i [2,3] [3]": ("C[i] = A[i,j] * B[j]", (2, 3), (3,), (2,)),
    "(y r) -> y 6 r=3 reduce=max": ("B[y] = max(A[3*y+r])", (6,), (2,)),
    "h w -> h w 3": ("B[h,w,_3] = A[h,w]", (2, 4), (2, 4, 3)),
    "b ... -> b (...)": ("B[b,4*a+c] = A[b,a,c]", (2, 3, 4), (2, 12)),
    "matmul": ("C[i,k] = A[i,j] * B[j,k]", (2, 3), (3, 4), (2, 4)),
    "Dot product 5 5": ("C[] = A[i] * B[i]", (5,), (5,), ()),
    "transpose": ("B[j,i] = A[i,j]", (2, 3), (3, 2)),
    "Z_ik = X_ij Y_jk": ("Z[i,k] = X[i,j] * Y[j,k]", (2, 3), (3, 4), (2, 4)),
    r"y_{i} = \sum_j W_{ij} \cdot v_j": ("y[i] = W[i,j] * v[j]", (2, 3), (3,), (2,)),
    "D = ij->j 2x5  # columns": ("D[j] = A[i,j]", (2, 5), (5,)),
    "s = torch.einsum('id,jd->ij', q, k)": ("s[i,j] = q[i,d] * k[j,d]", (2, 3), (4, 3), (2, 4)),
    "s = einsum('i d -> i', q) * self.scale": ("B[i] = q[i,d]", (2, 3), (2,)),
    "t2 -= .5 * lib.einsum('ia->ai', t1.conj())": ("B[a,i] = A[i,a]", (2, 3), (3, 2)),
    "    return np.einsum(“ij->j”, w)  # why": ("B[j] = w[i,j]", (2, 3), (3,)),
    "+ einsum('ij->j', w))": ("B[j] = w[i,j]", (2, 3), (3,)),
    "np.einsum('b ij -> b', w)": ("B[b] = w[b,i,j]", (2, 3, 4), (2,)),
    "y = rearrange(\n  z,  # isn't (\n  '(h d) -> d h', h=5)": ("y[d,h] = z[2*h+d]", (10,), (2, 5)),
    "repeat(z, 'd -> n d', n=self.batch)": ("B[n,d] = z[d]", (3,), (2, 3)),
    "Rearrange('(h p) -> h p', p = 4),": ("B[h,p] = A[4*h+p]", (8,), (2, 4)),
    "Reduce('n d -> d', 'mean')": ("B[d] = A[n,d] / 2", (2, 3), (3,)),
    "reduce(z, 'n d -> d', reduction='any')": ("B[d] = max(z[n,d])", (2, 3), (3,)),
    "np.einsum('ij->i', np.ones((2, 7)))": ("B[i] = A[i,j]", (2, 7), (2,)),
    "einsum('ij,j->i', torch.randn(5, 7), v)": ("C[i] = A[i,j] * v[j]", (5, 7), (7,), (5,)),
    "np.einsum('bi,io->bo', np.ones((2,3)), np.ones((5,3)))": "i has size 3 in A but 5 in B.",
    ",i->i 7 3": ("C[i] = A[] * B[i]", (), (3,), (3,)),
    "np.einsum('i->', (4, 5, 6))": ("B[] = A[i]", (3,), ()),
    "map(lambda a: einsum('i->', a), z)": ("B[] = a[i]", (2,), ()),
    "np.einsum('i->', np.ones(-1))": "negative dimensions",
    "bi,io->bo 2x3 5x3": "i has size 3 in A but 5 in B.",
    "np.einsum('ij->i', p, q)": "The spec has 1 operand, but 2 were given.",
    "ij->i 2x3 3x4": "The spec has 1 operand, but 2 were given.",
    "einops.einsum(p, q, 'ij,jk->ik')": "To einops, 'ij' is one axis.",
}


def entered(user, line, **variables):
    enter = user(np=np, **variables)
    enter(line)
    return enter.value


@pytest.fixture(params=["explain", "lab", "prompt"])
def read(request, user):
    return {
        "explain": tl.explain,
        "lab": lambda line: tl.lab(line).explanation,
        "prompt": lambda line: entered(user, line),
    }[request.param]


@pytest.mark.parametrize(("line", "wanted"), LINES.items())
def test_a_line_has_one_reading(read, line, wanted):
    if isinstance(wanted, str):
        with pytest.raises(tl.TensorlabError, match=wanted):
            read(line)
    else:
        e = read(line)
        assert (e.formula, *(x.shape for x in e.operands), e.shape) == wanted


@pytest.mark.parametrize(
    ("line", "labels"), [("matrix product", ""), ("D = ij->i 2x3 reduce=min", "iji")]
)
def test_the_lab_colours_only_the_spec(line, labels):
    pieces = tl.lab(line).status["pieces"]
    assert "".join(text for text, colour, _ in pieces if colour is not None) == labels


def test_data_in_the_line_is_used(read):
    assert read("i,i-> [1,2,3] [4,5,6]").run("python") == 32
    assert read("np.einsum('i,i->', np.arange(3), [1, -1, 5])").run("python") == 9


def test_what_is_left_out_or_made_up_is_said(read):
    notes = {x.code: x.message for x in read("rearrange(z, '(h d) -> h d', h=heads) * 2").notes}
    assert "… * 2" in notes["rest-of-line"]
    assert "heads" in notes["made-up-size"] and "h=2" in notes["made-up-size"]


def test_names_find_their_arrays(user):
    line = "np.einsum('jk,ij->ik', b, a)"
    for e in tl.explain(line), tl.lab(line, a, b).explanation, entered(user, line, a=a, b=b):
        assert e.run("python").tolist() == (a @ b).tolist()


@pytest.mark.parametrize("size", ["heads", "model.heads", "b.shape[-1] // 2", "**{'h': heads}"])
def test_a_size_comes_from_a_variable(user, size):
    variables = {"b": b, "heads": 2, "model": type("Model", (), {"heads": 2})()}
    line = f"rearrange(b, 'n (h d) -> h n d', {'h=' * (size[0] != '*')}{size})"
    assert tl.explain(line, variables).shape == entered(user, line, **variables).shape == (2, 3, 2)


def test_a_size_that_real_operands_need_is_never_made_up():
    with pytest.raises(tl.TensorlabError, match="No value is known for heads"):
        tl.explain("rearrange(b, 'n (h d) -> h n d', h=heads)")


def test_only_the_prompt_runs_code():
    ran = []

    class Model:
        weight = property(ran.append)

    variables = {"f": lambda: ran.append(1), "m": Model()}
    tl.explain("np.einsum('i,i->', f(), m.weight) + f()", variables)
    with pytest.raises(tl.TensorlabError, match="is not run here"):
        tl.explain("i-> f()", variables)
    assert not ran


def test_the_prompt_keeps_a_named_result(user):
    enter = user(a=a, b=b)
    for line in "D = ij,jk->ik a b", "c[k,i] := a[i,j] * b[j,k]", "E = ij->i 2x3":
        enter(line)
    variables = enter.session.variables
    assert variables["D"].tolist() == variables["c"].T.tolist() == (a @ b).tolist()
    assert "E" not in variables  # its values are made up
    assert "Python did not run this line" in enter("y = einsum('ij->i', a)")


def test_latex_and_the_cost_without_blas(user):
    enter = user()
    enter("ik,km,im->i")
    assert r"\sum_{k,m}" in enter("latex")
    assert "no BLAS" in " ".join(enter("cost").split())
    enter("ij,ij->i")
    assert "BLAS" not in enter("cost")
    notes = tl.explain("ik,km,im->i", (500, 40), (40, 40), (500, 40)).notes
    assert "no-blas" in [note.code for note in notes]


def test_a_plus_between_operands_leads_to_combine():
    assert 'combine="add"' in tl.explain("ij+ij->ij").notes[0].message
    with pytest.raises(tl.TensorlabError, match='write ij,ij->ij and pass combine="add"'):
        tl.einsum("ij+ij->ij", a, a)
    assert not [note for note in tl.explain("i+k,k->i").notes if note.warns]


@pytest.mark.parametrize("spec", ["t (p i), t p i j -> t (p j)", "i+k,ik->i", "i,ik->i+k"])
def test_weights_that_change_from_place_to_place_are_no_convolution(spec):
    assert "onvolution" not in tl.explain(spec).words
