"""Write a nest as a spec, in each spelling that can say it."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, NamedTuple, get_args

from tensorlab.ir.expression import Access, Buffer, Const, Op, factors, op
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Guard, Loop, Nest, edges, fresh, is_group, needed, volume
from tensorlab.notation.limits import MAX_AXES
from tensorlab.notation.names import as_letters
from tensorlab.notation.sizes import axis_index, axis_size
from tensorlab.notation.spec import ANONYMOUS, Axis, Kind, Spelling
from tensorlab.notation.text import end_of_label

Patterns = Sequence[Sequence[Axis]]  # of each operand, and then of the result
SPELLINGS: tuple[Spelling, ...] = get_args(Spelling)


class Factor(NamedTuple):
    buffer: Buffer
    conjugated: bool


class Einsum(NamedTuple):
    """A body that only joins what it reads, with the two options of `tl.einsum` that say how."""

    factors: tuple[Factor, ...]
    reduce: str
    combine: str


@dataclass(frozen=True)
class Spelled:
    """The arguments of a `tl.einsum` call."""

    text: str
    spelling: Spelling | Literal["program"]
    operands: tuple[Factor, ...]
    options: Mapping[str, object]


def as_einsum(nest: Nest) -> Einsum | None:
    """The nest's body and reduction as those of an einsum, if they are."""
    body, reduce, terms = nest.body, nest.reducer.name, volume(nest.summed)
    *others, last = factors(body, "multiply")
    if isinstance(last, Op) and last.name == "divide" and last.args[1] == Const(terms, nest.dtype):
        even = nest.one_to_one and not nest.guards
        if reduce == "sum" and nest.summed and even:
            body, reduce = op("multiply", *others, last.args[0]), "mean"
    combine = "add" if isinstance(body, Op) and body.name == "add" else "multiply"
    found = []
    for part in factors(body, combine):
        (read,) = factors(part, "conj")
        if not isinstance(read, Access):
            return None
        found.append(Factor(read.buffer, read is not part))
    plain = nest.reducer.scalar and not nest.accumulate and not nest.lookups
    return Einsum(tuple(found), reduce, combine) if plain else None


def spell(nest: Nest, spelling: Spelling) -> Spelled | None:
    """The nest in one spelling, or None where that spelling cannot say it."""
    form, accesses = as_einsum(nest), (*nest.reads, nest.result)
    if form is None or nest.reducer.finish or nest.reducer.narrow or not _expressible(nest, form):
        return None
    patterns = []
    for access in accesses:
        axes = [_axis(nest, edge, spelling, access is not nest.result) for edge in edges(access)]
        if not all(axes):
            return None
        patterns.append(list(filter(None, axes)))
    operands = form.factors
    if spelling == "formula":  # a repeated name is one operand
        names = _names(form, nest.result.buffer.name)
        operands = tuple(dict(zip(names, operands, strict=False)).values())
        text = _formula(patterns, names)
    else:
        text = _WRITERS[spelling](patterns)
    padding = [edge for edge in edges(*accesses) if spelling == "rows" and edge in nest.guards]
    if text is None or not set(padding).issuperset(needed(nest.guards, nest.sizes)):
        return None
    options = {"reduce": form.reduce, "combine": form.combine, "sizes": _open_sizes(nest, patterns)}
    changed = {name: x for name, x in options.items() if x not in ("sum", "multiply", {})}
    return Spelled(text, spelling, operands, changed)


def spell_somehow(nest: Nest, first: Spelling = "letters") -> Spelled | None:
    spellings = (spell(nest, spelling) for spelling in dict.fromkeys((first, *SPELLINGS)))
    return next(filter(None, spellings), None)


def spell_for_reading(nest: Nest, spelling: Spelling) -> Spelled | None:
    """As `spell`, but for letters it first shortens each word to one letter."""
    if spelling != "letters":
        return spell(nest, spelling)
    crowded = (access.axes for access in (*nest.reads, nest.result) if access.axes[1:])
    if any(not axis.plain for axes in crowded for axis in axes):
        return None  # `y+rx+c` is valid, but nobody could read it
    new = as_letters((label for label in nest.sizes if label[1:]), nest.sizes)
    loops = tuple(Loop(new.get(label, label), size) for label, size in nest.loops)
    short = nest.substitute({old: Index.of(new[old]) for old in new})
    return spell(replace(short, loops=loops), spelling)


def _expressible(nest: Nest, form: Einsum) -> bool:
    """What every spelling needs: one dtype, no loop without an axis, and a term for each max."""
    accesses = (*nest.reads, nest.result)
    return (
        len({buffer.dtype for buffer in nest.buffers}) == 1
        and {label for access in accesses for label in access.labels} == nest.sizes.keys()
        and all(map(_is_label, nest.sizes))
        and all(len(axis.terms) <= MAX_AXES for axis in nest.indices)
        and (form.reduce in ("sum", "prod") or nest.terms > 0 or not nest.result.buffer.size)
    )


def _is_label(text: str, words: bool = True) -> bool:
    return bool(text) and end_of_label(text, 0, words) == len(text)


def _axis(nest: Nest, edge: Guard, spelling: Spelling, read: bool) -> Axis | None:
    """The axis of a spec that has this index and this size. Only a read can leave cells over."""
    index, size = edge
    if (kind := _kind(nest, edge, spelling)) is None:
        return None
    axis = Axis(kind, index, (0, 0))
    if kind == "padded":  # which is written without the shift that centres its window
        axis = replace(axis, index=index + (index.offset - axis_index(axis, nest.sizes).offset))
    subtracts = axis.index.offset < 0 or any(step < 0 for _, step in index.terms)
    spare = size - axis_size(axis, nest.sizes)
    fits = spare == 0 or (spare > 0 and read and kind in ("fixed", "window"))
    return axis if fits and not subtracts else None


def _kind(nest: Nest, edge: Guard, spelling: Spelling) -> Kind | None:
    """The kind of axis that this index is, if the spelling has that kind."""
    index, size = edge
    if not index.terms:
        if spelling in ("formula", "rows"):
            return "fixed"
        return "group" if spelling == "words" and index.offset == 0 else None
    if spelling == "rows" and edge in nest.guards:
        return "padded" if len(index.terms) <= 2 else None
    if index.plain:
        return "label"
    if spelling != "rows":
        return "group" if spelling != "letters" and is_group(nest, index, size) else "window"
    if len(index.terms) == 1:
        return "strided" if index.offset < index.terms[0][1] else None
    return "valid" if len(index.terms) == 2 else None


def _open_sizes(nest: Nest, patterns: Patterns) -> dict[str, int]:
    """The sizes to pass along with the spec, because the operands' shapes do not settle them."""
    shapes = (read.buffer.shape for read in nest.reads)
    read = [x for pair in zip(patterns, shapes, strict=False) for x in zip(*pair, strict=True)]
    plain = {axis.index.plain for axis, _ in read if axis.kind == "label"}
    unread = nest.sizes.keys() - {label for axis, _ in read for label in axis.index.labels}
    settled = plain | unread
    for axis, size in read if nest.terms else ():
        match [label for label in axis.index.labels if label not in plain]:
            case [label] if axis_size(axis, nest.sizes | {label: nest.sizes[label] + 1}) > size:
                settled.add(label)
        if axis.kind == "padded":
            settled.add(axis.index.labels[0])
    given = unread if settled.issuperset(nest.sizes) else nest.sizes.keys() - plain
    return {label: size for label, size in nest.loops if label in given}


def _text(axis: Axis) -> str:
    index = axis.index
    if axis.kind == "group":
        return f"({' '.join(index.labels)})" if index.terms else "1"
    if axis.kind == "padded":
        return f"{Index(index.terms[:1])}=+{Index(index.terms[1:], index.offset).text(space='')}"
    return index.text(space="")


def _labels(patterns: Patterns) -> set[str]:
    return {label for axes in patterns for axis in axes for label in axis.index.labels}


def _letters(patterns: Patterns) -> str | None:
    texts = [list(map(_text, axes)) for axes in patterns]
    digits_meet = any((x[-1] + y[0]).isdecimal() for axes in texts for x, y in pairwise(axes))
    if digits_meet or not all(_is_label(label, words=False) for label in _labels(patterns)):
        return None
    *operands, result = map("".join, texts)
    return f"{','.join(operands)}->{result}"


def _words(patterns: Patterns) -> str:
    texts = [
        " ".join(f"({_text(axis)})" if axis.kind == "window" else _text(axis) for axis in axes)
        for axes in patterns
    ]
    if not re.search("[ (]", "".join(texts)):  # nothing would mark it as words
        texts = [f"({word})" if word[1:] or word == "1" else word for word in texts]
    return f"{', '.join(texts[:-1])} -> {texts[-1]}".strip()


def _names(form: Einsum, result: str) -> list[str]:
    """Of each factor and then the result. A conjugate is an operand of its own."""
    taken = {result, *(buffer.name for buffer, _ in form.factors)}
    names = ((buffer.name, conjugated) for buffer, conjugated in form.factors)
    return [*(fresh(f"conj_{x}", taken) if conjugated else x for x, conjugated in names), result]


def _formula(patterns: Patterns, names: Sequence[str]) -> str | None:
    indices = (",".join(map(_text, axes)) for axes in patterns)
    *operands, result = map("{}[{}]".format, names, indices)
    return f"{result} = {' * '.join(operands)}" if all(map(_is_label, names)) else None


def _rows(patterns: Patterns) -> str | None:
    if ANONYMOUS in _labels(patterns):
        return None
    short = all(len(_text(axis)) == 1 for axes in patterns for axis in axes)
    texts = [("" if short else ", ").join(map(_text, axes)) for axes in patterns]
    if not short and not re.search("[,*+]", "".join(texts)):  # nothing would mark it as words
        texts[max(n for n, text in enumerate(texts) if text)] += ","
    return f"{'; '.join(texts[:-1])} => {texts[-1]}".strip()


_WRITERS: dict[Spelling, Callable[[Patterns], str | None]] = {
    "letters": _letters,
    "words": _words,
    "rows": _rows,
}
