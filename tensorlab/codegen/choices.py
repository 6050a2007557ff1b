"""What the GPU's planners chose for a job, kept so that they choose the same at its other sizes.

Left to themselves, they would choose another tile for nearly every size, and each is another
compile. A choice decides only how fast a kernel is. Whoever takes one up checks that it is right
for the sizes at hand.
"""

import re
from collections.abc import Callable
from typing import Any, TypeVar

from tensorlab.ir.nest import Nest

Choice = TypeVar("Choice")
_NUMBER = re.compile(r"[\d.]+(e[-+]\d+)?")


class Choices:
    def __init__(self, changing: frozenset[int], models: tuple[Any, ...]) -> None:
        self.changing = changing  # those sizes of the first job that are others in later ones
        self.models = models  # the job at two more sizes, to show which numbers of a kernel change
        self.made: dict[object, Any] = {}


def chosen(
    choices: Choices | None, question: object, nests: tuple[Nest, ...], choose: Callable[[], Choice]
) -> Choice:
    """The answer that was first given for such nests, at whatever sizes."""
    if choices is None:
        return choose()
    if (key := (question, *map(outline, nests))) not in choices.made:
        choices.made.setdefault(key, choose())
    return choices.made[key]


def outline(nest: Nest) -> object:
    """What the nest has in common with itself at other sizes."""
    cells = tuple((x.buffer.name, x.buffer.in_memory, x.labels) for x in (*nest.reads, nest.result))
    loops = tuple(tuple(dict(own)) for own in (nest.kept, nest.summed))
    return _NUMBER.sub("", str(nest)), cells, loops, nest.dtype, nest.reducer.ordered
