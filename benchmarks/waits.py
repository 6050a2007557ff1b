"""How long each feature makes you wait, through each interface, on small and large inputs.

Run from the repository's root: python -m benchmarks.waits [WORD ...]
With words, it times only the visits whose name has them all, as in `lab model`.

A visit is one input through one interface, in a new process that has imported tensorlab. Its steps
run once each and in order, so no step has seen its input before, unless an earlier one showed it.
The kernel cache is left as it is, so a second run leaves out compiling. It needs `fork`.
"""

import contextlib
import io
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

import tensorlab as tl
from tensorlab.shell.commands import execute
from tensorlab.shell.session import Session

LIMIT = 30  # seconds of processor time for one step
MODEL = """x[b,t,d] = E[ids[b,t],d] + pos[t,d]
c[b,t,d] = x[b,t,d] - mean[d](x[b,t,d])
n[b,t,d] = c[b,t,d] / sqrt(mean[d](c[b,t,d] ** 2) + 1e-5) * gain[d]
Q[b,g,r,t,e] = n[b,t,d] * Wq[g,r,e,d]
K[b,g,t,e] = n[b,t,d] * Wk[g,e,d]
V[b,g,t,e] = n[b,t,d] * Wv[g,e,d]
S[b,g,r,t,s] = Q[b,g,r,t,e] * K[b,g,s,e] / sqrt(size(e))
C[b,g,r,t,s] = 30 * tanh(S[b,g,r,t,s] / 30)
P[b,g,r,t,s] = softmax[s](where(s <= t, C[b,g,r,t,s], -inf))
O[b,t,g,r,e] = P[b,g,r,t,s] * V[b,g,s,e]
y[b,t,d] = x[b,t,d] + sum[g,r,e](O[b,t,g,r,e] * Wo[d,g,r,e])
m[b,t,d] = y[b,t,d] / sqrt(mean[d](y[b,t,d] ** 2) + 1e-5)
u[b,t,f] = m[b,t,d] * Wu[f,d]
v[b,t,f] = m[b,t,d] * Wg[f,d]
a[b,t,f] = u[b,t,f] * v[b,t,f] / (1 + exp(-v[b,t,f]))
z[b,t,d] = y[b,t,d] + sum[f](a[b,t,f] * Wd[d,f])
o[b,t,d] = z[b,t,d] / sqrt(mean[d](z[b,t,d] ** 2) + 1e-5)
L[b,t,w] = o[b,t,d] * E[w,d]
N[b,t] = logsumexp[w](L[b,t,w]) - L[b,t,next[b,t]]
loss[] = mean[b,t](N[b,t])"""
MODEL_SHAPES = (
    "E=4000x384 ids=2x192 pos=192x384 gain=384 Wq=2x3x64x384 Wk=2x64x384 Wv=2x64x384"
    " Wo=384x2x3x64 Wu=1024x384 Wg=1024x384 Wd=384x1024 next=2x192"
)
GRID = "ad,abe,bcf,cg,dhk,ehil,fijm,gjn,ko,lop,mpq,nq->"  # a lattice of 3 by 4 tensors
GRID_SHAPES = " ".join(
    f"{name}={'x'.join('8' * len(axes))}"
    for name, axes in zip("ABCDEFGHIJKL", GRID[:-2].split(","), strict=True)
)
POOLING = """s[n] = sum[h](v[h] * tanh(sum[d](W[h,d] * X[n,d])))
p[n] = softmax[n](s[n])
y[d] = p[n] * X[n,d]"""

Steps = Iterator[tuple[str, Callable[[], object]]]


class Input(NamedTuple):
    text: str
    shapes: str
    weight: str  # the operand whose gradient is asked for
    slip: tuple[str, str]  # an edit that changes the result

    @property
    def slipped(self) -> str:
        return self.text.replace(*self.slip)

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        rng, arrays = np.random.default_rng(0), {}
        for name, sizes in (x.split("=") for x in self.shapes.split()):
            shape, whole = [*map(int, sizes.split("x"))], name in ("ids", "next")
            arrays[name] = rng.integers(99, size=shape) if whole else rng.random(shape, "f4") / 9
        return arrays


INPUTS = {
    "small spec": Input("nij,nj->ni", "A=2x3x3 B=2x3", "B", ("nij", "nji")),
    "large spec": Input("bhwc,hkc->bkwc", "A=16x96x96x48 B=96x96x48", "B", ("hkc", "khc")),
    "network": Input(GRID, GRID_SHAPES, "F", ("ehil", "eihl")),
    "small program": Input(POOLING, "v=4 W=4x3 X=5x3", "W", ("tanh", "exp")),
    "model": Input(MODEL, MODEL_SHAPES, "Wk", ("s <= t", "s < t + 2")),
}


def library(given: Input) -> Steps:
    arrays = [*given.arrays.values()]
    e = tl.explain(given.text, *arrays)
    yield "text", lambda: repr(e)
    yield "repair", lambda: _refused(tl.einsum, given.text, arrays[0][..., None], *arrays[1:])
    yield "picture", e._repr_html_
    yield "figure", lambda: e.figure().savefig(io.BytesIO())
    yield "cost", lambda: repr(e.cost)
    yield "gradient", lambda: repr(e.grad(given.weight))
    for backend in "cpu", "cuda":
        yield f"code {backend}", partial(e.code, backend)
        yield f"gradient's code {backend}", partial(e.grad(given.weight).code, backend)
    yield "run", partial(tl.einsum, given.text, *arrays)
    yield "compare", lambda: repr(tl.compare(given.text, given.slipped, *arrays))
    tensors = [tl.tensor(x, requires_grad=x.dtype.kind == "f") for x in arrays]
    yield "Tensor's backward", lambda: tl.einsum(given.text, *tensors).sum().backward()


def repl(given: Input) -> Steps:
    session = Session({**given.arrays})
    operands = "" if "=" in given.text else " " + " ".join(given.arrays)
    yield "enter", partial(execute, session, f"einsum {given.text}{operands}")
    for command in "cell", "step 50", "grad", "words", "cost", "memory", "threads":
        yield command, partial(execute, session, command)


def lab(given: Input) -> Steps:
    opened = []
    yield "open", lambda: opened.append(tl.lab(given.text, *given.arrays.values()))
    (widget,) = opened
    yield "keystroke", partial(setattr, widget, "spec", given.slipped)
    yield "keystroke, unfinished", partial(setattr, widget, "spec", given.slipped + "[")
    widget.spec = given.text
    if "=" in given.text:
        yield "gradient tab", partial(widget._backward, given.weight)
        yield "fusion tab", partial(widget._fusion, "")
        yield "a line's tabs", partial(widget._line, 1, None)
    else:
        for pane in "gradient", "diagram", "cpu", "gpu":
            yield f"{pane} tab", partial(setattr, widget, "pane", pane)


def command_line(given: Input) -> Steps:
    np.savez("in.npz", **given.arrays)
    yield "explain --html", partial(_command, "explain", given.text, "in.npz", "--html", "a.html")
    yield "run", partial(_command, "run", given.text, "in.npz", "-o", "out.npy")


def starts() -> Steps:
    yield "--help", partial(_command, "--help")
    yield "explain", partial(_command, "explain", "ij,j->i")
    yield "lift", partial(_command, "lift", "(a @ b).sum(0)", "a=2x3", "b=3x4")
    yield "piped REPL", partial(_command, input="ij,j->i\nexercise diagonal\nanswer ii->i")


def others(n: int) -> Steps:
    """The features that take no spec of the user's, with axes of about n."""
    rng, fmt = np.random.default_rng(0), tl.fixed.Format(16, 8)
    a, b = rng.normal(size=(2, 6, n, n))
    code = "np.sqrt(((a[:, :, None] - b[:, None]) ** 2).sum(-1)).min(-1)"
    yield "lift", lambda: repr(tl.lift(code, a=a, b=b))
    yield "find", lambda: repr(tl.find(a, b, result=(a @ b.mT).sum(0)))
    yield "find, in vain", lambda: repr(tl.find(a, b, result=np.tanh(a @ b)))
    x = w = tl.tensor(a[0], requires_grad=True)
    for _ in range(6):
        x = tl.ops.softmax(x @ w + x)
    yield "graph's picture", lambda: tl.explain(x.sum())._repr_html_()
    q = tl.fixed.quantize(a[0], fmt)
    yield "fixed point", lambda: tl.explain(tl.fixed.einsum("ij,jk", q, q, result=fmt)).to_html()
    layer = tl.tt.Linear((n // 4, 4, 4), (4, 4, n // 4), rank=4, fixed=True, seed=0)
    yield "train's step", lambda: (layer(np.ones((n, 4 * n))) ** 2).mean().backward()
    yield "exercise", lambda: tl.exercises.check("diagonal", "ij->" + "ij"[n > 8])._repr_html_()


def pytorch(layers: int) -> Steps:
    import torch

    block = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True, norm_first=True)
    model = torch.nn.TransformerEncoder(block, layers, enable_nested_tensor=False).eval()
    x, lifted = torch.randn(1, 24, 512), []
    yield "watch", lambda: repr(_watched(model, x))
    yield "lift", lambda: lifted.append(tl.lift(model, x))
    yield "lifted text", lambda: repr(lifted[0])
    yield "lifted picture", lifted[0]._repr_html_


VISITS: dict[str, Callable[[], Steps]] = {
    f"{interface.__name__.replace('_', ' ')}, {name}": partial(interface, given)
    for interface in (library, repl, lab, command_line)
    for name, given in INPUTS.items()
}
VISITS["command line, start"] = starts
VISITS |= {f"library, axes of {n}": partial(others, n) for n in (4, 256)}
VISITS["library, 6 PyTorch layers"] = partial(pytorch, 6)


def _refused(function: Callable[..., object], *arguments: object) -> None:
    with contextlib.suppress(tl.TensorlabError):
        function(*arguments)
        raise AssertionError("It ran.")


def _watched(function: Callable[..., object], *arguments: object) -> object:
    with tl.watch() as calls:
        function(*arguments)
    return calls


def _command(*arguments: str, input: str = "") -> None:
    command = [sys.executable, "-m", "tensorlab", *arguments]
    subprocess.run(command, input=input.encode(), capture_output=True, check=True, timeout=LIMIT)


def timed(step: Callable[[], object]) -> tuple[float, float, str]:
    """Seconds on the clock and on the processors, and what stopped it, if anything did."""
    started, used, remark = time.perf_counter(), sum(os.times()[:4]), ""
    signal.setitimer(signal.ITIMER_PROF, LIMIT)
    try:
        step()
    except (KeyboardInterrupt, subprocess.TimeoutExpired):
        remark = "cut off"
    except tl.TensorlabError as error:
        remark = f"refused: {error.message[:60]}"
    signal.setitimer(signal.ITIMER_PROF, 0)
    return time.perf_counter() - started, sum(os.times()[:4]) - used, remark


def visit(name: str) -> list[tuple[float, float, str]]:
    signal.signal(signal.SIGPROF, signal.default_int_handler)
    warnings.simplefilter("ignore")
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        os.environ["TENSORLAB_PROGRESS"] = f"{folder}/progress.json"
        times = [(what, *timed(step)) for what, step in VISITS[name]()]
    return [(wait, used, f"{name}: {what}  {remark}") for what, wait, used, remark in times]


def main(words: list[str]) -> None:
    names = [name for name in VISITS if all(word in name for word in words)]
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        rows = [row for rows in pool.imap(visit, names) for row in rows]
    print("Wait, s  Processor, s")
    for wait, used, what in sorted(rows, reverse=True):
        print(f"{wait:7.2f} {used:13.2f}  {what.rstrip()}")


if __name__ == "__main__":
    main(sys.argv[1:])
