"""Each index of an operation, with its size and the part that it plays."""

from collections import Counter
from typing import NamedTuple

from tensorlab.call.operation import Operation
from tensorlab.ir.expression import Access
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Nest, edges, is_group

REDUCED = {"sum": "summed", "max": "maximised", "min": "minimised", "prod": "multiplied"}
REDUCED |= {"argmax": "maximised", "argmin": "minimised", "logsumexp": "summed"}


class IndexFact(NamedTuple):
    label: str
    size: int
    role: str  # batch, kept, repeated, window, summed, maximised or minimised


def indices(operation: Operation) -> list[IndexFact]:
    """In order of first appearance, which is the order that picks their colours."""
    nests = operation.program.stages
    sizes = {label: size for nest in nests for label, size in nest.loops}
    roles = {label: role for nest in nests for label, role in roles_in(nest).items()}
    read = (label for nest in nests for access in nest.reads for label in access.labels)
    order = operation.binding.sizes if operation.binding else dict.fromkeys((*read, *sizes))
    return [IndexFact(label, sizes[label], roles[label]) for label in order]


def roles_in(nest: Nest) -> dict[str, str]:
    kept = set(nest.result.labels)
    readers = Counter(label for read in nest.reads for label in read.labels)
    in_all = {label for label in kept if readers[label] == len(nest.reads) > 1}
    batch = in_all if len(in_all) < len(nest.loops) else set()  # a batch of something
    sliding = {label for axis in windows(nest) for label in axis.labels}

    def role(label: str) -> str:
        if label in kept:
            return "batch" if label in batch else "kept" if readers[label] else "repeated"
        return "window" if label in sliding else REDUCED[nest.reducer.name]

    return {label: role(label) for label in nest.sizes}


def windows(nest: Nest) -> list[Index]:
    """The indices such as `i + k`, where a reduced label looks around a kept one."""
    kept = set(nest.result.labels)
    # In `(p i), p i j`, each block of the axis has weights of its own, so nothing moves along.
    plain = [{axis.plain for axis in read.axes} for read in nest.reads]
    axes = dict.fromkeys(
        axis
        for axis, size in edges(*nest.reads)
        if axis.terms[1:]
        and not (is_group(nest, axis, size) and any(x.issuperset(axis.labels) for x in plain))
    )
    return [axis for axis in axes if 0 < len(kept.intersection(axis.labels)) < len(axis.terms)]


def has_diagonal(access: Access) -> bool:
    plain = [axis.plain for axis in access.axes if axis.plain]
    return len(set(plain)) < len(plain)
