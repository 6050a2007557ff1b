"""A nest as people write it: with `@`, tensordot, broadcasting and sums over axes."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from tensorlab.explain.equivalents.labelled import Labelled, on_left, position_code, view_of
from tensorlab.explain.equivalents.libraries import NUMPY, Library, array_code
from tensorlab.ir.dtypes import POSITION
from tensorlab.ir.expression import (
    Access,
    Const,
    Expr,
    Op,
    Variable,
    Written,
    dtype_of,
    factors,
    labels_of,
    leaves,
    op,
)
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Nest, edges, is_group
from tensorlab.ir.operators import OPERATORS
from tensorlab.notation.program.phrasing import reduced_over

MOST_NESTED = 6  # factors in one expression; a longer product is built up line by line


Views = Mapping[Expr, Labelled]
Parts = Mapping[Access, Labelled]  # the code for some cells, in the place of their tensor's name


def whole_arrays(nest: Nest, library: Library, parts: Parts) -> tuple[list[str], Labelled] | None:
    """The value of each cell, after any lines that lead to it. None if whole arrays cannot say it.

    It lacks the axes along which it repeats.
    """
    if not _regular(nest):
        return None
    shown = nest.softmax_of[0] if nest.softmax_of else nest.body
    views: dict[Expr, Labelled] = {}
    for read in (leaf for leaf in leaves(shown) if isinstance(leaf, Access)):
        whole = all(nest.sizes.get(axis.plain or "") == size for axis, size in edges(read))
        if not (view := (whole and parts.get(read)) or view_of(read, nest, library)):
            return None
        views[read] = view
    lines, kept = list[str](), on_left(nest)
    if nest.softmax_of:
        over = [x for x in kept if x not in nest.softmax_of[1].labels]
        view = _cell_by_cell(shown, views, nest, library)
        if not over or (over[1:] and library is not NUMPY) or not {*view.labels} >= {*over}:
            return None
        return lines, view.along(f"{library.special}.softmax", over, view.labels)
    if nest.reducer.name == "sum" and (reduced_over(nest) or _is_product(nest)):
        lines, view = _summed(views, nest, library)
    else:
        view = _reduced(_cell_by_cell(shown, views, nest, library), kept, nest)
    if nest.reducer.finish is not None:
        total = view.atom
        view = view.becomes(
            array_code(nest.reducer.finish, library, lambda _: total, True), view.labels
        )
    return lines, view


def _is_product(nest: Nest) -> bool:
    cells = all(isinstance(x, Access) for x in factors(nest.body, "multiply"))
    return nest.reducer.name == "sum" and cells


def _summed(views: Views, nest: Nest, library: Library) -> tuple[list[str], Labelled]:
    """Factors that have no summed label come after the sum, as in `(Q @ K.mT) / math.sqrt(d)`."""
    if _is_product(nest):
        return _product([views[x] for x in factors(nest.body, "multiply")], nest)
    summed, total = set(reduced_over(nest)), Variable("", nest.dtype)
    count = math.prod(nest.sizes[label] for label in summed)

    def split(expr: Expr) -> tuple[Expr, Expr]:
        """What is done to the total, and what is summed."""
        if isinstance(expr, Op) and expr.name in ("multiply", "divide", "negative"):
            inside = [x for x in expr.args if not summed.isdisjoint(nest.behind(labels_of(x)))]
            if inside == [expr.args[0]] or (expr.name == "multiply" and len(inside) == 1):
                after, terms = split(inside[0])
                return Op(
                    expr.name, tuple(after if x is inside[0] else x for x in expr.args)
                ), terms
            if expr.name == "multiply" and len(inside) < len(expr.args):
                return op("multiply", *(x for x in expr.args if x not in inside), total), op(
                    "multiply", *inside
                )
        return total, expr

    after, terms = split(nest.body)
    each = [_cell_by_cell(x, views, nest, library) for x in factors(terms, "multiply")]
    match after, each:
        case Op("divide", (Variable(), Const(n, _, Written()))), [view] if n == count:
            return [], view.reduced(on_left(nest), "mean")
    lines, view = _product(each, nest)
    return lines, _cell_by_cell(after, {**views, total: view}, nest, library)


def _product(views: list[Labelled], nest: Nest) -> tuple[list[str], Labelled]:
    """From left to right, summing each label as soon as no later factor has it."""
    lines, wanted, view = [], on_left(nest), views[0]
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
    return lines, _reduced(view, wanted, nest)


def _cell_by_cell(expr: Expr, views: Views, nest: Nest, library: Library) -> Labelled:
    """The expression at every point of the loops that it has, by broadcasting."""
    if expr in views:
        return views[expr]
    cells = [leaf for leaf in leaves(expr) if not isinstance(leaf, Const)]
    if not cells:
        value, dtype = array_code(expr, library, str), library.dtype(dtype_of(expr))
        return Labelled(library, f"{library.module}.asarray({value}, dtype={dtype})", ())
    read = dict.fromkeys(x for cell in cells for x in views.get(cell, cell).labels)  # type: ignore[union-attr]
    kept = [label for label in on_left(nest) if label in read]
    orders = ([*kept, *(x for x in read if x not in kept)], list(read))

    def written(labels: list[str]) -> Labelled:
        def leaf(cell: Expr) -> str:
            if not isinstance(cell, Index):
                return views[cell].arranged(labels).atom
            code = position_code(cell, labels, nest, library)
            return str(code) if cell.plain else f"({code})"

        text, atom = (array_code(expr, library, leaf, atom) for atom in (False, True))
        return Labelled(library, text, tuple(labels), infix=text != atom)

    return min(map(written, orders[: 1 + (len(kept) < len(read))]), key=lambda x: len(x.code))


def _regular(nest: Nest) -> bool:
    """Whether every reduced label is an axis, and any padding can be made of zeros."""
    read, position = nest.behind(labels_of(nest.body)), nest.reducer.position
    along_one = len(nest.summed) == 1 and position == Index.of(nest.summed[0].label)
    zeros_will_do = _is_product(nest) and set(edges(*nest.reads)) >= set(nest.guards)
    bare, looked_up = [x for x in leaves(nest.body) if isinstance(x, Index)], nest.lookups
    return (
        nest.terms > 0
        and (position is None or (along_one and nest.dtype.kind != "b"))
        and _positions_are_cast(nest.body)
        and all(x.terms and not any(y.label in x.labels for y in looked_up) for x in bare)
        and (nest.reducer.name == "sum" or not nest.accumulate)
        and nest.reducer.name != "prod"  # which PyTorch takes over one axis at a time
        and (zeros_will_do or not nest.guards)
        and read.issuperset(reduced_over(nest))
    )


def is_dense(nest: Nest) -> bool:
    """Whether the labels count through every cell of the result, once."""
    placed = [label for axis in nest.result.axes for label in axis.labels]
    return (
        not nest.scatters
        and len(placed) == len(set(placed))
        and all(
            axis.plain or is_group(nest, axis, size) or (size == 1 and not axis.terms)
            for axis, size in edges(nest.result)
        )
        and nest.result.buffer.size == math.prod(nest.sizes[label] for label in placed)
    )


def _positions_are_cast(expr: Expr) -> bool:
    """In arithmetic with another dtype, the two libraries would promote a position differently."""
    if not isinstance(expr, Op):
        return True
    alike = expr.name != "divide" and {dtype_of(x) for x in expr.args} == {POSITION}
    safe = alike or OPERATORS[expr.name].gives == "bool"
    return all(safe if isinstance(x, Index) else _positions_are_cast(x) for x in expr.args)


def _reduced(view: Labelled, keep: Sequence[str], nest: Nest) -> Labelled:
    """In the nest's dtype. Both libraries would sum booleans and narrow integers in 64 bits."""
    how = "any" if nest.reducer.name == "sum" and nest.dtype.kind == "b" else nest.reducer.name
    smaller = view.reduced(keep, how)
    if smaller != view and how == "sum" and nest.dtype.kind in "iu" and nest.dtype.itemsize < 8:
        return replace(smaller, code=view.library.cast(smaller.code, nest.dtype))
    return smaller


def as_result(view: Labelled, nest: Nest) -> Labelled:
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
