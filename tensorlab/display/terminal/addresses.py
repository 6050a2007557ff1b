"""Addresses in memory, and the order of the loops that walks them."""

from collections.abc import Iterator

from rich.text import Text

from tensorlab.call.operation import Operation
from tensorlab.codegen.cpu.machine import CACHE_LINE
from tensorlab.display.model.numbers import byte_size
from tensorlab.display.terminal.grids import MOST_STAGES, notice_lines
from tensorlab.display.terminal.screen import Block, Pen, quiet
from tensorlab.display.terminal.source_code import short_loops
from tensorlab.explain.locality import Memory, TensorMemory, memory
from tensorlab.explore.rearranging import Steps

MOST_TENSORS = 8


def memory_view(pen: Pen, operation: Operation) -> Iterator[Block]:
    stages = operation.program.stages
    for stage, nest in list(enumerate(stages))[-MOST_STAGES:]:
        yield pen.wrap(pen.formula(nest), most=3) if stages[1:] else []
        yield from _stage_memory(pen, operation, stage)


def _stage_memory(pen: Pen, operation: Operation, stage: int) -> Iterator[Block]:
    nest, facts = operation.program.stages[stage], memory(operation, stage)
    tensors = [*facts.tensors[:-1][: MOST_TENSORS - 1], facts.tensors[-1]]
    rows = [
        (
            pen.formula(nest.leaf_text(tensor.access)),
            pen.prose(str(tensor.address)),
            str(tuple(stride * tensor.itemsize for stride in tensor.layout.strides)),
            byte_size(tensor.layout.span * tensor.itemsize),
            f"{tensor.inner_stride:,}",
        )
        for tensor in tensors
    ]
    heads = ("tensor", "address", "strides in bytes", ">spans", ">inner stride")
    yield pen.table(heads, rows) + notice_lines(pen, operation)
    if facts.inner and nest.terms:
        turns = nest.sizes[facts.inner]
        key = f"What one run of {facts.inner} touches (■), in {CACHE_LINE}-byte cache lines:"
        strips = pen.table(
            ("", ""), ((x.name[:12], _strip(x, turns, pen.width - 16)) for x in tensors)
        )
        yield pen.wrap(pen.prose(key)) + strips
    yield _advice(pen, facts)


def order_view(pen: Pen, operation: Operation) -> Iterator[Block]:
    facts = memory(operation, operation.program.longest)
    order = Text(" ").join(map(pen.label, facts.loop_order))
    yield pen.wrap(order or Text("none"), quiet("loops, outermost first: "), most=3)
    yield short_loops(pen, operation.with_options(optimize=False))
    yield _advice(pen, facts)


def strides_view(pen: Pen, steps: Steps) -> Iterator[Block]:
    lines = []
    for code, view in steps:
        layout = f"shape {view.shape}, strides {view.strides}, offset {view.offset}"
        lines.append(Text.assemble((code, "bold"), f": {layout}"))
        lines.append(Text(f"    {'A copy. ' * view.copied}{view.verdict}"))
    yield lines


def _advice(pen: Pen, facts: Memory) -> Block:
    hint = [quiet("To use it: order best")] if facts.best_order != facts.loop_order else []
    return pen.wrap(pen.prose(facts.advice)) + hint


def _strip(tensor: TensorMemory, turns: int, width: int) -> Text:
    """The buffer from the first cache line that the inner loop touches, a character per cell."""
    per_line = max(CACHE_LINE // tensor.itemsize, 1)
    start, stride = tensor.address.offset, tensor.inner_stride
    lowest = max(min(start, start + stride * (turns - 1)), 0)
    touched = {lowest + abs(stride) * turn for turn in range(min(turns, width))}
    first = lowest - lowest % per_line
    stop = min(tensor.layout.span, first + width * per_line // (per_line + 1))
    strip = Text()
    for address in range(first, stop):
        strip.append(" " * (address > first and address % per_line == 0))
        strip.append(*(("■", "bold") if address in touched else ("·", "quiet")))
    return strip.append(" …" * (stop < tensor.layout.span), "quiet")
