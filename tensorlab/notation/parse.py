"""Text and shapes become a Binding: `read` parses each way that it can, and keeps one that fits."""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from tensorlab.common.errors import Note, TensorlabError
from tensorlab.notation.arrows import parse_arrow
from tensorlab.notation.bind import Binding, bind
from tensorlab.notation.example_shapes import example_shapes
from tensorlab.notation.formula import parse_formula
from tensorlab.notation.limits import within_limits
from tensorlab.notation.names import rename
from tensorlab.notation.ranks import match_ranks
from tensorlab.notation.rows import parse_rows
from tensorlab.notation.spec import Pattern, Shape, Spec
from tensorlab.notation.text import clean

_SPACED_LABELS = re.compile(r"[^\s,+*.>-] [^\s,+*.>-]")
_SPACED_DOTS = re.compile(r"\.\.\. \w|\w \.\.\.")
_NUMBER_ALONE = re.compile(r"[. ]*[0-9]? ?-> ?[0-9]+")
_LONG_WORD = re.compile(r"\w\w\w|\w\d")
_SYMBOLS = re.compile(r"(?:[a-zA-Z,.\u00c0-\U0010ffff]|->)*")  # those of opt_einsum.get_symbol


def readings(text: str) -> tuple[Spec, ...]:
    """Every Spec that the text can be. With spaces between labels: words, then letters."""
    text = clean(text)
    return (_short_readings if len(text) <= 1000 else _long_readings)(text)


def _readings(text: str) -> tuple[Spec, ...]:
    if "=>" in text:
        return (within_limits(parse_rows(text)),)
    if "[" in text:
        return (within_limits(parse_formula(text)),)
    spaced = "(" in text or bool(_SPACED_LABELS.search(text))
    if not (spaced or _SPACED_DOTS.search(text) or _NUMBER_ALONE.fullmatch(text)):
        return (within_limits(parse_arrow(text, False, digits=_has_digit_labels(text))),)
    specs: list[Spec] = []
    errors: list[TensorlabError] = []
    for words in True, False:
        try:
            digits = bool(errors) and _has_digit_labels(text) and not re.search(r"[^\W\d]", text)
            specs.append(within_limits(parse_arrow(text, words, digits)))
        except TensorlabError as error:
            if words and not error.spans:  # too large as words, and letters are no fewer
                raise
            errors.append(error)
    if not specs:
        raise errors[0 if "->" in text else 1]
    if _axes(specs[0]) != _axes(specs[-1]):
        return tuple(specs)
    return (specs[0 if spaced else -1],)


def _has_digit_labels(text: str) -> bool:
    """As in JAX. Beside arithmetic or a group, a digit is a number."""
    return bool(re.search("[0-9]", text.partition(">")[0])) and not re.search("[+*(]", text)


def _last_resorts(text: str) -> Iterator[Spec]:
    """Readings that count only where the usual ones fail.

    opt_einsum hands out any character as a label, even one such as `×` that cleaning would
    change. And in einops, `batch -> batch` has one axis.
    """
    if not text.isascii() and re.search(",|->", text) and _SYMBOLS.fullmatch(text):
        with suppress(TensorlabError):
            yield within_limits(parse_arrow(text, False, symbols=True))
    elif " ->" in (plain := clean(text)) and _LONG_WORD.search(plain):
        with suppress(TensorlabError):
            yield within_limits(parse_arrow(plain, True))


# A Spec takes some hundreds of bytes for each character, so few long ones are kept.
_short_readings, _long_readings = (functools.lru_cache(size)(_readings) for size in (1024, 4))


def read(
    text: str,
    shapes: Sequence[Shape],
    sizes: Mapping[str, int] | None = None,
    names: Sequence[str | None] = (),
) -> Binding:
    """The spec bound to these shapes. Where it has two readings, the operands' ranks choose."""
    try:
        return _chosen([rename(spec, names) for spec in readings(text)], shapes, sizes)
    except TensorlabError:
        for spec in _last_resorts(text) if isinstance(text, str) else ():
            if spec.spelling == "letters" and _ranks_fit(spec, shapes):
                return bind(rename(spec, names), shapes, sizes)
            with suppress(TensorlabError):
                return bind(rename(spec, names), shapes, sizes)
        raise


def _chosen(specs: list[Spec], shapes: Sequence[Shape], sizes: Mapping[str, int] | None) -> Binding:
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

    try:
        first, *others = readings(text)
    except TensorlabError:
        # With no operands to tell, a sign that is there once is a slip, as in `ij×jk->ik`.
        for spec in _last_resorts(text) if isinstance(text, str) else ():
            if spec.spelling == "letters" and all(
                x.isalpha() or text.count(x) > 1 for x in spec.labels
            ):
                return bound(spec)
        raise
    try:
        return bound(first)
    except TensorlabError:
        # In `i j, j k -> ik`, only the result is not words. `... ij -> ... ji` is letters.
        only_dots = not _SPACED_LABELS.search(first.text)
        if others and (only_dots or _axes(others[0])[:-1] == _axes(first)[:-1]):
            return bound(others[0])
        raise


def _axes(spec: Spec) -> list[Pattern]:
    return [replace(pattern, name="") for pattern in spec.patterns]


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
        for axes in (*patterns, binding.matched.result_axes)
    ]
