"""The second half of shape inference: give every label a size, and check that all axes agree.

A size is a number or a name. A name is taken to be long enough for any window.
"""

import math
from collections.abc import Mapping

from tensorlab.common.errors import TensorlabError, count, series
from tensorlab.ir.index import Index
from tensorlab.ir.symbolic import agreed, broadcast
from tensorlab.notation.ranks import Matched, Slot
from tensorlab.notation.spec import Axis, Spec


def axis_size(axis: Axis, sizes: Mapping[str, int]) -> int:
    """The size that the axis has when its labels have these sizes."""
    extents = [sizes[label] for label in axis.index.labels]
    if axis.kind in ("label", "group") or 0 in extents:
        return math.prod(extents)
    if axis.kind in ("strided", "padded"):
        return axis.index.terms[0][1] * extents[0]
    return axis.index.bounds(sizes)[1] + 1


def axis_index(axis: Axis, sizes: Mapping[str, int]) -> Index:
    """The position along the axis, once the sizes are known."""
    if axis.kind == "group":
        return Index.counting(axis.index.labels, sizes)
    if axis.kind == "padded":
        span = Index(axis.index.terms[1:]).bounds(sizes)[1] + 1
        return axis.index - span // 2
    return axis.index


def solve_sizes(spec: Spec, matched: Matched, given: Mapping[str, int]) -> dict[str, int]:
    slots = matched.slots
    sizes = _from_plain_axes(spec, slots, given)
    compound = [slot for slot in slots if slot.axis.kind != "label"]
    # An exact equation speaks first. A window only says how far its last open label may go.
    while found := _solve_exact(spec, compound, sizes) or _fit_windows(spec, compound, sizes):
        sizes.update(found)
    for slot in compound:
        check_axis(spec, slot, sizes)
    for axis in matched.result_axes:
        for label in _open(axis, sizes):
            if spec.spelling != "rows":
                raise _asking(
                    spec,
                    [label],
                    f"{label} is in the result but in no operand. If it is not a typo, give its "
                    f"size, as in sizes={{{label!r}: 2}}, and values will repeat along it.",
                    axis,
                )
            sizes[label] = 1
        if axis.kind == "strided":
            _check_offset(spec, axis)
    return sizes


def _from_plain_axes(spec: Spec, slots: list[Slot], given: Mapping[str, int]) -> dict[str, int]:
    """Sizes that agree, except that an operand's size 1 stretches to match another operand's."""
    source: dict[str, Slot] = {}
    in_operand: dict[tuple[str, int], Slot] = {}
    for slot in slots:
        if slot.axis.kind != "label" or not slot.present:
            continue
        (label,) = slot.axis.index.labels
        twin = in_operand.setdefault((label, id(slot.pattern)), slot)
        if agreed(twin.size, slot.size) is None:
            raise spec.error(
                f"'{label}' is repeated in {slot.pattern.name}, which reads a diagonal, but those "
                f"axes have sizes {twin.size} and {slot.size}.",
                twin.axis,
                slot.axis,
            )
        first = source.setdefault(label, slot)
        if (size := broadcast(first.size, slot.size)) is None:
            what = f"An axis of {spec.quote(slot.axis)}" if slot.dotted else label
            raise spec.error(
                f"{what} has size {first.size} in {first.pattern.name} "
                f"but {slot.size} in {slot.pattern.name}.",
                first.axis,
                slot.axis,
            )
        source[label] = first if size == first.size != 1 else slot
    for label, slot in source.items():
        if agreed(given.get(label, slot.size), slot.size) is None:
            if label in dict(spec.numbered):
                message = f"That axis of {slot.pattern.name} has size {slot.size}, "
                raise spec.error(f"{message}not {given[label]}.", slot.axis)
            message = f"{label} is given size {given[label]}, but has {slot.size} in "
            raise spec.error(f"{message}{slot.pattern.name}.", slot.axis)
    sizes = {label: slot.size for label, slot in source.items()} | dict(given)
    absent = (slot for slot in slots if not slot.present and slot.axis.kind == "label")
    return {slot.axis.index.labels[0]: 1 for slot in absent} | sizes


def _open(axis: Axis, sizes: Mapping[str, int]) -> list[str]:
    return [label for label in axis.index.labels if label not in sizes]


def _asking(spec: Spec, labels: list[str], message: str, axis: Axis) -> TensorlabError:
    error = spec.error(message, axis)
    error.unsized = tuple(labels)
    return error


def _largest(spec: Spec, slot: Slot, label: str, sizes: Mapping[str, int]) -> int | None:
    """The largest size of `label` that the axis has room for; None if any size would do."""
    smallest = axis_size(slot.axis, {**sizes, label: 1})
    growth = axis_size(slot.axis, {**sizes, label: 2}) - smallest
    if (step := slot.axis.index.coefficient(label)) < 0:  # it may go down as far as position 0
        return max(slot.axis.index.bounds({**sizes, label: 1})[0] // -step + 1, 0)
    if growth == 0:
        return None
    if smallest > slot.size > 0 and slot.axis.kind in ("window", "valid"):
        raise spec.error(
            f"The window {spec.quote(slot.axis)} spans {count(smallest, 'cell')}, "
            f"but that axis of {slot.pattern.name} has only {slot.size}.",
            slot.axis,
        )
    return max((slot.size - smallest + growth) // growth, 0)


def _solve_exact(spec: Spec, slots: list[Slot], sizes: Mapping[str, int]) -> dict[str, int]:
    for slot in slots:
        labels = _open(slot.axis, sizes)
        if slot.axis.kind == "padded" and slot.axis.index.labels[0] in labels:
            return {slot.axis.index.labels[0]: slot.size // slot.axis.index.terms[0][1]}
        if slot.axis.kind != "window" and len(labels) == 1:
            size = _largest(spec, slot, labels[0], sizes)
            if size is not None:
                return {labels[0]: size}
    return {}


def _fit_windows(spec: Spec, slots: list[Slot], sizes: Mapping[str, int]) -> dict[str, int]:
    """The size of one more label: the most that every window it alone leaves open allows."""
    room: dict[str, list[int]] = {}
    for slot in slots:
        labels = _open(slot.axis, sizes)
        if slot.axis.kind == "window" and len(labels) == 1:
            size = _largest(spec, slot, labels[0], sizes)
            if size is not None:
                room.setdefault(labels[0], []).append(size)
    return {label: min(room[label]) for label in list(room)[:1]}


def check_axis(spec: Spec, slot: Slot, sizes: Mapping[str, int]) -> None:
    axis, name = slot.axis, slot.pattern.name
    if labels := _open(axis, sizes):
        raise _asking(
            spec,
            labels,
            f"{name} has size {slot.size} along {spec.quote(axis)}, which does not fix "
            f"{series(labels)}. Give {'one' if labels[1:] else 'it'} a size, "
            f"as in sizes={{{labels[-1]!r}: 2}}.",
            axis,
        )
    if axis.kind == "strided":
        _check_offset(spec, axis)
    needed = axis_size(axis, sizes)
    known = series(f"{label}={sizes[label]}" for label in axis.index.labels)
    if axis.kind in ("fixed", "window"):
        if needed > slot.size:
            raise spec.error(
                f"{spec.quote(axis)} reaches position {needed - 1}{known and ' with '}{known}, "
                f"but that axis of {name} has size {slot.size}.",
                axis,
            )
    elif agreed(needed, slot.size) is None:
        raise spec.error(
            f"{spec.quote(axis)} does not fit {name} exactly: that axis has size {slot.size}, "
            f"and {known or 'an axis with no labels'} would need {needed}.",
            axis,
        )


def _check_offset(spec: Spec, axis: Axis) -> None:
    stride = axis.index.terms[0][1]
    if axis.index.offset >= stride:
        message = f"The offset in {spec.quote(axis)} must be less than its stride, {stride}."
        raise spec.error(message, axis)
