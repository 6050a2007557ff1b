"""The one reader of a typed or pasted line or program, behind `tl.explain`, the lab and the REPL.

`read_line` turns the text into plain data, which line_operation.py turns into an Operation.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Number
from typing import Any

import numpy as np

from tensorlab.call.bind_call import by_name
from tensorlab.common.errors import Note, TensorlabError, series
from tensorlab.explore.gallery import named_operation
from tensorlab.notation.expressions import (
    Unknown,
    Variables,
    free_names,
    is_array,
    parsed,
    value_of,
)
from tensorlab.notation.parse import read_alone, readings
from tensorlab.notation.program import listing as programs
from tensorlab.notation.request import Request, is_shape, read_request
from tensorlab.notation.shapes import parse_shape
from tensorlab.notation.spec import Pattern

Run = Callable[[str], object]  # evaluates Python, which only the user's own prompt may do
# einops' reductions that are another reduction, of truth values.
OF_TRUTH = {"any": "max", "all": "min"}


@dataclass(frozen=True)
class Line:
    spec: str
    operands: tuple[Any, ...] = ()  # each an array, a tuple for a shape, or None if it is unknown
    names: tuple[str | None, ...] = ()  # of the operands and then the result; or none at all
    options: dict[str, Any] = field(default_factory=dict)  # of `tl.einsum`
    start: int = 0  # where the spec is in the text
    unknown_sizes: dict[str, str] = field(default_factory=dict)  # h in `h=heads`, with no heads
    notes: tuple[Note, ...] = ()  # on what the text has and the operation lacks
    assigns: str | None = None  # the variable in `D = ij,jk->ik A B` or `D[i] := A[i,j]`
    pattern: str | None = None  # einops' own text, if `spec` has parentheses that it lacks


def read_line(
    text: str,
    variables: Variables | None = None,
    given: Sequence[Any] = (),
    options: Mapping[str, Any] | None = None,
    run: Run | None = None,
    by_names: bool = True,
) -> Line:
    """Read a spec or a program with operands and settings, a name for one, or code with a call.

    Names are looked up in `variables`. `given` operands take the place of those that a call
    names, and `options` override those in the text. Nothing is evaluated, except by `run`.
    Without `by_names`, a formula or a program has only the operands that follow it.
    """
    variables, options = variables or {}, options or {}
    request = _request(text, variables, given, options.get("sizes"))
    sources = request.operands
    if given:
        if sources and not request.call:
            raise TensorlabError("The operands are given twice: after the spec, and as arguments.")
        operands = tuple(given)
    else:
        sources = sources or (_formula_names(request.spec, variables) if by_names else ())
        operands = _operands(request, sources, variables, run)

    sizes, unknown = dict(request.options.get("sizes") or {}), {}
    for label, source in request.size_sources.items():
        try:
            sizes[label] = _evaluated(source, variables, run)
        except Unknown:
            unknown[label] = source
    merged = request.options | ({"sizes": sizes} if sizes else {}) | dict(options)
    if sizes and isinstance(options.get("sizes"), Mapping | None):
        merged["sizes"] = sizes | dict(options.get("sizes") or {})
    if extreme := OF_TRUTH.get(str(merged.get("reduce"))):
        merged |= {"reduce": extreme, "dtype": bool, "casting": "unsafe"}

    names = [source if source.isidentifier() else None for source in sources]
    result = request.result if (request.result or "").isidentifier() else None
    if len(names) != len(operands) or not operands:
        names = [None] * (len(operands) or _operand_count(request.spec)) if result else []
    return Line(
        request.spec,
        operands,
        (*names, result) if any((*names, result)) else (),
        merged,
        request.start,
        {x: source for x, source in unknown.items() if x not in (merged.get("sizes") or ())},
        tuple(_left_out(request)),
        None if request.call else request.result,
        request.call.pattern if request.call else None,
    )


def _request(text: str, variables: Variables, given: Sequence[Any], sizes: object) -> Request:
    if named := named_operation(text):
        entry, rest = named
        # `trace` is also five letters, which is what NumPy takes it for on five axes.
        if [len(shape_of(x)) for x in given] != [len(text)]:
            request = read_request(f'"{entry.spec}" {rest}', variables)
            return replace(request, options={**entry.options, **request.options}, start=0)
    try:
        request = read_request(text, variables)
    except TensorlabError:
        if _is_spec(text, sizes):
            return Request(text)
        raise
    if request.call or request.result or programs.is_program(request.spec):
        return request
    if programs.is_program(text):  # a formula on paper, or one with operands or settings after it
        return request
    if given:
        more = request.options or request.size_sources or _are_shapes(request)
        whole = _is_spec(text, sizes, alone=False) or not more
    elif request.spec == text or any(x.split(".")[0] in variables for x in request.operands):
        whole = False
    else:  # one stray word, as in `ij,jk->ik l`, is a slip in the result
        stray = len(request.operands) == 1 < _operand_count(request.spec)
        stray = stray and request.operands[0].isidentifier()
        whole = not _are_shapes(request) and _is_spec(text, sizes, alone=not stray)
    return Request(text) if whole else request


def shape_of(operand: Any) -> tuple[int, ...]:
    return operand if isinstance(operand, tuple) else tuple(np.shape(operand))


def _is_spec(text: str, sizes: object, alone: bool = True) -> bool:
    """Whether the whole text is a spec, and with `alone`, one that needs no operands."""
    try:
        read_alone(text, sizes if isinstance(sizes, Mapping) else None) if alone else readings(text)
    except TensorlabError:
        return False
    return True


def operand_patterns(spec: str) -> list[dict[str, Pattern]]:
    """The operands' patterns, by name, in each reading of the spec."""
    try:
        return [{x.name: x for x in reading.operands} for reading in readings(spec)]
    except TensorlabError:  # which `understand` raises again, with repairs
        return []


def _has_rank(spec: str, place: int, rank: int) -> bool:
    """Whether the operand at this place can have so many axes."""
    if programs.is_program(spec) and (names := input_names(spec)[place : place + 1]):
        kinds = [axis.kind for axis in programs.parsed(spec).inputs[names[0]].parts]
        return rank == len(kinds) or ("..." in kinds and rank >= len(kinds) - 1)
    for patterns in operand_patterns(spec):
        for pattern in list(patterns.values())[place : place + 1]:
            named = sum(axis.kind != "dots" for axis in pattern.axes)
            if rank == named or (rank > named < len(pattern.axes)):
                return True
    return False


def _are_shapes(request: Request) -> bool:
    """The end of `i -> ()` or `h w -> h w 3` is shapes only if the operands could have them."""
    if any(is_shape(x) and re.search(r"\d[x,*]|\[", x) for x in request.operands):
        return True
    ranks = [len(re.findall(r"\d+", x)) if is_shape(x) else -1 for x in request.operands]
    fits = partial(_has_rank, request.spec)  # one number can also be a scalar
    fit = all(fits(n, rank) or (rank == 1 and fits(n, 0)) for n, rank in enumerate(ranks))
    fit = fit and request.spec.strip() != "->"  # `-> 1` is a pattern of einops
    return fit and len(ranks) == _operand_count(request.spec)


def input_names(spec: str) -> list[str]:
    """What a spec or a program calls its operands. None at all if the text has a mistake."""
    if not programs.is_program(spec):
        return list(next(iter(operand_patterns(spec)), ()))
    try:
        return list(programs.parsed(spec).inputs)
    except TensorlabError:  # which binding raises again, with repairs
        return []


def _operand_count(spec: str) -> int:
    return len(input_names(spec))


def _formula_names(spec: str, variables: Variables) -> tuple[str, ...]:
    """The operands of a formula or a program are the variables that it names, if any exists."""
    is_program = programs.is_program(spec)
    names = input_names(spec) if variables and (is_program or "[" in spec) else []
    found = [name for name in names if is_operand(variables.get(name))]
    if found and (missing := [name for name in names if name not in found]):
        if is_program:  # whose error points at the name, and knows a misspelt one
            by_name(spec, {x: value for x, value in variables.items() if is_operand(value)})
        raise TensorlabError(
            f"You have {series(found)}, but no array {series(missing, 'or')}. Define it, "
            "or give every operand after the formula, each as a variable or a shape such as 2x3."
        )
    return tuple(found)


def is_operand(value: object) -> bool:
    """A formula may well name `In`, which in IPython is the list of lines entered."""
    if isinstance(value, list | tuple):
        return not any(isinstance(item, str) for item in value[:1])
    return hasattr(value, "shape") or isinstance(value, Number)


def _evaluated(source: str, variables: Variables, run: Run | None) -> object:
    node = parsed(source)
    if run and node and all(name in variables for name in free_names(node)):
        return run(source)
    return value_of(node, variables)


def _operands(
    request: Request, sources: Sequence[str], variables: Variables, run: Run | None
) -> tuple[Any, ...]:
    if request.call is None:
        operands = [typed_operand(source, variables, run) for source in sources]
        return _by_ranks(request.spec, sources, operands)
    # In `lambda t: rearrange(t, ...)`, t is not the variable of that name.
    own = " ".join(re.findall(r"\b(?:lambda|for)\b([\w, ()]*?)(?::|\bin\b)", request.call.around))
    variables = {x: value for x, value in variables.items() if x not in re.findall(r"\w+", own)}
    operands = []
    for place, source in enumerate(sources):
        try:
            value = _evaluated(source, variables, run)
        except Unknown as unknown:
            if unknown.args:
                raise TensorlabError(f"{source} fails: {unknown}") from None
            value = None
        if isinstance(value, tuple) and source[0] == "(" and _has_rank(request.spec, place, 1):
            value = value if _has_rank(request.spec, place, len(value)) else list(value)
        operands.append(value if is_array(value) or is_operand(value) else None)
    missing = [None] * (_operand_count(request.spec) - len(operands)) * request.call.unfinished
    if missing or any(operand is None for operand in operands):
        # The call is from another program, so a variable of the same name here is only chance.
        operands = [None if x in variables else y for x, y in zip(sources, operands, strict=True)]
    return (*operands, *missing)


def typed_operand(source: str, variables: Variables, run: Run | None) -> object:
    if is_shape(source) and not source.startswith(("[[", "[-")):
        return parse_shape(source)
    try:
        return _evaluated(source, variables, run)
    except Unknown:
        if (node := parsed(source)) is None:
            raise TensorlabError(f"{source} is neither a shape, such as 2x3, nor Python.") from None
        missing = [name for name in free_names(node) if name not in variables]
        if missing and run and not source.isidentifier():
            return run(source)  # which may use a built-in, or else says what is missing
        cause = f"There is no variable {missing[0]}" if missing else f"{source} is not run here"
        raise TensorlabError(f"{cause}. An operand is an array, or a shape such as 2x3.") from None


def _by_ranks(spec: str, sources: Sequence[str], operands: list[Any]) -> tuple[Any, ...]:
    """`[1,2,3]` is data where the spec has no use for three axes, and `5` where it needs none."""
    fits = partial(_has_rank, spec)
    data = {
        n: list(operands[n]) if source[0] == "[" else operands[n][0]
        for n, source in enumerate(sources)
        if isinstance(operands[n], tuple)
        and ((source[0] == "[" and fits(n, 1)) or (source.isdecimal() and fits(n, 0)))
    }
    needed = {n for n in data if not fits(n, len(operands[n]))}
    lists = any(sources[n][0] == "[" for n in needed)  # and then all such lists are
    chosen = needed | {n for n in data if lists and sources[n][0] == "["}
    return tuple(data[n] if n in chosen else operand for n, operand in enumerate(operands))


def _left_out(request: Request) -> Iterator[Note]:
    if request.call and request.call.around:
        around = request.call.around
        shown = around if len(around) <= 60 else f"{around[:60]}…"
        yield Note("rest-of-line", f"This is the call alone, without the code around it: {shown}")
