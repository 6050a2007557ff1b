"""Tell the four spellings apart, and read a spec against its operands' shapes."""

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from tensorlab.core.bind import Binding, bind
from tensorlab.core.errors import Note, TensorlabError
from tensorlab.core.example import example_shapes
from tensorlab.core.ranks import match_ranks
from tensorlab.core.spec import Pattern, Shape, Spec
from tensorlab.notation.arrows import parse_arrow
from tensorlab.notation.formula import parse_formula
from tensorlab.notation.limits import within_limits
from tensorlab.notation.names import rename
from tensorlab.notation.rows import parse_rows
from tensorlab.notation.text import clean

_SPACED_LABELS = re.compile(r"[^\s,+*.>-] [^\s,+*.>-]")


def readings(text: str) -> tuple[Spec, ...]:
    """Every Spec that the text can be. With spaces between labels: words, then letters."""
    text = clean(text)
    return (_short_readings if len(text) <= 1000 else _long_readings)(text)


def _readings(text: str) -> tuple[Spec, ...]:
    if "=>" in text:
        return (within_limits(parse_rows(text)),)
    if "[" in text:
        return (within_limits(parse_formula(text)),)
    if not ("(" in text or _SPACED_LABELS.search(text)):
        return (within_limits(parse_arrow(text, words=False)),)
    specs, errors = [], []
    for words in True, False:
        try:
            specs.append(within_limits(parse_arrow(text, words)))
        except TensorlabError as error:
            if words and not error.spans:  # too large as words, and letters are no fewer
                raise
            errors.append(error)
    if not specs:
        raise errors[0 if "->" in text else 1]
    return tuple(specs[:1] if _axes(specs[0]) == _axes(specs[-1]) else specs)


# A Spec takes some hundreds of bytes for each character, so few long ones are kept.
_short_readings, _long_readings = (functools.lru_cache(size)(_readings) for size in (1024, 4))


def read(
    text: str,
    shapes: Sequence[Shape],
    sizes: Mapping[str, int] | None = None,
    names: Sequence[str | None] = (),
) -> Binding:
    """The spec bound to these shapes. Where it has two readings, the operands' ranks choose."""
    specs = [rename(spec, names) for spec in readings(text)]
    fitting = [spec for spec in specs if len(specs) == 1 or _ranks_fit(spec, shapes)]
    bindings, errors = [], []
    for spec in fitting or [min(specs, key=lambda spec: _rank_distance(spec, shapes))]:
        try:
            bindings.append(bind(spec, shapes, sizes))
        except TensorlabError as error:
            errors.append(error)
    if not bindings:
        raise errors[0]
    if len(bindings) == 1 or "(" in bindings[0].spec.text:
        return bindings[0]
    words, letters = bindings
    if _meaning(words) == _meaning(letters):
        return letters
    note = Note(
        "two-readings",
        "This spec fits its operands both as letters and as words, with different results. It is "
        "read as letters, as NumPy reads it. Parentheses around a label make it words.",
        fix=re.sub(r"\w\w+", r"(\g<0>)", words.spec.text, count=1),
        warns=True,
    )
    return replace(letters, notes=(note, *letters.notes))


def read_alone(text: str, sizes: Mapping[str, int] | None = None) -> tuple[Binding, list[Shape]]:
    """The spec bound to small shapes that are made up for it, and those shapes."""

    def bound(spec: Spec) -> tuple[Binding, list[Shape]]:
        shapes, all_sizes = example_shapes(spec, sizes or {})
        return bind(spec, shapes, all_sizes), shapes

    first, *others = readings(text)
    try:
        return bound(first)
    except TensorlabError:
        # In `i j, j k -> ik`, only the result is not words.
        if others and _axes(others[0])[:-1] == _axes(first)[:-1]:
            return bound(others[0])
        raise


def _axes(spec: Spec) -> list[Pattern]:
    return [replace(pattern, name="") for pattern in (*spec.operands, spec.result)]


def _ranks_fit(spec: Spec, shapes: Sequence[Shape]) -> bool:
    try:
        match_ranks(spec, shapes)
    except TensorlabError:
        return False
    return True


def _rank_distance(spec: Spec, shapes: Sequence[Shape]) -> int:
    pairs = zip(spec.operands, shapes, strict=False)
    return sum(abs(len(pattern.axes) - len(shape.sizes)) for pattern, shape in pairs)


def _meaning(binding: Binding) -> list[list[object]]:
    """The operation with its labels numbered, so that their spelling does not matter."""
    number = {label: place for place, label in enumerate(binding.sizes)}
    patterns = [[slot.axis for slot in slots] for slots in binding.matched.operands]
    return [
        [[(number[label], times) for label, times in axis.index.terms] for axis in axes]
        for axes in (*patterns, binding.result_axes)
    ]
