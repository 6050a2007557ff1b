"""Random programs whose lines share loops, so that they are tiled, with PyTorch as the oracle.

The oracle gives every tensor an axis for each label, of size 1 if the tensor lacks that label.
"""

import random
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.codegen.cpu import fused, sweeps, tiles
from tensorlab.codegen.cpu.machine import Vectors
from tensorlab.runtime import host, plan_cache
from tensorlab.runtime.cpu import backend
from tensorlab.transforms import fusion, padding, peel, recompute

LABELS = "hqkde"
SIZES = (1, 2, 3, 5), (7, 33, 64, 70, 131, 256), (1, 9, 32, 67, 150, 260), (1, 3, 8, 19), (2, 5, 17)
MASKS = "k <= q + {}", "k > q - {}", "2*k < q + {}", "q + k >= {}", "(k <= q) & (q - k < {})"
MASKS += "(k < {}) | (k > q)", "~(k > q + {})", "k + h < {}", "k >= 3*q - {}"
MOST_CELLS = 400_000


class Value(NamedTuple):
    text: str
    labels: str
    cells: object


class TiledProgram:
    def __init__(self, torch, seed, masks=False, sizes=SIZES):
        self.torch, self.random, self.rng = torch, random.Random(seed), np.random.default_rng(seed)
        self.pick = self.random.choice
        self.sizes = {label: self.pick(own) for label, own in zip(LABELS, sizes, strict=True)}
        self.dtype = self.pick(["f8", "f8", "f8", "f4"])
        self.spoilt = self.dtype == "f8" and self.random.random() < 0.2
        self.arrays, self.leaves, self.lines, self.made = {}, {}, [], []
        self.smooth = True
        labels = self.pick(["qk", "hqk", "kq", "qhk"])
        self.line(self.product(self.operand(labels.replace("k", "d")), self.operand("kd"), "d"))
        steps = [self.unary, self.binary, self.contract, self.softmax, self.masked, self.reduce]
        steps += [self.norm, self.window, self.look_up, self.scatter, self.add_to, self.regroup]
        steps += [self.masked, self.contract, self.concat, self.whole_numbers, self.again]
        if masks:
            self.line(self.masked(self.made[-1]) or self.unary(self.made[-1]))
            steps += [self.contract] * 12
        for _ in range(self.random.randint(1, 3 if masks else 5)):
            if self.made[-1].labels and (value := self.pick(steps)(self.made[-1])):
                self.line(value)
        if self.dtype == "f8" and self.made[-1].labels and self.random.random() < 0.1:
            self.line(self.winner(self.made[-1]))
        self.text, self.result = "\n".join(self.lines), self.packed(self.made[-1])

    def spread(self, cells, labels):
        order = sorted(range(len(labels)), key=lambda axis: LABELS.index(labels[axis]))
        shape = [cells.shape[labels.index(x)] if x in labels else 1 for x in LABELS]
        return cells.permute(order).reshape(shape)

    def packed(self, value):
        own = [LABELS.index(x) for x in value.labels]
        cells = value.cells.permute(*own, *(n for n in range(len(LABELS)) if n not in own))
        return cells.reshape([self.sizes[x] for x in value.labels])

    def given(self, array):
        """The name of a new input, which may lie in memory in any way."""
        if array.ndim and (way := self.random.randrange(8)) < 4:
            ways = np.asfortranarray(array), np.flip(np.flip(array).copy())
            ways += np.repeat(array, 2, -1)[..., ::2], np.broadcast_to(array[:1], array.shape)
            array = ways[way]
        self.arrays[name := f"X{len(self.arrays)}"] = array
        floats = array.dtype.kind == "f"
        self.leaves[name] = self.torch.tensor(array.astype("f8" if floats else "i8", order="C"))
        return name, self.leaves[name].requires_grad_(floats)

    def operand(self, labels, **sizes):
        array = self.rng.normal(size=[(self.sizes | sizes)[x] for x in labels]).astype(self.dtype)
        if self.spoilt and self.random.random() < 0.4:
            array.flat[self.random.randrange(array.size)] = self.pick([np.nan, np.inf, -np.inf])
        name, cells = self.given(array)
        return Value(f"{name}[{','.join(labels)}]", labels, self.spread(cells, labels))

    def line(self, value):
        labels = "".join(self.random.sample(value.labels, len(value.labels)))
        labels = self.pick([labels, value.labels, value.labels])
        cell = f"T{len(self.lines)}" + f"[{','.join(labels)}]" * bool(labels)
        self.lines.append(f"{cell} = {value.text}")
        self.made.append(Value(cell, labels, value.cells))
        return self.made[-1]

    def some(self, labels):
        return "".join(self.random.sample(labels, self.random.randint(1, len(labels))))

    def product(self, a, b, over):
        labels = "".join(x for x in dict.fromkeys(a.labels + b.labels) if x not in over)
        cells = (a.cells * b.cells).sum([LABELS.index(x) for x in over], keepdim=True)
        scale = round(np.prod([self.sizes[x] for x in over]) ** -0.5, 2)
        return Value(f"{a.text} * {b.text} * {scale}", labels, cells * scale)

    def unary(self, x):
        forms = {"tanh({})": "x.tanh()", "sin({})": "x.sin()", "{}**2 / 3": "x**2 / 3"}
        forms |= {"sigmoid({}) - 1": "x.sigmoid() - 1", "exp(-{}**2)": "(-(x**2)).exp()"}
        text, code = self.pick(list(forms.items()))
        return Value(text.format(x.text), x.labels, eval(code, {"x": x.cells}))

    def binary(self, x, other=None):
        other, sign = other or self.operand(self.some(x.labels)), self.pick("+-*")
        cells = eval(f"a {sign} b", {"a": x.cells, "b": other.cells})
        labels = "".join(dict.fromkeys(x.labels + other.labels))
        return Value(f"{x.text} {sign} {other.text}", labels, cells)

    def again(self, x):
        other = self.pick(self.made)
        return self.binary(x, other) if self.fits(x.labels + other.labels) else None

    def fits(self, labels):
        return np.prod([self.sizes[x] for x in set(labels)]) <= MOST_CELLS

    def contract(self, x):
        over, new = self.pick(x.labels), self.pick(LABELS)
        own = "".join(dict.fromkeys(self.pick([over + new, new + over, over])))
        return self.product(x, self.operand(own), over) if self.fits(x.labels + new) else None

    def softmax(self, x):
        over = "k" if "k" in x.labels and self.random.random() < 0.7 else self.pick(x.labels)
        axis = LABELS.index(over)
        powers = (x.cells - x.cells.amax(axis, keepdim=True).detach()).exp()
        return Value(f"softmax[{over}]({x.text})", x.labels, powers / powers.sum(axis, True))

    def masked(self, x):
        mask = self.pick(MASKS).format(self.pick([0, 1, 5, 40, 100]))
        if not {*mask} & {*LABELS} <= {*x.labels}:
            return None
        places = {n: self.spread(self.torch.arange(self.sizes[n]), n) for n in LABELS}
        test, fill = eval(mask, places), self.pick(["0", "0", "-inf", "-inf", "1", None])
        if fill is None:
            return Value(f"({mask}) * {x.text}", x.labels, test * x.cells)
        cells = self.torch.where(test, x.cells, float(fill))
        value = Value(f"where({mask}, {x.text}, {fill})", x.labels, cells)
        return self.pick([self.softmax] * 3 + [self.reduce])(value) if fill == "-inf" else value

    def reduce(self, x):
        name, over = self.pick(["sum", "mean", "max", "min", "logsumexp"]), self.pick(x.labels)
        cells = getattr(x.cells, name)(LABELS.index(over), keepdim=True)
        if name in ("max", "min"):  # values that tie but for rounding may take either's gradient
            cells, self.smooth = cells.values, self.smooth and len(self.lines) == 1
        return Value(f"{name}[{over}]({x.text})", x.labels.replace(over, ""), cells)

    def winner(self, x):
        name, over, self.smooth = self.pick(["argmax", "argmin"]), self.pick(x.labels), False
        cells = getattr((x.cells * 1.37).round(), name)(LABELS.index(over), keepdim=True)
        return Value(f"{name}[{over}](rint({x.text} * 1.37))", x.labels.replace(over, ""), cells)

    def norm(self, x):
        over = self.pick(x.labels)
        size = ((x.cells**2).mean(LABELS.index(over), keepdim=True) + 1).sqrt()
        return Value(f"{x.text} / sqrt(mean[{over}]({x.text}**2) + 1)", x.labels, x.cells / size)

    def moved(self, x, label, index):
        name, _, axes = x.text[:-1].partition("[")
        return f"{name}[{axes.replace(label, index)}]"

    def window(self, x):
        label = self.pick(x.labels)
        axis, size = LABELS.index(label), self.sizes[label]
        name, weights = self.given(self.rng.normal(size=3).astype(self.dtype))
        edge = self.torch.zeros_like(x.cells.narrow(axis, 0, 1))
        wide = self.torch.cat([edge, x.cells, edge], axis)
        cells = sum(wide.narrow(axis, p, size) * weights[p] for p in range(3))
        return Value(f"pad({self.moved(x, label, label + '+p-1')}) * {name}[p]", x.labels, cells)

    def look_up(self, x):
        label = self.pick(x.labels)
        axis, size = LABELS.index(label), self.sizes[label]
        name, places = self.given(self.rng.integers(-size, size, size).astype(self.pick("hil")))
        ways = [(f"{name}[{label}]", places), (f"{label} // 2", self.torch.arange(size) // 2)]
        index, places = self.pick([*ways, (f"({label}+3) % {size}", self.torch.arange(size) + 3)])
        source = self.pick([x, self.operand(x.labels)])
        cells = source.cells.index_select(axis, places % size) * x.cells
        return Value(f"{self.moved(source, label, index)} * {x.text}", x.labels, cells)

    def scatter(self, x):
        label = self.pick(x.labels)
        size, new = self.sizes[label], self.line(self.unary(x))
        name, places = self.given(self.rng.integers(0, size, size))
        self.lines.append(f"{self.moved(new, label, f'{name}[{label}]')} += {x.text}")
        self.made[-1] = new._replace(
            cells=new.cells.index_add(LABELS.index(label), places, x.cells)
        )

    def add_to(self, x):
        label, new = self.pick(x.labels), self.line(self.unary(x))
        axis, size = LABELS.index(label), self.sizes[label]
        shift = self.random.randrange(min(3, size))
        left = self.moved(new, label, f"{label}+{shift}")
        self.lines.append(f"{left} += {x.text}  for {label} < {size - shift}")
        more = x.cells.narrow(axis, 0, size - shift)
        cells = new.cells.index_add(axis, self.torch.arange(shift, size), more)
        self.made[-1] = new._replace(cells=cells)

    def regroup(self, x):
        if len(x.labels) < 2:
            return None
        a, b = self.random.sample(x.labels, 2)
        axes = ",".join([*(n for n in x.labels if n not in (a, b)), f"({a} {b})"])
        cell = f"T{len(self.lines)}[{axes}]"
        self.lines.append(f"{cell} = sin({x.text})")
        other = self.operand(b)
        return Value(f"{cell} * {other.text}", x.labels, x.cells.sin() * other.cells)

    def concat(self, x):
        label = self.pick(x.labels)
        other = self.operand(x.labels, **{label: self.pick([1, 4, 9])})
        cells, axis = (
            self.torch.cat([x.cells, other.cells], LABELS.index(label)),
            LABELS.index(label),
        )
        text = f"mean[{label}](sin(concat[{label}]({x.text}, {other.text})))"
        return Value(text, x.labels.replace(label, ""), cells.sin().mean(axis, keepdim=True))

    def whole_numbers(self, x):
        labels, kind = self.some(x.labels), self.pick(["?", "i1", "u1", "f2"])
        name, cells = self.given(
            self.rng.integers(0, 3, [self.sizes[n] for n in labels]).astype(kind)
        )
        cell, cells = f"{name}[{','.join(labels)}]", self.spread(cells, labels)
        if kind == "?":
            return Value(f"where({cell}, {x.text}, 2)", x.labels, x.cells.where(cells > 0, 2))
        return Value(f"{x.text} * detach({cell})", x.labels, x.cells * cells.detach())

    def check(self, backend="cpu"):
        order = self.pick("CCF")
        found = tl.einsum(self.text, self.arrays, backend=backend, order=order)
        self.compare(found, self.result.detach().numpy())
        if self.spoilt or not (self.smooth and self.result.isfinite().all()):
            return
        floats = {n: x for n, x in self.arrays.items() if x.dtype == self.dtype}
        ours = {n: tl.tensor(x, requires_grad=True) for n, x in floats.items()}
        weights = self.rng.normal(size=self.result.shape).astype(self.dtype)
        tl.einsum(self.text, self.arrays | ours, backend=backend).backward(weights)
        self.result.backward(self.torch.tensor(weights, dtype=float))
        for name, x in ours.items():
            if (
                (grad := self.leaves[name].grad) is not None
                and grad.isfinite().all()
                and grad.any()
            ):
                self.compare(x.grad.numpy(), grad.numpy())

    def compare(self, found, expected):
        scale = max(1, np.abs(expected[np.isfinite(expected)]).max(initial=0))
        error = scale * (1e-9 if self.dtype == "f8" else 1e-3)
        np.testing.assert_allclose(found, expected, rtol=0, atol=error, err_msg=self.text)


@contextmanager
def any_schedule(seed):
    """Small programs take the routes of large ones, chosen by chance, in dirty memory."""
    pick, margin, fences = random.Random(seed).choice, 256, []
    maker, threads = host._maker, pick([1, 3, 8])
    registers = pick([Vectors(16, 16), Vectors(32, 16), Vectors(32, 16), Vectors(64, 32)])

    def dirty(size, dtype):
        memory = np.full(size * dtype.itemsize + 2 * margin, 255, np.uint8)
        fences.extend((memory[:margin], memory[-margin:]))
        return memory[margin:-margin].view(dtype)

    def dirty_maker(new):
        def make():
            array = dirty(new.size, new.dtype)
            return np.copyto(array, maker(new)()) or array if new.zeroed else array

        return make

    def by_chance(options, cost, margin=1):
        least = min(map(cost, options))
        return pick([option for option in options if cost(option) <= 4 * least])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(host, "_maker", dirty_maker)
        patch.setattr(backend, "scratch", dirty)
        patch.setattr(fused, "thread_count", lambda: threads)
        for module in fused, sweeps:
            patch.setattr(module, "vectors", lambda: registers)
        for module in fused, tiles:
            patch.setattr(module, "nearly_least", by_chance)
        for module, name, values in (
            (fusion, "KERNEL", [100_000, 10**9]),
            (fused, "THREADS_PAY_FROM", [0]),
            (fused, "TILE_CELLS", [500, 32_000]),
            (fused, "STAGE_CYCLES", [0, 40]),
            (fused, "ACCURATE_CHUNKS", [1, 512]),
            (recompute, "FAR", [20_000, 1 << 25]),
            (padding, "PAYS_FROM", [0]),
            (peel, "ONE_PASS_PAYS_FROM", [1]),
        ):
            patch.setattr(module, name, pick(values))
        try:
            yield
        finally:
            plan_cache.cached.cache_clear()
    assert all((fence == 255).all() for fence in fences), "A kernel wrote outside its memory."
