"""Small shapes for a spec that came without operands."""

from collections.abc import Mapping

from tensorlab.notation.bind import sizes_for
from tensorlab.notation.ranks import match_ranks
from tensorlab.notation.sizes import axis_size
from tensorlab.notation.spec import DOTS, Shape, Spec

DISTINCT_UP_TO = 7  # labels; beyond that, distinct sizes would be too large to look at


def example_shapes(spec: Spec, given: Mapping[str, int]) -> tuple[list[Shape], dict[str, int]]:
    """A shape per operand, and the sizes behind them. Distinct sizes make a swap visible."""
    patterns = {pattern.name: pattern for pattern in reversed(spec.operands)}
    row_ranks = [tuple(map(len, patterns[name].rows)) for name in spec.names]  # dots get one axis
    if any(axis.kind == "group" and DOTS in axis.index.labels for axis in spec.result.axes):
        dotted = [any(x.kind == "dots" for x in patterns[name].axes) for name in spec.names]
        row_ranks = [(rank + dots,) for (rank,), dots in zip(row_ranks, dotted, strict=True)]  # two
    matched = match_ranks(spec, [Shape((1,) * sum(ranks), ranks) for ranks in row_ranks])
    given = sizes_for(spec, matched.labels, given)

    # One tensor that is read twice ties the labels that share one of its axes.
    first = {slots[0].pattern.name: slots for slots in reversed(matched.operands) if slots}
    ties: dict[str, set[str]] = {label: {label} for label in matched.labels}
    for slots in filter(None, matched.operands):
        for slot, twin in zip(slots, first[slots[0].pattern.name], strict=False):
            one, other = slot.axis.index.plain, twin.axis.index.plain
            if one and other and ties[one] is not ties[other]:
                few, many = sorted((ties[one], ties[other]), key=len)
                many |= few
                ties.update(dict.fromkeys(few, many))

    axes = [slot.axis for slot in matched.slots]
    read = [label for axis in axes for label in axis.index.labels]
    windows = [label for axis in axes if axis.kind != "group" for label in axis.index.labels[1:]]
    labels = dict.fromkeys([*given, *windows, *read])  # a window is the smallest thing in its axis
    sizes: dict[str, int] = {}
    for label in labels:
        if label not in sizes:
            unused = (size for size in range(2, 2 + len(labels)) if size not in sizes.values())
            size = next(unused) if len(labels) <= DISTINCT_UP_TO else 2 + len(sizes) % 2
            sizes.update(dict.fromkeys(ties[label], given.get(label, size)))
    sizes.update(given)

    shapes: dict[str, tuple[int, ...]] = dict.fromkeys(spec.names, ())
    for pattern, slots in zip(spec.operands, matched.operands, strict=True):
        needed = [axis_size(slot.axis, sizes) for slot in slots]
        earlier = shapes[pattern.name] or needed
        shapes[pattern.name] = tuple(map(max, needed, earlier))
    rows = row_ranks if spec.spelling == "rows" else [None] * len(row_ranks)
    return list(map(Shape, shapes.values(), rows)), sizes
