"""When a nest only rearranges one operand, its result can share that operand's memory."""

from dataclasses import replace

from tensorlab.core.expr import Access
from tensorlab.core.index import Index
from tensorlab.core.nest import Nest


def view_layout(
    nest: Nest, strides: tuple[int, ...]
) -> tuple[tuple[int, ...], tuple[int, ...]] | None:
    """The operand's cell that comes first in the result, and the result's strides; or None."""
    read = nest.body
    if not isinstance(read, Access) or nest.summed or nest.finish or not nest.covers_result:
        return None
    reverse = replace(nest, result=read)
    if not reverse.one_to_one or any(size > 1 for _, size in reverse.summed):
        return None  # two result cells would be one cell in memory
    address = Index.sum(axis * stride for axis, stride in zip(read.axes, strides, strict=True))
    result_strides = []
    for axis in nest.result.axes:
        moving = [(address.coefficient(x), times) for x, times in axis.terms if nest.sizes[x] > 1]
        step = moving[-1][0] // moving[-1][1] if moving else 0
        if any(stride != step * times for stride, times in moving):
            return None  # a group whose labels are not next to each other in memory
        result_strides.append(step)
    return tuple(axis.offset for axis in read.axes), tuple(result_strides)


def axis_moves(nest: Nest) -> tuple[list[tuple[int, int]], list[tuple[int, int]]] | None:
    """A view as the pairs of axes to take diagonals of, each to the end, and then those to swap.

    None if it also needs to slice, split or join axes.
    """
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
    return diagonals, swaps
