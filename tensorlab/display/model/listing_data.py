"""A program of several lines as data: its listing, its picture, and what its tabs open."""

import heapq
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property

from tensorlab.call.operation import Computed, Operand, Operation
from tensorlab.common.errors import TensorlabError, count
from tensorlab.common.phrases import few
from tensorlab.display.model.colouring import Colours, Piece, colours_of
from tensorlab.display.model.flow import flow_data
from tensorlab.display.model.fusion_facts import fusion_data
from tensorlab.display.model.listing_rows import contributions, in_colour, listing_rows, with_gaps
from tensorlab.display.model.numbers import amount, byte_size
from tensorlab.display.model.panes import PANES, bars
from tensorlab.display.model.scene import scenes
from tensorlab.display.model.schema import BackwardData, BarData, FusionData, LineData, ListingData
from tensorlab.display.model.tables import largest_intermediate
from tensorlab.display.model.workbench import Choices, note_data, workbench
from tensorlab.explain.all_values import AllValues
from tensorlab.explain.backward import backward
from tensorlab.explain.shared_kernels import fusion
from tensorlab.explain.titles import title
from tensorlab.ir.expression import Buffer
from tensorlab.ir.program import Program

FIRST, LAST = 20, 60  # lines to list of a long program
MOST_INPUTS = 24  # to offer gradients for
MOST_DRAWN = 200  # lines of a backward pass that opens from the Gradient tab
ABSENT = 'A saved page has no room for this. See tl.lab(), e["name"] or e.grad("name").'
MOST_LABELS = 12
MOST_BARS = 12
LONGEST_COMMENT = 200  # characters


def busiest(flops: Mapping[str, int]) -> list[BarData]:
    """Bars for the lines that take the most work, from the busiest down."""
    most = dict(heapq.nlargest(MOST_BARS, flops.items(), key=lambda pair: pair[1]))
    return bars(most, lambda n: f"{amount(n)} FLOPs") if most else []


def _with_gradients(program: Program) -> list[Buffer]:
    """Whole numbers beside real ones are labels or counts. Alone, they are a worked example."""
    tables = {x for nest in program.stages for x in nest.tables}
    whole = [x for x in program.inputs if x.dtype.kind in "iu" and x not in tables]
    return [x for x in program.inputs if x.dtype.kind in "fc"] or whole


class ListingModel:
    """`data` is what shows at first. What a click opens is made by `line` and `backward`."""

    def __init__(
        self, operation: Operation, colours: Colours | None = None, first: int = 1
    ) -> None:
        """`first` is the number that the first forward line goes by."""
        assert operation.listing is not None
        self.operation, self.listing = operation, operation.listing
        self.colours = dict(colours_of(operation) if colours is None else colours)
        self.first = first
        self.rows = listing_rows(operation, self.colours, first)

    @cached_property
    def values(self) -> AllValues:
        return AllValues(self.operation)

    def data(self, drawn: bool = True, own: bool = True) -> ListingData:
        """Without the tensors unless `drawn`. A backward pass in a page is not its `own`."""
        operation, lines, costs = self.operation, self.listing.lines, self.operation.cost
        inputs = _with_gradients(operation.program)[:MOST_INPUTS]
        given = few(buffer.name for buffer in self.listing.inputs)
        makes = f"{count(len(lines), 'line')} make{'s' * (len(lines) == 1)} {lines[-1].name}"
        sizes: dict[str, dict[str, None]] = {}
        for label, size in (pair for line in lines for pair in line.sizes.items()):
            sizes.setdefault(label, {})[str(size)] = None
        unfolded = [n for n, row in enumerate(self.rows) if not row.fold]
        listed = with_gaps(self.rows, sorted({*unfolded[:FIRST], *unfolded[-LAST:]}))
        rows = [x if isinstance(x, str) else self._row(x.number - 1) for x in listed]
        flops = {f"{line.name}, line {n}": line.flops for n, line in enumerate(costs.lines, 1)}
        total = f"{amount(costs.flops)} FLOPs in all: "
        peak = f"Unfused, at most {byte_size(costs.peak_memory)} is held beside the inputs: "
        facts: list[list[Piece]] = [
            [(total, None), *in_colour(costs.flops_in_symbols.brief, self.colours)],
            [(peak, None), *in_colour(f"{costs.peak_in_symbols.brief} bytes", self.colours)],
        ]
        for text in largest_intermediate(costs, may_fuse=True):
            facts.append([(text, None)])
        return ListingData(
            title=title(operation),
            sentence=[(f"{makes}{f' from {given}' * bool(given)}.", None)],
            colours=self.colours,
            sizes=[(x, ", ".join(list(own)[:4])) for x, own in sizes.items()][:MOST_LABELS],
            notes=note_data(operation, self.colours, self.values.arrays if drawn else {})
            if own
            else [],
            lines=rows,
            flow=flow_data(self.listing, self.values, self.colours) if drawn else None,
            bars=busiest(flops),
            facts=facts,
            absent=ABSENT if own else "To open this line, index the Explanation that grad gives.",
            gradients=[BackwardData(name=buffer.name) for buffer in inputs if own],
            noGradient="No input holds real numbers, so there is no gradient."
            if own
            else "To differentiate this again, use .grad() twice in Python.",
        )

    def _row(self, number: int) -> LineData:
        row, (start, stop) = self.rows[number], self.listing.lines[number].span
        rest = re.match(r"[ \t]*(#.*)?", self.listing.text[stop : stop + LONGEST_COMMENT])
        comments = re.findall("#.*", self.listing.text[start:stop] + (rest[0] if rest else ""))
        return LineData(
            number=number,
            text=row.text,
            comment=" ".join(comments) or (row.source and f"# {row.source}"),
            shape=row.shape,
            flops=row.cost,
            memory=row.memory,
            origin=row.origin,
        )

    def line(self, number: int, every: bool = False, panes: Iterable[str] = PANES) -> LineData:
        """With its workbench. `every` is for all its gradients and all its CUDA rungs."""
        row = self._row(number)
        try:
            own = self.operation.line(number)
            pairs = zip(own.program.inputs, own.operands, strict=True)
            own = replace(own, operands=tuple(self._computed(*pair) for pair in pairs))
            row["bench"] = workbench(own, scenes(own), Choices(), panes, every, self.colours)
        except TensorlabError as error:
            row["refusal"] = error.message
        return row

    def fusion(self, choose: bool = True) -> FusionData | None:
        """Without the real tiles, unless there is time to `choose` them."""
        operation, lines = self.operation, self.listing.lines
        drawn = {x.name for x in (*operation.program.inputs, *(line.buffer for line in lines))}
        return fusion_data(operation, fusion(operation), self.colours, drawn, choose)

    def _computed(self, buffer: Buffer, operand: Operand) -> Operand:
        """What an earlier line made, so that it is not made again."""
        if not isinstance(operand, Computed) or (array := self.values.arrays.get(buffer)) is None:
            return operand
        return replace(operand, values=array) if operand.origin.values else array

    def backward(self, name: str, drawn: bool = True) -> BackwardData:
        """The backward pass for the input with this name."""
        entry, result = BackwardData(name=name), self.listing.lines[-1].name
        try:
            gradient = backward(self.operation, name)
            if gradient.listing is None:
                raise TensorlabError("Index notation cannot say this backward pass.")
            model = ListingModel(gradient, self.colours, self.first)
            entry["listing"] = model.data(drawn and len(model.rows) <= MOST_DRAWN, own=False)
            if entry["listing"]["flow"]:
                entry["listing"]["fusion"] = model.fusion(choose=False)
            seed = gradient.program.inputs[0].name
            arrives = f"{seed} is the gradient that arrives at {result}. It is all ones here."
            entry["remark"] = " ".join([arrives, *contributions(model.rows)[:MOST_BARS]])
        except TensorlabError as error:
            entry["refusal"] = error.message
        return entry
