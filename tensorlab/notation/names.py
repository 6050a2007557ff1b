"""Names for the tensors and labels of a spec that gives none."""

import string
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, repeat

from tensorlab.common.errors import Span
from tensorlab.ir.nest import reserve
from tensorlab.notation.spec import Axis, Pattern, Spec, Spelling

AxesByRow = tuple[tuple[Axis, ...], ...]


def named_spec(
    text: str,
    spelling: Spelling,
    patterns: Sequence[tuple[AxesByRow, Span]],
    implicit: bool = False,
) -> Spec:
    """A Spec whose operands are A, B, ... and whose result has the next letter."""
    axes = (axis for rows, _ in patterns for row in rows for axis in row)
    labels = {label for axis in axes for label in axis.index.labels}
    names = [letter for letter in string.ascii_uppercase if letter not in labels]
    if len(names) < len(patterns):
        names = [f"A{number}" for number in range(len(patterns) - 1)] + ["C"]
    *operands, result = (Pattern(name, *part) for name, part in zip(names, patterns, strict=False))
    return Spec(text, spelling, tuple(operands), result, implicit)


def rename(spec: Spec, names: Sequence[str | None]) -> Spec:
    """The spec with these names for its operands and then its result. A formula keeps its own."""
    if spec.spelling == "formula" or not any(names):
        return spec
    taken: set[str] = set()
    patterns = []
    for pattern, name in zip(spec.patterns, chain(names, repeat(None)), strict=False):
        patterns.append(replace(pattern, name=reserve(name or pattern.name, taken)))
    return replace(spec, operands=tuple(patterns[:-1]), result=patterns[-1])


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
