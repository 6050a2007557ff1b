"""Terms are built here, and tidied as they are: `j - i <= 0` is `j <= i`, and `x * 1` is `x`."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tensorlab.ir.dtypes import POSITION, working
from tensorlab.ir.expression import Const
from tensorlab.ir.operators import CASTS, OPERATORS
from tensorlab.lift.positions import ZERO, Atom, Label, Position
from tensorlab.lift.terms import (
    BOOL,
    Call,
    Joined,
    Read,
    Reduce,
    Term,
    as_position,
    free_labels,
    rebuilt,
    walk,
)

TRUE, FALSE = Const(True, BOOL), Const(False, BOOL)
_OPPOSITES = {"less": "greater_equal", "less_equal": "greater", "equal": "not_equal"}
OPPOSITES = _OPPOSITES | {other: one for one, other in _OPPOSITES.items()}


def call(name: str, *args: Term) -> Term:
    """A row of the operator table, on terms that have one dtype. A condition is a truth value."""
    gives = OPERATORS[name].gives
    dtype: np.dtype = args[-1].dtype
    if gives == "real" and dtype.kind == "c":
        dtype = np.finfo(dtype).dtype
    dtype = BOOL if gives == "bool" else np.dtype(name) if gives == "named" else dtype
    return tidied(Call(name, args, dtype))


def converted(term: Term, dtype: np.dtype) -> Term:
    if working(term.dtype) == working(dtype):
        return term
    if dtype == BOOL:
        return call("not_equal", term, Const(0, term.dtype))
    if term.dtype.kind == "c" != dtype.kind:
        return converted(call("real", term), dtype)
    return call(working(dtype).name, term)


def is_number(term: Term, value: float) -> bool:
    return isinstance(term, Const) and term.value == value


def tidied(term: Term) -> Term:
    """An equal term, if its parts are tidy already."""
    match term:
        case Call():
            rules = (_folded, _on_positions, _neutral, _chosen)
            return next(filter(None, (rule(term) for rule in rules)), term)
        case Position(terms=()):
            return Const(term.offset, POSITION)
        case Read(fill=Const() as fill):
            pairs = list(zip(term.indices, term.array.shape, strict=True))
            if any(x.bounds[1] < 0 or x.bounds[0] >= size for x, size in pairs):
                return fill
            return replace(term, fill=None) if all(x.within(size) for x, size in pairs) else term
        case Reduce():
            return _reduced(term)
        case Joined():
            return _continued(term)
    return term


def is_positional(term: Term) -> bool:
    """Whether it is a formula in positions and numbers alone."""
    return all(isinstance(part, Call | Const | Position) for part in walk(term))


def substituted(term: Term, values: Mapping[Atom, Position]) -> Term:
    """For a term that is positional."""
    if isinstance(term, Position):
        return tidied(term.mapped(lambda atom: values.get(atom, atom.position)))
    return tidied(rebuilt(term, lambda part: substituted(part, values)))


def _continued(term: Joined) -> Term:
    """The formula of the longest piece, if it goes on through the others, as -1 and 0, 1, 2 do."""
    if not all(map(is_positional, term.pieces)):
        return term
    starts = itertools.accumulate((label.size for label in term.labels), initial=0)
    pieces = list(zip(term.labels, starts, term.pieces, strict=False))
    longest, first, formula = max(pieces, key=lambda piece: piece[0].size)
    if not isinstance(formula, Const | Position):
        return term
    for label, start, piece in pieces:
        own = label.position * (label.size > 1)
        ones = {x: ZERO for x in free_labels(term) if x.size == 1}
        expected = substituted(formula, ones | {longest: own + start - first})
        if expected != substituted(piece, ones | {label: own}):
            return term
    return substituted(formula, {longest: term.along - first})


def _folded(term: Call) -> Term | None:
    constants = [arg for arg in term.args if isinstance(arg, Const)]
    if len(constants) < len(term.args) or not hasattr(np, term.name):
        return None
    with np.errstate(all="ignore"):
        values = (np.array(x.value).astype(x.dtype) for x in constants)
        value = np.array(getattr(np, term.name)(*values)).astype(term.dtype)[()]
    if value != value:
        return None
    return Const(float(str(value)) if term.dtype.kind == "f" else value.item(), term.dtype)


def _on_positions(term: Call) -> Term | None:
    known = [x for x in map(as_position, term.args) if x]
    if len(known) < len(term.args):
        return None
    first, last = known[0], known[-1]
    if term.name in OPPOSITES:
        return _compared(term.name, first - last)
    if term.dtype.kind != "i" or max(map(abs, (*first.bounds, *last.bounds))) >= 2**31:
        return None
    match term.name:
        case "add" | "subtract":
            return tidied(first + last if term.name == "add" else first - last)
        case "negative":
            return first * -1
        case "multiply" if not (first.terms and last.terms):
            return tidied(first * last.offset if first.terms else last * first.offset)
        case "floor_divide" | "remainder" if not last.terms and last.offset:
            sign = 1 if last.offset > 0 else -1
            quotient, remainder = divmod(first * sign, abs(last.offset))
            return tidied(remainder * sign if term.name == "remainder" else quotient)
    return None


def _compared(name: str, difference: Position) -> Term:
    """With no minus sign on either side, unless the bounds decide it."""
    low, high = difference.bounds
    answers = {bool(getattr(np, name)(x, 0)) for x in (low, high, min(max(low, 0), high))}
    if len(answers) == 1:
        return Const(answers.pop(), BOOL)
    shifts = {("greater_equal", -1): "greater", ("less_equal", 1): "less"}
    shifts |= {("less", -1): "less_equal", ("greater", 1): "greater_equal"}
    if difference.terms[1:] and (name, difference.offset) in shifts:
        name, difference = shifts[name, difference.offset], Position(difference.terms)
    left = Position(tuple(term for term in difference.terms if term[1] > 0))
    left += difference.offset * (not left.terms)
    return Call(name, (tidied(left), tidied(left - difference)), BOOL)


def _neutral(term: Call) -> Term | None:
    first, last = term.args[0], term.args[-1]
    match term.name:
        case "add" | "multiply":
            for one, other in (first, last), (last, first):
                if is_number(one, term.name == "multiply"):
                    return other
                if isinstance(one, Const) and term.dtype == BOOL:
                    return one
        case "subtract" if is_number(last, 0):
            return first
        case "divide" | "power" if is_number(last, 1):
            return first
        case "detach" if is_positional(first):
            return first
        case "conj" | "real" if first.dtype.kind != "c":
            return first
        case "not_equal" | "equal" if first.dtype == BOOL and isinstance(last, Const):
            return first if bool(last.value) == (term.name == "equal") else negated(first)
        case "not_equal" | "equal" if is_number(last, 0) and (truth := _truth_in(first)):
            return truth if term.name == "not_equal" else negated(truth)
        case name if name in CASTS and first.dtype == term.dtype:
            return first
        case name if name in CASTS and (truth := _truth_in(first)):
            return replace(term, args=(truth,))
    return None


def _truth_in(term: Term) -> Term | None:
    """The truth value that was cast to give this term."""
    cast = isinstance(term, Call) and term.name in CASTS
    return term.args[0] if isinstance(term, Call) and cast and term.args[0].dtype == BOOL else None


def negated(truth: Term) -> Term:
    """A NaN is neither less nor not less, so only whole numbers have opposite comparisons."""
    if isinstance(truth, Const):
        return Const(not truth.value, BOOL)
    if isinstance(truth, Call) and truth.name in OPPOSITES:
        if truth.args[1] == FALSE:
            return truth.args[0]
        if truth.args[0].dtype.kind in "iub" or truth.name in ("equal", "not_equal"):
            return replace(truth, name=OPPOSITES[truth.name])
    return Call("equal", (truth, FALSE), BOOL)


def _chosen(term: Call) -> Term | None:
    if term.name == "where":
        test, yes, no = term.args
        if isinstance(test, Const) or yes == no:
            return no if test == FALSE else yes
        if isinstance(test, Call) and test.name == "equal" and test.args[1] == FALSE:
            return call("where", test.args[0], no, yes)
        masks = isinstance(yes, Const) and not isinstance(no, Const) and is_positional(test)
        if masks and isinstance(test, Call) and test.name == "greater" and term.dtype != BOOL:
            return Call("where", (negated(test), no, yes), term.dtype)  # it says what is kept
        if term.dtype == BOOL and isinstance(no, Const):
            test, yes, no = negated(test), no, yes
        if term.dtype == BOOL and isinstance(yes, Const):
            return call("add", test, no) if yes.value else call("multiply", negated(test), no)
        return None
    match [arg for arg in term.args if not isinstance(arg, Const)]:
        case [Call("where", (test, Const() as yes, Const() as no)) as choice]:  # as in a mask
            each = (tuple(x if arg is choice else arg for arg in term.args) for x in (yes, no))
            one, other = (_folded(replace(term, args=args)) for args in each)
            return call("where", test, one, other) if one and other else None
    return None


def factors(term: Term, name: str) -> list[Term]:
    """What it joins with that operator."""
    if isinstance(term, Call) and term.name == name:
        return [factor for arg in term.args for factor in factors(arg, name)]
    return [term]


def is_product(term: Term) -> bool:
    """Whether it is an einsum: reads and numbers that are multiplied, and perhaps summed."""
    match term:
        case Reduce("sum", _, body) | Call("divide", (body, Const())):
            return is_product(body)
        case Call(name, args) if name in ("multiply", "negative", "conj", *CASTS):
            return all(map(is_product, args))
    return isinstance(term, Read | Const)


def _reduced(term: Reduce) -> Term:
    """A sum inside an einsum joins it. A label of size 1 that is not used reduces nothing."""
    labels, body = term.labels, term.body
    if term.kind == "softmax":
        return term
    if term.kind == "sum" and is_product(body):
        inner, body = _unsummed(body)
        labels = (*inner, *labels)
    elif isinstance(body, Reduce) and body.kind == term.kind and "arg" not in term.kind:
        labels, body = (*labels, *body.labels), body.body
    used = free_labels(body)
    if term.kind == "sum" and isinstance(body, Const) and math.isfinite(abs(body.value)):
        return Const(body.value * math.prod(x.size for x in labels), body.dtype)
    firsts: dict[Atom, Position] = dict.fromkeys(labels, ZERO)
    if term.kind == "max" and is_positional(body) and substituted(body, firsts) == TRUE:
        return TRUE
    if labels := tuple(x for x in labels if x.size != 1 or x in used):
        return Reduce(term.kind, labels, body)
    return Const(0, POSITION) if "arg" in term.kind else body


def _unsummed(term: Term) -> tuple[tuple[Label, ...], Term]:
    if isinstance(term, Reduce):
        return term.labels, term.body
    if not isinstance(term, Call) or term.name in CASTS:
        return (), term
    labels, args = zip(*map(_unsummed, term.args), strict=True)
    return sum(labels, ()), replace(term, args=args)
