"""Understand a spec that is being edited, whose sizes and operands may be left from another."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tensorlab.core.errors import TensorlabError
from tensorlab.explain.operation import Operation, Options, understand
from tensorlab.notation.calls import pasted_call
from tensorlab.notation.parse import read_alone
from tensorlab.notation.shapes import parse_shapes


def understand_typed(
    text: str, shapes: str, given: Sequence[Any], options: Mapping[str, Any]
) -> Operation:
    """With no `shapes`, they follow from the sizes. The given operands are used where they fit."""
    names: list[str | None] = []
    if call := pasted_call(text):
        text, options = call.spec, {**options, **call.options}
        sources = (*call.operand_sources, call.result or "") if call.operand_sources else ()
        names = [source if source.isidentifier() else None for source in sources]
    options = {**options, "sizes": _applicable(text, options.get("sizes") or {}) or None}
    wanted = parse_shapes(shapes)
    if not wanted:
        made = understand(text, (), Options.of(options))
        wanted, options = [x.shape for x in made.operands], made.options.changed()
        if not names and wanted != list(map(shape_of, given)):
            return made
    fits = wanted == list(map(shape_of, given))
    return understand(text, given if fits else wanted, Options.of(options), names)


def needed_sizes(operation: Operation) -> dict[str, int]:
    """The fewest sizes to give, besides the operands' shapes, to get this operation again."""
    assert operation.binding is not None
    spec, sizes = operation.binding.spec.text, operation.binding.sizes
    needed = dict(operation.options.sizes or {})
    for label in reversed(list(needed)):
        fewer = {other: size for other, size in needed.items() if other != label}
        try:
            again = understand(spec, [x.shape for x in operation.operands], Options(sizes=fewer))
        except TensorlabError:
            continue
        needed = fewer if again.nest.sizes == sizes else needed
    return needed


def shape_of(operand: Any) -> tuple[int, ...]:
    return operand if isinstance(operand, tuple) else tuple(np.shape(operand))


def shapes_text(shapes: Sequence[tuple[int, ...]]) -> str:
    return "  ".join("x".join(map(str, shape)) or "()" for shape in shapes)


def _applicable(spec: str, sizes: Mapping[str, int]) -> dict[str, int]:
    """The sizes of labels that the spec has."""
    try:
        labels = read_alone(spec)[0].sizes if sizes else {}
    except TensorlabError:  # perhaps only for want of one of these sizes
        labels = {label: 0 for label in sizes if label in spec}
    return {label: size for label, size in sizes.items() if label in labels}
