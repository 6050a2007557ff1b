"""Any nest at all: list the points of its loops, read at each, and scatter into the result."""

from tensorlab.core.expr import Access, Const, Expr, Op, labels_of
from tensorlab.core.index import Index
from tensorlab.core.layout import Layout
from tensorlab.core.nest import Nest
from tensorlab.explain.arraycode.library import NUMPY, Library

_CALLS = {
    "conj": "{0}.conj()",
    "real": "{0}.real",
    "where": "{module}.where({0}, {1}, {2})",
    "equal": "({0} == {1})",
    "wins": "(({0} == {1}) | ({0} != {0}))",
}
_UFUNCS = {"sum": "add", "max": "maximum", "min": "minimum"}


def scattered(nest: Nest, library: Library) -> list[str]:
    result, module = nest.result.buffer, library.module
    zeros = f"{result.name} = {module}.zeros({result.shape}, dtype={library.dtype(result.dtype)})"
    lines = [] if nest.accumulate else [zeros]
    if nest.terms == 0 or isinstance(nest.body, Const):
        return lines
    term = _code(nest.body, module)
    if nest.finish is not None:
        term = f"({term}).real"
    if not nest.loops:
        return [*lines, f"{_code(nest.result, module)} += {term}"]
    lines += _points(nest, library)
    address = Layout.dense(result.shape).address(nest.result.axes)
    cell = (
        str(address) if address.terms else f"{module}.full_like({nest.loops[0].label}, {address})"
    )
    if not labels_of(nest.body):
        term = f"{module}.broadcast_to({term}, cell.shape)"
    lines += [f"cell = {cell}  # in the flattened result", f"term = {term}"]
    flat = f"{result.name}.ravel()"
    if library is NUMPY:
        start = [] if nest.reduce == "sum" else [f"{flat}[cell] = term"]
        return [*lines, *start, f"np.{_UFUNCS[nest.reduce]}.at({flat}, cell, term)"]
    if nest.reduce == "sum":
        return [*lines, f"{flat}.index_add_(0, cell, term)"]
    return [*lines, f"{flat}.scatter_reduce_(0, cell, term, 'a{nest.reduce}', include_self=False)"]


def _points(nest: Nest, library: Library) -> list[str]:
    """One array for each label, with its value at every point that the guards let through."""
    labels, shape = ", ".join(nest.sizes), tuple(nest.sizes.values())
    points = library.points.format(shape=shape, loops=len(shape), terms=nest.terms)
    if len(shape) == 1:
        points = f"{library.module}.arange({nest.terms})"
    lines = [f"{labels} = {points}  # every point of the loops"]
    if nest.guards:
        tests = (f"({index} >= 0) & ({index} < {size})" for index, size in nest.guards)
        lines.append(f"inside = {' & '.join(tests)}")
        lines.append(f"{labels} = {', '.join(f'{label}[inside]' for label in nest.sizes)}")
    return lines


def _code(expr: Expr, module: str, nested: bool = False) -> str:
    if isinstance(expr, Access):
        return f"{expr.buffer.name}[{', '.join(map(str, expr.axes)) or '()'}]"
    if isinstance(expr, Index):
        return f"({expr})" if nested and not expr.plain else str(expr)
    if not isinstance(expr, Op):
        return str(getattr(expr, "value", ""))
    args = [_code(arg, module, nested=True) for arg in expr.args]
    if expr.name in _CALLS:
        return _CALLS[expr.name].format(*args, module=module)
    text = (" * " if expr.name == "multiply" else " + ").join(args)
    return f"({text})" if nested else text
