"""Each index of an operation, with its size and the part that it plays."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from tensorlab.call.operation import Operation
from tensorlab.ir.expression import Access, Expr, labels_of
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Nest, edges, fresh, is_group

REDUCED = {"sum": "summed", "max": "maximised", "min": "minimised", "prod": "multiplied"}
REDUCED |= {"argmax": "maximised", "argmin": "minimised", "logsumexp": "summed"}


class IndexFact(NamedTuple):
    label: str
    size: int
    role: str  # batch, kept, repeated, window, summed, maximised or minimised


def indices(operation: Operation) -> list[IndexFact]:
    """In order of first appearance, which is the order that picks their colours."""
    return list(named_indices(operation).values())


def named_indices(operation: Operation) -> dict[str, IndexFact]:
    """By label. Where stages give one different sizes, its keys name their results: `T.i`."""
    facts = [(nest, fact) for nest in operation.program.stages for fact in stage_indices(nest)]
    sizes = Counter(label for label, _ in {(fact.label, fact.size) for _, fact in facts})
    found: dict[str, IndexFact] = {}
    for nest, fact in facts:
        key = fact.label if sizes[fact.label] == 1 else f"{nest.result.buffer.name}.{fact.label}"
        found[key if found.get(key, fact).size == fact.size else fresh(key, found)] = fact
    return found


def stage_indices(nest: Nest) -> list[IndexFact]:
    read, roles = (x for access in nest.reads for x in _shown(nest, access)), roles_in(nest)
    labels = (label for label in dict.fromkeys((*read, *roles)) if label in roles)
    return [IndexFact(label, nest.sizes[label], roles[label]) for label in labels]


def _shown(nest: Nest, expr: Expr) -> Iterator[str]:
    """Its labels from left to right, as a formula writes them."""
    values = {lookup.label: lookup.value for lookup in nest.lookups}
    for label in labels_of(expr):
        yield from _shown(nest, values[label]) if label in values else [label]


def roles_in(nest: Nest) -> dict[str, str]:
    kept = set(nest.result.labels)
    readers = Counter(label for read in nest.reads for label in nest.behind(read.labels))
    in_all = {label for label in kept if readers[label] == len(nest.reads) > 1 and not nest.lookups}
    batch = in_all if len(in_all) < len(nest.loops) else set()  # a batch of something
    used = nest.behind((*readers, *labels_of(nest.body)))
    sliding = {label for axis in windows(nest) for label in axis.labels}

    def role(label: str) -> str:
        if label in kept:
            return "batch" if label in batch else "kept" if label in used else "repeated"
        return "window" if label in sliding else REDUCED[nest.reducer.name]

    return {label: role(label) for label, _ in nest.loops}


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
