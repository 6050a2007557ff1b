"""A program at other sizes, for the lab and the REPL."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import combinations, islice
from typing import TypeVar

from tensorlab.call.operation import Operation
from tensorlab.common.errors import TensorlabError
from tensorlab.notation.program.listing import parsed
from tensorlab.notation.program.scopes import unprimed

MOST_TRIES = 40  # to find the fewest labels that must change with those that are resized
T = TypeVar("T")


def label_sizes(operation: Operation) -> dict[str, int]:
    """The sizes that decide a program's shapes: of the inputs' labels, if all lines agree."""
    assert operation.typed is not None
    program, found = parsed(operation.typed.text), defaultdict[str, set[int]](set)
    reads = (read for line in program.lines for read in line.reads if read.text in program.inputs)
    labels = {unprimed(x.text) for read in reads for x in read.walk() if x.kind == "label"}
    labels -= {label for line in program.lines for label in line.statement.sizes}
    for label, size in (pair for line in operation.typed.lines for pair in line.sizes.items()):
        found[label].add(int(size))
    agreed = {x: min(sizes) for x, sizes in found.items() if x in labels and len(sizes) == 1}
    return agreed | {**(operation.options.sizes or {})}


def refuse_fixed(operation: Operation, sizes: Mapping[str, int]) -> None:
    assert operation.typed is not None
    for line in parsed(text := operation.typed.text).lines:
        for label, size in line.statement.sizes.items():
            if sizes.get(label, size) != size:
                message = f"The program says 'for {label} < ...', so change the size there."
                raise TensorlabError(message, text, [line.statement.span])


def with_fewest_changes(
    operation: Operation, sizes: Mapping[str, int], attempt: Callable[[Mapping[str, int]], T]
) -> T:
    """The first attempt that works, with these sizes and as many of the old ones as can stay."""
    others = {x: n for x, n in label_sizes(operation).items() if x not in sizes}
    freed = (x for count in range(len(others)) for x in combinations(others, count))
    for free in islice(freed, MOST_TRIES):
        with suppress(TensorlabError):
            return attempt({**{x: n for x, n in others.items() if x not in free}, **sizes})
    return attempt(sizes)
