"""Statements that give a variable or a cell its value, or gather one over the turns of a loop."""

from __future__ import annotations

import ast
from typing import Any

import numpy as np

from tensorlab.lift import views
from tensorlab.lift.python import syntax
from tensorlab.lift.python.expressions import Expressions, operator_of
from tensorlab.lift.python.memory import current
from tensorlab.lift.python.operators import arithmetic, compared_by_python
from tensorlab.lift.python.scopes import needs_python
from tensorlab.lift.python.traced import (
    Traced,
    is_numeric,
    is_traced,
    is_weak,
    promoted,
    rows_of,
    traced,
    wrapped,
)
from tensorlab.lift.source import refusal
from tensorlab.lift.terms import BOOL


class Assignments(Expressions):
    def _assign(self, target: ast.expr, value: Any, own_list: bool = False) -> None:
        match target:
            case ast.Name(name):
                held = (x.value for x in self.scope.bindings.values())
                if is_traced(value) and not any(x is value for x in held):
                    value.call(name)
                if type(value) is list and (rows := rows_of(value)) and not rows.names:
                    rows.names = [name]
                self.scope.assign(name, value, own_list)
            case ast.Tuple(parts) | ast.List(parts):
                items = list(value)
                for n in (n for n, x in enumerate(parts) if isinstance(x, ast.Starred)):
                    rest = slice(n, len(items) - len(parts) + n + 1)
                    items[rest] = [items[rest]]
                if len(items) != len(parts):
                    raise refusal(f"There are {len(items)} values here for {len(parts)} variables.")
                for part, item in zip(parts, items, strict=True):
                    self._assign(
                        part.value if isinstance(part, ast.Starred) else part, wrapped(item)
                    )
            case ast.Subscript(ast.Name(name), key) if self.scope.carrying(name):
                self.scope.append(name, value, self.value(key))
            case ast.Subscript(whole, key):
                self._store(self.value(whole), self.value(key), value)
            case ast.Attribute(whole, name):
                if is_traced(owner := self.value(whole)):
                    raise refusal(f"Assigning to an array's .{name} cannot be lifted.")
                if current().nesting:
                    raise needs_python(f".{name} is set on each turn here.")
                if is_traced(value) and not value.memory.name:
                    value.call(name)
                current().changed.set_attribute(owner, name, value)

    def _store(self, whole: Any, key: object, value: object) -> None:
        if current().nesting and not is_traced(whole):
            raise needs_python(f"A {type(whole).__name__} is changed on each turn here.")
        if current().nesting and is_traced(value) and value.variable is value.memory.variable:
            value.give_way()
        if type(whole) is dict:
            current().changed.keep(whole)
        whole[key] = value

    def _update(self, node: ast.AugAssign) -> None:
        target, how = node.target, syntax.GATHERING.get(type(node.op))
        if isinstance(target, ast.Name):
            self.scope.check_not_shared(target.id)
        if how and self._accumulated(target, [(how, node.value)]):
            return None
        update = operator_of(node.op, "i")
        if isinstance(target, ast.Subscript):
            whole, key = self.value(target.value), self.value(target.slice)
            term = self.value(node.value)
            if is_traced(whole) and is_traced(key) and key.dtype == BOOL and traced(term).size == 1:
                test = Traced(views.followed(key.array, whole.ndim - key.ndim))
                whole[...] = np.where(test, traced(operator_of(node.op)(whole, term)), whole)
                return None
            if how and is_traced(whole) and whole.accumulate(key, how, term):
                return None
            new = update(self._item(whole, key), term)
            in_place = is_traced(whole) and is_traced(new) and new.memory is whole.memory
            return None if in_place else self._store(whole, key, new)
        old = self.value(target)
        if current().nesting and not is_numeric(old):
            raise needs_python(f"A {type(old).__name__} is changed on each turn here.")
        if (new := update(old, self.value(node.value))) is not old:
            self._assign(target, new)
        return None

    def _gathers(self, target: ast.expr, value: ast.expr) -> bool:
        """Whether `target = value` was done as `target += term`, or its like."""
        if not current().nesting or not (steps := syntax.accumulation(target, value)):
            return False
        function = self.value(value.func) if isinstance(value, ast.Call) else None
        known = function in (None, max, min, np.maximum, np.minimum)
        return known and self._accumulated(target, steps, by_python=function in (max, min))

    def _accumulated(self, target: ast.expr, steps: syntax.Steps, by_python: bool = False) -> bool:
        """Whether the statement was done, as one that gathers terms over the turns of a loop."""
        if isinstance(target, ast.Name) and self.scope.carrying(target.id):
            binding = self.scope.bindings.get(target.id)
            start = binding.value if binding else 0
            self.scope.accumulate(target.id, *self._term(start, steps, by_python))
            return True
        if not (isinstance(target, ast.Subscript) and current().nesting):
            return False
        whole = self.value(target.value)
        return is_traced(whole) and whole.accumulate(
            self.value(target.slice), *self._term(whole, steps, by_python)
        )

    def _term(self, start: object, steps: syntax.Steps, by_python: bool) -> tuple[str, object]:
        """In `s + a + b`, a and b are added in the dtype of s, in which they may not overflow."""
        terms = [self.value(term) for _, term in steps]
        if by_python:
            compared_by_python(*terms)
        if not terms[1:]:
            return steps[0][0], terms[0]
        if not all(map(is_numeric, (start, *terms))):
            raise needs_python("This gathers something that is not a number or an array.")
        dtype = promoted(start, *terms)
        narrow = (not is_weak(x) and promoted(x).kind in "biu" for x in terms)
        terms = [
            traced(x).astype(dtype) if own else x for x, own in zip(terms, narrow, strict=True)
        ]
        how, total = ("add", -terms[0]) if steps[0][0] == "subtract" else (steps[0][0], terms[0])
        for (own, _), term in zip(steps[1:], terms[1:], strict=True):
            total = arithmetic(getattr(np, own), total, term)
        return how, total

    def _appended(self, name: str, item: ast.expr) -> bool:
        binding = self.scope.bindings.get(name)
        if self.scope.carrying(name):
            self.scope.append(name, self.value(item))
        elif binding and binding.own_list and binding.nesting == current().nesting:
            binding.value.append(self.value(item))  # type: ignore[attr-defined]
        else:
            return False
        return True

    def _contested(self, how: str, step: ast.Assign, others: list[ast.Assign]) -> bool:
        target = step.targets[0]
        if others:
            names = [syntax.root_name(x.targets[0]) for x in (step, *others)]
            if not isinstance(target, ast.Name) or not all(map(self.scope.carrying, names)):
                return False
            values = {name: self.value(x.value) for name, x in zip(names[1:], others, strict=True)}
            self.scope.choose(target.id, how, self.value(step.value), values)
        return self._accumulated(target, [(how, step.value)], by_python=True)
