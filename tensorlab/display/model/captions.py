"""A few words under a tensor's name, for what its grid alone does not say."""

from collections.abc import Iterator

from tensorlab.call.operation import Operation
from tensorlab.common.errors import series
from tensorlab.explain.indices import has_diagonal
from tensorlab.ir.expression import Access
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Guard, Nest, edges, is_group
from tensorlab.notation.spec import STORED_ROWS


def captions(operation: Operation, nest: Nest) -> list[str]:
    """One for each read and then the result. Most are empty."""
    accesses = (*nest.reads, nest.result)
    parts = [[*_rows(operation, access), *_axes(nest, access)] for access in accesses]
    if binding := operation.binding:
        for words, slots in zip(parts, binding.matched.operands, strict=False):
            if labels := [slot.axis.index.plain for slot in slots if binding.stretched(slot)]:
                words.append(f"stretched along {series(labels)}")
    return [" · ".join(dict.fromkeys(words)) for words in parts]


def axis_text(nest: Nest, axis: Index) -> str:
    """As in `2*i+k`, or `ids[t]` for a label that is looked up."""
    return nest.leaf_text(axis).replace(" ", "")


def axis_heading(nest: Nest, axis: Index, size: int) -> str:
    """The same, or `(h d)` for loops that count through the whole axis."""
    grouped = is_group(nest, axis, size) and dict(nest.loops).keys() >= {*axis.labels}
    return f"({' '.join(axis.labels)})" if grouped else axis_text(nest, axis)


def _rows(operation: Operation, access: Access) -> Iterator[str]:
    """Which axes are batch, output and input, in a rows spec."""
    binding = operation.binding
    if binding is None or binding.spec.spelling != "rows":
        return
    shapes = dict(zip(operation.program.buffers, operation.shapes, strict=False))
    ranks = shapes[access.buffer].row_ranks
    if ranks is None:
        patterns = (*binding.spec.operands, binding.spec.result)
        pattern = next((p for p in patterns if p.name == access.buffer.name), patterns[-1])
        ranks = tuple(map(len, pattern.rows))
    if sum(ranks) != len(access.axes) or sum(ranks) == ranks[1]:
        return
    axes = iter(access.axes)
    for row, rank in zip(STORED_ROWS, ranks, strict=True):
        if rank:
            yield " ".join([row, *(next(axes).text(space="") for _ in range(rank))])


def _axes(nest: Nest, access: Access) -> Iterator[str]:
    for lookup in (x for x in nest.lookups if x.label in access.labels):
        yield f"{lookup.label} = {axis_text(nest, Index.of(lookup.label))}"
    if has_diagonal(access):
        yield "diagonal"
    for axis, size in edges(access):
        if Guard(axis, size) in nest.guards:
            yield "padded"
        elif len(axis.terms) > 1 and not is_group(nest, axis, size):
            yield "overlapping terms" if access is nest.result else "windows"
