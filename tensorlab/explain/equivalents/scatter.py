"""Any nest at all: list the points of its loops, read at each, and scatter into the result."""

from collections.abc import Callable
from functools import partial

from tensorlab.explain.equivalents.libraries import NUMPY, Library, array_code
from tensorlab.ir.dtypes import POSITION
from tensorlab.ir.expression import Access, Buffer, Const, Expr, labels_of, leaves
from tensorlab.ir.index import Index
from tensorlab.ir.layout import Layout
from tensorlab.ir.nest import Nest
from tensorlab.ir.reducer import EXTREMES

_UFUNCS = {"sum": "add", "max": "maximum", "min": "minimum", "prod": "multiply"}


def scattered(nest: Nest, library: Library, first: bool) -> list[str]:
    """With `first`, the lines make the result. Otherwise they change the one that is there."""
    result, module = nest.result.buffer, library.module
    lines = [zeros(result, library)] if first else []
    if nest.terms == 0 or (first and isinstance(nest.body, Const) and nest.body.value == 0):
        return lines
    target = result if nest.reducer.finish is None else Buffer("total", result.shape, nest.dtype)
    code = partial(array_code, library=library, leaf=_leaf)
    term, dtype = code(nest.body), target.dtype if nest.reducer.scalar else nest.dtype
    if not labels_of(nest.body):
        term = f"{module}.asarray({term}, dtype={library.dtype(dtype)})"
        term = f"{module}.broadcast_to({term}, cell.shape)"
    elif nest.dtype != dtype or {type(x) for x in leaves(nest.body)} - {Access, Const}:
        term = library.cast(code(nest.body, atom=True), dtype)
    address = Layout.dense(result.shape).address(nest.result.axes)
    cell = str(address) if address.terms else f"{module}.asarray([{address}])"
    lines += _points(nest, library)
    if nest.loops:
        cell = cell if address.terms else f"{module}.full_like({nest.loops[0].label}, {address})"
    lines += [f"cell = {cell}  # in the flattened result", f"term = {term}"]
    if not nest.reducer.scalar:
        return lines + _in_two_passes(nest, library, code)
    sign, how, finish = "+=" if nest.accumulate else "=", nest.reducer.name, nest.reducer.finish
    if finish is None and how == "sum" and nest.one_to_one and not nest.summed:
        return [*lines, f"{result.name}.ravel()[cell] {sign} term"]
    if finish is None:
        cleared = not (first or nest.accumulate) and how == "sum"
        lines += [f"{result.name}.ravel()[cell] = 0"] * cleared
        return lines + _reduce(result.name, how, nest.accumulate, library)
    lines += [zeros(target, library), *_reduce("total", how, False, library)]
    return [*lines, f"{result.name}.ravel()[cell] {sign} {code(finish)}"]


def _in_two_passes(nest: Nest, library: Library, code: Callable[[Expr], str]) -> list[str]:
    """An argmax or a logsumexp: each cell's best term first, and then what depends on that."""
    result, reducer, module = nest.result.buffer, nest.reducer, library.module
    lines = [zeros(Buffer("best", (result.size,), nest.dtype), library)]
    lines += _reduce("best", EXTREMES.get(reducer.name, "max"), False, library)
    if reducer.position is None:
        lines.append(f"best[~{module}.isfinite(best)] = 0")
        lines.append(f"term = {module}.exp(term - best[cell])")
        lines.append(f"total = {module}.zeros_like(best)")
        lines += _reduce("total", "sum", False, library)
        return [*lines, f"{result.name}.ravel()[cell] = {module}.log(total[cell]) + best[cell]"]
    lines.append("wins = (term == best[cell]) | (term != term)")
    lines.append(f"cell, term = cell[wins], ({code(reducer.position)} + 0 * cell)[wins]")
    return lines + _reduce(result.name, "min", False, library)


def zeros(buffer: Buffer, library: Library) -> str:
    dtype = library.dtype(buffer.dtype)
    return f"{buffer.name} = {library.module}.zeros({buffer.shape}, dtype={dtype})"


def _reduce(name: str, how: str, keep: bool, library: Library) -> list[str]:
    """Each term into its cell. With `keep`, what a cell holds takes part in a max or a min."""
    flat = f"{name}.ravel()"
    if library is NUMPY:
        first = "1" if how == "prod" else "term"
        start = [] if how == "sum" or keep else [f"{flat}[cell] = {first}"]
        return [*start, f"np.{_UFUNCS[how]}.at({flat}, cell, term)"]
    if how == "sum":
        return [f"{flat}.index_add_(0, cell, term)"]
    how = how if how == "prod" else f"a{how}"
    return [f"{flat}.scatter_reduce_(0, cell, term, '{how}', include_self={keep})"]


def _points(nest: Nest, library: Library) -> list[str]:
    """One array for each label, with its value at every point that the guards let through."""
    known, shape = [loop.label for loop in nest.loops], tuple(loop.size for loop in nest.loops)
    points = library.points.format(shape=shape, loops=len(shape), terms=nest.terms)
    if len(shape) == 1:
        points = f"{library.module}.arange({nest.terms})"
    lines = [f"{', '.join(known)} = {points}  # every point of the loops"] * bool(known)
    waiting = list(nest.guards)

    def skip() -> None:
        ready = [guard for guard in waiting if set(known).issuperset(guard.position.labels)]
        if ready and known:
            tests = (f"({index} >= 0) & ({index} < {size})" for index, size in ready)
            lines.append(f"inside = {' & '.join(tests)}")
            lines.append(f"{', '.join(known)} = {', '.join(f'{x}[inside]' for x in known)}")
            waiting[:] = [guard for guard in waiting if guard not in ready]

    for label, value, size in nest.lookups:
        skip()
        found = library.cast(array_code(value, library, _leaf, atom=True), POSITION)
        if not labels_of(value):  # one for each point
            found = f"(0 * {known[0]} + {found})" if known else f"{found}[None]"
        lines.append(f"{label} = {found} % {size}")
        known.append(label)
    skip()
    return lines


def _leaf(leaf: Expr) -> str:
    if isinstance(leaf, Access):
        return f"{leaf.buffer.name}[{', '.join(map(str, leaf.axes)) or '()'}]"
    if isinstance(leaf, Index):
        return leaf.plain or f"({leaf})"
    return "total.ravel()[cell]"
