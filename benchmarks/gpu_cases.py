"""What `benchmarks.gpu` times, in order, each beside its peers and a result to check it against."""

import importlib
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch

import tensorlab as tl
from benchmarks import fixed, program_cases
from benchmarks.cases import GPU_SUITE, Case, random_contractions
from tensorlab.codegen.cuda import cublas, tiles
from tensorlab.codegen.flat import flat_nests
from tensorlab.fixed import DATA, WEIGHTS, Fixed
from tensorlab.runtime.arrays import in_memory, stored
from tensorlab.runtime.plan_cache import cached

Call = Callable[[], Any]
FLOAT32, BFLOAT16 = DTYPES = "float32", "bfloat16"
TOLERANCES = {FLOAT32: 2e-3, BFLOAT16: 3e-2}  # by default, PyTorch's convolutions use TF32
MEMORY_BYTES = 3e12  # a second, on an H100
TARGETS = {  # a peer, and the least lead over it: as a geometric mean, and in each case
    "memory-bound": [("torch", 4, 0)],
    "compute-bound": [("torch", 1, 0.8)],
    "mma": [("cuBLAS", 0.55, 0)],
    "programs": [("torch", 2, 0), ("compile", 1, 0)],
    "transpose": [("copy", 0.85, 0)],
    "small calls": [("torch", 1, 0)],
}
LARGER = {  # for each program, what its sizes become on a GPU
    "attention": {3: 8, 500: 1000, 700: 1024, 6: 12, 40: 64},
    "causal attention": {2: 8, 4: 16},
    "sliding window": {4: 16, 32: 64},
    "attention, one query": {8: 24, 1500: 2048},
    "transformer block": {4: 8, 256: 1024, 128: 512, 32: 64, 512: 2048},
    "two wide layers": {1500: 8192, 256: 1024, 1024: 4096},
    "softmax down columns": {600: 4096, 5000: 16_384},
    "log-softmax of short rows": {200_000: 5_000_000},
    "residual and RMS norm": {3000: 16_384, 1000: 4096},
    "batch norm": {48: 128, 28: 56},
    "language-model loss": {700: 2048, 96: 512, 12_000: 32_000},
    "contrastive loss": {3000: 8192, 48: 128},
    "Matérn kernel": {2500: 6000, 3500: 8192},
    "mixture of Gaussians": {30_000: 400_000},
    "nearest by city blocks": {1000: 2000, 1500: 2048},
    "LSTM cell": {1000: 8192, 700: 2048},
    "scores of edges": {10_000: 200_000, 150_000: 2_000_000},
    "heat in a cube": {150: 400},
    "padded convolution": {16: 64, 24: 64, 32: 56, 48: 128},
    "longest paths": {300: 512, 250: 400, 350: 500},
}
SMALL = [
    Case("ij,jk->ik", {"i": 16, "j": 16, "k": 16}),
    Case("bqhd,bkhd->bhqk", {"b": 2, "q": 8, "h": 2, "d": 8, "k": 8}),
    Case("ij,ij->i", {"i": 16, "j": 16}),
]


class Contest(NamedTuple):
    ours: Call
    peers: dict[str, Call]
    expected: Call
    tolerance: float  # on the norm of the error, relative to that of the result


class Row(NamedTuple):
    group: str
    name: str
    make: Callable[[], Contest]


def rows(more: list[Case], seed: int, sweep: int, tiny: bool) -> list[Row]:
    maker, found = Maker(tiny), list[Row]()

    def add(group: str, name: object, make: Callable[..., Contest], *arguments: object) -> None:
        found.append(Row(group, str(name), partial(make, *arguments)))

    def suite(*groups: str) -> list[Case]:
        return [case for case in GPU_SUITE if case.group in groups]

    products = [*suite("product"), *random_contractions(16, 50 << 20, seed), *more]
    for dtype in DTYPES:
        for case in products:
            add(f"{_bound(case, dtype)}-bound, {dtype}", case, maker.contraction, case, dtype)
    for size in 4096, 8192:
        add("mma, bfloat16", f"{size} cubed", maker.rung, "mma", size, BFLOAT16)
    for case in suite("transpose"):
        add("transpose, float32", case, maker.contraction, case, FLOAT32)
    for program in program_cases.CASES:
        add("programs, float32", program.name, maker.program, program.name, FLOAT32)
    for case in SMALL:
        add("small calls", case, maker.contraction, case, FLOAT32)
        add("small calls with out=", case, maker.with_out, case)
    for case in suite("product")[-2:] + suite("transpose", "reduction")[::3]:
        add("at a new size", case, maker.at_a_new_size, case)
    for case in suite("product")[-2:] + SMALL[:1]:
        add("autograd, einsum", case, maker.backward, case)
    for name, *call in fixed.CASES[:4]:
        add("fixed point", name, maker.fixed_point, *call)
    for case in suite("transpose"):
        add("transpose, bfloat16", case, maker.contraction, case, BFLOAT16)
    for program in program_cases.CASES:
        add("programs, bfloat16", program.name, maker.program, program.name, BFLOAT16)
    for program in program_cases.CASES:
        add("autograd, programs", program.name, maker.program, program.name, FLOAT32, True)
    for case in suite("reduction", "tiny batch"):
        add(case.group, case, maker.contraction, case, FLOAT32)
    for rung in "cell", "coalesced", "shared", "registers", "tuned", "tf32":
        add(f"rung {rung}", "4096 cubed", maker.rung, rung, 4096, FLOAT32)
    for case in products if sweep else ():
        add("other tiles", case, maker.other_tiles, case, sweep)
    return found


def _bound(case: Case, dtype: str) -> str:
    rate, size = (cublas.PLAIN_FLOPS, 4) if dtype == FLOAT32 else (cublas.HALF_FLOPS, 2)
    computing = 2 * np.prod(list(case.sizes.values()), dtype=float) / rate
    return "compute" if computing > size * sum(case.cells) / MEMORY_BYTES else "memory"


class Maker(NamedTuple):
    tiny: bool

    @property
    def device(self) -> str:
        return "cpu" if self.tiny else "cuda"

    def size(self, size: int) -> int:
        return 3 + size % 3 if self.tiny and size > 4 else size

    def random(self, shape: tuple[int, ...], dtype: str = FLOAT32) -> torch.Tensor:
        values = torch.randn(tuple(map(self.size, shape)), device=self.device)
        return (0.3 * values).to(getattr(torch, dtype))

    def operands(self, case: Case, dtype: str = FLOAT32) -> list[torch.Tensor]:
        return [self.random(shape, dtype) for shape in case.shapes[:-1]]

    def contraction(self, case: Case, dtype: str) -> Contest:
        """Results are in C order, except for the peer that may leave its own in any."""
        spec, operands = case.spec, self.operands(case, dtype)
        half = self.random((sum(case.cells) // 2,), dtype)
        peers = {
            "torch": lambda: torch.einsum(spec, *operands).contiguous(),
            "copy": partial(torch.empty_like(half).copy_, half),
        }
        if len(operands) > 1:
            peers["torch in any order"] = partial(torch.einsum, spec, *operands)
        if dtype == FLOAT32 and not self.tiny:
            peers["cupy"] = partial(_in_cupy, spec, cache(lambda: _cupy_arrays(operands)))
        ours = partial(tl.einsum, spec, *operands, order="C")
        expected = lambda: torch.einsum(spec, *(x.float() for x in operands))  # noqa: E731
        return Contest(ours, peers, expected, TOLERANCES[dtype])

    def with_out(self, case: Case) -> Contest:
        operands, out = self.operands(case), self.random(case.shapes[-1])
        theirs = partial(torch.einsum, case.spec, *operands)
        ours = partial(tl.einsum, case.spec, *operands, out=out)
        return Contest(ours, {"torch": theirs}, theirs, TOLERANCES[FLOAT32])

    def at_a_new_size(self, case: Case) -> Contest:
        """Kernels that take their sizes as arguments, beside those that have them written in."""
        label = max(case.sizes, key=case.sizes.__getitem__)

        def tuned(more: int) -> tuple[Call, Call]:
            resized = replace(case, sizes=case.sizes | {label: case.sizes[label] + more})
            operands = self.operands(resized)
            ours = _on_rung(case.spec, operands, "tuned")
            ours()
            return ours, partial(torch.einsum, case.spec, *operands)

        exact, _ = tuned(0)
        cached.cache_clear()
        tuned(200)
        tuned(400)
        ours, expected = tuned(0)
        return Contest(ours, {"written in": exact}, expected, TOLERANCES[FLOAT32])

    def backward(self, case: Case) -> Contest:
        operands = [x.requires_grad_() for x in self.operands(case)]
        ours, theirs = (
            partial(_gradients, partial(einsum, case.spec), operands)
            for einsum in (tl.einsum, torch.einsum)
        )
        return Contest(ours, {"torch": theirs}, theirs, TOLERANCES[FLOAT32])

    def rung(self, rung: str, size: int, dtype: str) -> Contest:
        a, b = (self.random((size, size), dtype) for _ in "ab")
        ours, peers = _on_rung("ij,jk->ik", [a, b], rung), {"cuBLAS": lambda: a @ b}
        return Contest(ours, peers, lambda: a.float() @ b.float(), TOLERANCES[dtype])

    def other_tiles(self, case: Case, number: int) -> Contest:
        """The tiles that the cost model likes best, a few for each shape of register tile."""
        operands, kinds, peers = self.operands(case), Counter[object](), dict[str, Call]()
        nest, *_ = flat_nests(tl.explain(case.spec, *operands).operation.job)
        shape = tiles.tileable(nest)
        for tile in tiles.ranked_tiles(nest, shape) if shape else ():
            kinds[tile.each] += 1
            if kinds[tile.each] <= max(2, number // 5) and len(peers) < number:
                name = f"{tile.threads} {tile.each} {tile.depth} {tile.parts}"
                peers[name] = _on_rung(case.spec, operands, tile)
        expected = partial(torch.einsum, case.spec, *operands)
        return Contest(_on_rung(case.spec, operands, "tuned"), peers, expected, TOLERANCES[FLOAT32])

    def program(self, name: str, dtype: str, backward: bool = False) -> Contest:
        case, larger = next(x for x in program_cases.CASES if x.name == name), LARGER[name]
        inputs = []
        for operand, small in case.shapes.items():
            shape = small if self.tiny else tuple(larger.get(size, size) for size in small)
            values = self.random(shape, dtype).requires_grad_(backward)
            if limit := case.below.get(operand):
                limit = self.size(limit) if self.tiny else larger.get(limit, limit)
                values = torch.randint(limit, values.shape, device=self.device)
            inputs.append(values)
        lib = SimpleNamespace(**vars(torch) | {"arange": partial(torch.arange, device=self.device)})

        def code(*inputs: torch.Tensor) -> torch.Tensor:
            return case.code(lib, *inputs).contiguous()

        def ours(*inputs: torch.Tensor) -> torch.Tensor:
            named = dict(zip(case.shapes, inputs, strict=True))
            return tl.einsum(case.text, named, sizes=case.sizes)

        def called(function: Callable[..., torch.Tensor], given: list[torch.Tensor]) -> Call:
            return partial(_gradients, function, given) if backward else partial(function, *given)

        torch.compiler.reset()
        compiled = torch.compile(code, backend="eager" if self.tiny else "inductor")
        peers = {"torch": called(code, inputs), "compile": called(compiled, inputs)}
        if case.native:
            peers["native"] = called(partial(case.native, torch.nn.functional), inputs)
        widened = [x.float() if x.is_floating_point() else x for x in inputs]
        return Contest(called(ours, inputs), peers, called(code, widened), TOLERANCES[dtype])

    def fixed_point(self, spec: str, *shapes: tuple[int, ...]) -> Contest:
        """The operands are on the host, so the time includes the copies both ways."""
        rng = np.random.default_rng(0)
        operands = [
            Fixed(rng.integers(-kind.limit, kind.limit, tuple(map(self.size, shape))), kind)
            for shape, kind in zip(shapes, (DATA, WEIGHTS), strict=True)
        ]

        def on(backend: str) -> np.ndarray:
            options = {"result": DATA, "shift": fixed.SHIFT, "backend": backend}
            return tl.fixed.einsum(spec, *operands, **options).raw.copy()

        expected = lambda: fixed.in_numpy(spec, *operands, optimize=False)[0]  # noqa: E731
        return Contest(partial(on, "cuda"), {"cpu": partial(on, "cpu")}, expected, 0)


def _on_rung(spec: str, operands: list[torch.Tensor], rung: Any) -> Call:
    arrays, plan = list(map(in_memory, operands)), tl.explain(spec, *operands).operation.plan
    runner = replace(plan.on("cuda", rung), may_view=False).runner(*map(stored, arrays))
    return partial(runner.run, *arrays)


def _gradients(function: Callable[..., torch.Tensor], inputs: list[torch.Tensor]) -> tuple:
    wanted = [x for x in inputs if x.requires_grad]
    return torch.autograd.grad(function(*inputs).square().sum(), wanted)


def _cupy_arrays(operands: list[torch.Tensor]) -> list[Any]:
    return list(map(importlib.import_module("cupy").asarray, operands))


def _in_cupy(spec: str, arrays: Callable[[], list[Any]]) -> object:
    cupy = importlib.import_module("cupy")
    return cupy.asarray(cupy.einsum(spec, *arrays()), order="C")
