"""The workbench as HTML that needs no kernel and no network."""

from collections.abc import Iterator
from typing import Any

from tensorlab.call.operation import Operation
from tensorlab.common.errors import TensorlabError, listing
from tensorlab.display.html.assets import WORKBENCH_STYLES, embedded, styles, to_json
from tensorlab.display.html.static import static_summary, static_workbench
from tensorlab.display.model.panes import PANES, Choices
from tensorlab.display.model.stage_data import Data
from tensorlab.display.model.workbench import view
from tensorlab.display.shown import Shown
from tensorlab.display.terminal.screen import Screen
from tensorlab.display.terminal.summary import summary_view
from tensorlab.explain.parallelism import rungs

MOST_BYTES = 295_000  # of a fragment, so that a whole page stays under 300 kB
MOST_OPERANDS = 12  # with more, only one gradient and one rung are worked out
LEFT_OUT = "This is too long for a saved page. The REPL and tl.lab() can show it."
USUAL = Choices()


def fragment(operation: Operation, choices: Choices = USUAL, **framing: Any) -> str:
    """For a notebook's output, or to put in another page. Several can share one.

    `framing` is the `loop_order` and the `starts` of a view.
    """
    crowded = len(operation.nest.reads) > MOST_OPERANDS
    framing |= {"gradient": choices.gradient, "rung": choices.rung} if crowded else {}
    data = view(operation, traced=choices.rung, static=True, **framing) | {
        "choices": choices._asdict()
    }
    static = static_workbench(data)
    if (excess := _size(whole := _embedded(data, static)) - MOST_BYTES) <= 0:
        return whole
    for holder, key, shorter in _savings(data):
        excess -= _size(to_json(holder[key])) - _size(to_json(shorter))
        holder[key] = shorter
        if excess <= 0:
            return _embedded(data, static)
    return static_summary(data, LEFT_OUT)


def _savings(data: Data) -> Iterator[tuple[Any, Any, Data]]:
    """What a page with many operands can do without, least missed first, and what replaces it."""
    panes = data["panes"]
    lists = [pane for name in ("gpu", "gradient") if isinstance(pane := panes[name], list)]
    places = [(pane, n) for pane in lists for n in reversed(range(1, len(pane)))]
    for pane, n in places + [(pane, 0) for pane in lists if pane]:
        yield pane, n, {"name": pane[n]["name"]}
    for name in ("cpu", "diagram"):
        yield panes, name, {"refusal": LEFT_OUT}


def _embedded(data: Data, static: str) -> str:
    return embedded("page.js", styles(*WORKBENCH_STYLES), data, static)


def _size(text: str) -> int:
    return len(text.encode(errors="backslashreplace"))


class Picture(Shown):
    """With no pane, only the cells show until a tab is clicked."""

    def __init__(
        self, operation: Operation, pane: str | None = None, *, gradient: int = 0, rung: str = ""
    ) -> None:
        if pane and pane not in PANES:
            raise TensorlabError(f"There is no pane {pane!r}. Choose {listing(PANES, 'or')}.")
        if rung and rung not in (ladder := rungs(operation)):
            raise TensorlabError(f"There is no rung {rung!r} here, only {listing(ladder)}.")
        if gradient not in (places := range(len(operation.operands))):
            raise TensorlabError(f"gradient is an operand's position: {listing(places, 'or')}.")
        self._operation, self._choices = operation, Choices(pane or "", gradient, rung)

    def _repr_html_(self) -> str:
        return fragment(self._operation, self._choices)

    def __rich__(self) -> Screen:
        return Screen(summary_view, self._operation)

    def _page_title(self) -> str:
        spelled = self._operation.spelled
        return spelled.text if spelled else str(self._operation.program)
