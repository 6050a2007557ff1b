"""A lazy array becomes an Operation: its lines are written out, and read as any program is."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from tensorlab.call.bind_call import bind_call, by_name
from tensorlab.call.lifted import Lifting, Place
from tensorlab.call.operation import Operand, Operation
from tensorlab.call.options import DEFAULTS, Options
from tensorlab.call.stand_ins import Deferred, Example, Origin, suitable_values
from tensorlab.common.errors import Note, TensorlabError
from tensorlab.ir.dtypes import promote, with_weak_scalars, working
from tensorlab.lift import naming
from tensorlab.lift.inlining import SEEN_THROUGH
from tensorlab.lift.lines import Line, lines_of
from tensorlab.lift.one_einsum import einsum_code
from tensorlab.lift.source import refusal
from tensorlab.lift.terms import (
    Array,
    LookedUp,
    Scattered,
    reads,
    tabulate,
    upstream,
    walk,
)
from tensorlab.lift.writing import Writer
from tensorlab.notation.program.listing import is_program
from tensorlab.notation.program.phrasing import clause


def operation_of(result: Array, notes: Sequence[Note] = ()) -> Operation:
    if not result.cell:
        result = _copy(result)
    text = _Text(result)
    try:
        operation = text.bound()
    except TensorlabError as error:
        line = error.spec.count("\n", 0, error.spans[0][0]) if error.spans else -1
        raise refusal(
            error.message, [result.place, *text.places][line + 1] or result.place
        ) from error
    if working(operation.program.result.dtype) != working(result.dtype):
        scatters = isinstance(text.lines[-1].term, Scattered)
        text = _Text(_copy(result)) if scatters else text
        operation = text.bound(cast=True)
    assert operation.program.result.shape == result.shape
    steps = [x for x in text.inputs if x.run]
    if einsum := einsum_code(text.lines, text.names, text.letters):
        notes = [*notes, Note("one-einsum", f"With einsum, this is {einsum}")]
    lifting = Lifting(
        tuple(text.places),
        {text.names[x]: x for x in text.inputs},
        (*map(text.opaque_note, steps), *notes),
        tuple(text.names[x] for x in steps),
        frozenset(text.names[x] for x in _hidden(result) if x in text.names),
        einsum,
    )
    typed = operation.typed and replace(operation.typed, notes=())  # nobody typed these lines
    return replace(operation, typed=typed, lifted=lifting)


def _hidden(result: Array) -> set[Array]:
    """The arrays that lead to a step whose gradient is not known."""
    found: set[Array] = set()
    for array in reversed(upstream(result)):
        found.update(array.operands if array.run or array.custom or array in found else ())
    return found


def computed(array: Array) -> np.ndarray:
    """Its values, which are made up if an input is only a shape."""
    if isinstance(array.values, np.ndarray):
        return array.values
    operation = operation_of(array)
    return np.asarray(operation.plan.run(operation.arrays()))


def _copy(array: Array) -> Array:
    made = tabulate(array.shape, array.dtype, array.at, "copy")
    made.place = array.place
    return made


class _Text:
    def __init__(self, result: Array) -> None:
        self.lines = lines_of(result)
        read = {cell.array for line in self.lines for cell in reads(line.term)}
        waiting = [x for x in read if x.run]
        for step in waiting:
            waiting += (x for x in step.operands if x.run and x not in read)
            read.update(step.operands)
        self.inputs = sorted((x for x in read if not x.cell), key=lambda x: x.number)
        self.names = naming.names(self.inputs, [line.array for line in self.lines])
        self.letters = naming.letters(self.lines)
        self.kept = {x for x in self.inputs if x.dtype.kind == "b"} | self._positions()
        self.places: list[Place | None] = []

    def _positions(self) -> set[Array]:
        """The inputs of whole numbers that some index is made from."""
        found: set[Array] = set()
        for line in reversed(self.lines):
            atoms = (a for cell in naming.cells_on(line) for x in cell.indices for a in x.atoms())
            terms = (
                [line.term]
                if line.array in found
                else [x.value for x in atoms if isinstance(x, LookedUp)]
            )
            found.update(cell.array for term in terms for cell in reads(term))
        return {x for x in found if x.dtype.kind in "iu"}

    @cached_property
    def options(self) -> tuple[np.dtype, Options]:
        """The program computes in its widest float, which must hold the whole numbers too."""
        read = {cell.array for line in self.lines for cell in reads(line.term)}
        numbers = [x for x in self.inputs if x not in self.kept and x in read]
        natural = promote(
            with_weak_scalars([(x.shape, x.dtype) for x in numbers]) or [np.dtype(float)]
        )
        inexact = {x.dtype for line in self.lines for x in walk(line.term) if x.dtype.kind in "fc"}
        wanted = [x.dtype for x in numbers if x.dtype.kind in "fc"] or inexact
        dtype = np.result_type(*wanted) if wanted else natural
        dtype = np.result_type(dtype, *(1j for x in inexact if x.kind == "c"))
        for array in (x for x in numbers if x.dtype.kind in "iu" and dtype.kind in "fc"):
            if isinstance(values := array.values, np.ndarray) and values.size:
                largest = max(int(values.max()), -int(values.min()))
                if largest > 2**53:
                    raise refusal(
                        f"{self.names[array]} holds whole numbers too large to be floats."
                    )
                dtype = (
                    np.result_type(dtype, float) if largest > 2 ** np.finfo(dtype).nmant else dtype
                )
        safe = all(np.can_cast(x.dtype, dtype) for x in numbers)
        options = Options(dtype=dtype, casting="safe" if safe else "unsafe")
        return dtype, DEFAULTS if dtype == natural else options

    def bound(self, cast: bool = False) -> Operation:
        (dtype, options), texts, self.places = self.options, list[str](), []
        for line in self.lines:
            writer = Writer(line, self.names, self.letters, dtype, self.kept)
            own = writer.texts(len(self.lines) == 1, cast and line is self.lines[-1])
            texts += own
            self.places += [_place(line)] * len(own)
        text, values = "\n".join(texts), {self.names[x]: _operand(x) for x in self.inputs}
        cells = reads(self.lines[0].term)
        windows = any(
            x.terms and not x.group(n)
            for y in cells
            for x, n in zip(y.indices, y.array.shape, strict=True)
        )
        operation = (
            bind_call(text, by_name(text, values), options)
            if cells or self.lines[1:]
            else bind_call(text, (), options)
        )
        if windows and not is_program(text):  # a spec has rules of its own for their sizes
            sizes = {self.letters[x]: x.size for x in naming.labels_on(self.lines[0])}
            if operation.nest.sizes != sizes:
                operation = bind_call(text := text + clause(sizes), by_name(text, values), options)
        program = operation.program
        operands = (
            replace(x, cycle=suitable_values(program, buffer))
            if type(x) is Example and operation.typed
            else x
            for buffer, x in zip(program.inputs, operation.operands, strict=True)
        )
        return replace(operation, operands=tuple(operands), made_up=False)

    def opaque_note(self, step: Array) -> Note:
        call = (
            f"{self.names[step]} = {step.role}({', '.join(self.names[x] for x in step.operands)})"
        )
        where = f"{step.place}: " * bool(step.place)
        message = (
            f"{where}{call} is an opaque step. Index notation cannot say it, so these lines "
            "take its result as an input."
        )
        return Note("opaque-step", message, warns=True)


def _place(line: Line) -> Place | None:
    """Of the step that computes it, and not of a view that comes after."""
    array = line.array
    while array.kind in SEEN_THROUGH and array.operands and array.operands[0].cell:
        array = array.operands[0]
    return array.place or line.array.place


def _operand(array: Array) -> Operand:
    if array.values is not None:
        return array.values
    run = array.run
    assert run is not None
    shapes = (x.values.origin for x in upstream(array) if isinstance(x.values, Example))
    if array.result is None:
        array.result = Deferred(
            array.shape,
            array.dtype,
            compute=lambda: run(*map(computed, array.operands)),
            source=next(shapes, Origin()),
        )
    return array.result
