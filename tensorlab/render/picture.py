"""The workbench of one operation, opened where a lesson wants the reader to look."""

from tensorlab.core.errors import TensorlabError, listing
from tensorlab.explain.operation import Operation
from tensorlab.explain.threads import rungs
from tensorlab.render.page import fragment, page
from tensorlab.render.terminal import overview, plain_text
from tensorlab.render.view.panes import PANES
from tensorlab.render.view.subject import Choices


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
