"""What has been compiled for a program at other sizes, so that a new size can use it again.

The first size gets kernels with all their numbers written in. From the second on, the numbers that
have changed or are likely to become arguments, and such a kernel serves any size that is planned
alike. Which numbers those are decides only how fast a kernel is, and how soon another is needed.
"""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise
from typing import NamedTuple

from tensorlab.codegen.cuda.kernels import Kernel, kernels
from tensorlab.codegen.job import Job, Stored
from tensorlab.common.errors import TensorlabError
from tensorlab.common.syntax import parse_python
from tensorlab.ir.nest import Loop
from tensorlab.ir.program import Program
from tensorlab.runtime.cuda.habits import family
from tensorlab.runtime.plan_cache import cached
from tensorlab.runtime.templates import Place, Template

LONG_LOOP = 16  # turns; a shorter loop is probably over a tile, and gains from being written out


class Variant(NamedTuple):
    """A kernel as it is compiled."""

    kernel: Kernel
    template: Template
    opened: frozenset[Place]  # the numbers that are arguments


class History:
    def __init__(self, _family: object) -> None:
        self._variants: dict[object, list[Variant]] = defaultdict(list)
        self._first: Program | None = None

    def variant_for(self, job: Job, kernel: Kernel) -> tuple[Variant, dict[Place, float]]:
        """One that can stand for the kernel, and the values that its numbers then take."""
        wanted = Template.of(parse_python(kernel.source))
        known = self._variants[wanted.outline, _dtypes(kernel)]
        for variant in known:
            values = variant.template.values_for(wanted)
            if values is not None and variant.template.changed(values) <= variant.opened:
                return variant, values
        first = self._first = self._first or job.program
        resized = _sizes(job.program) != _sizes(first)
        # At sizes that are odd, or else fill no tile, it has the limits that a later size may need.
        ragged = (x for more in (1, 8) * resized for x in cached(_grown, job, first, more))
        able = (x for x in ragged if _dtypes(x) == _dtypes(kernel))
        for model in chain(able, [kernel]):
            template = Template.of(module := parse_python(model.source))
            if (values := template.values_for(wanted)) is not None:
                break
        assert values is not None  # a kernel can stand for itself
        likely = set(_likely_sizes(module.body[-1])) if resized or job.changing else set()
        opened = {place for place, x in template.numbers.items() if x.node in likely}
        opened |= template.changed(values)
        for variant in known:
            theirs = {place: number.value for place, number in variant.template.numbers.items()}
            opened |= variant.opened | template.changed(values | theirs)
        known.append(variant := Variant(model, template, frozenset(opened & values.keys())))
        return variant, values


def _grown(job: Job, first: Program, more: int) -> list[Kernel]:
    """The kernels with `more` added to each size that has changed. They are only models."""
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
        job = replace(job, program=program, operands=tuple(operands), into=None)
        return kernels(replace(job, changing=frozenset(n + more for n in job.changing)))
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
                rolled = turns > LONG_LOOP or not own or "syncthreads" in ast.unparse(node)
                if _addresses(node, buffers) and rolled and not written_out:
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
    return cached(History, family(job))
