"""An array expression with a label on each axis, and the ways to rearrange one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from tensorlab.explain.equivalents.libraries import NUMPY, Library, array_code
from tensorlab.ir.dtypes import POSITION
from tensorlab.ir.expression import Access, Expr, labels_of, leaves
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Nest, edges, fits, is_group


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
        if not (gone := [label for label in self.labels if label not in kept]):
            return self
        method = self.library.extreme.format(how) if how in ("max", "min") else how
        rest = [label for label in self.labels if label in kept]
        if how == "logsumexp":
            return self.along(f"{self.library.special}.logsumexp", gone, rest)
        return self.becomes(f"{self.atom}.{method}({self._axes(gone) if rest else ''})", rest)

    def along(self, function: str, over: Sequence[str], labels: Iterable[str]) -> Labelled:
        return self.becomes(f"{function}({self.code}, {self._axes(over)})", labels)

    def _axes(self, labels: Sequence[str]) -> str:
        axes = tuple(n for n, label in enumerate(self.labels) if label in labels)
        return f"{self.library.axis}={axes if axes[1:] else axes[0]}"


def view_of(read: Access, nest: Nest, library: Library) -> Labelled | None:
    """The operand with one axis for each label that it is read by, or None if that takes more."""
    if any(lookup.label in read.labels for lookup in nest.lookups):
        found = None if nest.guards else positions(read, nest, library)
        return found and Labelled(library, read.buffer.name, ()).indexed(*found)
    sizes, view = nest.sizes, _padded(read, nest, library)
    keys, axes, windows, spans = [], list[str](), [], {}
    for position, (axis, size) in enumerate(edges(read)):
        if [step < 0 for _, step in axis.terms] == [True] and fits(axis, size, sizes):
            axis = axis * -1 + (size - 1)
            view = view.becomes(f"{library.module}.flip({view.code}, [{position}])", ())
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
            windows.append((slice_text(0, dilation, sizes[within], span), within))
            room -= span - 1
        keys.append(slice_text(max(low, 0), step, sizes[label], room))
        axes.append(label)
    axes += [label for _, label in windows]
    view = _windowed(view, spans).indexed(keys + [key for key, _ in windows], axes)
    if any(is_group(nest, *axis) for axis in edges(read)):
        view = view.reshaped([sizes[label] for label in axes], axes)
    return _on_diagonals(view)


def positions(cell: Access, nest: Nest, library: Library) -> tuple[list[str], list[str]] | None:
    """Keys such as `[ids]` or `[np.arange(4), y]` for these cells, and the labels that they give.

    From the first axis that is more than a whole slice to the last, each key is an array.
    """
    looked_up = {lookup.label: lookup.value for lookup in nest.lookups}
    uses = Counter(x for axis in cell.axes for x in nest.behind(axis.labels))
    whole = [
        axis.plain not in looked_up
        and uses[axis.plain or ""] == 1
        and nest.sizes[axis.plain or ""] == n
        for axis, n in edges(cell)
    ]
    first, stop = whole.index(False), len(whole) - whole[::-1].index(False)
    picked = [x for axis in cell.axes[first:stop] for x in _loops_of(axis, nest)]
    labels = list(dict.fromkeys(picked))
    keys = [position_code(axis, labels, nest, library) for axis in cell.axes[first:stop]]
    if None in keys:
        return None
    before, after = ([x.labels[0] for x in axes] for axes in (cell.axes[:first], cell.axes[stop:]))
    return [*[":"] * first, *filter(None, keys)], [*before, *labels, *after]


def on_left(nest: Nest) -> list[str]:
    """The loops that choose a cell of the result, in the order of its axes."""
    return list(dict.fromkeys(_loops_of(nest.result, nest)))


def _loops_of(expr: Expr, nest: Nest) -> Iterator[str]:
    """From left to right, with what is looked up in the place of its label."""
    values = {lookup.label: lookup.value for lookup in nest.lookups}
    for label in labels_of(expr):
        yield from _loops_of(values[label], nest) if label in values else [label]


def position_code(index: Index, labels: Sequence[str], nest: Nest, library: Library) -> str | None:
    """The index at every point of these labels' loops, ready to broadcast."""
    lookups, code = {lookup.label: lookup for lookup in nest.lookups}, dict[str, str]()
    for label in index.labels:
        if label not in lookups:
            counted = Labelled(library, f"{library.module}.arange({nest.sizes[label]})", (label,))
            code[label] = counted.arranged(labels).atom
            continue
        _, value, size = lookups[label]
        if isinstance(value, Access):
            table = view_of(value, nest, library)
            found = table.arranged(labels).atom if table else None
            if found and value.buffer.dtype != POSITION:
                found = library.cast(found, POSITION)
        else:
            inner = next(x for x in leaves(value) if isinstance(x, Index))
            found = position_code(inner, labels, nest, library) if inner.terms else None
            text = found if inner.plain and inner.plain not in lookups else f"({found})"
            found = found and array_code(value, library, lambda _: str(text), not index.plain)  # noqa: B023
        if found is None:
            return None
        # A negative position counts from the end, which is for arithmetic to know.
        code[label] = found if index.plain else f"({found} % {size})"
    return index.text(code.__getitem__)


def _windowed(view: Labelled, spans: dict[int, int]) -> Labelled:
    """With one more axis at the end for each window, given as its axis and its span."""
    if spans and view.library is NUMPY:
        span, axis = (x if x[1:] else x[0] for x in (tuple(spans.values()), tuple(spans)))
        return view.becomes(f"sliding_window_view({view.code}, {span}, axis={axis})", ())
    unfolds = (f".unfold({axis}, {span}, 1)" for axis, span in spans.items())
    return view.becomes(view.code + "".join(unfolds), ())


def slice_text(start: int, step: int, count: int, size: int) -> str:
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
