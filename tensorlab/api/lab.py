"""`tl.lab`: the live workbench."""

from typing import Any

from traitlets import TraitError

from tensorlab.api.explanation import Explanation, callers_variables
from tensorlab.call.bind_call import is_mapping
from tensorlab.call.options import Options
from tensorlab.common.errors import TensorlabError
from tensorlab.display.live.lab_widget import Workbench
from tensorlab.explore.gallery import GALLERY
from tensorlab.explore.lab_operation import operation_of
from tensorlab.explore.lab_state import KEYWORDS, opened
from tensorlab.explore.typed_line import is_operand
from tensorlab.notation.sublists import from_sublists


class Lab(Workbench):
    """A widget. Its traits, such as `spec`, `sizes` and `cursor`, link to other ipywidgets."""

    @property
    def explanation(self) -> Explanation:
        """Of what the lab shows now, with any edited values, layouts and loop order."""
        pictured, lettered = self._current(), operation_of(self._state, by_variables=False)
        return Explanation(*(x.with_options(backend=self.backend) for x in (lettered, pictured)))

    def __repr__(self) -> str:
        return f"tl.lab({self.spec!r}), which is live in a notebook with a running kernel"


def lab(spec: Any = None, *operands: Any, **options: Any) -> Lab:
    """The workbench, with a spec or a program, sizes, layouts and values to edit, and Run.

    The arguments are those of `tl.explain`, and traits such as `pane="gpu"` to begin with.
    A mistake in the spec shows in the widget.
    """
    if spec is None:
        if operands:
            raise TensorlabError("Operands need a spec, as in tl.lab('ij,jk->ik', a, b).")
        spec = GALLERY[0].spec
    elif not isinstance(spec, str):
        spec, operands = from_sublists((spec, *operands))  # type: ignore[assignment]
    traits = {x: options.pop(x) for x in KEYWORDS if x in options}
    names: list[str] = []
    if is_mapping(operands):  # which may hold more, for lines that are yet to be typed
        arrays = {name: x for name, x in operands[0].items() if is_operand(x)}
        names, operands = list(arrays), tuple(arrays.values())
    state = opened(spec, operands, Options.of(options), callers_variables(), names)
    try:
        return Lab(state, **{name: x for name, x in traits.items() if x is not None})
    except TraitError as error:
        raise TensorlabError(str(error)) from None
