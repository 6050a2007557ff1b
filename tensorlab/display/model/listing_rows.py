"""A program's lines as every display lists them: the text in colour, and what each line costs."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tensorlab.call.operation import Operation
from tensorlab.common.errors import count
from tensorlab.common.phrases import few
from tensorlab.display.model.colouring import Colours, Piece, spec_pieces
from tensorlab.display.model.numbers import amount, byte_size
from tensorlab.ir.cost import bytes_of
from tensorlab.ir.expression import Buffer

_SYMBOL = re.compile(r"([^\W\d⁰¹²³⁴-⁹₀-₉][^\W⁰¹²³⁴-⁹₀-₉]*)")


class ListingRow(NamedTuple):
    number: int  # from 1
    name: str  # of the tensor that it writes
    buffer: Buffer
    text: list[Piece]  # on one line, without comments
    shape: str  # as in 4 × 4
    cost: list[Piece]  # its FLOPs in symbols
    flops: str  # the same as a number
    memory: str  # "in place" if it adds to a tensor, and "not run" if it leads to no result
    origin: str  # in a backward pass: "from line 2", or "line 2 again" if it is recomputed


def has_lines(operation: Operation) -> bool:
    """Whether it is shown as a program. One line of a program, on its own, is not."""
    if operation.typed or not any(nest.source for nest in operation.program.stages):
        return bool(operation.typed)
    return operation.listing is not None and len(operation.listing.lines) > 1


def listing_rows(operation: Operation, colours: Colours) -> list[ListingRow]:
    """No rows if the notation cannot say the program."""
    if (listing := operation.listing) is None:
        return []
    rows, stored = [], set[Buffer]()
    runs = set(operation.program.without_idle_stages().buffers)
    inputs = operation.program.inputs
    backward = operation.program.downstream(inputs[0]) if inputs else set()  # from what arrives
    for number, (line, cost) in enumerate(zip(listing.lines, operation.cost.lines, strict=True), 1):
        text = " ".join(re.sub(r"#.*|\\ *\n", "", listing.text[slice(*line.span)]).split())
        memory = "in place" if line.buffer in stored else byte_size(bytes_of(line.buffer))
        origin = "from line {}" if line.buffer.name in backward else "line {} again"
        stored.add(line.buffer)
        rows.append(
            ListingRow(
                number,
                line.name,
                line.buffer,
                spec_pieces(text, "program", colours),
                shape_text(line.buffer.shape),
                in_colour(cost.flops_in_symbols.brief, colours),
                amount(cost.flops),
                memory if line.buffer in runs else "not run",
                "" if line.origin is None else origin.format(line.origin + 1),
            )
        )
    return rows


def rows_around(rows: Sequence[ListingRow], current: int, most: int) -> list[ListingRow | str]:
    """Of too many: the first, the last and those near one number, with words for each gap."""
    if len(rows) <= most:
        return list(rows)
    anchors = (1, len(rows), current or len(rows))
    nearest = sorted(range(len(rows)), key=lambda n: min(abs(n + 1 - x) for x in anchors))
    kept: list[ListingRow | str] = []
    after = 0
    for place in sorted(nearest[:most]):
        kept += [f"… {count(place - after, 'more line')}"] * (place > after) + [rows[place]]
        after = place + 1
    return kept


def contributions(rows: Sequence[ListingRow]) -> list[str]:
    """A sentence for each gradient that several forward lines add to."""
    origins: dict[str, set[int]] = {}
    for row in (row for row in rows if row.origin.startswith("from")):
        origins.setdefault(row.name, set()).add(int(row.origin.split()[-1]))
    return [
        f"{name} adds up what comes from lines {few(sorted(lines))}."
        for name, lines in origins.items()
        if len(lines) > 1
    ]


def shape_text(shape: tuple[int, ...]) -> str:
    return " × ".join(map(str, shape)) or "scalar"


def in_colour(polynomial: str, colours: Colours) -> list[Piece]:
    """Each symbol takes the colour of its label."""
    return [(part, colours.get(part)) for part in _SYMBOL.split(polynomial) if part]
