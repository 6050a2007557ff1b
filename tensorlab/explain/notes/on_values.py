"""Notes on the values: overflow and NaN. Of a large operand, only a corner is looked at."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import islice
from operator import add, mul

import numpy as np

from tensorlab.call.operation import Computed, Operand, Operation
from tensorlab.call.stand_ins import MADE_UP, Example
from tensorlab.common.errors import Note
from tensorlab.common.phrases import big, few
from tensorlab.explain.origins import notice, origin
from tensorlab.explain.reach import Tracer
from tensorlab.explain.values import MAX_TERMS, Values, operand_window, result_window
from tensorlab.ir.expression import Buffer
from tensorlab.ir.grid import Cells
from tensorlab.ir.nest import volume
from tensorlab.ir.regions import (
    Box,
    Cell,
    Point,
    box_at,
    cell_at,
    cell_name,
    points_at,
    points_of,
)
from tensorlab.notation.spell import Einsum, as_einsum

MOST_CELLS = 1 << 20  # to read, over all operands: about 2 ms
MOST_TERMS = 4_000  # to add up in the interpreter, unless a single cell has more
MOST_OPERANDS = 50  # with more, finding an order for the wider sum would take too long
MOST_STAGES = 8
MOST_READ = 100  # cells of an operand that is computed, or is made up and repeats itself
MOST_FACTORS = 6  # to write out
STAND_INS = "stand-in-values"  # the code of a note that says that the real values are gone

Arrays = Mapping[Buffer, np.ndarray]
NO_ARRAYS: Arrays = {}


def data_notes(operation: Operation, known: Arrays = NO_ARRAYS) -> Iterator[Note]:
    """Of the first stage that has any, since the later ones only pass its trouble on.

    The tensors that are `known` already can show that their stages have none.
    """
    if any(source.values and source.why for source in map(origin, operation.operands)):
        yield Note(STAND_INS, notice(operation))
        return
    count = len(operation.program.stages)
    written = [nest.result.buffer for nest in operation.program.stages]
    sound = {x for x in known if written.count(x) == 1 and _is_sound(known[x])}
    parts = (operation.part([n]) for n, x in enumerate(written[:MOST_STAGES]) if x not in sound)
    stages = parts if count > 1 else [operation]
    with np.errstate(all="ignore"):
        found = next((note for stage in stages for note in _stage_notes(stage)), None)
    yield from [found] if found else []


def _is_sound(values: np.ndarray) -> bool:
    return not _can_overflow(values.dtype) and not np.isnan(values).any()


def _stage_notes(stage: Operation) -> Iterator[Note]:
    nest, form = stage.nest, as_einsum(stage.nest)
    if nest.terms == 0 or nest.dtype.kind not in "iufc" or nest.reducer.rounds:
        return
    if not all(np.can_cast(x.dtype, nest.dtype, "same_kind") for x in stage.operands):
        return  # the values that are computed with are not the operands' own
    if form is None:
        yield from _nan_in_expression(stage)
        return
    room = max(1, MOST_CELLS // len(stage.operands))
    values = [_corner_values(operand, room) for operand in stage.operands]
    corners = dict(zip(stage.program.inputs, values, strict=True))
    peaks = {buffer: _peak(corner) for buffer, corner in corners.items()}
    if all(map(math.isfinite, peaks.values())):
        yield from _overflow(stage, form, [peaks[read.buffer] for read in nest.reads])
    elif all(isinstance(operand, np.ndarray | Example) for operand in stage.operands):
        yield from _nan(stage, form, [corners[read.buffer] for read in nest.reads])


def _corner(shape: Sequence[int], room: int) -> Box:
    """The first cells in C order, as a box of at most this many."""
    box = []
    for size in reversed(shape):
        box.append(range(min(size, max(room, 1))))
        room //= max(size, 1)
    return tuple(reversed(box))


def _corner_values(operand: Operand, room: int) -> np.ndarray:
    little = isinstance(operand, Computed) or origin(operand).values == MADE_UP
    room = min(room, MOST_READ) if little else room
    values = operand_window(operand, _corner(operand.shape, room))
    return np.zeros(0) if values is None else values


def _peak(values: np.ndarray) -> float:
    """The largest magnitude, which is NaN if any value is."""
    values = np.abs(values) if values.dtype.kind == "c" else values
    return max(abs(float(values.max(initial=0))), abs(float(values.min(initial=0))))


def _can_overflow(dtype: np.dtype) -> bool:
    """In a way that a wider dtype would show."""
    return dtype.kind in "iu" or dtype in (np.float16, np.float32)


def _overflow(stage: Operation, form: Einsum, peaks: list[float]) -> Iterator[Note]:
    """A bound from the largest values rules most operations out. The rest are computed wider."""
    nest, result = stage.nest, stage.program.result
    whole = result.dtype.kind in "iu"
    if not _can_overflow(result.dtype):
        return
    limits = np.iinfo(result.dtype) if whole else np.finfo(result.dtype)
    low, high = int(limits.min), int(limits.max)
    per_cell = volume(nest.summed if nest.one_to_one else nest.loops)
    combine = add if form.combine == "add" else mul
    bound = reduce(combine, map(math.ceil, peaks)) * (per_cell if nest.reducer.name == "sum" else 1)
    if bound <= high:
        return
    wide = np.dtype(object if whole else float)
    program = stage.program.map_buffers(lambda buffer: replace(buffer, dtype=wide))
    box = _corner(result.shape, MOST_TERMS // per_cell)
    few = len(nest.reads) <= MOST_OPERANDS
    exact = result_window(replace(stage, program=program), box) if few else None
    code, fate = ("integer-wrap", "wraps") if whole else ("float-overflow", "overflows")
    # The max of no terms is infinite, and that is no overflow.
    beyond = False if exact is None else ((exact < low) | (exact > high)) & (abs(exact) < math.inf)
    if exact is not None and len(outside := np.argwhere(beyond)):
        cell = tuple(map(int, outside[0]))
        value = int(exact[cell]) if whole else exact[cell]
        becomes = (value - low) % (high - low + 1) + low if whole else math.inf * value
        message = (
            f"{cell_name(result, cell)} is {big(value) if whole else f'{value:.4g}'}, which "
            f"does not fit {result.dtype}, so it {fate}"
        )
        message += f" to {becomes}." if nest.reducer.name == "sum" else "."
    elif (exact is None or exact.size < result.size) and result.dtype.itemsize <= 2 + 2 * whole:
        if not whole and bound <= high * math.sqrt(per_cell):
            return  # floats of both signs cancel, so their sum is rarely near the bound
        message = (
            f"With values this large a cell could reach {big(bound)}, and {result.dtype} "
            f"{fate} above {big(high)}."
        )
    else:
        return
    wider = ("int64" if bound < 2**63 else "object") if whole else f"float{limits.bits * 2}"
    yield Note(code, f"{message} Pass dtype={wider!r}.")


def _nan(stage: Operation, form: Einsum, corners: list[np.ndarray]) -> Iterator[Note]:
    """Follow a NaN in an operand forward, or else a NaN in the result back."""
    nest = stage.nest
    for read, corner in zip(nest.reads, corners, strict=True):
        for flat in np.flatnonzero(corner != corner)[:20]:
            cell = tuple(map(int, np.unravel_index(flat, corner.shape)))
            for point in islice(points_at(nest, read, cell), 1):
                yield _nan_note(stage, form, point)
    if (found := _first_nan(stage)) is not None:
        total: complex = 0
        for point in islice(points_of(nest, found), MAX_TERMS):
            term = reduce(add if form.combine == "add" else mul, _at(stage, point))
            total += term if nest.reducer.name == "sum" else 0
            if term != term:
                yield _nan_note(stage, form, point)
            if total != total:
                yield _nan_note(stage, form, point, ", added to an infinity of the other sign")


def _first_nan(stage: Operation) -> Cell | None:
    nest = stage.nest
    result = result_window(
        stage, _corner(nest.result.buffer.shape, MOST_TERMS // volume(nest.summed))
    )
    found = [] if result is None else np.argwhere(result != result)[:1].tolist()
    return tuple(found[0]) if found else None


def _nan_in_expression(stage: Operation) -> Iterator[Note]:
    """Name the values that the first NaN is made from, or only those that are not finite."""
    program, values = stage.program, Values(stage)
    made_up = any(origin(operand).values == MADE_UP for operand in stage.operands)
    if made_up or program.result.dtype.kind not in "fc" or (cell := _first_nan(stage)) is None:
        return
    region = Tracer(program, values, masks=False).depends_on(program.result, Cells.of(box_at(cell)))
    cells = ((buffer, at) for buffer in program.inputs for at in region.get(buffer, ()))
    read = {cell_name(*pair): values.at(*pair) for pair in islice(cells, MOST_READ)}
    odd = {name: x for name, x in read.items() if x is not None and not np.isfinite(x)}
    named = (f"{name} = {x:g}" for name, x in (odd or read).items() if x is not None)
    start = f"{cell_name(program.result, cell)} is NaN because of {stage.nest}"
    yield Note("nan-source", f"{start}, with {few(named)}." if read else f"{start}.")


def _at(stage: Operation, point: Point) -> list[complex]:
    """The factors of the term at this point."""
    values = Values(stage)
    cells = (values.at(read.buffer, cell_at(read, point)) for read in stage.nest.reads)
    return [np.asarray(cell).item() for cell in cells if cell is not None]


def _nan_note(stage: Operation, form: Einsum, point: Point, detail: str = "") -> Note:
    nest, values = stage.nest, _at(stage, point)
    sign = " + " if form.combine == "add" else " * "
    factors = list(zip(nest.reads, values, strict=True))
    if len(factors) > MOST_FACTORS:
        factors = [pair for pair in factors if not 0 < abs(pair[1]) < math.inf][:MOST_FACTORS]
    cells = sign.join(cell_name(read.buffer, cell_at(read, point)) for read, _ in factors)
    more = f"{sign}..." * (len(factors) < len(values))
    message = (
        f"{cell_name(nest.result.buffer, cell_at(nest.result, point))} is NaN because of its "
        f"term {cells}{more} = {sign.join(f'{value:g}' for _, value in factors)}{more}{detail}."
    )
    masked = " A factor of zero does not hide NaN or infinity." * (0 in values and "*" in sign)
    return Note("nan-source", message + masked)
