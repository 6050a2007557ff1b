"""The same operation in each spelling that can say it."""

import string
from collections.abc import Iterable
from dataclasses import replace
from typing import get_args

from tensorlab.core.index import Index
from tensorlab.core.nest import Loop, Nest
from tensorlab.core.spec import Spelling
from tensorlab.explain.operation import Operation
from tensorlab.notation.spell import Spelled, spell


def spellings(operation: Operation) -> dict[str, str]:
    """Keyed by "letters", "words", "formula" and "rows". The one that was read is as typed."""
    if operation.binding is None:
        return {}
    own, found = operation.binding.spec, {}
    for spelling in get_args(Spelling):
        if spelling == own.spelling:
            found[spelling] = own.text
        elif other := spelled(operation.nest, spelling):
            found[spelling] = other.spec
    return found


def spelled(nest: Nest, spelling: Spelling) -> Spelled | None:
    """As `spell`, but for letters it first shortens each word to one letter."""
    if spelling == "letters":
        crowded = (access.axes for access in (*nest.reads, nest.result) if access.axes[1:])
        if any(not axis.plain for axes in crowded for axis in axes):
            return None  # `y+rx+c` is valid, but nobody could read it
        nest = _relabelled(nest, as_letters((x for x in nest.sizes if x[1:]), nest.sizes))
    return spell(nest, spelling)


def as_letters(labels: Iterable[str], taken: Iterable[str] = ()) -> dict[str, str]:
    """An unused ASCII letter for each label, one of its own if possible, while letters last."""
    free = dict.fromkeys(string.ascii_letters)
    for label in taken:
        free.pop(label, None)
    letters = {}
    for label in labels:
        if letter := next((x for x in (*label, *free) if x in free), None):
            letters[label] = letter
            del free[letter]
    return letters


def _relabelled(nest: Nest, new: dict[str, str]) -> Nest:
    loops = tuple(Loop(new.get(label, label), size) for label, size in nest.loops)
    return replace(nest.substitute({old: Index.of(new[old]) for old in new}), loops=loops)
