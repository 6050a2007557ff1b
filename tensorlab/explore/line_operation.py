"""The Operation that a typed line stands for, with whatever the line leaves unknown made up."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Number
from typing import Any

from tensorlab.call.bind_call import bind_call
from tensorlab.call.operation import Operation
from tensorlab.call.options import Options
from tensorlab.common.errors import Note, TensorlabError, series
from tensorlab.explore.typed_line import Line, operand_patterns, shape_of
from tensorlab.notation.expressions import (
    Variables,
)
from tensorlab.notation.program import listing as programs
from tensorlab.notation.program.made_up import made_up_shapes
from tensorlab.notation.repair.diagnose import einops_error
from tensorlab.notation.spec import Pattern, Shape
from tensorlab.runtime.arrays import is_tensor

MADE_UP_SIZE = 2


def bind_line(line: Line) -> Operation:
    """The line's operation. What the line leaves unknown is made up, and a note says so."""
    if line.pattern and not line.unknown_sizes:  # an error points into the text that was typed
        whole = line.operands and all(x is not None for x in line.operands)
        shapes = [Shape(shape_of(x)) for x in line.operands] if whole else None
        if refusal := einops_error(line.pattern, shapes, line.options.get("sizes")):
            raise refusal
    options, notes = Options.of(line.options), list(line.notes)
    if line.operands and all(operand is not None for operand in line.operands):
        try:
            operation = bind_call(line.spec, line.operands, options, line.names)
        except TensorlabError as error:
            if line.unknown_sizes and error.unsized:
                wanted = [x for x in line.unknown_sizes if x in error.unsized]
                error.message = _no_size(line, wanted or line.unknown_sizes)
                error.args, error.suggestions = (error.message,), []
            raise
    else:
        operation = _made_up(line, options)
        if line.unknown_sizes:
            sizes = operation.binding.sizes if operation.binding else {}
            chosen = series(f"{x}={sizes[x]}" for x in line.unknown_sizes if x in sizes)
            message = f"{_no_size(line, line.unknown_sizes)} Made up here: {chosen or 'all sizes'}."
            notes.append(Note("made-up-size", message))
    if notes and (typed := operation.typed):
        return replace(operation, typed=replace(typed, notes=(*notes, *typed.notes)))
    if not notes or operation.binding is None:
        return operation
    binding = replace(operation.binding, notes=(*notes, *operation.binding.notes))
    return replace(operation, binding=binding)


def variables_holding(operand: object, variables: Variables) -> tuple[str, ...]:
    return tuple(name for name, value in variables.items() if value is operand and name[0] != "_")


def under_variables(line: Line, operation: Operation, held: Sequence[Sequence[str]]) -> Operation:
    """The line's operation, with each operand that it left unnamed called as its variable is.

    `held` has the variables that hold each operand. A letter must go on meaning the tensor that it
    did, so if one of them is another tensor's letter, all stay as they are.
    """
    if operation.binding is None or line.names or operation.binding.spec.spelling == "formula":
        return operation
    spec = operation.binding.spec
    letters = [pattern.name for pattern in spec.patterns]
    names = list(letters)
    for place, (operand, variables) in enumerate(zip(line.operands, held, strict=False)):
        named = is_tensor(operand) and operand.name
        if not (named or isinstance(operand, tuple | Number)):
            usable = (x for x in variables if x.isidentifier() and x not in spec.labels)
            names[place] = next(usable, letters[place])
    new = [x for x, letter in zip(names, letters, strict=True) if x != letter]
    if not new or {*new} & {*letters}:
        return operation
    return bind_line(replace(line, names=tuple(names)))


def _no_size(line: Line, labels: Sequence[str] | Mapping[str, str]) -> str:
    sources = series(dict.fromkeys(line.unknown_sizes[label] for label in labels), "or")
    example = next((label for label in labels if label.isidentifier()), "h")
    return f"No value is known for {sources}. Define it, or write a number, as in {example}=2."


def _made_up(line: Line, options: Options) -> Operation:
    """The operation on made-up operands, of sizes that suit those that are known."""
    known = {n: x for n, x in enumerate(line.operands) if x is not None}
    if programs.is_program(line.spec):
        return _made_up_program(line, known, options)
    patterns = list(next(iter(operand_patterns(line.spec)), {}).values())
    read = {label for x in patterns for axis in x.axes for label in axis.index.labels}
    sizes = {x: MADE_UP_SIZE for x in line.unknown_sizes if x.isidentifier() and x not in read}
    shapes = {n: shape_of(x) for n, x in known.items()}
    for n, pattern in enumerate(patterns):
        for axis, size in _beside_dots(pattern, Shape(shapes.get(n, ()))):
            sizes[axis] = max(size, sizes.get(axis, size))
    sizes |= options.sizes or {}
    made = bind_call(line.spec, (), replace(options, sizes=sizes or None))
    if not line.names and not known and len(line.operands) in (0, len(made.operands)):
        return made
    if "=>" in line.spec:  # a plain shape does not say which rows its axes are in
        return made
    operands: list[Any] = [x.shape for x in made.operands]
    for n, pattern in enumerate(patterns if known else ()):  # its dots stand for no axes
        kinds = (axis.kind for axis in pattern.axes)
        operands[n] = tuple(
            x for x, kind in zip(operands[n], kinds, strict=False) if kind != "dots"
        )
    count = len(line.operands) or len(operands)
    operands = [known.get(n, operands[min(n, len(operands) - 1)]) for n in range(count)]
    return replace(bind_call(line.spec, operands, made.options, line.names), made_up=not known)


def _made_up_program(line: Line, known: Mapping[int, object], options: Options) -> Operation:
    sizes = dict.fromkeys(filter(str.isidentifier, line.unknown_sizes), MADE_UP_SIZE)
    options = replace(options, sizes={**sizes, **(options.sizes or {})} or None)
    if not known:
        return bind_call(line.spec, (), options)
    program = programs.parsed(line.spec)
    programs.check_count(program, len(line.operands))
    fixed = {name: shape_of(known[n]) for n, name in enumerate(program.inputs) if n in known}
    shapes, sizes = made_up_shapes(program, options.sizes or {}, fixed)
    operands = [known.get(n, shape) for n, shape in enumerate(shapes)]
    return bind_call(line.spec, operands, replace(options, sizes=sizes or None))


def _beside_dots(pattern: Pattern, shape: Shape) -> Iterator[tuple[str, int]]:
    """The size of each label that has an axis to itself, before or after any dots."""
    for step in (1, -1) if any(axis.kind == "dots" for axis in pattern.axes) else (1,):
        for axis, size in zip(pattern.axes[::step], shape.sizes[::step], strict=False):
            if axis.kind == "dots":
                break
            if axis.kind == "label":
                yield axis.index.labels[0], size
