"""Check the positions that a nest looks up, since a compiled kernel would trust them."""

from collections.abc import Mapping

import numpy as np

from tensorlab.common.errors import TensorlabError
from tensorlab.ir.expression import Access, Const, Expr, Op, expr_text, labels_of
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Lookup, Nest, leaf_text

Values = dict[str, np.ndarray]  # of labels, at each of a list of points


class OutOfRange(TensorlabError, IndexError):
    pass


def position(value: int, size: int, source: str) -> int:
    """A looked-up value as a position on an axis. A negative one counts from the end."""
    if not -size <= int(value) < size:
        raise out_of_range(value, size, source)
    return int(value) % size


def out_of_range(value: int, size: int, source: str) -> OutOfRange:
    return OutOfRange(f"{source} holds {value}, which is no position on an axis of size {size}.")


def source_of(lookup: Lookup) -> str:
    """What an error calls the place that the positions come from."""
    return lookup.table.name if lookup.table else expr_text(lookup.value, leaf_text)


def check_positions(nest: Nest, tables: Mapping[str, np.ndarray]) -> None:
    """`tables` has the array of each buffer that a look-up reads, by name."""
    for lookup in nest.lookups if nest.terms else ():
        if lookup.table is None:
            low, high = lookup.bounds(nest.sizes)
        else:
            table = tables[lookup.table.name]
            low, high = 0, int(table.view(table.dtype.str.replace("i", "u")).max(initial=0))
            if high >= min(lookup.size, np.iinfo(table.dtype).max):  # as a negative one then is
                low, high = int(table.min(initial=0)), int(table.max(initial=0))
        if low < -lookup.size or high >= lookup.size:  # but perhaps no point gets there
            found = _found(nest, lookup, tables)
            for value in found[(found < -lookup.size) | (found >= lookup.size)][:1]:
                position(value, lookup.size, source_of(lookup))


def _found(nest: Nest, lookup: Lookup, tables: Mapping[str, np.ndarray]) -> np.ndarray:
    """The look-up's value at every point of the loops behind it that their guards let through."""
    needed = nest.behind(labels_of(lookup.value))
    loops = [loop for loop in nest.loops if loop.label in needed]
    grid = np.indices([1, *(loop.size for loop in loops)], np.int64).reshape(len(loops) + 1, -1)
    values = dict(zip(("", *(loop.label for loop in loops)), grid, strict=True))
    for step in (x for x in nest.lookups if x.label in needed or x == lookup):
        for index, size in nest.guards:
            if values.keys() >= set(index.labels):
                at = _evaluated(index, values, tables)
                values = {label: x[(at >= 0) & (at < size)] for label, x in values.items()}
        found = _evaluated(step.value, values, tables)
        values[step.label] = found.astype(np.int64) % max(step.size, 1)
    return found


def _evaluated(expr: Expr, values: Values, tables: Mapping[str, np.ndarray]) -> np.ndarray:
    zeros = values[""]  # one for each point
    match expr:
        case Index():
            return sum((n * values[label] for label, n in expr.terms), zeros + expr.offset)
        case Access():
            cells = tuple(_evaluated(axis, values, tables) for axis in expr.axes)
            return np.broadcast_to(tables[expr.buffer.name][cells], zeros.shape)
        case Op():
            return getattr(np, expr.name)(*(_evaluated(x, values, tables) for x in expr.args))
    assert isinstance(expr, Const)
    return zeros + expr.value
