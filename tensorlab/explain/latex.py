"""An operation as LaTeX, without the dollar signs."""

import re
from dataclasses import replace

from tensorlab.call.operation import Operation
from tensorlab.common.phrases import is_number
from tensorlab.explain.written import unbracketed, written_lines
from tensorlab.ir.expression import Access, Const, Expr, Op, Variable, applied
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Nest, fresh
from tensorlab.notation.program.scopes import DOTS, Scoped, free_labels, unprimed
from tensorlab.notation.program.syntax import Node
from tensorlab.notation.program.values import SIGNS

TERMS, SUMMAND, FACTOR, ATOM = range(1, 5)  # how tightly each binds; a comparison is 0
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
    equations = [_line(line.tree) for line in written_lines(operation)]
    equations = equations or [_equation(nest) for nest in operation.program.stages]
    if len(equations) == 1:
        return " = ".join(equations[0])
    lines = " \\\\\n".join(map(" &= ".join, equations))
    return f"\\begin{{aligned}}\n{lines}\n\\end{{aligned}}"


def _line(line: Scoped) -> tuple[str, str]:
    """Every sum is written out. A left side that is no plain cell is `n` under its sum."""
    statement, axes, under = line.statement, [], []
    taken = {unprimed(x) for x in line.labels}
    for axis in statement.written.parts:
        computed = any(x.kind == "read" for x in axis.walk()) or len(free_labels(axis)) > 1
        if computed and axis.kind != "group":
            taken.add(label := next((x for x in "nmrs" if x not in taken), fresh("n", taken)))
            under.append(f"{_node(axis)} = {_name(label)}")
            axis = Node("label", label, axis.span)
        axes.append(axis)
    cell = _node(replace(statement.written, parts=tuple(axes)))
    right = [cell] * statement.adds
    for term in line.terms:
        over = [*(_node(Node("label", x, (0, 0))) for x in term.summed), *under]
        text = _node(term.node, SUMMAND if over or term.sign < 0 or right else 0)
        sign = ("- " if right else "-") if term.sign < 0 else "+ " * bool(right)
        right.append(sign + (rf"\sum_{{{','.join(over)}}} {text}" if over else text))
    return cell, " ".join(right)


def _node(node: Node, least: int = 0) -> str:
    """In brackets, if it binds less tightly than `least`."""
    text, level = _written(unbracketed(node))
    return rf"\left( {text} \right)" if level < least else text


def _written(node: Node) -> tuple[str, int]:
    name, parts = SIGNS.get(node.kind, node.text if node.kind == "call" else node.kind), node.parts
    match name:
        case "label":
            return r"\ldots" if unprimed(node.text) == DOTS else _name(unprimed(node.text)), ATOM
        case "constant":
            return {"inf": r"\infty", "pi": r"\pi"}[node.text], ATOM
        case "number":
            text = re.sub(r"[eE]\+?(-?)0*(\d+)", r" \\cdot 10^{\1\2}", node.text)
            text = text.removeprefix(r"1 \cdot ").replace("j", r"\mathrm{j}")
            return text, FACTOR if "^" in text else ATOM
        case "read":
            ends = ([x.start, x.stop, *[x.step] * (x.step is not None)] for x in node.slices)
            cut = ",".join(":".join("" if n is None else str(n) for n in x) for x in ends)
            return _cell(_name(node.text) + f"[{cut}]" * bool(cut), list(map(_node, parts))), ATOM
        case "group":
            return "(" + r" \, ".join(map(_node, parts)) + ")", ATOM
        case "over":
            own = node.labels[:1] if node.text == "concat" else node.labels
            under = f"_{{{','.join(map(_node, own))}}}"
            if node.text in ("sum", "prod"):
                return f"\\{node.text}{under} {_node(parts[0], SUMMAND)}", SUMMAND
            return _call(node.text, list(map(_node, parts)), under), ATOM
        case "where":
            test, yes, no = _node(parts[0]), _node(parts[1], TERMS), _node(parts[2], TERMS)
            return rf"{yes} \;\mathrm{{if}}\; {test} \;\mathrm{{else}}\; {no}", 0
        case "negative":
            return f"-{_node(parts[0], SUMMAND)}", TERMS
        case "~":
            return rf"\neg {_node(parts[0], ATOM)}", FACTOR
        case "&" | "|":
            return (r" \land " if name == "&" else r" \lor ").join(
                _node(x, TERMS) for x in parts
            ), 0
        case "multiply":
            left, right = _node(parts[0], FACTOR), _node(parts[1], SUMMAND)
            level = SUMMAND if right.startswith((r"\sum", r"\prod")) else FACTOR
            return left + (r" \cdot " if right[0].isdecimal() else r" \, ") + right, level
        case "add" | "subtract":
            return _node(parts[0], TERMS) + _INFIX[name] + _node(parts[1], SUMMAND), TERMS
        case _ if name in _INFIX:
            return _INFIX[name].join(
                _node(x, FACTOR if name == "remainder" else TERMS) for x in parts
            ), 0
        case _ if name in _ENCLOSING:
            atom = _node(parts[0], ATOM) if "{atom}" in _ENCLOSING[name] else ""
            args = [_node(x) for x in parts[bool(atom) :]]
            level = FACTOR if name in ("divide", "power", "square") else ATOM
            return _ENCLOSING[name].format(*[""] * bool(atom), *args, atom=atom), level
    return _call(name, list(map(_node, parts))), ATOM


def _call(name: str, arguments: list[str], under: str = "") -> str:
    escaped = name.replace("_", r"\_")
    return rf"\operatorname{{{escaped}}}{under}({', '.join(arguments)})"


def _cell(name: str, axes: list[str]) -> str:
    between = "" if all(len(axis) == 1 and axis.isalpha() for axis in axes) else ","
    return name + (f"_{{{between.join(axes)}}}" if axes else "")


def _equation(nest: Nest) -> tuple[str, str]:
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
    return cell, body + "".join(guards)


def _expression(nest: Nest, expr: Expr, nested: bool = False) -> str:
    if isinstance(expr, Access):
        return _cell(_name(expr.buffer.name), [_index(nest, axis) for axis in expr.axes])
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
        return _call(expr.name, args)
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
