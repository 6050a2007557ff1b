"""An operation as LaTeX, without the dollar signs."""

import re
from dataclasses import replace

from tensorlab.call.operation import Operation
from tensorlab.common.phrases import is_number
from tensorlab.ir.expression import Access, Const, Expr, Op, Variable, applied
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Nest, fresh

_GREEK = dict(
    zip(
        "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ",
        re.findall(
            r"\w+",
            "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma "
            "tau upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega",
        ),
        strict=True,
    )
)
_INFIX = {
    **{"multiply": r" \, ", "add": " + ", "subtract": " - ", "remainder": r" \;\mathrm{mod}\; "},
    **{"equal": " = ", "not_equal": r" \neq "},
    **{"less": " < ", "less_equal": r" \leq ", "greater": " > ", "greater_equal": r" \geq "},
}
_ENCLOSING = {
    "conj": r"\overline{{{0}}}",
    "real": r"\operatorname{{Re}} \left( {0} \right)",
    "divide": r"\frac{{{0}}}{{{1}}}",
    "floor_divide": r"\left\lfloor \frac{{{0}}}{{{1}}} \right\rfloor",
    "sqrt": r"\sqrt{{{0}}}",
    "abs": r"\left| {0} \right|",
    "negative": r"\left( -{atom} \right)",
    "square": "{{{atom}}}^{{2}}",
    "power": "{{{atom}}}^{{{1}}}",
}


def latex(operation: Operation) -> str:
    """For example `C_{ik} = \\sum_{j} A_{ij} \\, B_{jk}`. Several nests are aligned lines."""
    nests = operation.program.stages
    if len(nests) == 1:
        return _equation(nests[0], "=")
    lines = " \\\\\n".join(_equation(nest, "&=") for nest in nests)
    return f"\\begin{{aligned}}\n{lines}\n\\end{{aligned}}"


def _equation(nest: Nest, equals: str) -> str:
    # Where several points land on one cell, C[i+k] is written as C[n] = the sum over i + k = n.
    under = [_name(loop.label) for loop in nest.summed]
    axes, taken = list(nest.result.axes), set(nest.sizes)
    for position, axis in enumerate(axes):
        if not nest.determined.issuperset(axis.labels):
            taken.add(label := fresh("n", taken))
            axes[position] = Index.of(label)
            under.append(f"{_index(nest, axis)} = {_name(label)}")
    cell = _expression(nest, replace(nest.result, axes=tuple(axes)))
    body = _expression(nest, nest.body, nested=bool(under))
    if under:
        name = nest.reducer.name
        name = name if nest.reducer.scalar else f"operatorname{{{name}}}"
        body = f"\\{name}_{{{','.join(under)}}} {body}"
    if nest.reducer.narrow is not None:
        body = rf"\operatorname{{narrowed}}({body})"
    if nest.reducer.finish is not None:
        total = Variable(body, nest.dtype)
        body = _expression(nest, applied(nest.reducer.finish, total))
    if nest.accumulate:
        body = (
            f"{cell} + {body}"
            if nest.reducer.name == "sum"
            else f"\\{nest.reducer.name}({cell}, {body})"
        )
    guards = (
        rf", \quad 0 \leq {_index(nest, position)} < {size}" for position, size in nest.guards
    )
    return f"{cell} {equals} {body}{''.join(guards)}"


def _expression(nest: Nest, expr: Expr, nested: bool = False) -> str:
    if isinstance(expr, Access):
        parts = [_index(nest, axis) for axis in expr.axes]
        between = "" if all(len(part) == 1 and part.isalpha() for part in parts) else ","
        return _name(expr.buffer.name) + (f"_{{{between.join(parts)}}}" if parts else "")
    if isinstance(expr, Index):
        return _index(nest, expr) if expr.plain or not nested else f"({_index(nest, expr)})"
    if not isinstance(expr, Op):
        return _constant(expr.value, nested) if isinstance(expr, Const) else str(expr)
    if expr.name == "where":  # with Iverson's bracket, which is 1 if what it holds is true
        condition = _expression(nest, expr.args[0])
        chosen, other = (_expression(nest, arg, nested=True) for arg in expr.args[1:])
        text = rf"\left[ {condition} \right] {chosen}"
        if other == "0":
            return text
        return rf"\left( {text} + \left[ \neg ({condition}) \right] {other} \right)"
    args = [_expression(nest, arg, nested=expr.name in _INFIX) for arg in expr.args]
    if expr.name in _ENCLOSING:
        atom = args[0] if not isinstance(expr.args[0], Op) else rf"\left( {args[0]} \right)"
        return _ENCLOSING[expr.name].format(*args, atom=atom)
    if expr.name not in _INFIX:
        name = expr.name.replace("_", r"\_")
        return rf"\operatorname{{{name}}}({', '.join(args)})"
    text = _INFIX[expr.name].join(args)
    return rf"\left( {text} \right)" if nested and expr.name != "multiply" else text


def _constant(value: complex, nested: bool) -> str:
    text = (f"{value:g}" if isinstance(value, float) else str(value)).replace("inf", r"\infty")
    text = text.replace("j", r"\mathrm{j}")
    return f"({text})" if nested and text.startswith("-") else text


def _index(nest: Nest, index: Index) -> str:
    values = {lookup.label: lookup.value for lookup in nest.lookups}

    def name(label: str) -> str:
        if label not in values:
            return _name(label)
        return f"{{{_expression(nest, values[label], nested=not index.plain)}}}"

    return index.text(name, space="").replace("*", "")


def _name(name: str) -> str:
    """A tensor's name can be any text, so all but its letters and digits become underscores."""
    if name in _GREEK:
        return f"{{\\{_GREEK[name]}}}"
    if len(name) == 1 and name.isalpha():
        return name
    if is_number(name):
        return f"({name})" if name.startswith("-") else name
    return "\\mathit{" + re.sub(r"[\W_]", r"\\_", name) + "}"
