"""A program of several lines as data: its listing, its picture, and what its tabs open."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from tensorlab.call.operation import Computed, Operation
from tensorlab.common.errors import TensorlabError, count
from tensorlab.common.phrases import few
from tensorlab.display.model.colouring import Colours, colours_of
from tensorlab.display.model.flow import flow_data
from tensorlab.display.model.listing_rows import in_colour, listing_rows
from tensorlab.display.model.numbers import amount, byte_size
from tensorlab.display.model.panes import PANES, bars
from tensorlab.display.model.scene import scenes
from tensorlab.display.model.schema import BackwardData, LineData, ListingData
from tensorlab.display.model.tables import largest_intermediate
from tensorlab.display.model.workbench import Choices, note_data, workbench
from tensorlab.explain.backward import backward
from tensorlab.explain.titles import title
from tensorlab.explain.values import AllValues

FIRST, LAST = 20, 60  # lines to list of a long program
MOST_INPUTS = 24  # to offer gradients for
MOST_LABELS = 12
MOST_BARS = 12
LONGEST_COMMENT = 200  # characters


def has_lines(operation: Operation) -> bool:
    """Whether it is shown as a program. One line of a program, on its own, is not."""
    if operation.typed or not any(nest.source for nest in operation.program.stages):
        return bool(operation.typed)
    return operation.listing is not None and len(operation.listing.lines) > 1


class ListingModel:
    """`data` is what shows at first. What a click opens is made by `line` and `backward`."""

    def __init__(self, operation: Operation, colours: Colours | None = None) -> None:
        assert operation.listing is not None
        self.operation, self.listing = operation, operation.listing
        self.colours = dict(colours_of(operation) if colours is None else colours)
        self.rows = listing_rows(operation, self.colours)

    @cached_property
    def values(self) -> AllValues:
        return AllValues(self.operation)

    def data(self, drawn: bool = True, own: bool = True) -> ListingData:
        """Without the tensors unless `drawn`. A backward pass in a page is not its `own`."""
        operation, lines, costs = self.operation, self.listing.lines, self.operation.cost
        inputs = [x for x in operation.program.inputs if x.dtype.kind in "fc"][:MOST_INPUTS]
        given = few(buffer.name for buffer in self.listing.inputs)
        makes = f"{count(len(lines), 'line')} make{'s' * (len(lines) == 1)} {lines[-1].name}"
        sizes: dict[str, dict[str, None]] = {}
        for label, size in (pair for line in lines for pair in line.sizes.items()):
            sizes.setdefault(label, {})[str(size)] = None
        rows: list[LineData | str] = [self._row(n) for n in range(len(lines)) if self._lists(n)]
        if len(rows) < len(lines):
            rows.insert(FIRST, f"… {count(len(lines) - len(rows), 'more line')}")
        busiest = sorted(enumerate(costs.lines), key=lambda pair: -pair[1].flops)[:MOST_BARS]
        flops = {f"{n + 1}  {line.name}": line.flops for n, line in busiest}
        total = f"{amount(costs.flops)} FLOPs in all: "
        peak = f"Beside the inputs, at most {byte_size(costs.peak_memory)} is held at once: "
        facts = [
            [(total, None), *in_colour(f"{costs.flops_in_symbols.brief}.", self.colours)],
            [(peak, None), *in_colour(f"{costs.peak_in_symbols.brief} bytes.", self.colours)],
            *([(text, None)] for text in largest_intermediate(costs)),
        ]
        return ListingData(
            title=title(operation),
            sentence=[(f"{makes}{f' from {given}' * bool(given)}.", None)],
            colours=self.colours,
            sizes=[(x, ", ".join(list(own)[:4])) for x, own in sizes.items()][:MOST_LABELS],
            notes=note_data(operation, self.colours) if own else [],
            lines=rows,
            flow=flow_data(self.listing, self.values, self.colours) if drawn else None,
            bars=bars(flops, lambda n: f"{amount(n)} FLOPs"),
            facts=facts,
            gradients=[BackwardData(name=buffer.name) for buffer in inputs if own],
            noGradient="No input holds real numbers, so there is no gradient."
            if own
            else "To differentiate this again, use .grad() twice in Python.",
        )

    def _lists(self, number: int) -> bool:
        return number < FIRST or number >= len(self.listing.lines) - LAST

    def _row(self, number: int) -> LineData:
        row, (start, stop) = self.rows[number], self.listing.lines[number].span
        rest = re.match(r"[ \t]*(#.*)?", self.listing.text[stop : stop + LONGEST_COMMENT])
        comments = re.findall("#.*", self.listing.text[start:stop] + (rest[0] if rest else ""))
        return LineData(
            number=number,
            text=row.text,
            comment=" ".join(comments),
            shape=row.shape,
            flops=row.cost,
            memory=row.memory,
            origin=row.origin,
        )

    def line(self, number: int, every: bool = False, panes: Iterable[str] = PANES) -> LineData:
        """With its workbench. `every` is for all its gradients and all its CUDA rungs."""
        row = self._row(number)
        try:
            own, known = self.operation.line(number), self.values.known
            operands = (
                known.get(buffer, x) if isinstance(x, Computed) and not x.origin.values else x
                for buffer, x in zip(own.program.inputs, own.operands, strict=True)
            )
            own = replace(own, operands=tuple(operands))
            row["bench"] = workbench(own, scenes(own), Choices(), panes, every, self.colours)
        except TensorlabError as error:
            row["refusal"] = error.message
        return row

    def backward(self, name: str, drawn: bool = True) -> BackwardData:
        """The backward pass for the input with this name."""
        entry, result = BackwardData(name=name), self.listing.lines[-1].name
        try:
            gradient = backward(self.operation, name)
            if gradient.listing is None:
                raise TensorlabError("Index notation cannot say this backward pass.")
            entry["listing"] = ListingModel(gradient, self.colours).data(drawn, own=False)
            seed = gradient.program.inputs[0].name
            entry["remark"] = (
                f"{seed} is the gradient that arrives at {result}. It is all ones here."
            )
        except TensorlabError as error:
            entry["refusal"] = error.message
        return entry
