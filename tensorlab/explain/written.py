"""The lines of a program as its reader sees them, for words and LaTeX to say in their own way."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from tensorlab.call.operation import Operation
from tensorlab.common.errors import TensorlabError
from tensorlab.notation.program.listing import Line, Listing
from tensorlab.notation.program.scopes import Scoped, scoped
from tensorlab.notation.program.syntax import Node, parse_program


class WrittenLine(NamedTuple):
    text: str
    tree: Scoped
    line: Line

    def quoted(self, node: Node) -> str:
        return on_one_line(self.text[slice(*node.span)])


def own_listing(operation: Operation) -> Listing | None:
    """If the stages come from lines. Those of a spec and of its gradients speak for themselves."""
    return operation.listing if operation.program.stages[-1].source else None


def formula(operation: Operation) -> str:
    """A line for each nest, or for a program each of its own lines, without the comments."""
    if (listing := own_listing(operation)) is None:
        return str(operation.program)
    return "\n".join(on_one_line(listing.text[slice(*line.span)]) for line in listing.lines)


def written_lines(operation: Operation, most: int | None = None) -> list[WrittenLine]:
    """None, if there is no listing, or a printed line is beyond the notation's limits."""
    listing = own_listing(operation)
    try:
        return list(islice(_trees(listing), most)) if listing else []
    except TensorlabError:
        return []


def _trees(listing: Listing) -> Iterator[WrittenLine]:
    for line in listing.lines:
        text = listing.text[slice(*line.span)]
        yield WrittenLine(text, scoped(text, parse_program(text)[0]), line)


def on_one_line(text: str) -> str:
    return re.sub(r" *(#.*|\\ *)?\n *", " ", text)


def unbracketed(node: Node) -> Node:
    while node.kind == "()":
        node = node.parts[0]
    return node
