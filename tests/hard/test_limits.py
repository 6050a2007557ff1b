"""Work up to the limits runs, and work past them is refused, in little memory."""

import json
import sys
from functools import reduce

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.codegen.cpu.schedules import in_groups, schedules
from tests.hard.children import run


def letters(count, between=""):
    return between.join(chr(0x4E00 + n) for n in range(count))


def chain(count):
    return ", ".join(f"i{n} i{n + 1}" for n in range(count)) + f" -> i0 i{count}"


def wide(labels):
    text = letters(labels)
    return ",".join(text[n : n + 50] for n in range(0, labels, 50)) + "->"


@pytest.mark.parametrize(
    ("spec", "limit", "says"),
    [
        (lambda n: "i" + " " * (n - 1), 100_000, "100,000 characters"),
        (lambda n: ",".join("i" * n), 10_000, "10,000 operands"),
        (lambda n: "C[] = " + "*".join("s" * n), 10_000, "10,000 operands"),
        (wide, 20_000, "20,000 labels"),
        (lambda n: letters(n) + "->", 64, "64 axes"),
        (lambda n: f"({letters(n, ' ')}) ->", 64, "64 labels"),
        (lambda n: letters(n, "+") + "->", 64, "64 labels"),
        (lambda n: "(" * n + "a b" + ")" * n + " ->", 1, r"found '\('"),
    ],
)
def test_a_limit_on_specs_is_where_the_manual_says(spec, limit, says):
    assert tl.explain(spec(limit)).shape in [(), (2,)]
    with pytest.raises(tl.TensorlabError, match=says):
        tl.explain(spec(limit + 1))


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on the address space")
def test_under_a_memory_cap_what_fits_runs_and_the_rest_is_refused():
    script = r"""
    import psutil, resource
    from tensorlab.notation.calls import pasted_call
    x = np.ones(4000)
    tl.einsum("i,j->ij", x[:400], x[:400])
    cap = psutil.Process().memory_info().vms + (400 << 20)
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))

    def attempt(*call, **options):
        try:
            made = tl.einsum(*call, **options)
        except tl.TensorlabError as error:
            return print(error.message)
        print("ran")
        return made

    for spec in *(x * 99_999 for x in "i,("), ("_" * 60 + ";") * 400 + "=>", "i" * 10**7:
        attempt(spec, x)
    assert pasted_call("einsum(" * 10_000 + ")" * 10_000) is None
    attempt("i,j,k->ijk", x, x, x[:8])
    attempt("i,j,k,ijk->", x, x, x[:8], np.broadcast_to(1.0, (4000, 4000, 8)),
            optimize=[(0, 1), (0, 2), (0, 1)], fuse=False)
    held = attempt("i,j->ij", np.ones(8000), x)
    attempt("i,j->ij", np.ones(8001), x)
    del held
    attempt("i,j->ij", np.ones(8001), x)
    """
    lines = run(script, TENSORLAB_THREADS=1).splitlines()
    says = ["64 axes", "10,000 operands", "found '('", "20,000 labels", "100,000 characters"]
    says += ["the result", "an intermediate", "ran", "(ulimit) leaves", "ran"]
    assert [part for part, line in zip(says, lines, strict=True) if part not in line] == [], lines


def test_a_chain_of_a_thousand_tensors_and_its_gradient():
    angles = np.random.default_rng(0).random(1000)
    turns = [np.array([[np.cos(a), -np.sin(a)], [np.sin(a), np.cos(a)]]) for a in angles]
    e = tl.explain(chain(1000), *turns)
    for backend in "python", "cpu":
        np.testing.assert_allclose(e.run(backend), reduce(np.matmul, turns))
    before, after = reduce(np.matmul, turns[:400]), reduce(np.matmul, turns[401:])
    np.testing.assert_allclose(e.grad(400).run("python"), before.T @ np.ones((2, 2)) @ after.T)


@pytest.mark.parametrize("backend", ["python", "cpu"])
def test_a_thousand_tensors_that_share_a_label(backend):
    vectors = np.random.default_rng(0).uniform(0.9, 1.1, (1000, 3))
    spec = ",".join("i" * 1000) + "->i"
    np.testing.assert_allclose(tl.einsum(spec, *vectors, backend=backend), vectors.prod(0))
    with pytest.raises(tl.TensorlabError, match="at most 256 operands"):
        tl.einsum(spec, *vectors, backend=backend, optimize=False)


@pytest.mark.parametrize("backend", ["python", "cpu", "cudasim"])
def test_an_intermediate_with_more_axes_than_numpy_allows(backend):
    a, b = letters(80)[:40], letters(80)[40:]
    ones = [np.full((2,) + (1,) * 39, 3.0)] * 4
    path = [(0, 1), (0, 2), (0, 1)]
    assert tl.einsum(f"{a},{b},{a},{b}->", *ones, optimize=path, backend=backend) == 18 * 18


def test_work_that_would_never_end_is_refused():
    with pytest.raises(tl.TensorlabError, match=r"1.0e\+41 terms"):
        tl.einsum(chain(40), *np.ones((40, 10, 10)), optimize=False)


def test_a_network_whose_counts_have_thousands_of_digits_is_explained():
    e = tl.explain(chain(300), *[(10**15, 10**15)] * 300)
    assert "i0" in repr(e) and "i0" in e.to_html()
    assert json.loads(json.dumps(e.to_dict()))["flops"] == 299 * 2 * 10**45
    with pytest.raises(tl.TensorlabError, match="GiB"):
        e.run()


def test_a_long_window_keeps_its_partial_sums_small():
    def peak_cells(lags, samples):
        sizes, shapes = {"i": lags, "k": lags}, [(samples,)] * 2
        job = tl.explain("i+j,k+j->ik", *shapes, sizes=sizes).operation.job
        return max(schedule.nest.result.buffer.size for schedule in schedules(*in_groups(job)))

    assert max(peak_cells(lags, 10**n) for lags in (50, 2000) for n in (6, 7)) <= 25 * 10**6


def test_an_absurd_size_can_be_explained():
    assert "def kernel" in tl.explain("ki,ai->ak", (2, 10**18), (3, 10**18)).code("cuda")
