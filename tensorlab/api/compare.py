"""`tl.compare`: whether two specs, programs or functions compute the same."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from tensorlab.api.callables import (
    Argument,
    Caller,
    function_side,
    host_values,
    numbers_in,
    parameter_names,
)
from tensorlab.api.explanation import Explanation
from tensorlab.api.report import Reported
from tensorlab.call.bind_call import bind_call, is_mapping
from tensorlab.call.options import DEFAULTS, Options
from tensorlab.common.errors import TensorlabError, count, series
from tensorlab.display.model.compared import compared_report
from tensorlab.display.model.report import Part
from tensorlab.equivalence.comparing import MOST_TESTED, Edit, Outcome, compared
from tensorlab.equivalence.differences import Pair
from tensorlab.equivalence.mending import blamed
from tensorlab.equivalence.parting import SourceLine
from tensorlab.equivalence.sides import Arrays, Function, Side, Text, widened
from tensorlab.explore.typed_line import input_names
from tensorlab.notation.highlight import label_spans
from tensorlab.notation.program.listing import is_program
from tensorlab.notation.spec import checked_shape
from tensorlab.runtime.interop import epsilon_of

OPTIONS = [option.name for option in dataclasses.fields(Options)]
ONE_SIZE = 4  # for every axis, where two specs have no other shapes in common


class Comparison(Reported):
    """True if the two compute the same. It displays how that is known, or where they part."""

    def __init__(self, outcome: Outcome, sides: Sequence[str], arrays: Mapping[str, np.ndarray]):
        self._outcome, self._sides, self._arrays = outcome, sides, arrays

    def __bool__(self) -> bool:
        return self._outcome.difference is None

    @property
    def proved(self) -> bool:
        """Whether sameness was proved, and not only tested."""
        return self._outcome.proved

    @property
    def counterexample(self) -> dict[str, np.ndarray] | None:
        """The smallest arguments found on which they differ, by name and in order."""
        found = self._outcome.difference
        return found and dict(zip(self._arrays, found.arrays, strict=True))

    @property
    def results(self) -> tuple[np.ndarray, np.ndarray] | None:
        """What each gives on the counter-example."""
        return self._outcome.difference and self._outcome.difference.results

    @property
    def lines(self) -> Sequence[SourceLine]:
        """For each side, the first line with no counterpart, if the two go about it alike.

        A function's has its `place`.
        """
        return self._outcome.lines

    @property
    def edit(self) -> Edit | None:
        """A change to one line of index notation after which they passed the tests, or None."""
        return self._outcome.edit

    def _report(self) -> list[Part]:
        shapes = {name: x.shape for name, x in self._arrays.items()}
        return compared_report(self._outcome, self._sides, shapes)


def compare(f: Any, g: Any, /, *arguments: Any, **keywords: Any) -> Comparison:
    """Whether `f` and `g` compute the same for any values, and not only for those given.

    >>> bool(tl.compare("ij->j", lambda x: x.sum(0), (2, 3)))
    True

    Args:
        f: A spec, a program, an Explanation, a function or a module.
        g: The same.
        arguments: Examples for both, or one mapping of them. Two specs need none. Arrays, floats
            and tuples, which are shapes, are all varied. A whole number beside them is a setting,
            such as an axis, and stays as it is. So do a module's weights.
        keywords: The options of `tl.einsum` go to the specs, and any others to the functions.

    A program takes the arguments by name if it names them as the other side does, and otherwise in
    order. A function gets copies, as NumPy's arrays or PyTorch's, in double precision if it allows.

    Axes of equal size are also tried at unequal sizes, which tells `x / len(x)` from
    `x / x.shape[1]`. A number that suits only the given sizes, as in `x.sum() / 3`, is mentioned
    but is no difference. Nor is overflow.
    """
    try:
        return _compare((f, g), arguments, keywords)
    except TensorlabError as error:
        raise error.at_the_call() from None


def _compare(sides: Sequence[Any], given: Sequence[Any], keywords: dict[str, Any]) -> Comparison:
    for side in sides:
        if not (
            callable(side) or isinstance(side.spec if isinstance(side, Explanation) else side, str)
        ):
            kind = type(side).__name__
            raise TensorlabError(f"tl.compare takes two specs, programs or functions, not {kind}.")
    functions = [side for side in sides if callable(side)]
    options = {
        x: y for x, y in keywords.items() if not functions or (x in OPTIONS and not functions[1:])
    }
    passed = {name: value for name, value in keywords.items() if name not in options}
    has_spec = any(isinstance(x, str) and not is_program(x) for x in sides)
    texts = {n: _with_options(x, options, has_spec) for n, x in enumerate(sides) if not callable(x)}
    made_up = False
    if not given:
        given, made_up = _examples(sides, texts)
    names = parameter_names(functions[0]) if functions else input_names(texts[0][0])
    arguments = _arguments(given, names, sides, every_number=not functions)
    varying = [x for x in arguments if x.place is not None]
    arrays = tuple(widened(host_values(x.given)) for x in varying)
    dtypes = [getattr(x.given, "dtype", float) for x in varying]
    labels, by_name = _labels(sides), is_mapping(given)
    numbers = [number for function in functions for number in numbers_in(function)]

    def outcome_for(which: int) -> tuple[Outcome, int]:
        """For one of the results, and how many there are."""
        called: dict[int, Function] = {}
        for n in (n for n in (0, 1) if n not in texts):
            own = [x for name in parameter_names(sides[n]) for x in arguments if x.name == name]
            caller = Caller(sides[n], own if by_name else arguments, passed, which=which)
            called[n] = function_side(labels[n], caller, arrays)
        made: dict[int, Side] = {**called}
        for n, (text, its) in texts.items():
            operands = _operands(text, arguments, made.get(1 - n), arrays, by_name)
            made[n] = side = Text(labels[n], text, its, operands)
            side.operation(arrays, repairs=True)  # which says what does not fit
        ours, theirs = (called[n].results if n in called else 1 for n in (0, 1))
        if ours != theirs:
            raise TensorlabError(
                f"{labels[0]} returns {count(ours, 'array')}, and {labels[1]} {theirs}. "
                "Choose one, as with lambda x: f(x)[0]."
            )
        # Numbers and weights in the code may have been rounded to the precision that was given.
        given = max([0, *map(epsilon_of, dtypes), *(x.own_epsilon for x in called.values())])
        epsilon = min(given, max(epsilon_of(np.float32), made[0].epsilon, made[1].epsilon))
        pair = Pair(made[0], made[1], epsilon)
        return blamed(pair, compared(pair, arrays, numbers, made_up)), ours

    outcome, results = outcome_for(0)
    for which in range(1, results):
        if outcome.difference is None:
            outcome = outcome.joined(dataclasses.replace(outcome_for(which)[0], which=which))
    return Comparison(outcome, labels, {x.name: y for x, y in zip(varying, arrays, strict=True)})


def _with_options(
    side: str | Explanation, options: Mapping[str, Any], beside_spec: bool
) -> tuple[str, Options]:
    """Of the sizes, a side gets those of its own labels."""
    if isinstance(side, Explanation):
        return str(side.spec), Options.of({**options, **side.options})
    checked, labels = Options.of(options), {label for *_, label in label_spans(side)}
    sizes = {
        x: n for x, n in (checked.sizes or {}).items() if x in labels or x in input_names(side)
    }
    if is_program(side) and beside_spec:  # they are meant for the other side
        checked = dataclasses.replace(checked, reduce=DEFAULTS.reduce, combine=DEFAULTS.combine)
    return side, dataclasses.replace(checked, sizes=sizes or None)


def _examples(
    sides: Sequence[Any], texts: Mapping[int, tuple[str, Options]]
) -> tuple[Sequence[Any], bool]:
    """Arguments where none were given, and whether their shapes are made up."""
    for side in sides:
        if isinstance(side, Explanation) and not side.operation.made_up:
            return [np.asarray(x) for x in side.operands], False
    if not texts:
        raise TensorlabError("Give arguments for the two functions: arrays, or tuples for shapes.")
    choices = [
        [*map(np.asarray, bind_call(text, (), its).operands)] for text, its in texts.values()
    ]
    choices.append([np.resize(x, [ONE_SIZE] * x.ndim) for x in choices[0]])
    for arrays in choices if len(texts) == 2 else ():
        arguments = _arguments(arrays, input_names(texts[0][0]), sides, every_number=True)
        with suppress(TensorlabError):
            for text, its in texts.values():
                operands = _operands(text, arguments, None, (), by_name=False)
                Text("", text, its, operands).operation(tuple(arrays))
            return arrays, True
    return choices[0], True


def _arguments(
    given: Sequence[Any], names: Sequence[str], sides: Sequence[Any], every_number: bool
) -> list[Argument]:
    """Beside arrays, a whole number is a setting of a function, such as an axis."""
    if is_mapping(given):
        texts = [getattr(x, "spec", x) for x in sides if not callable(x)]
        functions = [parameter_names(x) for x in sides if callable(x)]
        used = [*functions, *map(input_names, filter(_names_its_inputs, texts))]
        wanted = (name for its in used or [given[0]] for name in its)
        named = {name: given[0][name] for name in wanted if name in given[0]}
    else:
        spare = (chr(ord("A") + n) for n in range(len(names), len(given)))
        named = dict(zip((*names, *spare), given, strict=False))
    every_number |= not any(_holds_values(x, False) for x in named.values())
    arguments, places, rng = [], iter(range(len(named))), np.random.default_rng(0)
    for name, value in named.items():
        if isinstance(value, tuple):
            if math.prod(shape := checked_shape(value)) > MOST_TESTED:
                raise TensorlabError(
                    f"{name} is too large to try again and again. Give a smaller shape."
                )
            value = rng.normal(size=shape)
        elif getattr(value, "is_meta", False):  # PyTorch's way to give only a shape
            value = value.new_ones(value.shape, device="cpu")
        place = next(places) if _holds_values(value, every_number) else None
        arguments.append(Argument(name, value, place))
    return arguments


def _names_its_inputs(text: str) -> bool:
    return "[" in text or is_program(text)


def _holds_values(argument: object, every_number: bool) -> bool:
    if isinstance(argument, list):
        return any(_holds_values(x, every_number) or isinstance(x, list) for x in argument)
    if isinstance(argument, int | np.integer | np.bool_):
        return every_number
    return isinstance(argument, float | complex | tuple) or (
        hasattr(argument, "shape") and not isinstance(argument, type | np.dtype)
    )


def _operands(
    text: str, arguments: Sequence[Argument], other: Side | None, arrays: Arrays, by_name: bool
) -> list[int | np.ndarray]:
    """By name if the text names its inputs as the other side does, and otherwise in order."""

    def operand(argument: Argument) -> int | np.ndarray:
        return host_values(argument.given) if argument.place is None else argument.place

    names, known = input_names(text), {x.name: x for x in arguments}
    named = _names_its_inputs(text)
    if named and names and known.keys() >= {*names}:
        return [operand(known[name]) for name in names]
    if named and len(names) != len(arguments) and other and (lifted := other.as_text(arrays)):
        weights = dict(zip(input_names(lifted.text), lifted.operands, strict=True))
        if {*known, *weights} >= {*names}:
            return [operand(known[x]) if x in known else weights[x] for x in names]
    if by_name and named and names:
        raise TensorlabError(
            f"The mapping has no {series(x for x in names if x not in known) or 'use here'}."
        )
    varying = [x for x in arguments if x.place is not None]
    return [*map(operand, varying if len(varying) == len(names) else arguments)]


def _labels(sides: Sequence[Any]) -> list[str]:
    """What the report calls them."""
    names = [getattr(x, "__name__", type(x).__name__) if callable(x) else "" for x in sides]
    usable = names[0] != names[1]
    pairs = zip(names, ("first", "second"), strict=True)
    return [name if usable and name.isidentifier() else default for name, default in pairs]
