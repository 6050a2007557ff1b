"""Sizes that are not known yet. They take part in arithmetic, so one shape rule serves all."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import Any

Size = Any  # an int or a Symbolic
MADE_UP_SIZE = 8  # for a name, where only a number will do


def _arithmetic(formula: Callable[[Any, Any], Any]) -> Any:
    def method(self: Symbolic, other: Size = 0) -> Size:
        if self is UNKNOWN or other is UNKNOWN:
            return UNKNOWN
        theirs = other.expression if isinstance(other, Symbolic) else other
        return _size_of(formula(self.expression, theirs))

    return method


def _larger(a: Any, b: Any) -> Any:
    import sympy

    return sympy.Max(a, b)


class Symbolic(str):
    """A name such as "batch", or a formula of names. It equals its own text.

    No order between it and another size is certain, so `<` and `>` are both false.
    """

    _expression: Any = None

    @property
    def expression(self) -> Any:
        import sympy

        if self._expression is None:
            self._expression = sympy.Symbol(str(self), integer=True, positive=True)
        return self._expression

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__ = _arithmetic(operator.sub)
    __neg__ = __rsub__ = _arithmetic(lambda a, b: b - a)
    __floordiv__ = _arithmetic(operator.floordiv)
    __rfloordiv__ = _arithmetic(lambda a, b: b // a)
    at_least = _arithmetic(_larger)

    __abs__ = __pos__ = __add__  # a size is not negative

    def __lt__(self, other: object) -> bool:
        return False

    __le__ = __gt__ = __ge__ = __lt__


UNKNOWN = Symbolic("?")


def _size_of(expression: Any) -> Size:
    import sympy

    expression = expression.replace(
        lambda part: part.func is sympy.floor and part.args[0].could_extract_minus_sign(),
        lambda part: -sympy.ceiling(-part.args[0]),
    )
    if expression.is_Integer:
        return int(expression)
    size = Symbolic(str(expression).replace("ceiling(", "ceil("))
    size._expression = expression
    return size


def at_least(size: Size, least: int) -> Size:
    return size.at_least(least) if isinstance(size, Symbolic) else max(size, least)


def agreed(a: Size, b: Size) -> Size | None:
    """The more definite of two sizes that must be equal, or None if they differ.

    A name agrees with any number, and never with another name.
    """
    if a == b or b is UNKNOWN:
        return a
    if a is UNKNOWN:
        return b
    names = [size for size in (a, b) if isinstance(size, Symbolic)]
    if not names or (len(names) == 2 and all(map(str.isidentifier, names))):
        return None
    if len(names) == 2 and isinstance(a - b, int):
        return None
    return min(a, b, key=lambda size: len(size) if isinstance(size, Symbolic) else 0)


def broadcast(a: Size, b: Size) -> Size | None:
    """As `agreed`, but a size of 1 stretches."""
    return b if a == 1 else a if b == 1 else agreed(a, b)


def with_values(sizes: Any, values: Mapping[str, int], default: int) -> Any:
    """A size, or tuples of them, with a number for every name and every unknown."""
    if isinstance(sizes, tuple):
        return tuple(with_values(size, values, default) for size in sizes)
    if not isinstance(sizes, Symbolic):
        return sizes
    if sizes is UNKNOWN or sizes.isidentifier():
        return values.get(sizes, default)
    names = sizes.expression.free_symbols
    return int(sizes.expression.subs({name: values.get(name.name, default) for name in names}))
