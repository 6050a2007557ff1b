"""The ways to change the lab's state.

Every function here is pure. One that refuses raises, and the old state is still there.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from tensorlab.call.bind_call import bind_call
from tensorlab.call.operation import Operation
from tensorlab.call.options import Options
from tensorlab.common.errors import TensorlabError
from tensorlab.explore.edited_operand import typed_value
from tensorlab.explore.gallery import GALLERY
from tensorlab.explore.lab_operation import (
    edit_keys,
    input_called,
    operand_labels,
    operation_of,
    sizes_in_use,
    understood,
)
from tensorlab.explore.lab_state import State, named_text, parsed_spec, shapes_text, unpacked
from tensorlab.explore.resizing import label_sizes, refuse_fixed, with_fewest_changes
from tensorlab.explore.typed_line import input_names
from tensorlab.ir.regions import Cell
from tensorlab.notation.bind import Binding, sizes_for
from tensorlab.notation.program.listing import is_program
from tensorlab.notation.program.scopes import unprimed
from tensorlab.notation.shapes import parse_shapes
from tensorlab.notation.sizes import axis_size
from tensorlab.runtime.arrays import RemoteArray


def changed(state: State, **fields: Any) -> State:
    """With these fields set. A call in the box that says otherwise gives way to its bare spec."""
    if "spec" in fields:
        state = _typed(state, fields.pop("spec"))
    if "sizes" in fields:
        fields.setdefault("insisted", frozenset(fields["sizes"]))
    elif fields.get("shapes"):
        return _reshaped(state, fields)
    new = replace(state, **fields)
    said = unpacked(new)
    agrees = all(getattr(said, name) == fields[name] for name in fields.keys() - {"insisted"})
    if agrees and not fields.keys() & said.extras.keys():
        return new
    extras = {name: x for name, x in said.extras.items() if name not in fields}
    return replace(unpacked(state), extras=extras, **fields)


def _typed(state: State, text: str) -> State:
    """Shapes that were typed in order take names, as a program's inputs can change places."""
    new = replace(state, spec=text, insisted=_requests(state), extras={})
    typed_shapes = state.shapes != shapes_text([x.shape for x in state.arrays])
    if typed_shapes and ("\n" in text or is_program(text)):
        with suppress(TensorlabError):
            names, shapes = input_names(state.spec), parse_shapes(state.shapes)
            if len(names) == len(shapes):
                return replace(new, shapes=named_text(dict(zip(names, shapes, strict=True))))
    return new


def _requests(state: State) -> frozenset[str]:
    """The labels whose size was given although no operand has them, which asks for a repeat."""
    spec = unpacked(state).spec
    return frozenset() if is_program(spec) else state.insisted - operand_labels(parsed_spec(spec))


def _reshaped(state: State, fields: Mapping[str, Any]) -> State:
    """New shapes keep only the sizes that they leave open."""
    sizes, requests = unpacked(state).sizes, _requests(state)
    new = changed(state, **fields, sizes=sizes, insisted=requests)
    return replace(new, sizes=sizes_in_use(new)) if input_names(unpacked(new).spec) else new


def repaired(state: State, spec: str) -> State:
    """With another spec, and all else that the text in the box said."""
    old = unpacked(state)
    new = replace(state, spec=state.spec.replace(old.spec, spec, 1))
    if is_program(spec) and old.spec.strip() == state.spec.strip():
        return _typed(state, spec)
    return new if old.spec and unpacked(new).spec == spec else replace(old, spec=spec)


def with_example(state: State, title: str) -> State:
    """An entry of the gallery. Only the user's own arrays keep their edits."""
    entry = next((entry for entry in GALLERY if entry.title == title), None)
    if entry is None:
        raise TensorlabError(f"The gallery has no {title!r}. See lab.menus['examples'].")
    made = bind_call(entry.spec, entry.shapes, Options.of(entry.options))
    own = {x.key for x in state.given}
    state = State(
        entry.spec,
        sizes={**(made.options.sizes or {}), **made.nest.sizes},
        reduce=made.options.reduce,
        combine=made.options.combine,
        options=state.options,
        given=state.given,
        arrays=state.given,
        edits={key: cells for key, cells in state.edits.items() if key in own},
        backend=state.backend,
        fuse=state.fuse,
        pane=state.pane,
        rung=state.rung,
    )
    if made.typed is None:
        return state
    return _fitted(state, made, label_sizes(made), fixed=False)


def resized(state: State, label: str, size: int) -> State:
    """One label with another size. Only the axes that it runs along change."""
    label = unprimed(label)
    asked = changed(state, sizes={**sizes_in_use(state), label: size})
    operation = _operation(state)
    if operation and operation.typed:
        return _resized_program(state, operation, label, size)
    binding = operation.binding if operation else None
    if binding is None:  # the error may have asked for this size
        return asked
    if label not in binding.sizes:
        raise TensorlabError(f"There is no index {label!r} in {binding.spec.text!r}.")
    sizes_for(binding.spec, [label], {label: size})  # a number in the spec is changed there
    if unpacked(state).shapes and _operation(asked):  # the same arrays, split in another way
        return asked
    sizes = {label: size} | binding.sizes | dict.fromkeys(_tied_to(label, binding), size)
    shapes, insisted = _shapes_at(sizes, binding), frozenset(binding.spec.labels)
    free = changed(state, shapes="", sizes=sizes, insisted=insisted)
    if (made := _operation(free)) and _shapes(made) == shapes:
        return free
    return changed(state, shapes=shapes_text(shapes), sizes=sizes, insisted=insisted)


def _resized_program(state: State, operation: Operation, label: str, size: int) -> State:
    """Every other label keeps its size, unless that size follows from the new one."""
    assert operation.typed is not None
    refuse_fixed(operation, {label: size})
    said, split = unpacked(state), changed(state, sizes={label: size})
    if said.shapes and _operation(split):  # the same arrays, split in another way
        return split

    def fitted(sizes: Mapping[str, int]) -> State:
        made = bind_call(said.spec, (), replace(operation.options, sizes=sizes))
        return _fitted(state, made, sizes, fixed=bool(said.shapes))

    return with_fewest_changes(operation, {label: size}, fitted)


def _fitted(state: State, made: Operation, sizes: Mapping[str, int], fixed: bool) -> State:
    """A state with the program's shapes. They stay free if the sizes alone lead to them."""
    sizes = {**(made.options.sizes or {}), **sizes}
    free = changed(state, shapes="", sizes=sizes)
    if not fixed and (operation := _operation(free)) and _shapes(operation) == _shapes(made):
        return free
    shapes = named_text({x.name: x.shape for x in made.program.inputs})
    return changed(state, shapes=shapes, sizes=sizes)


def _operation(state: State) -> Operation | None:
    with suppress(TensorlabError):
        return understood(state)
    return None


def _shapes(operation: Operation) -> list[tuple[int, ...]]:
    return [x.shape for x in operation.operands]


def _tied_to(label: str, binding: Binding) -> set[str]:
    """One tensor that is read twice ties the labels that share one of its axes."""
    sharing: dict[tuple[str, int], set[str]] = {}
    for slots in binding.matched.operands:
        for axis, slot in enumerate(slots):
            if (plain := slot.axis.index.plain) and not binding.stretched(slot):
                sharing.setdefault((slot.pattern.name, axis), set()).add(plain)
    tied = {label}
    for _ in sharing:
        tied = tied.union(*(labels for labels in sharing.values() if labels & tied))
    return tied


def _shapes_at(sizes: Mapping[str, int], binding: Binding) -> list[tuple[int, ...]]:
    """The operands' shapes at these sizes. Stretched axes and unread cells stay as they are."""
    shapes: dict[str, tuple[int, ...]] = {}
    for pattern, slots in zip(binding.spec.operands, binding.matched.operands, strict=True):
        shape = tuple(
            slot.size
            if binding.stretched(slot)
            else slot.size + axis_size(slot.axis, sizes) - axis_size(slot.axis, binding.sizes)
            for slot in slots
            if slot.present
        )
        shapes[pattern.name] = tuple(map(max, shape, shapes.get(pattern.name, shape)))
    return list(shapes.values())


def edited(state: State, name: str, cell: Cell, text: str) -> State:
    """One cell of an operand with another value. The array that it came from is not written to."""
    operation = operation_of(state)
    name = input_called(name, operation)
    keys = edit_keys(unpacked(state), operation)
    operand = dict(zip(keys, operation.operands, strict=True)).get(name)
    if operand is None or isinstance(operand, RemoteArray):
        raise TensorlabError(f"There is no operand {name!r} in host memory to edit.")
    shape = operand.shape
    if len(cell) != len(shape) or not all(map(range.__contains__, map(range, shape), cell)):
        raise TensorlabError(f"{name} has shape {shape}, so it has no cell {cell}.")
    earlier = {at: x for at, x in state.edits.get(keys[name], {}).items() if at != cell}
    cells = earlier | {cell: typed_value(text, operand.dtype)}  # last, so that it wins
    others = {key: x for key, x in state.edits.items() if key != keys[name]}
    return replace(state, edits=others | {keys[name]: cells})


def without_edits(state: State) -> State:
    """The arrays in the picture as they were given. Any others keep their edits."""
    shown = edit_keys(unpacked(state), operation_of(state)).values()
    return replace(state, edits={key: x for key, x in state.edits.items() if key not in shown})
