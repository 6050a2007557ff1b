"""How the loops move through memory, and the order in which they would move least."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tensorlab.call.operation import Operation
from tensorlab.codegen.cpu.machine import CACHE_LINE
from tensorlab.common.errors import TensorlabError, count
from tensorlab.common.phrases import few
from tensorlab.ir.expression import Access
from tensorlab.ir.index import Index
from tensorlab.ir.layout import Layout
from tensorlab.ir.nest import Loop, Nest
from tensorlab.ir.positions import source_of


@dataclass(frozen=True)
class TensorMemory:
    access: Access
    layout: Layout
    itemsize: int
    address: Index  # of the cell that is used at a point of the loops, in elements
    inner_stride: int  # how far that address moves with each turn of the innermost loop

    @property
    def name(self) -> str:
        return self.access.buffer.name


@dataclass(frozen=True)
class Memory:
    tensors: tuple[TensorMemory, ...]  # one for each read of the nest, and then the result
    loop_order: tuple[str, ...]  # outermost first
    inner: str | None  # the innermost loop that turns more than once
    best_order: tuple[str, ...]  # equal to loop_order unless another loop is better innermost
    advice: str


def written_layouts(operation: Operation) -> dict[str, Layout]:
    """Of every buffer, without pairwise steps. One that leads to no result would be dense."""
    dense = {buffer.name: Layout.dense(buffer.shape) for buffer in operation.program.buffers}
    return dense | operation.with_options(optimize=False).job.layouts


def memory(operation: Operation, stage: int = -1) -> Memory:
    """For one stage as it was written, without pairwise steps."""
    nest = operation.program.stages[stage]
    layouts = written_layouts(operation)
    order = tuple(dict(nest.loops))
    inner = next((label for label in reversed(order) if nest.sizes[label] > 1), None)
    tensors = []
    for access in (*nest.reads, nest.result):
        layout = layouts[access.buffer.name]
        address = layout.address(access.axes)
        stride = address.coefficient(inner) if inner else 0
        tensors.append(TensorMemory(access, layout, access.buffer.dtype.itemsize, address, stride))
    moved = (x for x in nest.lookups if inner in nest.behind([x.label]))
    if lookup := next(moved, None):
        advice = f"The inner loop, {inner}, jumps to wherever {source_of(lookup)} points."
        return Memory(tuple(tensors), order, inner, order, _conversions(operation, nest) + advice)
    best = _best_order(nest, tensors, inner) if inner else order
    advice = _conversions(operation, nest) + _advice(tensors, inner, order, best)
    return Memory(tuple(tensors), order, inner, best, advice)


def with_loop_order(operation: Operation, labels: Sequence[str]) -> Operation:
    """The same operation with no pairwise steps, and with its loops in this order."""
    stages, place = operation.program.stages, {label: n for n, label in enumerate(labels)}
    if not any(sorted(labels) == sorted(dict(nest.loops)) for nest in stages):
        choices = dict.fromkeys(few(dict(nest.loops)) or "no indices" for nest in stages)
        raise TensorlabError(
            f"A loop order names each of {', or of '.join(choices)} once, "
            f"outermost first, and {' '.join(labels)!r} does not."
        )
    nests = tuple(
        replace(nest, loops=tuple(sorted(nest.loops, key=lambda x: place.get(x.label, -1))))
        for nest in stages
    )
    for old, new in zip(stages, nests, strict=True):
        check_order(old, new)
    program = replace(operation.program, stages=nests)
    return replace(operation.with_options(optimize=False), program=program)


def check_order(old: Nest, new: Nest) -> None:
    def order(nest: Nest) -> list[Loop]:
        return [loop for loop in nest.loops if loop.label not in nest.determined]

    if old.reducer.narrow and order(old) != order(new):
        raise TensorlabError(
            "The accumulator rounds after every term, so another order of the terms would give "
            "another answer. Move only the loops that choose a cell."
        )


def _best_order(nest: Nest, tensors: list[TensorMemory], inner: str) -> tuple[str, ...]:
    """The loops that jump furthest go outermost. A jump costs a cache line at most."""
    jumps: dict[str, list[int]] = {label: [] for label in nest.sizes}
    for tensor in tensors:
        for label, stride in tensor.address.terms:
            jumps[label].append(abs(stride) * tensor.itemsize)

    def cost(label: str) -> tuple[bool, int, int]:
        fetched = sum(min(jump, CACHE_LINE) for jump in jumps[label])
        return nest.sizes[label] <= 1, fetched, sum(jumps[label])

    best = tuple(sorted(dict(nest.loops), key=cost, reverse=True))
    jumping = any(abs(tensor.inner_stride) > 1 for tensor in tensors)
    return best if jumping and cost(best[-1])[:2] < cost(inner)[:2] else tuple(dict(nest.loops))


def _conversions(operation: Operation, nest: Nest) -> str:
    """The addresses of an operand that changes dtype are not those of the user's array."""
    pairs = zip(operation.program.inputs, operation.stored, strict=True)
    changed = {new for new, old in pairs if new.dtype != old.dtype and not old.on_gpu}
    names = [buffer.name for buffer in nest.buffers if buffer in changed]
    if not names:
        return ""
    return f"The loops read a dense copy of {few(names)}, converted to {nest.dtype}. "


def _advice(
    tensors: list[TensorMemory], inner: str | None, order: tuple[str, ...], best: tuple[str, ...]
) -> str:
    if inner is None:
        return "No loop turns more than once, so their order does not matter."
    worst = max(tensors, key=lambda tensor: abs(tensor.inner_stride))
    stride = abs(worst.inner_stride)
    if stride <= 1:
        return f"The inner loop, {inner}, never skips a cell, so no cache line is wasted."
    jump = (
        f"The inner loop, {inner}, jumps {count(stride, 'cell')} "
        f"({count(stride * worst.itemsize, 'byte')}) through {worst.name} at each turn."
    )
    if best == order:
        return f"{jump} No other inner loop would fetch less."
    if len(best) > 12:
        return f"{jump} With {best[-1]} innermost it would fetch less."
    return f"{jump} The order {' '.join(best)} would fetch less."
