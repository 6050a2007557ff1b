"""A program's lines as every display lists them: the text in colour, and what each line costs."""

import re
from typing import NamedTuple

from tensorlab.call.operation import Operation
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
    origin: str  # "from line 2", in a backward pass


def listing_rows(operation: Operation, colours: Colours) -> list[ListingRow]:
    """No rows if the notation cannot say the program."""
    if (listing := operation.listing) is None:
        return []
    rows, stored = [], set[Buffer]()
    runs = set(operation.program.without_idle_stages().buffers)
    for number, (line, cost) in enumerate(zip(listing.lines, operation.cost.lines, strict=True), 1):
        text = " ".join(re.sub(r"#.*|\\ *\n", "", listing.text[slice(*line.span)]).split())
        memory = "in place" if line.buffer in stored else byte_size(bytes_of(line.buffer))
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
                "" if line.origin is None else f"from line {line.origin + 1}",
            )
        )
    return rows


def shape_text(shape: tuple[int, ...]) -> str:
    return " × ".join(map(str, shape)) or "scalar"


def in_colour(polynomial: str, colours: Colours) -> list[Piece]:
    """Each symbol takes the colour of its label."""
    return [(part, colours.get(part)) for part in _SYMBOL.split(polynomial) if part]
