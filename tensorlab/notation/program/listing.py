"""A program's text and its operands' shapes become a Listing: its lines, and their stages."""

from __future__ import annotations

import copy
import difflib
import functools
import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tensorlab.common.errors import Note, Span, TensorlabError, count, series
from tensorlab.common.phrases import few
from tensorlab.ir.dtypes import POSITION, working
from tensorlab.ir.expression import Buffer
from tensorlab.ir.program import Program
from tensorlab.ir.symbolic import Size
from tensorlab.notation.bind import checked_sizes
from tensorlab.notation.formula import is_one_product
from tensorlab.notation.limits import MAX_AXES
from tensorlab.notation.program.extents import extents
from tensorlab.notation.program.habits import respelled
from tensorlab.notation.program.lowering import Lowering, Tensors
from tensorlab.notation.program.scopes import (
    Scoped,
    free_labels,
    repairable,
    scoped,
    terms_of,
    unprimed,
)
from tensorlab.notation.program.syntax import COMPARISONS, Node, clean_lines, parse_program
from tensorlab.notation.text import edited

MOST_REPAIRS = 12  # to try against the shapes, each of which reads the whole program
MOST_TRIED = 200_000  # characters, over all those tries
_ARROW_MISTYPED = re.compile(r"[\w ,.()]*=(?![ .]*\d)(?!.*[\w(]\()[\w ,.()]*")  # as in ij,jk=ik


@dataclass(frozen=True, eq=False)
class Parsed:
    """All that the text says without any shape."""

    text: str
    lines: tuple[Scoped, ...]
    inputs: dict[str, Node]  # in the order of the operands, each with its first read
    positions: frozenset[str]  # the tensors that are used as an index, or that one is made from
    dtypes: dict[str, np.dtype]  # of positions and masks, in case they are given only as shapes

    @property
    def is_complex(self) -> bool:
        """Whether it makes complex numbers, even of real inputs."""
        nodes = (node for line in self.lines for node in line.statement.value.walk())
        return any(
            (x.kind == "number" and x.text.endswith("j"))
            or (x.kind == "call" and x.text.startswith("complex"))
            for x in nodes
        )


class Line(NamedTuple):
    name: str
    span: Span
    buffer: Buffer  # has another name where the line's own was taken already
    sizes: dict[str, Size]
    stages: tuple[int, ...]  # their places in the program
    origin: int | None = None  # in a backward pass, the forward line that it comes from


@dataclass(frozen=True, eq=False)
class Listing:
    """A program as lines of text, whether someone typed them or they were printed."""

    text: str
    lines: tuple[Line, ...]
    program: Program
    inputs: tuple[Buffer, ...]  # in the order in which the text takes them
    notes: tuple[Note, ...] = ()


def is_program(text: str) -> bool:
    """Whether the text is more than a spec. One product of tensors is a spec."""
    return isinstance(text, str) and ("=" in text or "＝" in text) and _is_program(text)


@functools.lru_cache(maxsize=64)
def _is_program(text: str) -> bool:
    code = re.sub("#.*", "", clean_lines(text))
    slip = _ARROW_MISTYPED.fullmatch(code) or re.search("=>|- ?>", code)
    return "=" in code and not slip and not is_one_product(text)


def parsed(text: str) -> Parsed:
    if isinstance(outcome := _outcome(text), TensorlabError):
        raise copy.deepcopy(outcome)  # callers add to it
    return outcome


@functools.lru_cache(maxsize=64)
def _outcome(text: str) -> Parsed | TensorlabError:
    """A mistake is remembered too: while a program is typed, most of its versions have one."""
    try:
        return _parsed(text)
    except TensorlabError as error:
        return error.at_the_call()


def _parsed(text: str) -> Parsed:
    text = clean_lines(text)
    lines = tuple(scoped(text, statement) for statement in parse_program(text))
    inputs: dict[str, Node] = {}
    written: set[str] = set()
    for line in lines:
        target, adds = line.statement.written, line.statement.adds
        for read in (read for read in line.reads if read.text not in written):
            inputs.setdefault(read.text, read)
        if adds != (target.text in written):
            sign = re.compile(r"[-+]?:?=").search(text, line.statement.target.span[1])
            assert sign is not None
            message = f"{target.text} is written twice. Give this one a new name, or add with +=."
            if adds:
                message = (
                    f"+= adds to a tensor that an earlier line wrote, and none wrote {target.text}."
                )
            repair = edited(text, (sign.span(), "=" if adds else "+="))
            rereads = any(read.text == target.text for read in line.reads)
            raise repairable(message, text, target.span, [repair] * (not rereads))
        written.add(target.text)
    positions: set[str] = set()
    for line in reversed(lines):
        indexed = (*line.reads, line.statement.written)
        inside = (x for read in indexed for axis in read.parts for x in axis.walk())
        sources = line.reads if line.statement.written.text in positions else inside
        positions.update(x.text for x in sources if x.kind == "read")
    return Parsed(text, lines, inputs, frozenset(positions), _special_dtypes(lines))


def _special_dtypes(lines: Sequence[Scoped]) -> dict[str, np.dtype]:
    sides = (side for line in lines for side in (line.statement.written, line.statement.value))
    dtypes: dict[str, np.dtype] = {}
    for node in (node for side in sides for node in side.walk()):
        if node.kind in ("read", "&", "|", "~") or (node.kind, node.text) == ("call", "where"):
            parts = node.parts[: 1 if node.kind == "call" else None]
            inside = (x for part in parts for x in (part.walk() if node.kind == "read" else [part]))
            dtype = POSITION if node.kind == "read" else np.dtype(bool)
            dtypes |= {x.text: dtype for x in inside if x.kind == "read"}
    for line in reversed(lines):  # arithmetic gives positions only from positions
        nodes = list(line.statement.value.walk())
        arithmetic = all(x.kind not in ("call", "over", *COMPARISONS) for x in nodes)
        if arithmetic and dtypes.get(line.statement.written.text) is POSITION:
            dtypes |= {read.text: POSITION for read in line.reads}
    return dtypes


def keeps_dtype(program: Parsed, name: str, dtype: np.dtype) -> bool:
    """Positions and masks take no part in promotion."""
    return dtype.kind == "b" or (dtype.kind in "iu" and name in program.positions)


def check_count(program: Parsed, given: int) -> None:
    names = list(program.inputs)
    if given != len(names):
        has = f"{count(len(names), 'input')}{f', {few(names)},' * bool(names)}"
        message = f"The program has {has} but {count(given, 'was', 'were')} given."
        raise missing_input(program, names[given:] or names, message, names * (given < len(names)))


def missing_input(
    program: Parsed,
    blamed: Sequence[str],
    message: str,
    suspects: Sequence[str],
    known: Sequence[str] = (),
) -> TensorlabError:
    """A name that no line wrote is an input, so a misspelt one shows as an input too many."""
    text, written = program.text, [line.statement.written for line in program.lines]
    read = {node.text for line in program.lines for node in line.reads}
    for name in suspects[:MOST_REPAIRS]:
        start = program.inputs[name].span[0]
        earlier = [x.text for x in (*written, *program.inputs.values()) if x.span[0] < start]
        others = {x.lower(): x for x in (*known, *earlier) if x != name}
        close = [others[x] for x in difflib.get_close_matches(name.lower(), others, 1, 0.7)]
        unread = [
            x.text
            for x in written[:-1]
            if x.text not in read
            and x.span[0] < start
            and len(x.parts) == len(program.inputs[name].parts)
        ]
        if meant := close or (unread if len(unread) == 1 and name in blamed else []):
            repair = re.sub(rf"\b{re.escape(name)}\b", meant[0], text)
            hint = f" No earlier line writes {name}, so it is an input."
            return repairable(message + hint, text, (start, start + len(name)), [repair])
    span = program.inputs[blamed[0]].span if blamed else (0, 0)
    return repairable(message, text, span)


@contextmanager
def repairs_tried(attempt: Callable[[str], object]) -> Iterator[None]:
    """An error keeps only the repairs that `attempt` accepts."""
    try:
        yield
    except TensorlabError as error:
        tries = min(MOST_REPAIRS, MOST_TRIED // max(len(error.spec), 1))
        repairs = dict.fromkeys([respelled(error.spec), *error.suggestions])
        error.suggestions = []
        for repair in [x for x in repairs if x != error.spec][:tries]:
            with suppress(TensorlabError):
                attempt(repair)
                error.suggestions.append(repair)
        raise


def bind_program(
    program: Parsed,
    inputs: Sequence[tuple[tuple[Size, ...], np.dtype]],
    dtype: np.dtype,
    sizes: Mapping[str, int],
) -> Listing:
    """`inputs` are shapes and dtypes, and `dtype` is the one in which the program computes."""
    check_count(program, len(inputs))
    targets = [line.statement.written for line in program.lines]
    labels = {unprimed(label) for line in program.lines for label in line.labels}
    scatters = {
        x.text for target in targets for x in target.walk() if x.kind == "read" and x is not target
    }
    sizes = checked_sizes(sorted(labels | scatters), sizes, "the program")
    return _bound(program, tuple(inputs), dtype, tuple(sizes.items()))


@functools.lru_cache(maxsize=4)  # made-up shapes are tried before they are used
def _bound(
    program: Parsed,
    inputs: tuple[tuple[tuple[Size, ...], np.dtype], ...],
    dtype: np.dtype,
    told: tuple[tuple[str, int], ...],
) -> Listing:
    text, sizes = program.text, dict(told)
    targets = [line.statement.written for line in program.lines]
    updated = {line.statement.written.text for line in program.lines if line.statement.adds}
    tensors = Tensors({*program.inputs, *(x.text for x in targets)}, working(dtype), updated)
    for name, (shape, own) in zip(program.inputs, inputs, strict=True):
        kept = keeps_dtype(program, name, own)
        tensors.buffers[name] = tensors.new(
            name, shape, own.newbyteorder("=") if kept else dtype, own=True
        )
        tensors.weak.update([tensors.buffers[name]] * kept)
    given, lines = tuple(tensors.buffers.values()), list[Line]()
    for number, line in enumerate(program.lines):
        try:
            found = extents(text, line, lambda name: tensors.buffers[name].shape, sizes)
        except TensorlabError as error:
            _explain_clash(error, program, line, lines)
            raise
        first = len(tensors.stages)
        buffer = Lowering(text, line, found, number, tensors).lower(dict(sizes))
        if len(buffer.shape) > MAX_AXES:
            raise repairable(f"A tensor has at most {MAX_AXES} axes.", text, targets[number].span)
        own_sizes = {unprimed(x): n for x, n in reversed(found.sizes.items()) if x[0] != "#"}
        lines.append(
            Line(
                targets[number].text,
                line.statement.span,
                buffer,
                dict(reversed(own_sizes.items())),
                (*range(first, len(tensors.stages)),),
            )
        )
    stages = Program(given, tuple(tensors.stages))
    if (result := stages.result).dtype == working(dtype) != dtype:  # float16 is only for storage
        stored = replace(result, dtype=dtype)
        stages = stages.map_buffers(lambda buffer: stored if buffer == result else buffer)
        lines = [line._replace(buffer=stored) if line.buffer == result else line for line in lines]
    return Listing(text, tuple(lines), stages, given, tuple(_notes(program)))


def _explain_clash(
    error: TensorlabError, program: Parsed, line: Scoped, earlier: Sequence[Line]
) -> None:
    """Say where each blamed tensor got its shape, and offer it with two axes swapped."""
    text = program.text
    blamed = [
        x for x in line.reads if any(x.span[0] <= a and b <= x.span[1] for a, b in error.spans)
    ]
    for made in {x.name: x for x in earlier if x.name in {read.text for read in blamed}}.values():
        number = text.count("\n", 0, made.span[0]) + 1
        error.message += f" Line {number} gave {made.name} the shape {made.buffer.shape}."
    error.args = (error.message,)
    for read in reversed(blamed):
        for one, other in itertools.islice(itertools.combinations(read.parts, 2), 3 * MOST_REPAIRS):
            if {one.span, other.span} & set(error.spans):
                swap = (one.span, text[slice(*other.span)]), (other.span, text[slice(*one.span)])
                error.suggestions.append(edited(text, *swap))


def _notes(program: Parsed) -> Iterator[Note]:
    text, needed, unused = program.text, {program.lines[-1].statement.written.text}, []
    for line in reversed(program.lines):
        if (target := line.statement.written).text in needed:
            needed -= set() if line.statement.adds else {target.text}
            needed.update(read.text for read in line.reads)
        else:
            unused.append(line.statement)
    for statement in unused[::-1][:3]:
        name, (start, stop) = statement.written.text, statement.span
        message = f"Nothing that leads to the result uses {name}. The result is the last line's."
        fix = (text[:start] + text[stop:].lstrip("; ").removeprefix("\n")).strip()
        yield Note("unused-line", message, fix, True, (statement.written.span,))
    sums = (x for line in program.lines for x in line.statement.value.walk() if x.text == "sum")
    for node in itertools.islice((x for x in sums if x.kind == "over" and _repeated(x)), 3):
        term = _repeated(node)[0]
        labels = series(unprimed(label.text) for label in node.labels)
        added = text[slice(*term.span)]
        message = f"A sum covers its whole argument, so {added} is added once for every {labels}."
        yield Note("added-every-time", message, spans=(term.span,))


def _repeated(total: Node) -> list[Node]:
    """The terms of a sum's argument that have none of its labels."""
    own = {label.text for label in total.labels}
    terms = [node for _, node in terms_of(total.parts[0])]
    return [node for node in terms if terms[1:] and own.isdisjoint(free_labels(node))]
