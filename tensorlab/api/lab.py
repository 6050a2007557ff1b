"""`tl.lab`: the live workbench."""

from typing import Any

from traitlets import TraitError

from tensorlab.api.explanation import Explanation
from tensorlab.core.errors import TensorlabError
from tensorlab.explain.editing import shape_of, shapes_text
from tensorlab.explain.gallery import GALLERY
from tensorlab.explain.operation import Options
from tensorlab.notation.sublists import from_sublists
from tensorlab.render.live.lab import Workbench

OPENING = ("pane", "gradient", "rung", "layouts", "loop_order", "starts", "cursor")


class Lab(Workbench):
    """A widget. Its traits, such as `spec`, `sizes` and `cursor`, link to other ipywidgets."""

    @property
    def explanation(self) -> Explanation:
        """Of what the lab shows now, with any edited values and layouts."""
        return Explanation(self._shown.with_options(backend=self.backend))

    def __repr__(self) -> str:
        return f"tl.lab({self.spec!r}), which is live in a notebook with a running kernel"


def lab(spec: Any = None, *operands: Any, **options: Any) -> Lab:
    """The workbench, with a spec, sizes, layouts and values to edit, and a backend to run on.

    The arguments are those of `tl.explain`, and traits such as `pane="gpu"` to begin with.
    A mistake in the spec shows in the widget.
    """
    if spec is None:
        if operands:
            raise TensorlabError("Operands need a spec, as in tl.lab('ij,jk->ik', a, b).")
        spec = GALLERY[0].spec
    elif not isinstance(spec, str):
        spec, operands = from_sublists((spec, *operands))  # type: ignore[assignment]
    traits = {x: options.pop(x) for x in OPENING if x in options}
    options = Options.of(options).changed()
    traits |= {x: options.pop(x) for x in ("sizes", "reduce", "combine", "backend") if x in options}
    shapes = shapes_text(list(map(shape_of, operands)))
    try:
        return Lab(operands, options, spec=spec, shapes=shapes, **traits)
    except TraitError as error:
        raise TensorlabError(str(error)) from None
