"""The same operation in each spelling that can say it."""

from dataclasses import replace
from typing import get_args

from tensorlab.call.operation import Operation
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Loop, Nest
from tensorlab.notation.names import as_letters
from tensorlab.notation.spec import Spelling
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


def _relabelled(nest: Nest, new: dict[str, str]) -> Nest:
    loops = tuple(Loop(new.get(label, label), size) for label, size in nest.loops)
    return replace(nest.substitute({old: Index.of(new[old]) for old in new}), loops=loops)
