"""A line becomes text, which is then read back to see that every label gets its size."""

from __future__ import annotations

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from tensorlab.common.errors import TensorlabError
from tensorlab.ir.dtypes import POSITION, working
from tensorlab.ir.expression import Const, Op, Variable
from tensorlab.ir.index import Index
from tensorlab.ir.operators import CASTS, OPERATORS
from tensorlab.lift.algebra import factors, is_number
from tensorlab.lift.lines import Line
from tensorlab.lift.naming import cells_on, labels_on
from tensorlab.lift.positions import Atom, Division, Label, Position
from tensorlab.lift.terms import (
    BOOL,
    Array,
    Call,
    Joined,
    LookedUp,
    Read,
    Reduce,
    Scattered,
    Term,
    free_labels,
    walk,
)
from tensorlab.notation.program import phrasing
from tensorlab.notation.program.extents import extents
from tensorlab.notation.program.phrasing import ATOM, SUM, Phrase, called
from tensorlab.notation.program.scopes import scoped, unprimed
from tensorlab.notation.program.syntax import parse_program

# How far out a term is: the whole right side, one term of it, or where a sum needs its word.
Depth = Literal["side", "term", "inside"]


class Writer:
    """For one line. A program converts its inputs to `dtype`, all but those that are `kept`."""

    def __init__(
        self,
        line: Line,
        names: Mapping[Array, str],
        letters: Mapping[Label, str],
        dtype: np.dtype,
        kept: Container[Array],
    ) -> None:
        self.line, self.names, self.letters = line, names, letters
        self.dtype, self.kept = dtype, kept
        self.pieces = line.term.labels if isinstance(line.term, Joined) else ()
        self.left = line.labels
        self.in_index = False

    def texts(self, alone: bool = False, cast: bool = False) -> list[str]:
        """One, but two for a scatter. `alone` is for the only line, and `cast` converts it."""
        line, term = self.line, self.line.term
        left = self.cell(Read(line.array, line.axes)).text
        if isinstance(term, Scattered):
            return self.scatter(left, term)
        cast = cast or (self.is_whole(term) and _counts(term))  # its readers take it for a float
        right = self.phrase(term, "inside" if cast else "side")
        if alone and isinstance(term, Reduce) and term.kind == "sum" and not cast:
            right = self.implied(term, right)
        if cast:
            dtype = line.array.dtype
            right = (
                Phrase(f"{right.within(SUM).text} != 0")
                if dtype == BOOL
                else called(working(dtype).name, right)
            )
        return [self.sized(f"{left} = {right}", labels_on(line), cells_on(line)[:-1])]

    def scatter(self, left: str, term: Scattered) -> list[str]:
        array, start = self.line.array, self.phrase(term.start)
        if isinstance(term.start, Const) and array.dtype.kind in "iu" and array.dtype != self.dtype:
            start = called(array.dtype.name, start)
        first = Line(array, self.line.axes, term.start)
        texts = [self.sized(f"{left} = {start}", labels_on(first), cells_on(first)[:-1])]
        target = Read(array, term.indices)
        self.left = list(free_labels(target))
        summed = tuple(label for label in term.labels if label not in self.left)
        added = Reduce("sum", summed, term.added) if summed else term.added
        second = Line(array, tuple(x.position for x in self.left), added)
        text, cells = f"{self.cell(target).text} += {self.phrase(added)}", cells_on(self.line)[:-1]
        table = term.indices[0].atom if term.indices else None
        source = table.value if isinstance(table, LookedUp) else None
        fills = all(x.group(n) for x, n in zip(term.indices[1:], array.shape[1:], strict=True))
        if (
            is_number(term.start, 0)
            and isinstance(source, Read)
            and fills
            and array.dtype.kind == "f"
        ):
            rows = {self.names[source.array]: array.shape[0]}
            if rows.keys().isdisjoint(self.letters[x] for x in labels_on(second)) and self.floats(
                added
            ):
                return [self.sized(text.replace("+=", "=", 1), labels_on(second), cells, rows)]
        return [*texts, self.sized(text, labels_on(second), cells)]

    def floats(self, term: Term) -> bool:
        """Whether it is a float in the program too, where some casts are left out."""
        if isinstance(term, Call) and term.name not in CASTS:
            return any(map(self.floats, term.args))
        return isinstance(term, Read) and term.dtype.kind == "f"

    def is_whole(self, term: Term) -> bool:
        """Whether it is a float that the program takes for a whole number, for lack of a cast."""
        match term:
            case _ if term.dtype.kind != "f":
                return False
            case Const(value):
                return float(value.real).is_integer()
            case Call(name, (value,)) if name in CASTS:
                return value.dtype in (BOOL, POSITION) and not self.converted(value)
            case Call(name, args) if "i" in OPERATORS[name].takes and not _needs_floats(term):
                return all(map(self.is_whole, args[name == "where" :]))
            case Reduce("sum" | "max" | "min", _, body):
                return self.is_whole(body)
        return False

    def sized(
        self,
        text: str,
        labels: Sequence[Label],
        cells: Sequence[Read],
        said: Mapping[str, int] = {},
    ) -> str:
        """With `for i < 5` for each label that the shapes leave open, or would get wrong."""
        wanted = {self.letters[x]: x.size for x in labels if x not in self.pieces}
        shapes = {self.names[x.array]: x.array.shape for x in cells}
        pairs = (
            pair for x in cells if not x.fill for pair in zip(x.indices, x.array.shape, strict=True)
        )
        short = (x.label for x, n in pairs if x.label and x.label.size != n)
        clause, suspects = {**said}, [self.letters[x] for x in short]
        for piece in self.pieces[:1]:
            del wanted[self.letters[piece]]
        line = scoped(whole := text + phrasing.clause(wanted), parse_program(whole)[0])
        while open_ := [x for x in wanted if x not in clause]:
            attempt = replace(line, statement=replace(line.statement, sizes=clause))
            try:
                found = extents(whole, attempt, shapes.__getitem__, {}).sizes
                wrong = [unprimed(x) for x, n in found.items() if wanted.get(unprimed(x), n) != n]
                if not wrong:
                    break
            except TensorlabError as error:
                wrong = list(error.unsized) or suspects
            # A window's own size is the one to give, and so is the number of heads.
            label = min([x for x in wrong if x in open_] or open_, key=wanted.__getitem__)
            clause[label] = wanted[label]
        return text + phrasing.clause(clause)

    def phrase(self, term: Term, depth: Depth = "inside") -> Phrase:
        match term:
            case Const() if term.dtype == BOOL:
                return Phrase("(1 > 0)" if term.value else "(0 > 1)")
            case Const():
                return phrasing.number(term)
            case Position():
                summed = (
                    len(term.terms) == 1 and not term.offset and term.terms[0][0] not in self.left
                )
                return replace(self.position(term, " "), position=summed)
            case Read():
                return self.restored(term)
            case Reduce():
                labels = ",".join(self.letters[label] for label in term.labels)
                flat = "flat_" * ("arg" in term.kind and len(term.labels) > 1)
                body = self.counted(term.body) if term.kind == "sum" else self.phrase(term.body)
                if term.kind == "prod" and self.is_whole(term.body) and _counts(term.body):
                    body = called(working(term.dtype).name, body)
                whole = called(f"{flat}{term.kind}[{labels}]", body)
                implied = (
                    depth != "inside" and term.kind == "sum" and not isinstance(term.body, Read)
                )
                return self.implied(term, whole) if implied else whole
            case Joined():
                return called(
                    f"concat[{self.letters[term.labels[0]]}]", *map(self.phrase, term.pieces)
                )
            case Call() if term.name in CASTS:
                return self.cast(term)
        assert isinstance(term, Call)
        return self.call(term, depth)

    def implied(self, total: Reduce, whole: Phrase) -> Phrase:
        """With no word for the sum, where Einstein's convention says it."""
        body, own = self.phrase(total.body), {self.letters[label] for label in total.labels}
        return body if own <= body.indexing - {self.letters[x] for x in self.left} else whole

    def call(self, term: Call, depth: Depth) -> Phrase:
        depths: list[Depth] = ["inside"] * len(term.args)
        if term.dtype != BOOL and depth == "side" and term.name in ("add", "subtract"):
            depths = ["side", "term"]
        elif term.dtype != BOOL and depth != "inside" and term.name in ("multiply", "divide"):
            left, right = (isinstance(arg, Const) for arg in term.args)
            depths = [
                "term" if right else "inside",
                "term" if left and term.name != "divide" else "inside",
            ]
        elif term.dtype == BOOL and term.name in (
            "add",
            "multiply",
        ):  # (a & b) & c needs no brackets
            term = replace(term, args=tuple(factors(term, term.name)))
            depths = ["inside"] * len(term.args)
        parts = list(map(self.phrase, term.args, depths))
        if _needs_floats(term) and all(map(self.is_whole, term.args)):
            n = int(isinstance(term.args[0], Const)) % len(parts)
            parts[n] = called(working(term.dtype).name, parts[n])
        if (
            term.name in ("multiply", "divide")
            and term.dtype.kind == "f"
            and (scaled := self.scaled(term, parts))
        ):
            return scaled
        first = term.args[0]
        if (
            OPERATORS[term.name].gives == "bool"
            and isinstance(first, Read)
            and self.dtype.kind != "c"
        ):
            parts[0] = self.cell(first)
        args = (x if isinstance(x, Const) else Variable("", x.dtype) for x in term.args)
        return phrasing.operation(Op(term.name, tuple(args)), parts)

    def scaled(self, term: Call, parts: Sequence[Phrase]) -> Phrase | None:
        """`/ sqrt(size(d))`, where the code has only the number that this came to."""
        place = int(isinstance(term.args[1], Const))
        number, other = term.args[place], term.args[1 - place]
        if not isinstance(number, Const) or (term.name, place) == ("divide", 0):
            return None
        if not 1e-3 < (value := number.value.real) < 1e3:
            return None
        root = value if term.name == "divide" else 1 / value
        if (size := round(root**2)) < 2 or not math.isclose(root**2, size, rel_tol=1e-15):
            return None
        summed = other.labels if isinstance(other, Reduce) and other.kind == "sum" else ()
        labels = [f"size({self.letters[x]})" for x in summed if x.size == size]
        if root == round(root) and not (labels and (size >= 16 or len(self.left) > 3)):
            return None  # a half is more often just a half
        divisor = called("sqrt", Phrase(labels[0] if labels else str(size)))
        return replace(parts[1 - place], divisors=(*parts[1 - place].divisors, divisor))

    def converted(self, term: Term) -> bool:
        return isinstance(term, Read) and not term.array.cell and term.array not in self.kept

    def restored(self, read: Read) -> Phrase:
        """An input in its own dtype again, if the program's would compute something else."""
        cell, own = self.cell(read), read.dtype
        if not self.converted(read) or own == self.dtype or own.kind == "c":
            return cell
        cell = called("real", cell) if self.dtype.kind == "c" else cell
        return called(own.name, cell) if own.kind in "iu" else cell

    def cast(self, term: Call) -> Phrase:
        """Left out where the program would convert the value by itself."""
        (value,) = term.args
        if isinstance(value, Read) and self.converted(value):
            cell = self.cell(value)
            if term.dtype == working(self.dtype):
                return cell
            return called(
                term.name,
                called("real", cell) if self.dtype.kind == "c" != term.dtype.kind else cell,
            )
        weak = value.dtype in (BOOL, POSITION) and term.dtype.kind == "f"
        return self.phrase(value) if weak else called(term.name, self.phrase(value))

    def counted(self, term: Term) -> Phrase:
        """A sum counts truth values with no cast."""
        counts = isinstance(term, Call) and term.name == "int64" and term.args[0].dtype == BOOL
        return self.phrase(term.args[0] if isinstance(term, Call) and counts else term)

    def cell(self, read: Read) -> Phrase:
        name, axes, slices = self.names[read.array], [], []
        for index, size in zip(read.indices, read.array.shape, strict=True):
            first, step = index.terms[0] if len(index.terms) == 1 else (None, 0)
            slices.append(":")
            if isinstance(first, Label) and first in self.pieces and not read.fill:
                stop = index.offset + step * (first.size - 1) + (1 if step > 0 else -1)
                ends = (
                    index.offset or "" * (step > 0) or "0" * (step < 0),
                    stop if 0 <= stop < size else "",
                )
                slices[-1] = f"{ends[0]}:{ends[1]}" + f":{step}" * (step != 1)
                index = first.position
            if len(group := index.group(size)) > 1 and not read.fill:
                axes.append(f"({' '.join(self.letters[label] for label in group)})")
            elif isinstance(index.atom, LookedUp) and index.atom.size == size:
                axes.append(str(self.looked_up(index.atom)))
            else:
                axes.append(self.position(index, "").text)
        name += f"[{','.join(slices)}]" * any(x != ":" for x in slices)
        alone = read == self.line.term  # `y = x` would be taken for a slip in a spec
        bare = not (axes or alone or self.in_index or name in self.letters.values())
        text = name if bare else f"{name}[{','.join(axes)}]"
        indexing = frozenset(self.letters[label] for label in free_labels(read))
        if read.fill:
            fill = [self.phrase(read.fill)] * (not is_number(read.fill, 0))
            text = called("pad", Phrase(text), *fill).text
        return Phrase(text, indexing=indexing)

    def looked_up(self, atom: LookedUp) -> Phrase:
        outside, self.in_index = self.in_index, True
        value, self.in_index = self.phrase(atom.value), outside
        return value

    def position(self, position: Position, space: str) -> Phrase:
        def text(atom: Atom) -> str:
            if isinstance(atom, Label):
                return self.letters[atom]
            if isinstance(atom, Division):
                own = f"{self.position(atom.of, space).within(ATOM).text} {atom.sign} {atom.by}"
            else:  # arithmetic must see a position from the end as the one that it stands for
                assert isinstance(atom, LookedUp)
                own = f"{self.looked_up(atom).within(ATOM).text} % {atom.size}"
            return own if position.atom else f"({own})"

        terms = sorted(position.terms, key=lambda term: -abs(term[1]))
        index = Index(tuple((text(atom), times) for atom, times in terms), position.offset)
        return Phrase(index.text(space=space), ATOM if position.label else SUM)


def _counts(term: Term) -> bool:
    """Whether it makes a float of a whole number that can be large."""
    casts = (x for x in walk(term) if isinstance(x, Call) and x.name in CASTS)
    return any(x.args[0].dtype == POSITION for x in casts)


def _needs_floats(term: Call) -> bool:
    """Whether on whole numbers it could overflow, or divide by 0 and give no NaN."""
    match term.name:
        case "floor_divide" | "remainder":
            return not isinstance(term.args[1], Const) or not term.args[1].value
        case "square" | "power":
            return _counts(term.args[0])
        case "multiply":
            huge = (isinstance(x, Const) and abs(x.value) > 2**20 for x in term.args)
            return sum(map(_counts, term.args)) + any(huge) > 1
    return False
