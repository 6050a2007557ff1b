"""A program's tensors as data, with tables that let a browser follow a cell through its stages."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tensorlab.call.stand_ins import Example, Origin
from tensorlab.common.errors import TensorlabError
from tensorlab.display.model.captions import axis_heading
from tensorlab.display.model.colouring import Colours, prose
from tensorlab.display.model.folds import folded
from tensorlab.display.model.numbers import brief, is_rounded, number
from tensorlab.display.model.schema import (
    AxisData,
    FlowData,
    IndexData,
    StepData,
    TableData,
    TensorData,
    UseData,
)
from tensorlab.display.model.sheet import fetched
from tensorlab.display.model.stage_data import index_data
from tensorlab.display.model.sums import punctuation
from tensorlab.explain.origins import marks, notice
from tensorlab.explain.reach import DROPPED, Tracer, can_mask, named_tensors
from tensorlab.explain.values import Values
from tensorlab.explore.edited_operand import Draft
from tensorlab.ir.expression import Access, Buffer, Const, Expr, Op
from tensorlab.ir.grid import MOST_CELLS, Cells, Grid
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Nest
from tensorlab.ir.program import Program
from tensorlab.ir.regions import loops_within, whole
from tensorlab.notation.program.listing import Listing
from tensorlab.notation.program.phrasing import PRODUCT, Phrase, Phraser, called
from tensorlab.notation.program.values import FUNCTIONS

MOST_LINES = 40  # the last of a longer program are drawn
MOST_HELD = 250_000  # cells that a cursor is followed through, in all the tensors together
MOST_POINTS = 4_000_000  # of any one stage, among those cells
MOST_SHOWN = 30_000  # cells
SIDES = (64, 48, 32, 24, 16, 12, 8, 6, 4, 3, 2, 1)  # rows and columns to show: the most that fit
MOST_FACETS = 8
CORNER = "These tensors are too large to follow whole, so only paths through their corners light."

Shapes = Mapping[Buffer, tuple[int, ...]]


def flow_data(listing: Listing, values: Values, colours: Colours) -> FlowData:
    """Each line's tensor comes after the inputs that it is the first to read."""
    operation, stages = values.operation, listing.program.stages
    folds = folded(operation)
    unfolded = [line for n, line in enumerate(listing.lines) if n not in folds]
    first = max(0, len(unfolded) - MOST_LINES)
    drawn = {line.buffer for line in unfolded[first:]}
    lines = {n: line for n, line in enumerate(listing.lines) if line.buffer in drawn}
    places = sorted(place for line in lines.values() for place in line.stages)
    order: dict[Buffer, None] = {}
    for nest in (stages[place] for place in places):
        order |= dict.fromkeys(nest.buffers[:-1])
        order[nest.result.buffer] = order.pop(nest.result.buffer, None)
    held = _held([stages[place] for place in places], list(order))
    masking, steps, excuse = _followed(listing.program, values, places, held)

    names = named_tensors(operation)
    every = [(stages[n], x) for n in places for x in (stages[n].result, *stages[n].reads)]
    every.sort(key=lambda use: sum(axis.plain not in dict(use[0].loops) for axis in use[1].axes))
    uses = {access.buffer: (nest, access) for nest, access in reversed(every)}
    writers = {stages[n].result.buffer: stages[n] for n in places}
    given = dict(zip(operation.program.inputs, operation.operands, strict=True))
    ones = {buffer for buffer, x in given.items() if isinstance(x, Example) and x.ones}
    shown, origins = _corners(held, MOST_SHOWN, SIDES), marks(operation)

    def tensor(buffer: Buffer) -> TensorData:
        (nest, access), name = uses[buffer], names.get(buffer, buffer.name)
        axes = [_axis(nest, *pair, colours) for pair in zip(access.axes, buffer.shape, strict=True)]
        positions = _positions(list(held).index(buffer), held[buffer], shown[buffer], steps)
        last = len(stages)
        found = fetched(lambda box: values.window(buffer, box, last), positions, buffer.shape)
        numbers = [value for _, value in sorted((found or {}).items(), key=lambda item: item[0])]
        texts, masked = list(map(brief, numbers)), masking.masked.get(buffer)
        writer, mark = writers.get(buffer), origins.get(buffer.name, Origin()).values
        own = [n for n, line in lines.items() if line.buffer == buffer]
        inside = f"[{','.join(axis['text'] for axis in axes)}]" * bool(axes)
        return TensorData(
            name=name,
            buffer=buffer.name,
            heading=[(name, None), *prose(inside, colours)],
            axes=axes,
            shape=buffer.shape,
            held=held[buffer],
            positions=positions,
            texts=None if found is None else texts,
            rounded=any(map(_leaves_digits_out, texts, numbers)),
            mark="all ones" if buffer in ones else mark,
            masked=_runs(masked.within(whole(held[buffer])))
            if masked
            else [0, math.prod(held[buffer])],
            edited=x.edited(positions) if isinstance(x := given.get(buffer), Draft) else [],
            lines=own,
            maskers=[n for n in own if can_mask(masking, lines[n])],
            inner=buffer in writers and not own,
            copy=bool(writer and isinstance(writer.body, Access) and not writer.summed),
        )

    tensors = list(map(tensor, held))
    earlier = f"Only the last {MOST_LINES} lines are drawn." * bool(first)
    repeats = "Repeated layers are drawn once, and the cursor stops at the fold." * bool(folds)
    rounded = "Numbers are rounded." * any(x["rounded"] and not x["inner"] for x in tensors)
    return FlowData(
        tensors=tensors,
        steps=steps,
        result=list(held).index(listing.program.result),
        named=[list(held).index(x) for x in names if x in held],
        excuse=excuse,
        notice=" ".join(filter(None, (earlier, repeats, notice(operation), rounded))),
        mixed=any(x.values for x in origins.values()),
    )


def _followed(
    program: Program, values: Values, places: Sequence[int], held: Shapes
) -> tuple[Tracer, list[StepData], str]:
    """The tracer, the tables of these stages, and words for what they leave out."""
    plain = Tracer(program, values, masks=False)
    try:
        masking = Tracer(program, values)
        steps = list(map(_Tables(masking, plain, held).step, places))
    except TensorlabError as error:  # such as a look-up in a table whose values are not known
        return plain, [], f"Nothing is lit. {error.message}"
    return masking, steps, CORNER * any(x.shape != shape for x, shape in held.items())


def _leaves_digits_out(text: str, value: object) -> bool:
    if isinstance(value, float | np.floating) and np.isfinite(value):
        return bool(np.asarray(text).astype(type(value)) != value)
    return is_rounded(value)


def _axis(nest: Nest, axis: Index, size: int, colours: Colours) -> AxisData:
    text = axis_heading(nest, axis, size)
    colour = colours.get(axis.labels[0]) if len(axis.labels) == 1 else None
    return AxisData(text=text, colour=colour)


def _held(stages: Sequence[Nest], buffers: Sequence[Buffer]) -> Shapes:
    """Every cell, unless a cursor would be slow."""
    shapes = {buffer: buffer.shape for buffer in buffers}
    if sum(x.size for x in buffers) <= MOST_HELD and all(x.terms <= MOST_POINTS for x in stages):
        return shapes
    held = dict(_corners(shapes, MOST_SHOWN, SIDES))
    for nest in (nest for nest in stages if nest.tables):  # any row of a table may be looked up
        for access in (*nest.reads, nest.result):
            buffer, loops = access.buffer, dict(nest.loops)
            axes = zip(access.axes, buffer.shape, held[buffer], strict=True)
            shape = tuple(
                size if axis.plain and axis.plain not in loops else n for axis, size, n in axes
            )
            held[buffer] = shape if math.prod(shape) <= MOST_CELLS else held[buffer]
    return held


def _corners(shapes: Shapes, most: int, sides: Iterable[int]) -> Shapes:
    """The largest corners that have at most so many cells together."""

    def corner(shape: tuple[int, ...], side: int) -> tuple[int, ...]:
        sizes, facets = [min(size, side) for size in shape], min(MOST_FACETS, side)
        for axis in reversed(range(len(shape) - 2)):
            sizes[axis] = min(shape[axis], max(1, facets // 2 if axis else facets))
            facets //= max(1, sizes[axis])
        return tuple(sizes)

    tried = ({buffer: corner(shape, side) for buffer, shape in shapes.items()} for side in sides)
    fitting = (x for x in tried if sum(map(math.prod, x.values())) <= most)
    return next(fitting, {buffer: corner(shape, 1) for buffer, shape in shapes.items()})


def _positions(
    tensor: int, held: Sequence[int], counts: Sequence[int], steps: Sequence[StepData]
) -> list[list[int]]:
    """The first along each axis, but first of all those that are looked up."""
    wanted: list[list[int]] = [[] for _ in held]
    for step in steps:
        tables = dict(step["lookups"])
        for use in (x for x in (*step["reads"], step["result"]) if x["tensor"] == tensor):
            for along, axis in zip(wanted, use["axes"], strict=True):
                along += tables[axis["text"]]["runs"][::2] if axis["text"] in tables else []
    return [
        sorted([*dict.fromkeys([*(at for at in along if at < size), *range(count)])][:count])
        for along, size, count in zip(wanted, held, counts, strict=True)
    ]


def _runs(array: np.ndarray) -> list[int]:
    flat = array.ravel().astype(np.int64)
    starts = np.flatnonzero(np.diff(flat, prepend=-1))
    pairs = zip(flat[starts], np.diff(starts, append=flat.size), strict=True)
    return [int(n) for pair in pairs for n in pair]


@dataclass(frozen=True)
class _Tables:
    """What the tracers of explain/reach.py find for each stage, over the cells that are held."""

    masking: Tracer
    plain: Tracer
    held: Shapes

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {buffer.name: n for n, buffer in enumerate(self.held)}

    def step(self, place: int) -> StepData:
        nest = self.masking.program.stages[place]
        counts = dict(nest.loops)
        for access in (*nest.reads, nest.result):
            if (held := self.held[access.buffer]) != access.buffer.shape:
                within = loops_within(nest, access, whole(held))
                counts = {x: min(size, within[x].stop) for x, size in counts.items()}
        if math.prod(counts.values()) > MOST_POINTS * SIDES[0]:
            raise TensorlabError("The tensors are too large to follow cell by cell.")
        term, leaves, signs = _template(nest)
        step = StepData(
            loops=list(counts.items()),
            lookups=[],
            result=self._use(nest.result),
            reads=[],
            unmasked=None,
            term=term,
            leaves=[self._leaf(leaf) for leaf in leaves],
            punctuation=signs,
            complete=all(counts[label] == size for label, size in nest.summed),
        )
        if all(counts.values()):
            ranges = {label: range(count) for label, count in counts.items()}
            self._add_tables(step, place, Grid(nest, self.masking.window, ranges))
        return step

    def _add_tables(self, step: StepData, place: int, grid: Grid) -> None:
        nest, masks = grid.nest, self.masking.masks
        kept = self.masking.kept(place, Cells.of(whole(nest.result.buffer.shape)))
        stays = grid.among(kept, nest.result) if kept else [grid.constant(False)]

        def reads(tracer: Tracer) -> list[UseData]:
            return [self._use(x, grid, (*stays, *tests)) for x, tests in tracer.reads(grid)]

        terms = [*stays, *map(grid.holds, nest.guards)]
        if masks and nest.summed and nest.reducer.name in DROPPED:
            terms.append(masks.constant(grid, nest.body) != DROPPED[nest.reducer.name])
        step["lookups"] = [
            (x.label, _table(grid, grid.index(Index.of(x.label)))) for x in nest.lookups
        ]
        step["result"], step["reads"] = self._use(nest.result, grid, terms), reads(self.masking)
        step["unmasked"] = None if (plain := reads(self.plain)) == step["reads"] else plain

    def _leaf(self, leaf: Access | Index) -> UseData | IndexData:
        return index_data(leaf) if isinstance(leaf, Index) else self._use(leaf)

    def _use(
        self, access: Access, grid: Grid | None = None, tests: Iterable[np.ndarray] = ()
    ) -> UseData:
        return UseData(
            tensor=self._numbers[access.buffer.name],
            axes=list(map(index_data, access.axes)),
            tests=[_table(grid, test) for test in tests if grid and not test.all()],
        )


def _table(grid: Grid, array: np.ndarray) -> TableData:
    labels = [label for label, size in zip(grid.axes, array.shape, strict=True) if size > 1]
    return TableData(labels=labels, runs=_runs(array))


class _Blanks(Phraser):
    """Writes a term with a numbered place for each cell and position."""

    def __init__(self, nest: Nest) -> None:
        super().__init__({}, nest.sizes, nest)
        self.leaves: list[Access | Index] = []

    def phrase(self, expr: Expr, stage: Nest) -> Phrase:
        if isinstance(expr, Access | Index):
            self.leaves.append(expr)
            return Phrase(f"{{{len(self.leaves) - 1}}}")
        if isinstance(expr, Const):
            text = number(expr.value)
            if isinstance(expr.value, complex):
                return Phrase(f"({text})")
            return Phrase(text.removeprefix("-"), negative=text.startswith("-"))
        if isinstance(expr, Op) and expr.name not in FUNCTIONS:
            return called(expr.name, *(self.phrase(arg, stage) for arg in expr.args))
        return super().phrase(expr, stage)


def _template(nest: Nest) -> tuple[str, list[Access | Index], tuple[str, str, str]]:
    """One term, what fills it, and the punctuation of all. A sum is divided once, at its end."""
    blanks = _Blanks(nest)
    body, (between, opening, closing) = blanks.phrase(nest.body, nest), punctuation(nest)
    if between == " + " and (nest.summed or not nest.one_to_one):
        if body.divisors and not any("{" in divisor.text for divisor in body.divisors):
            closing = ")" + str(Phrase("", divisors=body.divisors)) + closing
            opening, body = f"{opening}(", replace(body, divisors=())
        body = body.within(PRODUCT)
    return str(body).replace(" * ", "×"), blanks.leaves, (between, opening, closing)
