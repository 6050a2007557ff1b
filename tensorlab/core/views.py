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
