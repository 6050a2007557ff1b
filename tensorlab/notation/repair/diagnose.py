"""Add to an error what would put it right."""

import re
from collections.abc import Mapping, Sequence
from numbers import Integral

from tensorlab.common.errors import TensorlabError
from tensorlab.notation.arrows import parse_arrow
from tensorlab.notation.bind import bind
from tensorlab.notation.example_shapes import example_shapes
from tensorlab.notation.parse import read
from tensorlab.notation.repair.fit import Target
from tensorlab.notation.repair.lenient import lenient_readings
from tensorlab.notation.repair.operands import MOST_WAYS
from tensorlab.notation.repair.search import repairs
from tensorlab.notation.spec import Shape
from tensorlab.notation.text import NO_SUBTRACTION, clean

LONGEST_SPEC = 20_000  # characters


def diagnose(
    error: TensorlabError, shapes: Sequence[Shape] | None, sizes: Mapping[str, int] | None
) -> None:
    """The spec may be wrong, so offer others. Or an operand may be, so say what shape it needs."""
    if not error.spans or len(error.spec) > LONGEST_SPEC:  # with no spans, the spec is not at fault
        return
    if NO_SUBTRACTION in error.message and re.search(r"- ?\w", error.spec):
        return  # that is no slip, and no small edit means the same
    sizes = {label: int(n) for label, n in (sizes or {}).items() if isinstance(n, Integral)}
    error.suggestions = repairs(error.spec, shapes, sizes)
    if shapes and (needed := _needed_shape(error, shapes, sizes)):
        error.message += f" The other operands call for shape {needed}."
    elif shapes:
        error.message += _missing_operand(error, shapes, sizes)
    error.message += _plus_for_comma(error.spec, shapes, sizes)
    error.args = (error.message,)


def einops_error(
    pattern: str, shapes: Sequence[Shape] | None, sizes: Mapping[str, int] | None = None
) -> TensorlabError | None:
    """Why einops refuses this pattern, which it always reads as words. None if it fits."""
    text = clean(pattern)
    if (error := _as_words(text, shapes, sizes)) is None:
        return None
    apart = re.sub(r"(?<=[\w,])(?=\w)", " ", text.replace("->", " -> ").replace("...", " ... "))
    apart = " ".join(apart.split()).replace(" ,", ",")
    if (run := re.search(r"\w\w+", text)) and not _as_words(apart, shapes, sizes):
        message = f"To einops, '{run[0]}' is one axis. Put spaces between the labels."
        error = TensorlabError(message, text, [run.span()])
        error.suggestions = [apart]
    else:
        diagnose(error, shapes, sizes)
        error.suggestions = [x for x in error.suggestions if re.search(r"[\w.] [\w.]", x)]
    return error


def _as_words(
    text: str, shapes: Sequence[Shape] | None, sizes: Mapping[str, int] | None
) -> TensorlabError | None:
    try:
        spec = parse_arrow(text, words=True)
        bind(spec, *((shapes, sizes) if shapes else example_shapes(spec, sizes or {})))
    except TensorlabError as error:
        return error
    return None


def _plus_for_comma(spec: str, shapes: Sequence[Shape] | None, sizes: Mapping[str, int]) -> str:
    if "+" not in spec or not shapes or len(shapes) < 2:
        return ""
    commas = re.sub(r" ?\+", ",", spec)
    try:
        read(commas, shapes, sizes)
    except TensorlabError:
        return ""
    return f" '+' adds positions. To add operands, write {commas} and pass combine=\"add\"."


def _missing_operand(
    error: TensorlabError, shapes: Sequence[Shape], sizes: Mapping[str, int]
) -> str:
    """If one more operand would make the call whole, which one and of what shape."""
    for cost, draft, style, _ in lenient_readings(error.spec, has_shapes=True):
        if (
            cost
            or len(draft.operands) != len(shapes) + 1
            or len(set(style.names)) < len(style.names)
        ):
            continue
        target = Target(style, [shape.sizes for shape in shapes], sizes)
        for position in reversed(range(len(draft.operands))[-MOST_WAYS:]):
            fit = target.fit_operands(draft.with_operand(position).operands, target.shapes or ())
            if not fit.faults:
                axes = [str(fit.sizes.get(x, x)) for x in style.stored(draft.operands[position])]
                shape = f"({', '.join(axes)}{',' * (len(axes) == 1)})"
                return f" Operand {position + 1} may be missing, with shape {shape}."
    return ""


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
