"""`tl.lab`: the live workbench."""

from typing import Any

from traitlets import TraitError

from tensorlab.api.explanation import Explanation, callers_variables
from tensorlab.call.bind_call import is_mapping
from tensorlab.call.options import Options
from tensorlab.common.errors import TensorlabError
from tensorlab.display.html.assets import styles
from tensorlab.display.live.in_notebook import InNotebook, module
from tensorlab.display.live.lab import LAB_STYLES, LiveLab
from tensorlab.explore.gallery import GALLERY
from tensorlab.explore.lab_operation import operation_of
from tensorlab.explore.lab_state import KEYWORDS, opened
from tensorlab.explore.typed_line import is_operand
from tensorlab.notation.sublists import from_sublists


class Lab(LiveLab, InNotebook):
    """What `tl.lab` gives. You can read and set its traits, and link them to other ipywidgets.

    Attributes:
        spec: The text in the box.
        sizes: Sizes by label, as in `{"j": 8}`. Labels that the spec lacks are ignored.
        shapes: Fixed shapes, in order or by name, as in "2x3 3x4" or "Q=4x3".
        names: The names of the operands, and then of the result.
        edits: Changed values, as in `{"operand 1": {(0, 2): 7}}`. A made-up operand goes by its
            name and shape, as in "A 2x3".
        layouts: For an operand's name, "as given", "row-major", "column-major", "reversed" or
            "every other".
        backend: As in `tl.einsum`. So are `reduce`, `combine` and `fuse`.
        loop_order: The labels of a single sum, outermost first.
        starts: Where a single spec's window begins, as in `{"i": 200}`.
        cursor: The point of a single spec's loops, as in `{"i": 1, "j": 0, "k": 2}`.
        cell: Where the cursor is in a program, as in `["P", 2, 1]`.
        pane: The open pane, or "" for none. It goes with `gradient` and `rung`, as in `e.picture`.
    """

    _esm = module("lab/lab.js", styles(*LAB_STYLES))

    @property
    def explanation(self) -> Explanation:
        """The Explanation of what is shown, with any edited values, layouts and loop order."""
        pictured, lettered = self._current(), operation_of(self._state, by_variables=False)
        return Explanation(*(x.with_options(backend=self.backend) for x in (lettered, pictured)))

    def __repr__(self) -> str:
        return f"tl.lab({self.spec!r}), which is live in a notebook with a running kernel"


def lab(spec: Any = None, *operands: Any, **options: Any) -> Lab:
    """The workbench as a widget, in which you can edit the text, the sizes and the values.

    The arguments are those of `tl.explain`, and any trait of the Lab, such as `pane="gpu"`. It
    needs a notebook with a running kernel. A mistake in the spec shows in the widget.

    Your arrays are shown whenever the shapes are theirs, and made-up values otherwise. In a program
    each array stays with its name as lines come and go, so a mapping can hold arrays for lines that
    you have yet to type. An edit to a cell changes every cell at its address, as in a broadcast.
    Edits to your arrays stay until you press Reset, and the arrays themselves are never written to.

    Pasted Python is run only by its button, or by `lab.lift()`. It sees the notebook's variables
    and the lab's arrays. Under Voilà the button refuses, because visitors must not run code.

    If the kernel stops answering, the lab dims and says so. A saved notebook keeps a picture of the
    lab, unless the lab is inside another widget such as a `VBox`.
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
