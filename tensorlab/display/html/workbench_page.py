"""The workbench as HTML that needs no kernel and no network."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import cast

from tensorlab.call.operation import Operation
from tensorlab.display.html.assets import WORKBENCH_STYLES, embedded, styles, to_json
from tensorlab.display.html.listing_page import SavedListing, listing_fragment
from tensorlab.display.html.markup import Html
from tensorlab.display.html.static import static_summary, static_workbench
from tensorlab.display.model.listing_rows import has_lines
from tensorlab.display.model.panes import PANES
from tensorlab.display.model.scene import scenes
from tensorlab.display.model.schema import GradientData, PaneData, Refusal, RungData
from tensorlab.display.model.workbench import Choices, workbench

MOST_BYTES = 295_000  # of a fragment, so that a whole page stays under 300 kB
MOST_OPERANDS = 12  # with more, only one gradient and one rung are worked out
MOST_STEPS = 100  # the CPU code of more would not fit, and takes seconds to write
LEFT_OUT = "This is too long for a saved page. The REPL and tl.lab() can show it."
USUAL = Choices()


def fragment(
    operation: Operation, choices: Choices = USUAL, begun: SavedListing | None = None
) -> Html:
    """For a notebook's output, or to put in another page. Several can share one."""
    if has_lines(operation, fewest=2):
        return listing_fragment(operation, choices, begun)
    drawn = scenes(operation, choices.starts)
    few = all(len(nest.reads) <= MOST_OPERANDS for nest in operation.program.stages)
    left_out = {"cpu": Refusal(refusal=LEFT_OUT)} if len(operation.cost.steps) > MOST_STEPS else {}
    view = workbench(operation, drawn, choices, [x for x in PANES if x not in left_out], every=few)
    view["panes"].update(left_out)
    static, css = static_workbench(view, drawn), styles(*WORKBENCH_STYLES)

    def whole() -> Html:
        return embedded("page.js", css, [view, asdict(choices)], static)

    if (excess := _size(page := whole()) - MOST_BYTES) <= 0:
        return page
    for saved in _leave_out(view["panes"]):
        if (excess := excess - saved) <= 0:
            return whole()
    return static_summary(view, LEFT_OUT)


def _leave_out(panes: dict[str, PaneData | Refusal]) -> Iterator[int]:
    """Drops what a page can do without, least missed first, and gives the bytes that each saves."""
    found = (panes[name] for name in ("gpu", "gradient"))
    lists = cast(list[list[RungData | GradientData]], [x for x in found if isinstance(x, list)])
    places = [(entries, n) for entries in lists for n in reversed(range(1, len(entries)))]
    for entries, n in places + [(entries, 0) for entries in lists if entries]:
        old, entries[n] = entries[n], RungData(name=entries[n]["name"])
        yield _size(to_json(old)) - _size(to_json(entries[n]))
    for name in ("cpu", "diagram"):
        pane, panes[name] = panes[name], Refusal(refusal=LEFT_OUT)
        yield _size(to_json(pane)) - _size(to_json(panes[name]))


def _size(text: str) -> int:
    return len(text.encode(errors="backslashreplace"))
