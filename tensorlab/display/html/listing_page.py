"""A program, or the graph of a Tensor, as HTML that needs no kernel and no network."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from tensorlab.call.operation import Operation
from tensorlab.display.html.assets import WORKBENCH_STYLES, embedded, styles, to_json
from tensorlab.display.html.markup import Html
from tensorlab.display.html.static import static_listing
from tensorlab.display.model.graph_data import GraphModel
from tensorlab.display.model.listing_data import ListingModel
from tensorlab.display.model.schema import ListingData
from tensorlab.display.model.workbench import Choices
from tensorlab.explain.graph_nodes import Node

LISTING_STYLES = (*WORKBENCH_STYLES, "listing")
ROOM = 300_000  # bytes for the workbenches of the lines, and as many for the backward passes
FEW_LINES = 4  # each of so few has all its gradients and CUDA rungs
MOST_BENCHES = 32
MOST_BACKWARD_LINES = 1000  # over all the inputs, as far as the forward lines foretell them


class SavedListing:
    """With as much of what a click opens as there is room for, the last lines first.

    It can be made a part at a time, so that a lab answers its keys in between.
    """

    def __init__(self, model: ListingModel | GraphModel, choices: Choices) -> None:
        self.model, self._choices = model, choices
        self._listing = model.data()
        self._parts = self._add_parts()

    def grow(self) -> bool:
        """Add one part. False if there are no more."""
        return next(self._parts, False)

    def whole(self) -> ListingData:
        while self.grow():
            pass
        return self._listing

    def _add_parts(self) -> Iterator[bool]:
        model, listing, room = self.model, self._listing, ROOM
        picture = len(to_json(listing["flow"]))  # a backward pass has about twice the tensors
        listing["fusion"] = model.fusion()
        yield True
        rows = [row for row in listing["lines"] if not isinstance(row, str)]
        for row in [row for row in reversed(rows) if "refusal" not in row][:MOST_BENCHES]:
            if room > 0:
                row |= model.line(row["number"], every=len(rows) <= FEW_LINES)
                room -= len(to_json(row))
                yield True
        room, most = ROOM, max(1, MOST_BACKWARD_LINES // (4 * (rows[-1]["number"] + 2)))
        entries, first = listing["gradients"], self._choices.gradient
        for n, entry in enumerate([*entries[first:], *entries[:first]][:most]):
            if room > -ROOM:
                is_open = n == 0 and self._choices.pane == "gradient"
                entry |= model.backward(entry["name"], drawn=is_open or room > 2 * picture)
                room -= len(to_json(entry))
                yield True


def listing_fragment(operation: Operation, choices: Choices, begun: SavedListing | None) -> Html:
    listing = (begun or SavedListing(ListingModel(operation), choices)).whole()
    names = [entry["name"] for entry in listing["gradients"]]
    wanted = [buffer.name for buffer in operation.program.inputs[choices.gradient :][:1]]
    gradient = next((n for n, name in enumerate(names) if name in wanted), 0)
    return _embedded(listing, replace(choices, gradient=gradient))


def graph_fragment(nodes: Sequence[Node], sizes: Mapping[str, int]) -> Html:
    model = GraphModel(nodes, sizes)
    choices = Choices("gradient" if model.goes_back else "")
    return _embedded(SavedListing(model, choices).whole(), choices)


def _embedded(listing: ListingData, choices: Choices) -> Html:
    opening = {"pane": choices.pane, "gradient": choices.gradient, "rung": choices.rung}
    spot = {"spot": [choices.cell[0], choices.cell[1:]]} if choices.cell else {}
    data = [listing, {**opening, **spot}]
    return embedded("listing/listing.js", styles(*LISTING_STYLES), data, static_listing(listing))
