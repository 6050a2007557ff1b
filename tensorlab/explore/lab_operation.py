"""The operation that a state of the lab stands for."""

import operator
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from string import ascii_uppercase

from tensorlab.call.operation import Operation
from tensorlab.common.errors import TensorlabError
from tensorlab.explain.locality import with_loop_order
from tensorlab.explore.edited_operand import LAYOUTS, Draft
from tensorlab.explore.lab_state import (
    CHOICES,
    Array,
    State,
    are_theirs,
    arrays_of,
    named_shapes,
    parsed_spec,
    shapes_text,
    unpacked,
)
from tensorlab.explore.line_operation import bind_line, under_variables
from tensorlab.explore.typed_line import Line, input_names
from tensorlab.notation.example_shapes import example_shapes
from tensorlab.notation.parse import read, readings
from tensorlab.notation.program.listing import is_program, parsed
from tensorlab.notation.program.scopes import unprimed
from tensorlab.notation.shapes import parse_shape, parse_shapes
from tensorlab.notation.spec import Shape, Spec
from tensorlab.runtime.arrays import RemoteArray


def operation_of(state: State, by_variables: bool = True) -> Operation:
    """What the picture shows, Run times and `lab.explanation` explains."""
    operation = understood(state, by_variables)
    pictured = operation if by_variables else understood(state)
    layouts = {input_called(x, pictured): y for x, y in state.layouts.items()} | {**state.layouts}
    operands, state = list(operation.operands), unpacked(state)
    for place, key in enumerate(edit_keys(state, operation).values()):
        x, layout = operands[place], layouts.get(pictured.program.inputs[place].name, LAYOUTS[0])
        edits = state.edits.get(key)
        if (edits or layout != LAYOUTS[0]) and not isinstance(x, RemoteArray):
            operands[place] = Draft(x.shape, x.dtype, source=x, layout=layout, edits=edits or {})
    operation = replace(operation, operands=tuple(operands))
    if is_reordered(state, operation):
        return with_loop_order(operation, state.loop_order)
    return operation


def input_called(name: str, operation: Operation) -> str:
    """An operand's letter stands for it too, unless it is another's name."""
    names = [buffer.name for buffer in operation.program.inputs]
    return (
        name if name in names else dict(zip(ascii_uppercase, names, strict=False)).get(name, name)
    )


def is_reordered(state: State, operation: Operation) -> bool:
    """Whether the state's loop order is one for this operation."""
    sums = (nest for nest in operation.program.stages if nest.reducer.name == "sum")
    order = sorted(state.loop_order)
    return bool(order) and any(order == sorted(dict(nest.loops)) for nest in sums)


def sizes_in_use(state: State) -> dict[str, int]:
    """A leftover size never contradicts a shape, and never makes a result repeat along a label."""
    state = unpacked(state)
    if is_program(state.spec):
        with suppress(TensorlabError):
            used = understood(state).options.sizes or {}
            return {x: n for x, n in state.sizes.items() if x in used}
        return {x: n for x, n in _program_sizes(state).items() if x in state.insisted}
    try:
        specs, shapes = readings(state.spec), list(map(Shape, parse_shapes(state.shapes)))
    except TensorlabError:
        return {}
    ranks = [len(shape.sizes) for shape in shapes]
    spec = next((x for x in specs if [len(p.axes) for p in x.operands] == ranks), specs[0])
    sizes = {x: n for x, n in state.sizes.items() if x not in dict(spec.numbered)}
    labels = operand_labels(spec)
    spare = {x: n for x, n in sizes.items() if x in labels}
    used = {x: n for x, n in sizes.items() if x in state.insisted and x in spec.labels}
    if not shapes:
        return spare | used
    while spare.keys() - used.keys():
        try:
            read(state.spec, shapes, used)
        except TensorlabError as error:
            if label := next((x for x in spare if x in error.unsized), None):
                used[label] = spare[label]
                continue
        break
    return used


def understood(state: State, by_variables: bool = True) -> Operation:
    """With `by_variables`, an array that has no other name takes that of its variable."""
    line, state = state.line, unpacked(state)
    options = {**state.options, **{x: getattr(state, x) for x in (*CHOICES, "fuse")}}
    if is_program(state.spec):
        return _program(state, replace(line, options=options))
    options |= {"sizes": sizes_in_use(state) or None, **state.extras}
    spec = parsed_spec(state.spec)
    fitting = line.operands or (spec and len(spec.names) + 1 == len(state.names))
    line = replace(line, names=state.names if fitting else (), options=options)
    shapes = parse_shapes(state.shapes)
    if not shapes:
        made = bind_line(line)
        shapes = [x.shape for x in made.operands]
        if not are_theirs(shapes, state):
            return made
        line = replace(line, options=made.options.changed())
    arrays = state.arrays if are_theirs(shapes, state) else ()
    line = replace(line, operands=tuple([x.value for x in arrays] or shapes))
    return under_variables(line, bind_line(line), [x.variables for x in arrays if by_variables])


def _program(state: State, line: Line) -> Operation:
    """Made-up operands keep the shapes at which they were edited, and the sizes that are left
    over, for as long as the program runs with them."""
    operands, sizes = _fixed_operands(state), _program_sizes(state)

    def bound(operands: Sequence[object], sizes: Mapping[str, int]) -> Operation:
        options = {**line.options, "sizes": sizes or None, **state.extras}
        return bind_line(replace(line, operands=tuple(operands), options=options))

    insisted = {x: n for x, n in sizes.items() if x in state.insisted}
    if any(x is None for x in operands):
        edited = dict(key.split(" ", 1) for key in state.edits if " " in key)
        kept = [
            parse_shape(edited[name]) if x is None and name in edited else x
            for name, x in zip(input_names(state.spec), operands, strict=True)
        ]
        tries = [(kept, sizes), (kept, insisted)] * any(map(operator.is_not, kept, operands))
        for attempt in [*tries, (operands, sizes)] if sizes != insisted else tries[:1]:
            with suppress(TensorlabError):
                return bound(*attempt)
    while True:
        try:
            return bound(operands, insisted)
        except TensorlabError as error:
            label = next((x for x in sizes if x in error.unsized and x not in insisted), None)
            if label is None:
                raise
            insisted[label] = sizes[label]


def _fixed_operands(state: State) -> list[object]:
    """For each input of a program, the user's array, or a shape, or None if nothing fixes it."""
    inputs, named = input_names(state.spec), named_shapes(state.shapes)
    if state.shapes.strip() and not named:
        shapes = parse_shapes(state.shapes)
        return [x.value for x in state.arrays] if are_theirs(shapes, state) else [*shapes]
    arrays = _arrays_shown(state)
    return [arrays[name].value if name in arrays else named.get(name) for name in inputs]


def _program_sizes(state: State) -> dict[str, int]:
    """Those for the program's labels, and for the tensors that say which rows a line writes."""
    with suppress(TensorlabError):
        lines = parsed(state.spec).lines
        names = {unprimed(label) for line in lines for label in line.labels}
        axes = (axis for line in lines for axis in line.statement.written.parts)
        names.update(x.text for axis in axes for x in axis.walk() if x.kind == "read")
        return {x: n for x, n in state.sizes.items() if x in names}
    return {}


def _arrays_shown(state: State) -> dict[str, Array]:
    """The user's arrays that have the shapes which are fixed for their names."""
    found, shapes = arrays_of(input_names(state.spec), state.given), named_shapes(state.shapes)
    return {name: x for name, x in found.items() if x.shape == shapes.get(name)}


def edit_keys(state: State, operation: Operation) -> dict[str, str]:
    """For each operand's name, what its edits are filed under."""
    inputs = operation.program.inputs
    keys = {buffer.name: f"{buffer.name} {shapes_text([buffer.shape])}" for buffer in inputs}
    arrays = _arrays_shown(state)
    in_order = not is_program(state.spec) or (state.shapes and not named_shapes(state.shapes))
    if in_order and are_theirs([buffer.shape for buffer in inputs], state):
        arrays = dict(zip(keys, state.arrays, strict=True))
    return keys | {name: x.key for name, x in arrays.items() if not isinstance(x.value, tuple)}


def operand_labels(spec: Spec | None) -> set[str]:
    with suppress(TensorlabError):
        return set(example_shapes(spec, {})[1] if spec else ())
    return set()
