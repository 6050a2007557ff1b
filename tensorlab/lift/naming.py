"""Letters for labels, so that an axis keeps one from line to line, and names for tensors."""

from __future__ import annotations

import itertools
import keyword
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

from tensorlab.common.syntax import IN_NAME
from tensorlab.ir.nest import fresh
from tensorlab.lift.lines import Line
from tensorlab.lift.positions import Label
from tensorlab.lift.terms import (
    Array,
    Joined,
    Read,
    Reduce,
    Scattered,
    free_labels,
    own_labels,
    reads,
    walk,
)

LETTERS = "ijklnmfergsuvwacpqxyz"


def labels_on(line: Line) -> list[Label]:
    """Those of the left side first."""
    return [*line.labels, *(x for part in walk(line.term) for x in own_labels(part))]


def cells_on(line: Line) -> list[Read]:
    """All that it reads, and then what it writes."""
    added = [Read(line.array, line.term.indices)] if isinstance(line.term, Scattered) else []
    return [*reads(line.term), *added, Read(line.array, line.axes)]


class Axes:
    """Labels that run along the same axis of a tensor are one, unless a line needs both."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self.parent: dict[Label, Label] = {}
        self.apart: dict[Label, set[Label]] = defaultdict(set)
        self.digits: dict[Label, Hashable] = {}  # of a label in a group, which place it has there
        along: dict[Hashable, list[Label]] = defaultdict(list)
        for line in lines:
            inner = (x for x in walk(line.term) if isinstance(x, Reduce | Scattered))
            scopes = [
                line.labels,
                *([*x.labels, *free_labels(x)] for x in inner if isinstance(x, Reduce)),
            ]
            scopes += [[*line.term.labels]] if isinstance(line.term, Scattered) else []
            for one, other in (
                pair for scope in scopes for pair in itertools.permutations(scope, 2)
            ):
                self.apart[one].add(other)
            for cell in cells_on(line):
                for axis, (index, size) in enumerate(
                    zip(cell.indices, cell.array.shape, strict=True)
                ):
                    group = index.group(size)
                    for n, label in enumerate(group):
                        earlier = along[cell.array, axis, n, *(x.size for x in group)]
                        if group[1:]:
                            self.digits[label] = n, *(x.size for x in group)
                        if not any(self.join(x, label) for x in earlier):
                            earlier.append(label)
                        if not (label.hint or group[1:]) and cell.array.labels:
                            label.hint, label.typed = cell.array.labels[axis], cell.array.typed

    def root(self, label: Label) -> Label:
        while label in self.parent:
            label = self.parent[label]
        return label

    def join(self, earlier: Label, label: Label) -> bool:
        one, other = self.root(earlier), self.root(label)
        if one is not other:
            if any(self.root(x) is one for x in self.apart[other]):
                return False
            self.parent[other] = one
            self.apart[one] |= self.apart[other]
        return True


def letters(lines: Sequence[Line]) -> dict[Label, str]:
    """The user's own letters come first. Layers that one line of Python made get the same ones."""
    axes = Axes(lines)
    members: dict[Label, list[Label]] = defaultdict(list)
    beside: dict[Label, set[Label]] = defaultdict(set)
    origin: dict[Label, Hashable] = {}
    pieces = {
        x: y.term.along.label for y in lines if isinstance(y.term, Joined) for x in y.term.labels
    }
    for line in lines:
        read = (label for cell in reads(line.term) for label in free_labels(cell))
        own = [label for label in dict.fromkeys((*read, *labels_on(line))) if label not in pieces]
        for n, label in enumerate(own):
            members[root := axes.root(label)].append(label)
            beside[root].update(map(axes.root, own))
            origin.setdefault(root, (line.array.place or line, n, label.size))
    _hint_dot_products(lines)
    chosen: dict[Label, str] = {}
    sizes: dict[str, set[int]] = defaultdict(set)
    by_origin: dict[Hashable, str] = {}

    def origins(root: Label) -> list[Hashable]:
        return [origin[root], *(axes.digits[x] for x in members[root] if x in axes.digits)]

    def hints(root: Label) -> Iterator[str]:
        yield from (x.hint for x in members[root] if x.typed and x.hint)
        yield from (x.hint for x in members[root] if x.hint and sizes[x.hint] <= {root.size, 1})

    def others(root: Label) -> Iterator[str]:
        yield from (by_origin[x] for x in origins(root) if x in by_origin)
        yield from (x for x in LETTERS if not sizes[x])
        yield from (x for x in LETTERS if root.size in sizes[x])
        yield from LETTERS
        yield from (f"i{n}" for n in itertools.count(2))

    typed_first = sorted(members, key=lambda root: not any(x.typed for x in members[root]))
    for choices, roots in (hints, typed_first), (others, list(members)):
        for root in (x for x in roots if x not in chosen):
            taken = {chosen.get(other) for other in beside[root]}
            if letter := next((x for x in map(identifier, choices(root)) if x not in taken), None):
                chosen[root] = letter
                sizes[letter].add(root.size)
                by_origin |= {x: letter for x in origins(root) if x not in by_origin}
    named = {label: chosen[root] for root, own in members.items() for label in own}
    return named | {piece: named[whole] for piece, whole in pieces.items() if whole}


def _hint_dot_products(lines: Sequence[Line]) -> None:
    """Rows that are compared with rows share d, as in `id,jd->ij`."""
    for line in (x for x in lines if len(x.labels) > 1):
        for total in (x for x in walk(line.term) if isinstance(x, Reduce) and len(x.labels) == 1):
            (label,), cells = total.labels, reads(total)
            rows = all(x.indices[1:] and x.indices[-1].label is label for x in cells)
            label.hint = label.hint or "d" * (rows and len(cells) > 1)


def identifier(text: str) -> str:
    """As the notation reads it. The parts of `layer.0.weight` are joined by `_`."""
    name = re.sub(rf"(?s)(?!{IN_NAME}).", "_", unicodedata.normalize("NFKC", text))
    name = name if name[:1].isalpha() or name[:1] == "_" else f"_{name}"
    return name + "_" * (keyword.iskeyword(name) or name in ("pi", "inf"))


def names(inputs: Sequence[Array], made: Sequence[Array]) -> dict[Array, str]:
    """Of an array's names, the one that fewest others have. The last that is made is the result."""
    wishes = {x: [x.role] if x.kind == "given" else x.names or [x.role] for x in inputs}
    wishes |= {x: x.passed_as[:1] for x in inputs if x.passed_as and re.fullmatch("[A-Z]", x.role)}
    wishes |= {x: x.names or ["y"] for x in made[-1:]}
    wishes |= {x: [*x.names, *filter(None, [x.role])] or ["tmp"] for x in made[:-1]}
    shared = Counter(name for own in wishes.values() for name in own)
    chosen: dict[Array, str] = {}
    taken: set[str] = set()
    for array in sorted((*inputs, *made), key=lambda x: (x.kind != "given", not x.names)):
        name = identifier(min(wishes[array], key=shared.__getitem__))
        if name in taken and name[-1].isdecimal():
            name = next(x for n in itertools.count(2) if (x := f"{name}_{n}") not in taken)
        chosen[array] = fresh(name, taken)
        taken.add(chosen[array])
    return chosen
