"""The workbench of one operation, opened where a lesson wants the reader to look."""

from tensorlab.call.operation import Operation
from tensorlab.common.errors import TensorlabError, listing
from tensorlab.display.page import fragment, page
from tensorlab.display.terminal.overview import overview, plain_text
from tensorlab.display.view.panes import PANES
from tensorlab.display.view.subject import Choices
from tensorlab.explain.threads import rungs


class Picture:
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

    def to_html(self) -> str:
        """One page, which needs no kernel and no network."""
        return page(self._operation, self._choices)

    def _repr_html_(self) -> str:
        return fragment(self._operation, self._choices)

    def __repr__(self) -> str:
        return plain_text(overview(self._operation))
