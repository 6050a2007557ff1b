"""When a nest only rearranges one operand, its result can share that operand's memory."""

from dataclasses import replace
from typing import NamedTuple

from tensorlab.ir.expression import Access
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Nest
from tensorlab.ir.program import Program


def only_copies(program: Program) -> bool:
    """Whether each cell of the result is just one cell of the only operand."""
    nest, *others = program.stages
    if (
        others
        or len(program.inputs) > 1
        or nest.reducer.position
        or nest.lookups
        or not isinstance(nest.body, Access)
    ):
        return False
    summed = any(loop.size != 1 for loop in nest.summed)
    filled = nest.covers_result or not nest.result.buffer.size
    forward = all(times > 0 for axis in nest.result.axes for _, times in axis.terms)
    return filled and forward and not (summed or nest.guards or nest.reducer.finish)


def only_rearranges(program: Program) -> bool:
    """Whether also nothing is summed and no cell is used twice, so that a view is writable."""
    if not only_copies(program) or (nest := program.stages[0]).summed:
        return False
    reverse = replace(nest, result=nest.reads[0])
    return reverse.one_to_one and all(size <= 1 for _, size in reverse.summed)


def view_strides(nest: Nest, strides: tuple[int, ...]) -> tuple[int, ...] | None:
    """The strides that make a nest which only copies a view of an operand with these strides."""
    pairs = zip(nest.reads[0].axes, strides, strict=True)
    address = Index.sum(axis * stride for axis, stride in pairs)
    result_strides = []
    for axis in nest.result.axes:
        moving = [term for term in axis.terms if axis.plain or nest.sizes[term[0]] > 1]
        step = address.coefficient(moving[-1][0]) // moving[-1][1] if moving else 0
        if any(address.coefficient(label) != step * times for label, times in moving):
            return None  # a group whose labels are not next to each other in memory
        result_strides.append(step)
    return tuple(result_strides)


class AxisMoves(NamedTuple):
    """A view in the terms of a library that takes no strides from outside."""

    diagonals: list[tuple[int, int]]  # the pairs of axes to take diagonals of, each to the end
    swaps: list[tuple[int, int]]  # and then those to swap


def axis_moves(nest: Nest) -> AxisMoves | None:
    """None if the view also needs to slice, split or join axes."""
    have, want = ([axis.plain for axis in x.axes] for x in (*nest.reads, nest.result))
    whole = [nest.sizes.get(label or "") for label in have] == list(nest.reads[0].buffer.shape)
    if not whole or set(have) != set(want) or len(set(want)) < len(want):
        return None
    diagonals, swaps = [], []
    for label in want:
        while len(places := [n for n, other in enumerate(have) if other == label]) > 1:
            diagonals.append((places[0], places[1]))
            have = [*(other for n, other in enumerate(have) if n not in places[:2]), label]
    for place, label in enumerate(want):
        if (other := have.index(label)) != place:
            swaps.append((place, other))
            have[place], have[other] = have[other], have[place]
    return AxisMoves(diagonals, swaps)
