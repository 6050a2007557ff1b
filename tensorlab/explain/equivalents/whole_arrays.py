"""A nest as people write it: with `@`, tensordot, broadcasting and sums over axes."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tensorlab.explain.equivalents.labelled import Labelled, view_of
from tensorlab.explain.equivalents.libraries import Library, array_code
from tensorlab.ir.expression import Expr, Op, factors, labels_of, leaves
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Nest, edges, is_group
from tensorlab.ir.operators import OPERATORS

MOST_NESTED = 6  # factors in one expression; a longer product is built up line by line


def whole_arrays(nest: Nest, library: Library) -> list[str] | None:
    """Lines that compute the nest with whole arrays, or None if it needs more than that."""
    views = [view for read in nest.reads if (view := view_of(read, nest, library))]
    if not _regular(nest) or len(views) < len(nest.reads):
        return None
    lines, view = _product(views, nest) if _is_product(nest) else ([], _cell_by_cell(views, nest))
    view = _reduced(view, nest.result.labels, nest)
    if nest.reducer.finish is not None:
        total = view.atom
        view = view.becomes(
            array_code(nest.reducer.finish, library, lambda _: total, True), view.labels
        )
    name, view = nest.result.buffer.name, _as_result(view, nest)
    return [
        *lines,
        f"{name} = {name} + {view.atom}" if nest.accumulate else f"{name} = {view.code}",
    ]


def _is_product(nest: Nest) -> bool:
    return nest.reducer.name == "sum" and factors(nest.body, "multiply") == nest.reads


def _product(views: list[Labelled], nest: Nest) -> tuple[list[str], Labelled]:
    """From left to right, summing each label as soon as no later factor has it."""
    lines, wanted, view = [], nest.result.labels, views[0]
    users = Counter(label for labels in (*(x.labels for x in views), wanted) for label in labels)
    for number, other in enumerate(views[1:], 1):
        users.subtract((*view.labels, *other.labels))
        present = dict.fromkeys((*view.labels, *other.labels))
        keep = [x for x in dict.fromkeys((*wanted, *present)) if x in present and users[x]]
        if nest.dtype.kind == "b":  # PyTorch has no matrix product for these
            view = _reduced(_multiplied(view, other, keep), keep, nest)
        else:
            view = _contracted(view, other, keep, nest)
        users.update(view.labels)
        if number % MOST_NESTED == 0:
            lines.append(f"term = {view.code}")
            view = view.becomes("term", view.labels)
    return lines, view


def _cell_by_cell(views: list[Labelled], nest: Nest) -> Labelled:
    """The body at every point of the loops, by broadcasting."""
    used = (*(x for view in views for x in view.labels), *labels_of(nest.body))
    read = dict.fromkeys(label for label in used if label in dict(nest.loops))
    labels = list(read) if nest.summed else [x for x in nest.result.labels if x in read]
    code: dict[Expr, str] = {
        access: view.arranged(labels).atom for access, view in zip(nest.reads, views, strict=True)
    }

    def counting(label: str) -> str:
        positions = f"{views[0].library.module}.arange({nest.sizes[label]})"
        return views[0].becomes(positions, [label]).arranged(labels).atom

    for index in (leaf for leaf in leaves(nest.body) if isinstance(leaf, Index)):
        code[index] = index.text(counting) if index.plain else f"({index.text(counting)})"
    text = array_code(nest.body, views[0].library, code.__getitem__)
    bare = text == array_code(nest.body, views[0].library, code.__getitem__, atom=True)
    return views[0].becomes(text, labels, infix=not bare)


def _regular(nest: Nest) -> bool:
    """Whether the result is dense, and any padding can be made of zeros."""
    read, position = nest.behind(labels_of(nest.body)), nest.reducer.position
    along_one = len(nest.summed) == 1 and position == Index.of(nest.summed[0].label)
    zeros_will_do = _is_product(nest) and set(edges(*nest.reads)) >= set(nest.guards)
    placed = [label for axis in nest.result.axes for label in axis.labels]
    return (
        nest.terms > 0
        and (position is None or (along_one and nest.dtype.kind != "b"))
        and bool(nest.reads)
        and _only_compares_positions(nest.body)
        and not nest.scatters
        and not (nest.lookups and any(isinstance(x, Index) for x in leaves(nest.body)))
        and (nest.reducer.name == "sum" or not nest.accumulate)
        and nest.reducer.name != "prod"  # which PyTorch takes over one axis at a time
        and (zeros_will_do or not nest.guards)
        and all(loop.label in read for loop in nest.summed)
        and len(placed) == len(set(placed))
        and all(
            axis.plain or is_group(nest, axis, size) or (size == 1 and not axis.terms)
            for axis, size in edges(nest.result)
        )
        and nest.result.buffer.size == math.prod(nest.sizes[label] for label in placed)
    )


def _only_compares_positions(expr: Expr) -> bool:
    """In arithmetic, the two libraries would promote a position differently."""
    if not isinstance(expr, Op):
        return not isinstance(expr, Index)
    compares = OPERATORS[expr.name].gives == "bool"
    others = (x for x in expr.args if not (compares and isinstance(x, Index) and x.terms))
    return all(map(_only_compares_positions, others))


def _reduced(view: Labelled, keep: Sequence[str], nest: Nest) -> Labelled:
    """In the nest's dtype. Both libraries would sum booleans and narrow integers in 64 bits."""
    how = "any" if nest.reducer.name == "sum" and nest.dtype.kind == "b" else nest.reducer.name
    smaller = view.reduced(keep, how)
    if smaller != view and how == "sum" and nest.dtype.kind in "iu" and nest.dtype.itemsize < 8:
        return replace(smaller, code=view.library.cast(smaller.code, nest.dtype))
    return smaller


def _as_result(view: Labelled, nest: Nest) -> Labelled:
    labels, result = nest.result.labels, nest.result.buffer
    shape = tuple(nest.sizes[label] for label in labels)
    repeats = len(view.labels) < len(labels)
    view = view.arranged(labels)
    if repeats:
        view = view.becomes(f"{view.library.module}.broadcast_to({view.code}, {shape})", labels)
    return view if shape == result.shape else view.reshaped(result.shape, labels)


def _multiplied(x: Labelled, y: Labelled, first: Sequence[str]) -> Labelled:
    """Cell by cell, with broadcasting. The axes are in whichever order reads shortest."""
    present = (*x.labels, *y.labels)
    ways = []
    for leading in (x.labels, y.labels, first):
        labels = list(dict.fromkeys((*leading, *present)))
        code = f"{x.arranged(labels).atom} * {y.arranged(labels).atom}"
        ways.append(x.becomes(code, labels, infix=True))
    return min(ways, key=lambda way: len(way.reduced(first, "sum").arranged(first).code))


def _contracted(x: Labelled, y: Labelled, keep: list[str], nest: Nest) -> Labelled:
    """The sum of products of two arrays, in the shortest way that forms no large temporary."""
    x, y = _reduced(x, [*keep, *y.labels], nest), _reduced(y, [*keep, *x.labels], nest)
    summed = [label for label in x.labels if label not in keep]
    ways = [*_products(x, y, summed, keep, nest), *_products(y, x, summed, keep, nest)]
    if not summed or set(x.labels) == set(y.labels):
        ways.append(_reduced(_multiplied(x, y, keep), keep, nest))
    return min(ways, key=lambda way: len(way.arranged(keep).code))


def _products(
    x: Labelled, y: Labelled, summed: list[str], keep: list[str], nest: Nest
) -> Iterator[Labelled]:
    if not summed:
        return
    library = x.library
    rows = [label for label in keep if label not in y.labels]
    columns = [label for label in keep if label not in x.labels]
    if len(rows) + len(columns) == len(keep):
        axes = tuple([view.labels.index(label) for label in summed] for view in (x, y))
        code = f"{library.module}.tensordot({x.code}, {y.code}, {library.axes}={axes})"
        yield x.becomes(code, (label for label in (*x.labels, *y.labels) if label in keep))
        if summed[1:]:
            return
    x, y, inner = _merged(x, summed, nest), _merged(y, summed, nest), summed[0]
    if y.labels == (inner,):
        yield x.becomes(f"{x.arranged([*keep, inner]).atom} @ {y.atom}", keep, infix=True)
    elif rows or x.labels == (inner,):
        row, column = rows[-1:], columns[-1:] or [""]  # "" is an axis of size 1, for a vector
        stack = [label for label in keep if label not in row + column]
        left, right = x.arranged([*stack, *row, inner]), y.arranged([*stack, inner, *column])
        labels = [*stack, *row, *column]
        product = x.becomes(f"{left.atom} @ {right.atom}", labels, infix=True)
        keys = [":" if label else "0" for label in labels]
        yield product.indexed(keys, filter(None, labels))


def _merged(view: Labelled, summed: list[str], nest: Nest) -> Labelled:
    """With the summed axes as one, which has the first one's label."""
    if not summed[1:]:
        return view
    rest = [label for label in view.labels if label not in summed]
    shape = [*(nest.sizes[label] for label in rest), -1]
    merged = view.arranged([*rest, *summed]).reshaped(shape, ())
    return replace(merged, labels=(*rest, summed[0]))
