"""A Spec and its operands' shapes become a Binding, and with a dtype, a Program of one nest."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tensorlab.common.errors import Note, TensorlabError, check_choice, count, series
from tensorlab.common.phrases import few
from tensorlab.ir.expression import Access, Buffer, Const, factors, op
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Guard, Loop, Nest, fresh, needed, volume
from tensorlab.ir.program import Program
from tensorlab.ir.reducer import REDUCTIONS, SUM, Reducer
from tensorlab.notation.ranks import Matched, Slot, match_ranks
from tensorlab.notation.sizes import axis_index, axis_size, solve_sizes
from tensorlab.notation.spec import Shape, Spec

REDUCERS = (*REDUCTIONS, "mean")
COMBINERS = ("multiply", "add")


@dataclass(frozen=True)
class Binding:
    """A Spec, matched to the axes of its operands, with a size for each label."""

    spec: Spec
    matched: Matched
    sizes: dict[str, int]  # in order of first appearance
    notes: tuple[Note, ...]

    @property
    def shape(self) -> Shape:
        """The result's shape."""
        sizes = tuple(axis_size(axis, self.sizes) for axis in self.matched.result_axes)
        row_ranks = tuple(map(len, self.matched.result_rows))
        return Shape(sizes, row_ranks if self.spec.spelling == "rows" else None)

    def stretched(self, slot: Slot) -> bool:
        """Whether the operand has one cell along a label that has more, or none."""
        label = slot.axis.index.plain if slot.axis.kind == "label" else None
        return label is not None and slot.size == 1 != self.sizes[label]

    def program(self, dtype: np.dtype, reduce: str = "sum", combine: str = "multiply") -> Program:
        check_choice("reduce", reduce, REDUCERS)
        check_choice("combine", combine, COMBINERS)
        dtype = np.dtype(float) if reduce == "mean" and dtype.kind in "biu" else dtype
        reads = [self._read(slots, dtype, n) for n, slots in enumerate(self.matched.operands)]
        name = fresh(self.spec.result.name, self.spec.names)
        axes = tuple(axis_index(axis, self.sizes) for axis in self.matched.result_axes)
        result = Access(Buffer(name, self.shape.sizes, dtype), axes)
        order = dict.fromkeys((*result.labels, *self.sizes))
        loops = tuple(Loop(label, self.sizes[label]) for label in order)
        reducer = SUM if reduce == "mean" else Reducer(reduce)
        nest = Nest(loops, result, op(combine, *reads), reducer, self._guards())
        if reduce in ("max", "min") and dtype.kind == "c":
            raise TensorlabError(f"Complex numbers have no order, so no {reduce}.")
        if reduce not in ("sum", "prod") and nest.terms == 0 and result.buffer.size:
            empty = series(label for label, size in loops if size == 0)
            raise TensorlabError(f"There is no {reduce} over {empty}, which has size 0.")
        nest = _as_mean(nest) if reduce == "mean" else nest
        return Program(tuple(dict.fromkeys(read.buffer for read in reads)), (nest,))

    def _read(self, slots: tuple[Slot, ...], dtype: np.dtype, position: int) -> Access:
        slots = tuple(slot for slot in slots if slot.present)
        name = self.spec.operands[position].name
        axes = (Index() if self.stretched(s) else axis_index(s.axis, self.sizes) for s in slots)
        return Access(Buffer(name, tuple(slot.size for slot in slots), dtype), tuple(axes))

    def _guards(self) -> tuple[Guard, ...]:
        padded = (axis for axis in self.matched.axes if axis.kind == "padded")
        guards = (Guard(axis_index(a, self.sizes), axis_size(a, self.sizes)) for a in padded)
        return needed(guards, self.sizes)


def _as_mean(nest: Nest) -> Nest:
    """A sum whose terms are each divided by their number."""
    if nest.guards or not nest.one_to_one:
        raise TensorlabError("A mean needs as many terms in every cell: no padding and no overlap.")
    if not isinstance(terms := volume(nest.summed), int):
        raise TensorlabError(f"A mean divides by its number of terms, and {terms} is no number.")
    *others, last = factors(nest.body, "multiply")
    share = op("divide", last, Const(terms, nest.dtype)) if terms > 1 else last
    return replace(nest, body=op("multiply", *others, share))


def bind(spec: Spec, shapes: Sequence[Shape], given: Mapping[str, int] | None = None) -> Binding:
    matched = match_ranks(spec, shapes)
    labels = matched.labels
    sizes = solve_sizes(spec, matched, sizes_for(spec, labels, given or {}))
    binding = Binding(spec, matched, {label: sizes[label] for label in labels}, ())
    return replace(binding, notes=(*matched.notes, *_notes(binding)))


def checked_sizes(labels: Sequence[str], given: Mapping[str, int], where: str) -> dict[str, int]:
    known = set(labels)
    for label, size in given.items():
        if label not in known:
            has = f"Its labels are {few(labels)}." if labels else "It has no labels."
            raise TensorlabError(f"sizes names {label!r}, which is not in {where}. {has}")
        if not isinstance(size, int | np.integer) or size < 0:
            message = f"The size of {label} must be a whole number, 0 or more, not {size!r}."
            raise TensorlabError(message)
    return {label: int(size) for label, size in given.items()}


def sizes_for(spec: Spec, labels: Sequence[str], given: Mapping[str, int]) -> dict[str, int]:
    """Those that were given, and those of the numbers in the spec."""
    sizes = checked_sizes(labels, given, f"'{spec.text}'")
    for label, size in spec.numbered:
        if sizes.get(label, size) != size:
            raise TensorlabError(f"{label} is the {size} in '{spec.text}'. Change its size there.")
    return sizes | dict(spec.numbered)


def _notes(binding: Binding) -> Iterator[Note]:
    """What the shapes revealed that the spec does not say."""
    spec, sizes = binding.spec, binding.sizes
    kept = {label for axis in binding.matched.result_axes for label in axis.index.labels}
    slots = [slot for slot in binding.matched.slots if slot.present]
    for slot in slots:
        name, spans = slot.pattern.name, (slot.axis.span,)
        if binding.stretched(slot) and not slot.dotted:
            (label,) = slot.axis.index.labels
            summed = label not in kept
            message = (
                f"{name} has size 1 along {label}, which has size {sizes[label]} elsewhere, so one "
                f"value is {'used for every term of the sum' if summed else 'repeated along it'}."
            )
            yield Note("stretched-sum" if summed else "stretched", message, None, summed, spans)
        if slot.axis.kind == "window" and (unread := slot.size - axis_size(slot.axis, sizes)) > 0:
            message = (
                f"{spec.quote(slot.axis)} never reads the last {count(unread, 'cell')} "
                f"of that axis of {name}, which has size {slot.size}."
            )
            yield Note("unread-cells", message, spans=spans)
    dropped = [slot.axis for slot in slots if slot.dotted and slot.axis.index.plain not in kept]
    if dropped and spec.spelling != "rows":
        message = "'...' is missing from the result, so its axes are summed. NumPy refuses this."
        spans = tuple(dict.fromkeys(axis.span for axis in dropped))  # type: ignore[assignment]
        start = spec.result.span[0]
        fix = f"{spec.text[:start]}...{' ' * (spec.spelling == 'words')}{spec.text[start:]}"
        yield Note("dots-summed", message, None if spec.spelling == "formula" else fix, True, spans)
