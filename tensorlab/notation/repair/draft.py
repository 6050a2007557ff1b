"""A Draft: a spec as lists of axes, which need not be valid and is cheap to edit."""

import functools
import re
import string
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from tensorlab.notation.calls import as_words
from tensorlab.notation.spec import Spelling

Pattern = tuple[str, ...]  # the text of each axis; in rows, the marks between rows as well
ROW_MARKS = ("|", "->")
LETTER, WORD = r"[^\W\d]", r"[^\W\d]\w*"


class Draft(NamedTuple):
    operands: tuple[Pattern, ...]
    result: Pattern | None  # None if there is no arrow

    def with_operand(self, position: int, *patterns: Pattern) -> "Draft":
        """With one operand's pattern replaced by any number of others."""
        before, after = self.operands[:position], self.operands[position + 1 :]
        return Draft((*before, *patterns, *after), self.result)


Edits = Iterator[tuple[float, Draft]]  # each with its cost, which is 1 for an ordinary slip


@dataclass(frozen=True)
class Style:
    """How the user wrote the spec, so that a repair looks like it."""

    spelling: Spelling
    words: bool  # a label can be longer than one letter
    comma: str = ","
    arrow: str = "->"
    names: tuple[str, ...] = ()  # in a formula, of each factor and then of the result

    @property
    def label(self) -> str:
        """A regular expression for one label."""
        return WORD if self.words else LETTER

    def labels(self, axis: str) -> tuple[str, ...]:
        return _labels(axis, self.label)

    def labels_in(self, draft: Draft) -> list[str]:
        axes = chain(*draft.operands, draft.result or ())
        return list(dict.fromkeys(label for axis in axes for label in self.labels(axis)))

    def stored(self, pattern: Pattern) -> Pattern:
        """The axes in the order of the array's, which in rows is batch, output, input."""
        if self.spelling != "rows":
            return pattern
        batch = pattern.index("|") if "|" in pattern else 0
        arrow = max(batch, pattern.index("->") if "->" in pattern else 0)
        axes = pattern[:batch] + pattern[arrow:] + pattern[batch:arrow]
        return tuple(axis for axis in axes if axis not in ROW_MARKS)

    def result_of(self, draft: Draft) -> Pattern:
        """Where none was written: the dots, and the labels that appear once."""
        if draft.result is not None:
            return draft.result
        axes = [axis for pattern in draft.operands for axis in pattern]
        labels = [label for axis in axes for label in self.labels(axis)]
        once = [label for label, times in Counter(labels).items() if times == 1]
        once = sorted(once) if self.spelling == "letters" else once
        return (*["..."] * ("..." in axes), *once)

    def write(self, draft: Draft) -> str:
        if self.spelling == "letters" and draft.result is None:
            return self.comma.join(map("".join, draft.operands))
        *operands, result = map(self._pattern, (*draft.operands, self.result_of(draft)))
        if self.spelling == "formula":
            factors = map("{}[{}]".format, self.names, operands)
            return f"{self.names[-1]}[{result}] {self.arrow} {' * '.join(factors)}"
        text = f"{self.comma.join(operands)}{self.arrow}{result}".strip()
        unmarked = self.spelling == "words" and not re.search(r"[\w.] [\w.]", text)
        return as_words(text) if unmarked else text

    def _pattern(self, axes: Pattern) -> str:
        if self.spelling == "rows" and self.words:
            return re.sub(r"(?:, )?(\||->)(?:, )?", r" \1 ", ", ".join(axes)).strip()
        return {"words": " ", "formula": self.comma}.get(self.spelling, "").join(axes)


def inserted(pattern: Pattern, place: int, axis: str) -> Pattern:
    return (*pattern[:place], axis, *pattern[place:])


def without(pattern: Pattern, axis: str) -> Pattern:
    return tuple(other for other in pattern if other != axis)


def new_labels(labels: list[str], number: int, first: str = "") -> list[str]:
    """Unused labels, going on through the alphabet from the last letter in use."""
    start = max((string.ascii_lowercase.find(x) for x in labels if len(x) == 1), default=7) + 1
    names = (first, *string.ascii_lowercase[start:], *string.ascii_letters, *"αβγδεζηθ")
    return [name for name in dict.fromkeys(names) if name and name not in labels][:number]


@functools.lru_cache(maxsize=4096)
def _labels(axis: str, label: str) -> tuple[str, ...]:
    return () if axis.startswith("..") else tuple(re.findall(label, axis))
