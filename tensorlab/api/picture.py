"""The workbench of one operation, opened where a lesson wants the reader to look."""

from tensorlab.call.operation import Operation
from tensorlab.common.errors import TensorlabError, series
from tensorlab.display.html.workbench_page import fragment
from tensorlab.display.model.panes import PANES
from tensorlab.display.model.workbench import Choices
from tensorlab.display.shown import Shown
from tensorlab.display.terminal.screen import Screen
from tensorlab.display.terminal.summary import summary_view
from tensorlab.explain.parallelism import rungs


class Picture(Shown):
    """With no pane, only the cells show until a tab is clicked."""

    def __init__(
        self, operation: Operation, pane: str | None = None, *, gradient: int = 0, rung: str = ""
    ) -> None:
        if pane and pane not in PANES:
            raise TensorlabError(f"There is no pane {pane!r}. Choose {series(PANES, 'or')}.")
        if rung and rung not in (ladder := rungs(operation)):
            raise TensorlabError(f"There is no rung {rung!r} here, only {series(ladder)}.")
        if gradient not in (places := range(len(operation.operands))):
            raise TensorlabError(f"gradient is an operand's position: {series(places, 'or')}.")
        self._operation, self._choices = operation, Choices(pane or "", gradient, rung)

    def _repr_html_(self) -> str:
        return fragment(self._operation, self._choices)

    def __rich__(self) -> Screen:
        return Screen(summary_view, self._operation)

    def _page_title(self) -> str:
        spelled = self._operation.spelled
        return spelled.text if spelled else str(self._operation.program)
