"""The strides view as a widget."""

import traitlets as t

from tensorlab.common.errors import TensorlabError
from tensorlab.display.html.assets import styles
from tensorlab.display.html.markup import Html
from tensorlab.display.html.strides_page import STRIDES_STYLES, strides_fragment
from tensorlab.display.live.in_notebook import InNotebook, module
from tensorlab.display.model.rearrangements import strides_data
from tensorlab.explore.rearranging import Steps, parse_arguments, rearranged


class StridesWidget(InNotebook):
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
        self._show(rearranged(self._slid(), name, parse_arguments(arguments)))

    def undo(self) -> None:
        self._show(self._steps[:-1] or self._steps)

    def _saved(self) -> Html:
        try:
            return strides_fragment(self._slid())
        except TensorlabError:  # the sliders reach outside the buffer
            return strides_fragment(self._steps)

    def _slid(self) -> Steps:
        """The steps, and then what the sliders have done."""
        last, slid = self._steps[-1][1], (tuple(self.shape), tuple(self.strides), self.offset)
        unmoved = slid == (last.shape, last.strides, last.offset)
        return self._steps if unmoved else rearranged(self._steps, "as_strided", slid)

    def _show(self, steps: Steps) -> None:
        self._steps, last = steps, steps[-1][1]
        with self.hold_sync():
            self.shape, self.strides, self.offset = [*last.shape], [*last.strides], last.offset
            self.view = list(map(dict, strides_data(steps)))
