"""The strides view as a widget."""

import traitlets as t

from tensorlab.explain.rearranging import Steps, parse_arguments, rearranged
from tensorlab.render.assets import styles
from tensorlab.render.live.widget import Answering, module
from tensorlab.render.view.strides import STRIDES_STYLES, strides_fragment, strides_view


class StridesWidget(Answering):
    """`shape`, `strides` and `offset` are the sliders, and link to other ipywidgets."""

    _esm = module("strides/widget.js", styles(*STRIDES_STYLES))

    shape = t.List(t.Int(min=0)).tag(sync=True)
    strides = t.List(t.Int()).tag(sync=True)
    offset = t.Int().tag(sync=True)
    view = t.List(t.Dict()).tag(sync=True)

    def __init__(self, steps: Steps) -> None:
        super().__init__({"apply": self.apply, "undo": self.undo})
        self._show(steps)

    def apply(self, name: str, arguments: str = "") -> None:
        """Rearrange what the sliders show, as in `apply("reshape", "2, -1")`."""
        steps, last = self._steps, self._steps[-1][1]
        slid = tuple(self.shape), tuple(self.strides), self.offset
        if slid != (last.shape, last.strides, last.offset):
            steps = rearranged(steps, "as_strided", slid)
        self._show(rearranged(steps, name, parse_arguments(arguments)))

    def undo(self) -> None:
        self._show(self._steps[:-1] or self._steps)

    def _saved(self) -> str:
        return strides_fragment(self._steps)

    def _show(self, steps: Steps) -> None:
        self._steps, last = steps, steps[-1][1]
        with self.hold_sync():
            self.shape, self.strides, self.offset = [*last.shape], [*last.strides], last.offset
            self.view = strides_view(steps)
