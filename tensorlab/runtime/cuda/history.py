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
from itertools import chain, pairwise
from typing import NamedTuple

from tensorlab.codegen.cuda.geometry import Contraction, Tile
from tensorlab.codegen.cuda.kernels import Kernel, kernels
from tensorlab.codegen.job import Job, Stored
from tensorlab.common.errors import TensorlabError
from tensorlab.common.syntax import parse_python
from tensorlab.ir.nest import Loop
from tensorlab.ir.program import Program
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
        self._first: Program | None = None
        self._resized = False
        self._tiles: dict[Tile, object] = {}  # each with the operands that it was first chosen for

    def familiar_tiles(self, job: Job) -> tuple[Tile, ...]:
        """Those from before these operands were first seen, so their kernels never change."""
        tiles, shapes = list(self._tiles.items()), _shapes(job)
        known = next((n for n, (_, first) in enumerate(tiles) if first == shapes), len(tiles))
        return tuple(tile for tile, _ in tiles[:known])

    def add(self, job: Job, written: Iterable[Kernel]) -> None:
        self._first = self._first or job.program
        self._resized |= _sizes(job.program) != _sizes(self._first)
        for plan in (kernel.plan for kernel in written if isinstance(kernel.plan, Contraction)):
            self._tiles.setdefault(plan.tile.unsplit, _shapes(job))

    def variant_for(self, job: Job, kernel: Kernel) -> tuple[Variant, dict[Place, float]]:
        """One that can stand for the kernel, and the values that its numbers then take."""
        wanted = Template.of(parse_python(kernel.source))
        known = self._variants[wanted.outline, _dtypes(kernel)]
        for variant in known:
            values = variant.template.values_for(wanted)
            if values is not None and variant.template.changed(values) <= variant.opened:
                return variant, values
        able = (x for x in self._ragged(job) if _dtypes(x) == _dtypes(kernel))
        for model in chain(able, [kernel]):
            template = Template.of(module := parse_python(model.source))
            if (values := template.values_for(wanted)) is not None:
                break
        assert values is not None  # a kernel can stand for itself
        likely = set(_likely_sizes(module.body[-1])) if self._resized else set()
        opened = template.changed(values) | {
            p for p, x in template.numbers.items() if x.node in likely
        }
        for variant in known:
            theirs = {place: number.value for place, number in variant.template.numbers.items()}
            opened |= variant.opened | template.changed(values | theirs)
        known.append(variant := Variant(model, template, frozenset(opened & values.keys())))
        return variant, values

    def _ragged(self, job: Job) -> Iterator[Kernel]:
        """The job's kernels if the sizes that have changed were odd, or else filled no tile.

        They have the limits that a later size may need, though this one does not.
        """
        for more in (1, 8) if self._first and _sizes(job.program) != _sizes(self._first) else ():
            yield from cached(_grown, with_history(job), self._first, more)


def _grown(job: Job, first: Program, more: int) -> list[Kernel]:
    """They are only models, which need not compute anything that makes sense."""
    now, then = job.program, dict(zip(job.program.buffers, first.buffers, strict=False))

    def grown(sizes: Iterable[int], before: Iterable[int]) -> tuple[int, ...]:
        return tuple(n + more * (n != old) for n, old in zip(sizes, before, strict=False))

    program = now.map_buffers(lambda x: replace(x, shape=grown(x.shape, then.get(x, x).shape)))
    stages = []
    for nest, old in zip(program.stages, first.stages, strict=True):
        sizes = grown(dict(nest.loops).values(), dict(old.loops).values())
        stages.append(replace(nest, loops=tuple(map(Loop, dict(nest.loops), sizes))))
    operands = (
        x._replace(shape=buffer.shape, strides=Stored.dense(buffer.shape, x.dtype).strides)
        for x, buffer in zip(job.operands, program.inputs, strict=True)
    )
    try:
        program = replace(program, stages=tuple(stages))
        return kernels(replace(job, program=program, operands=tuple(operands), into=None))
    except TensorlabError:  # as when a size is the product of two others
        return []


def _sizes(program: Program) -> list[tuple[int, ...]]:
    return [buffer.shape for buffer in program.buffers]


def _dtypes(kernel: Kernel) -> tuple[object, ...]:
    return tuple(buffer.in_memory for buffer in kernel.buffers)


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
    return job.operands, job.into, _sizes(job.program)
