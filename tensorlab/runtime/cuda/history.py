"""What has been compiled for a program at other sizes, so that a new size can use it again.

The first size gets kernels with all their numbers written in. From the second on, the numbers that
have changed or are likely to become arguments, and such a kernel serves any size that is planned
alike. Which numbers those are decides only how fast a kernel is, and how soon another is needed.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from tensorlab.codegen.cuda.geometry import Contraction, Tile
from tensorlab.codegen.cuda.kernels import Kernel
from tensorlab.codegen.job import Job
from tensorlab.common.syntax import parse_python
from tensorlab.runtime.plan_cache import cached
from tensorlab.runtime.templates import Place, Template

LONG_LOOP = 16  # turns; a shorter loop is probably over a tile, and gains from being written out
_NUMBER = re.compile(r"[\d.]+(e[-+]\d+)?")


class Variant(NamedTuple):
    """A kernel as it is compiled."""

    kernel: Kernel
    template: Template
    opened: frozenset[Place]  # the numbers that are arguments


class History:
    def __init__(self, *_key: object) -> None:
        self._variants: dict[object, list[Variant]] = defaultdict(list)
        self._first: object = None  # the shapes of the first call
        self._resized = False
        self._tiles: dict[Tile, object] = {}  # each with the operands that it was first chosen for

    def familiar_tiles(self, job: Job) -> tuple[Tile, ...]:
        """Those from before these operands were first seen, so their kernels never change."""
        tiles, shapes = list(self._tiles.items()), _shapes(job)
        known = next((n for n, (_, first) in enumerate(tiles) if first == shapes), len(tiles))
        return tuple(tile for tile, _ in tiles[:known])

    def add(self, job: Job, kernels: Iterable[Kernel]) -> None:
        shapes = [buffer.shape for buffer in job.program.buffers]
        self._first = self._first or shapes
        self._resized |= shapes != self._first
        for plan in (kernel.plan for kernel in kernels if isinstance(kernel.plan, Contraction)):
            self._tiles.setdefault(plan.tile.unsplit, _shapes(job))

    def variant_for(self, kernel: Kernel) -> tuple[Variant, dict[Place, float]]:
        """One that can stand for the kernel, and the values that its numbers then take."""
        template = Template.of(module := parse_python(kernel.source))
        known = self._variants[template.outline, tuple(x.in_memory for x in kernel.buffers)]
        own = {place: number.value for place, number in template.numbers.items()}
        for variant in known:
            values = variant.template.values_for(template)
            if values is not None and variant.template.changed(values) <= variant.opened:
                return variant, values
        likely = set(_likely_sizes(module.body[-1])) if self._resized else set()
        opened = {place for place, x in template.numbers.items() if x.node in likely}
        for variant in known:
            theirs = {place: number.value for place, number in variant.template.numbers.items()}
            opened |= variant.opened | template.changed(own | theirs) | own.keys() - theirs.keys()
        known.append(variant := Variant(kernel, template, frozenset(opened & own.keys())))
        return variant, own


def _likely_sizes(kernel: ast.FunctionDef) -> Iterator[ast.AST]:
    """Limits, scales, the grid's sides, loops over global memory, and odd strides and divisors."""
    buffers, grid = {argument.arg for argument in kernel.args.args}, {"block"}
    own = {x.split()[0]: ".local." in x for x in ast.unparse(kernel).split("\n") if ".array(" in x}
    registers = {name for name, local in own.items() if local}
    for node in ast.walk(kernel):
        match node:
            case ast.Compare(_, [ast.Lt()], [limit]) | ast.Call(ast.Name("min"), [_, limit]):
                yield limit
            case ast.Call(ast.Attribute(), [ast.Constant(float(scale))]) if scale > 1:
                yield node
            case ast.Assign([ast.Tuple([rest, _])], ast.Call(ast.Name("divmod32"), [x, side])):
                if _names([x]) <= grid:
                    grid |= _names([rest])
                    yield side
                yield from _odd([side])
            case ast.For(counter, ast.Call(args=[ast.Constant(int(turns)) as count])):
                written_out = _names([counter]) & _names(_addresses(node, registers))
                if _addresses(node, buffers) and not written_out and (turns > LONG_LOOP or not own):
                    yield count
    yield from _odd(_addresses(kernel, buffers))


def _addresses(tree: ast.AST, arrays: set[str]) -> list[ast.expr]:
    """Each `i` of `A[i]` or `copy4(A, i, ...)`, for these arrays."""
    pairs = list[tuple[ast.expr, ast.expr]]()
    for node in ast.walk(tree):
        pairs += [(node.value, node.slice)] if isinstance(node, ast.Subscript) else []
        pairs += pairwise(node.args) if isinstance(node, ast.Call) else []
    return [at for array, at in pairs if isinstance(array, ast.Name) and array.id in arrays]


def _names(trees: Iterable[ast.AST]) -> set[str]:
    return {x.id for tree in trees for x in ast.walk(tree) if isinstance(x, ast.Name)}


def _odd(trees: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The whole numbers that are no powers of two, as those of a tile mostly are."""
    numbers = (x for tree in trees for x in ast.walk(tree) if isinstance(x, ast.Constant))
    return (x for x in numbers if isinstance(x.value, int) and x.value.bit_count() > 1)


def history_of(job: Job) -> History:
    """The same for all sizes."""
    dtypes = tuple(buffer.in_memory for buffer in job.program.inputs)
    return cached(History, _NUMBER.sub("", str(job.program)), dtypes, job.rung)


def with_history(job: Job) -> Job:
    return replace(job, familiar=history_of(job).familiar_tiles(job))


def _shapes(job: Job) -> object:
    return job.operands, job.into, tuple(buffer.shape for buffer in job.program.buffers)
