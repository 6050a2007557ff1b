"""Add to an error what would put it right."""

from collections.abc import Mapping, Sequence
from numbers import Integral

from tensorlab.core.errors import TensorlabError
from tensorlab.core.spec import Shape
from tensorlab.explain.repair.fit import Target
from tensorlab.explain.repair.lenient import lenient_readings
from tensorlab.explain.repair.search import repairs

LONGEST_SPEC = 20_000  # characters


def diagnose(
    error: TensorlabError, shapes: Sequence[Shape] | None, sizes: Mapping[str, int] | None
) -> None:
    """The spec may be wrong, so offer others. Or an operand may be, so say what shape it needs."""
    if not error.spans or len(error.spec) > LONGEST_SPEC:  # with no spans, the spec is not at fault
        return
    sizes = {label: int(n) for label, n in (sizes or {}).items() if isinstance(n, Integral)}
    error.suggestions = repairs(error.spec, shapes, sizes)
    if shapes and (needed := _needed_shape(error, shapes, sizes)):
        error.message += f" The other operands call for shape {needed}."
        error.args = (error.message,)


def _needed_shape(
    error: TensorlabError, shapes: Sequence[Shape], sizes: Mapping[str, int]
) -> tuple[int, ...] | None:
    """The shape for the one operand with the wrong number of axes, if the others settle it."""
    for reading in lenient_readings(error.spec, has_shapes=True):
        target = Target(reading.style, [shape.sizes for shape in shapes], sizes)
        fit = target.fit(reading.draft)
        if reading.cost == 0 and len(fit.misranked) == 1 and not fit.disputed:
            axes = reading.style.stored(reading.draft.operands[next(iter(fit.misranked))])
            if axes and all(axis in fit.sizes and axis.isalnum() for axis in axes):
                return tuple(fit.sizes[axis] for axis in axes)
    return None
