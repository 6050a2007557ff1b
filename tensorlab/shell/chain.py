"""Lines typed one after another make a program: each with the earlier lines that it reads.

A line with `:=` is an assignment, so it remembers the values that it was computed from. A line with
`=` only defines its name, so it follows the variables. Python can change those at any time.
"""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tensorlab.call.bind_call import values_of
from tensorlab.common.phrases import few
from tensorlab.explore.typed_line import is_operand, shape_of
from tensorlab.ir.nest import fresh
from tensorlab.notation.program.scopes import Scoped, scoped, unprimed
from tensorlab.notation.program.syntax import clean_lines, parse_program
from tensorlab.notation.text import edited
from tensorlab.runtime.interop import is_a

_numbers = itertools.count()


@dataclass(frozen=True)
class Source:
    """One line of a program, with its comments."""

    text: str
    line: Scoped

    @staticmethod
    def of(text: str) -> Source:
        return Source(text, scoped(text, parse_program(text)[0]))

    @property
    def name(self) -> str:
        return self.line.statement.written.text

    @property
    def assigns(self) -> bool:
        statement = self.line.statement
        return ":=" in self.text[statement.target.span[1] : statement.value.span[0]]

    @property
    def ranks(self) -> dict[str, int]:
        """The tensors that it needs, with their numbers of axes. `+=` needs its own."""
        statement = self.line.statement
        reads = [statement.written] * statement.adds + self.line.reads
        return {read.text: len(read.parts) for read in reads}

    def with_sizes(self, sizes: Mapping[str, int]) -> Source:
        """With `for h < 2` for each of these sizes that the line's tensors do not give it."""
        statement, reads = self.line.statement, self.line.reads
        plain = (x for read in reads for x in read.parts if x.kind == "label")
        scatters = (x for x in statement.written.walk() if x in reads)
        own = {unprimed(x) for x in self.line.labels} | {x.text for x in scatters}
        own -= {unprimed(x.text) for x in plain} | statement.sizes.keys()
        if not (bounds := ", ".join(f"{x} < {n}" for x, n in sizes.items() if x in own)):
            return self
        end, lead = statement.span[1], ", " if statement.sizes else "  for "
        return Source.of(edited(self.text, ((end, end), lead + bounds)))

    def renamed(self, written: str, reads: Mapping[str, str]) -> str:
        names = {x: reads[x.text] for x in self.line.reads} | {self.line.statement.written: written}
        changes = (((x.span[0], x.span[0] + len(x.text)), name) for x, name in names.items())
        return edited(self.text, *changes)


def sources(program: str) -> list[Source]:
    """A comment goes with the line that it ends, or else with the next."""
    text, found, start = clean_lines(program), [], 0
    for statement in parse_program(text):
        scoped(text, statement)  # so that an error points into the whole text
        end = statement.span[1]
        rest = text[end:].partition("\n")[0]
        end += len(rest) if rest.lstrip("; ").startswith("#") else 0
        found.append(Source.of(text[start:end].lstrip("; \n")))
        start = end
    return found


@dataclass(eq=False)
class Version:
    """One meaning that a name has had: an input, or the result of a line."""

    name: str
    source: Source | None = None
    reads: Mapping[str, Version] = field(default_factory=dict)
    value: object = None  # None if it is made up, or only defined
    digest: object = None  # of the value's contents, when they were first seen
    variable: object = None  # what the name meant to Python then
    shape: tuple[int, ...] | None = None  # of a made-up input
    typed: bool = False  # the user chose that shape, or gave the value after the line
    number: int = field(default_factory=_numbers.__next__)


def upstream(
    roots: Iterable[Version], stops: Callable[[Version], bool] = lambda _: False
) -> list[Version]:
    """The versions that lead to these: inputs, and then lines in the order of their entry."""
    found, waiting = set[Version](), list(roots)
    while waiting:
        if (version := waiting.pop()) not in found:
            found.add(version)
            waiting += () if stops(version) else version.reads.values()
    return sorted(found, key=lambda x: (x.source is not None, x.number))


def digest(value: object) -> object:
    """It differs once an array has been changed in place."""
    if is_a(value, "dask.array", "Array"):
        return getattr(value, "name", None)
    array = np.asarray(values_of(value), order="C")
    cells = repr(array.tolist()).encode() if array.dtype.hasobject else array.ravel().view("B").data
    return array.shape, array.dtype, zlib.crc32(cells)


@dataclass(frozen=True)
class Written:
    """A chain as the text of one program."""

    text: str
    inputs: dict[str, Version]
    lines: tuple[Source, ...]  # as they were typed
    remarks: tuple[str, ...]  # on each way in which the text differs from that


class Chain:
    """What each name means at the prompt."""

    def __init__(self) -> None:
        self.latest: dict[str, Version] = {}
        self.outdated: set[int] = set()  # the numbers of the versions that Python has replaced
        self.example: set[Version] = set()  # from the gallery's last entry

    @property
    def written(self) -> set[str]:
        return {name for name, version in self.latest.items() if version.source}


class Reading:
    """One look at the chain and the variables. The chain changes only in `keep`.

    While a line is being typed, no array's contents are looked at.
    """

    def __init__(self, chain: Chain, variables: Mapping[str, object], typing: bool = False) -> None:
        self.chain, self.variables, self.typing = chain, variables, typing
        self.latest, self.outdated = dict(chain.latest), set(chain.outdated)
        self._intact: dict[Version, bool] = {}

    def keep(self) -> None:
        self.chain.latest, self.chain.outdated = self.latest, self.outdated

    def keep_as_example(self) -> None:
        """An example's names are not the user's, so they hide no variable and go with the next."""
        own = {x: v for x, v in self.chain.latest.items() if v not in self.chain.example}
        lent = {x: v for x, v in self.latest.items() if v is not self.chain.latest.get(x)}
        lent = {x: v for x, v in lent.items() if v.value is not None or not is_operand(v.variable)}
        self.chain.latest, self.chain.outdated = own | lent, self.outdated
        self.chain.example = set(lent.values())

    def given(self, name: str, value: object, typed: bool = False) -> Version:
        """A new input: an array, a shape, or None for one to make up."""
        version = Version(name, variable=self.variables.get(name), typed=typed)
        if isinstance(value, tuple):
            version.shape, version.typed = value, True
        elif value is not None:
            self.hold(version, value)
        # What follows a line hides no variable, and only a shape there is for later lines too.
        if not typed or (version.value is None and not is_operand(version.variable)):
            self.latest[name] = version
        return version

    def hold(self, version: Version, value: object) -> None:
        version.value, version.digest = value, None if self.typing else digest(value)
        self._intact[version] = True

    def meaning(self, name: str) -> Version | None:
        """The name's last line or input, unless Python has since given it a value."""
        version, value = self.latest.get(name), self.variables.get(name)
        if version and not self.is_changed(version):
            return version
        if version:
            self.outdated.add(self.latest.pop(name).number)
        return self.given(name, value) if is_operand(value) else None

    def add(self, source: Source, reads: Mapping[str, Version]) -> Version:
        if (old := self.latest.get(source.name)) and self.is_changed(old):
            self.outdated.add(old.number)
        version = Version(source.name, source, reads, variable=self.variables.get(source.name))
        self.latest[source.name] = version
        return version

    def is_intact(self, version: Version) -> bool:
        if version.value is not None and not self.typing and version not in self._intact:
            self._intact[version] = digest(version.value) == version.digest
        return self._intact.get(version, True)

    def is_latest(self, version: Version) -> bool:
        return version.name in self.latest and self.latest[version.name].number == version.number

    def is_changed(self, version: Version) -> bool:
        """Whether Python has rebound the name or written to the array, while it meant this."""
        if not self.is_latest(version):
            return version.number in self.outdated
        rebound = self.variables.get(version.name) is not version.variable
        return rebound or not self.is_intact(version)

    def followed(self, roots: Sequence[Version]) -> list[Version]:
        """These lines, and the definitions that they read, on the variables as they are now."""
        now: dict[Version, Version] = {}
        own = set(roots)
        for old in upstream(roots, lambda x: x.value is not None and x not in own):
            if old is not roots[-1] and self.is_changed(old):
                now[old] = self.meaning(old.name) or old
            elif old.value is not None and old not in own:
                now[old] = old
            else:
                reads = {name: now[read] for name, read in old.reads.items()}
                same = reads == old.reads and all(map(self.is_intact, reads.values()))
                now[old] = old if same else replace(old, reads=reads, value=None)
        return [now[root] for root in roots if now[root].source]

    def written(self, roots: Sequence[Version], whole: bool = True) -> Written:
        """The program that ends in these lines. Unless `whole`, it starts from known values."""
        lost: dict[Version, str] = {}  # the array that has changed under each
        ends: dict[Version, str] = {}
        for x in upstream(roots) if whole else ():
            cause = next((lost[read] for read in x.reads.values() if read in lost), "")
            if cause and x.value is not None and x not in roots:
                ends[x] = cause
            if cause := cause if x.value is None else x.name * (not self.is_intact(x)):
                lost[x] = cause

        def is_input(x: Version) -> bool:
            return not x.source or x in ends or not (whole or x.value is None or x in roots)

        versions = upstream(roots, is_input)
        lines = {x: x.source for x in versions if x.source and not is_input(x)}
        names = self._names([x for x in versions if x not in lines], lines)
        texts = []
        for version, source in lines.items():
            reads = {name: names[read] for name, read in version.reads.items()}
            if source.line.statement.adds and (base := version.reads[version.name]) not in lines:
                texts.append(_copy(names[version], names[base], base, source))
                reads[version.name] = names[version]
            texts.append(source.renamed(names[version], reads))
        remarks = [
            f"{ends[x]} has changed since {x.name} was computed, so the chain starts at {x.name}."
            for x in versions
            if x in ends
        ]
        if older := {name: x.name for x, name in reversed(names.items()) if name != x.name}:
            are = "are earlier values" if len(older) > 1 else "is an earlier value"
            remarks.append(f"{few(older)} {are} of {few(dict.fromkeys(older.values()))}.")
        inputs = {names[x]: x for x in versions if x not in lines}
        if assigned := [names[x] for x in lines if lines[x].assigns and names[x] in inputs]:
            remarks.append(f"As an input, {few(dict.fromkeys(assigned))} is what it was before.")
        return Written("\n".join(texts), inputs, tuple(lines.values()), tuple(remarks))

    def _names(self, inputs: Sequence[Version], lines: dict[Version, Source]) -> dict[Version, str]:
        """A program writes a name once, so a version that is not the name's latest gets another."""
        names: dict[Version, str] = {}
        taken = {x.name for x in (*inputs, *lines)} | set(self.variables)
        first: dict[str, int] = {}  # the number of the line that begins to write each name

        def other(version: Version) -> str:
            taken.add(name := fresh(f"{version.name}_old", taken))
            return name

        for version, source in reversed(lines.items()):
            if version not in names:
                current = self.is_latest(version) and not self.is_changed(version)
                own = not names or (current and version.name not in first)
                names[version] = version.name if own else other(version)
            first[names[version]] = version.number
            if source.line.statement.adds and (base := version.reads[version.name]) in lines:
                names[base] = names[version]
        last_read = {read: line.number for line in lines for read in line.reads.values()}
        kept: set[str] = set()
        for version in sorted(inputs, key=lambda x: -x.number):
            if version.name in first:  # as in x[i] := 2 * x[i]
                own = last_read[version] <= first[version.name]
            else:
                variable = version.value is not None and not version.typed
                own = not variable or (self.is_latest(version) and not self.is_changed(version))
            names[version] = version.name if own and version.name not in kept else other(version)
            kept.add(names[version])
        return names


def _copy(name: str, old: str, base: Version, source: Source) -> str:
    """`+=` adds to a tensor that a line wrote, so an input is copied first."""
    rank = source.ranks[base.name] if base.value is None else len(shape_of(base.value))
    labels = ",".join("ijklmn"[:rank] if rank <= 6 else (f"i{n}" for n in range(rank)))
    return f"{name}[{labels}] = {old}[{labels}]"
