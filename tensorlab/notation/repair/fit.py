"""A quick verdict on a draft. It reads labels only, so the best drafts are read in full later."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from tensorlab.notation.repair.draft import Draft, Pattern, Style

Sizes = tuple[int, ...]
# Mending a fault of one kind may uncover several of the next, and is progress all the same.
WRONG_COUNT, WRONG_RANK, WRONG_LABEL = 10_000, 20, 1


@dataclass
class Fit:
    faults: int = 0
    stretched: int = 0
    sizes: dict[str, int] = field(default_factory=dict)  # as the first operand to have one says
    misranked: dict[int, int] = field(default_factory=dict)  # operand: axes that its pattern lacks
    disputed: set[str] = field(default_factory=set)  # axes with two sizes
    unknown: list[str] = field(default_factory=list)  # labels that are in the result alone


@dataclass(frozen=True)
class Target:
    """What a repair must fit."""

    style: Style
    shapes: Sequence[Sizes] | None  # one for each pattern; None if there are no operands
    given: Mapping[str, int]

    def fit(self, draft: Draft) -> Fit:
        if self.shapes is not None and len(self.shapes) != len(draft.operands):
            return Fit(WRONG_COUNT * abs(len(self.shapes) - len(draft.operands)))
        fit = self.fit_operands(draft.operands, self.shapes or ())
        labels = self.style.labels
        read = {x for pattern in draft.operands for axis in pattern for x in labels(axis)}
        placed = (label for axis in draft.result or () for label in labels(axis))
        fit.unknown = [label for label in placed if label not in read and label not in self.given]
        fit.faults += WRONG_LABEL * len(fit.unknown)
        return fit

    def fit_operands(self, patterns: Sequence[Pattern], shapes: Sequence[Sizes]) -> Fit:
        fit = Fit(sizes=dict(self.given))
        for position, (pattern, shape) in enumerate(zip(patterns, shapes, strict=False)):
            axes = _spread(self.style.stored(pattern), shape)
            ambiguous = pattern.count("...") > 1 and self.style.spelling != "rows"
            if lacking := -len(pattern) if ambiguous else len(shape) - len(axes):
                fit.misranked[position] = lacking
                fit.faults += WRONG_RANK * abs(lacking)
                continue
            for axis, size in zip(axes, shape, strict=True):
                known = fit.sizes.setdefault(axis, size)
                if known == size or not (axis.isalnum() or axis[0] == "." or "_" in axis[1:]):
                    continue
                if 1 in (known, size) and axes.count(axis) == 1:
                    fit.sizes[axis] = known * size
                    fit.stretched += axis[0] != "."
                else:
                    fit.disputed.add(axis)
                    fit.faults += WRONG_LABEL
        return fit

    def oddness(self, draft: Draft, fit: Fit) -> float:
        """How unlike the specs that people mean it is, on the scale of one edit."""
        *operands, result = (
            [label for axis in pattern for label in self.style.labels(axis)]
            for pattern in (*draft.operands, self.style.result_of(draft))
        )
        readers = Counter(label for labels in operands for label in labels)
        lone = sum(times == 1 and label not in result for label, times in readers.items())
        diagonals = sum(len(labels) - len(set(labels)) for labels in operands)
        several = len(operands) > 1
        pairs = {pair for labels in (*operands, result) for pair in combinations(labels[:8], 2)}
        crossed = sum(one < other and (other, one) in pairs for one, other in pairs)
        dotted = any("..." in pattern for pattern in draft.operands)
        lost_dots = dotted != ("..." in self.style.result_of(draft))
        apart = sum(several and all(readers[x] == 1 for x in labels) for labels in operands)
        return (
            lone * (0.9 if several else 0.1)
            + diagonals * 0.8
            + (len(result) - len(set(result))) * 1.5
            + fit.stretched * 0.8
            + apart * 0.1
            + min(crossed, 10) * 0.02
            + lost_dots * 0.9
            + (several and readers.keys() == set(result)) * 0.2  # nothing is summed
        )


def _spread(axes: Pattern, shape: Sizes) -> Pattern:
    """With the dots replaced by as many axes as they stand for, numbered from the right."""
    named = tuple(axis for axis in axes if axis[0] != ".")
    if len(named) == len(axes):
        return axes
    first = next(n for n, axis in enumerate(axes) if axis[0] == ".")
    spare = (f"{axes[first]}{n}" for n in range(len(shape) - len(named), 0, -1))
    return (*named[:first], *spare, *named[first:])
