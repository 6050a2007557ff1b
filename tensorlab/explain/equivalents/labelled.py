"""An array expression with a label on each axis, and the ways to rearrange one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tensorlab.explain.equivalents.libraries import NUMPY, Library
from tensorlab.ir.expression import Access
from tensorlab.ir.nest import Nest, edges, is_group


@dataclass(frozen=True)
class Labelled:
    library: Library
    code: str
    labels: tuple[str, ...]
    infix: bool = False  # the code needs parentheses before anything is done to it

    @property
    def atom(self) -> str:
        return f"({self.code})" if self.infix else self.code

    def becomes(self, code: str, labels: Iterable[str], infix: bool = False) -> Labelled:
        return Labelled(self.library, code, tuple(labels), infix)

    def indexed(self, keys: Sequence[str], labels: Iterable[str]) -> Labelled:
        """With one key for each axis, leaving out the colons that change nothing."""
        used = [n for n, key in enumerate(keys) if key != ":"]
        if not used:
            return replace(self, labels=tuple(labels))
        keys = ["...", *keys[used[0] :]] if used[0] > 2 else keys[: used[-1] + 1]
        return self.becomes(f"{self.atom}[{', '.join(keys)}]", labels)

    def reshaped(self, shape: Sequence[int], labels: Iterable[str]) -> Labelled:
        return self.becomes(f"{self.atom}.reshape({', '.join(map(str, shape)) or '()'})", labels)

    def arranged(self, labels: Sequence[str]) -> Labelled:
        """With its axes in this order, ready to broadcast along the labels that it lacks."""
        order = [self.labels.index(label) for label in labels if label in self.labels]
        view, rank = self, len(order)
        if order != sorted(order):
            how = f"{self.library.permute}({', '.join(map(str, order))})"
            if order == [*range(rank - 2), rank - 1, rank - 2]:
                how = "T" if rank == 2 else "mT"
            view = self.becomes(f"{self.atom}.{how}", ())
        keys = [":" if label in self.labels else "None" for label in labels]
        return view.indexed(keys[keys.index(":") :] if order else [], labels)

    def reduced(self, keep: Iterable[str], how: str) -> Labelled:
        """With every axis but these reduced by "any", or by the reducer of this name."""
        kept = set(keep)
        axes = tuple(n for n, label in enumerate(self.labels) if label not in kept)
        if not axes:
            return self
        method = self.library.extreme.format(how) if how in ("max", "min") else how
        where = f"{self.library.axis}={axes if axes[1:] else axes[0]}"
        rest = [label for label in self.labels if label in kept]
        if how == "logsumexp":
            return self.becomes(f"{self.library.special}.logsumexp({self.code}, {where})", rest)
        return self.becomes(f"{self.atom}.{method}({where if rest else ''})", rest)


def view_of(read: Access, nest: Nest, library: Library) -> Labelled | None:
    """The operand with one axis for each label that it is read by, or None if that takes more."""
    if any(lookup.label in read.labels for lookup in nest.lookups):
        return _taken(read, nest, library)
    sizes, view = nest.sizes, _padded(read, nest, library)
    keys, axes, windows, spans = [], list[str](), [], {}
    for position, (axis, size) in enumerate(edges(read)):
        if not axis.terms:
            keys.append(str(axis.offset))
            continue
        if is_group(nest, axis, size):
            keys.append(":")
            axes += axis.labels
            continue
        if axis.terms[2:] or any(step < 0 for _, step in axis.terms):
            return None
        low, high = axis.bounds(sizes)
        room = max(size, high + 1) - min(low, 0)
        (label, step), *inner = axis.terms
        for within, dilation in inner:
            span = dilation * (sizes[within] - 1) + 1
            spans[position] = span
            windows.append((_slice(0, dilation, sizes[within], span), within))
            room -= span - 1
        keys.append(_slice(max(low, 0), step, sizes[label], room))
        axes.append(label)
    axes += [label for _, label in windows]
    view = _windowed(view, spans).indexed(keys + [key for key, _ in windows], axes)
    if any(is_group(nest, *axis) for axis in edges(read)):
        view = view.reshaped([sizes[label] for label in axes], axes)
    return _on_diagonals(view)


def _taken(read: Access, nest: Nest, library: Library) -> Labelled | None:
    """`E[ids]`, where one table chooses along one axis, and the other axes are whole."""
    lookup, *others = (x for x in nest.lookups if x.label in read.labels)
    labels = [axis.plain for axis, n in edges(read) if axis.plain and nest.sizes[axis.plain] == n]
    if others or nest.guards or len(labels) < len(read.axes) or labels.count(lookup.label) > 1:
        return None
    table = view_of(lookup.value, nest, library) if isinstance(lookup.value, Access) else None
    if table is None or lookup.table is None or lookup.table.dtype not in (np.int32, np.int64):
        return None  # PyTorch takes no other positions
    place = labels.index(lookup.label)
    keys = [table.code if label == lookup.label else ":" for label in labels]
    labels[place : place + 1] = table.labels
    return _on_diagonals(Labelled(library, read.buffer.name, ()).indexed(keys, labels))


def _windowed(view: Labelled, spans: dict[int, int]) -> Labelled:
    """With one more axis at the end for each window, given as its axis and its span."""
    if spans and view.library is NUMPY:
        span, axis = (x if x[1:] else x[0] for x in (tuple(spans.values()), tuple(spans)))
        return view.becomes(f"sliding_window_view({view.code}, {span}, axis={axis})", ())
    unfolds = (f".unfold({axis}, {span}, 1)" for axis, span in spans.items())
    return view.becomes(view.code + "".join(unfolds), ())


def _slice(start: int, step: int, count: int, size: int) -> str:
    stop = start + step * (count - 1) + 1
    return f"{start or ''}:{stop if stop + step <= size else ''}{f':{step}' if step > 1 else ''}"


def _padded(read: Access, nest: Nest, library: Library) -> Labelled:
    """The operand, with zeros wherever an index leaves it."""
    ends = [(*axis.bounds(nest.sizes), size) for axis, size in edges(read)]
    widths = [(max(0, -low), max(0, high + 1 - size)) for low, high, size in ends]
    code = read.buffer.name
    if any(map(any, widths)):
        backward = tuple(width for pair in reversed(widths) for width in pair)
        numpy, torch = f"np.pad({code}, {widths})", f"torch.nn.functional.pad({code}, {backward})"
        code = numpy if library is NUMPY else torch
    return Labelled(library, code, ())


def _on_diagonals(view: Labelled) -> Labelled:
    """Both libraries put a diagonal last."""
    for label in dict.fromkeys(view.labels):
        while len(axes := [n for n, other in enumerate(view.labels) if other == label][:2]) == 2:
            rest = [other for n, other in enumerate(view.labels) if n not in axes]
            where = f"0, {axes[0]}, {axes[1]}" if rest else ""
            view = view.becomes(f"{view.atom}.diagonal({where})", [*rest, label])
    return view
