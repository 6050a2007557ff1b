"""The lab's state: one frozen value, the operation that it stands for, and the ways to change it.

Every function here is pure. One that refuses raises, and the old state is still there.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from tensorlab.call.bind_call import bind_call
from tensorlab.call.operation import Operation
from tensorlab.call.options import Options
from tensorlab.common.errors import TensorlabError
from tensorlab.explain.locality import with_loop_order
from tensorlab.explore.edited_operand import LAYOUTS, Draft, Value, typed_value
from tensorlab.explore.gallery import GALLERY
from tensorlab.explore.typed_line import Line, bind_line, read_line, shape_of
from tensorlab.ir.regions import Cell
from tensorlab.notation.bind import COMBINERS, REDUCERS, Binding, sizes_for
from tensorlab.notation.calls import pasted_call
from tensorlab.notation.example_shapes import example_shapes
from tensorlab.notation.parse import read, readings
from tensorlab.notation.shapes import parse_shapes
from tensorlab.notation.sizes import axis_size
from tensorlab.notation.spec import Shape, Spec
from tensorlab.runtime.arrays import RemoteArray
from tensorlab.runtime.registry import BACKENDS
from tensorlab.tensor.tensor import Tensor

CHOICES = {"reduce": REDUCERS, "combine": COMBINERS, "backend": ("auto", *BACKENDS)}
MOST_CELLS_WRITTEN = 200  # of an array that no variable holds, in the call that reopens a lab
# The fields of a State that `tl.lab` takes as keywords.
KEYWORDS = (
    *("shapes", "sizes", "reduce", "combine", "names", "edits", "layouts", "loop_order"),
    *("backend", "starts", "pane", "gradient", "rung", "cursor"),
)


@dataclass(frozen=True, eq=False)
class Array:
    """An operand that the user gave."""

    key: str  # what its edits are filed under
    value: object  # an array, or a tuple, which is a shape
    name: str = ""  # in the first picture
    variables: tuple[str, ...] = ()  # that held it when the lab was opened

    @property
    def shape(self) -> tuple[int, ...]:
        return shape_of(self.value)


@dataclass(frozen=True)
class State:
    spec: str = ""  # the text in the box, which can be a whole call
    shapes: str = ""  # if empty, they follow from the sizes
    sizes: Mapping[str, int] = field(default_factory=dict)
    insisted: frozenset[str] = frozenset()  # any other size is left over, and only fills a gap
    reduce: str = "sum"
    combine: str = "multiply"
    options: Mapping[str, object] = field(default_factory=dict)  # of `tl.lab`, with no control
    extras: Mapping[str, object] = field(default_factory=dict)  # the same, from an unpacked line
    given: tuple[Array, ...] = ()
    arrays: tuple[Array, ...] = ()  # the operands, for as long as the shapes are theirs
    names: tuple[str | None, ...] = ()  # of the operands and then the result
    edits: Mapping[str, Mapping[Cell, Value]] = field(default_factory=dict)  # by an array's key
    layouts: Mapping[str, str] = field(default_factory=dict)
    loop_order: Sequence[str] = field(default_factory=list)
    backend: str = "auto"

    # Where the user is looking.
    starts: Mapping[str, int] = field(default_factory=dict)
    pane: str = "loops"
    gradient: int = 0
    rung: str = ""
    cursor: Mapping[str, int] = field(default_factory=dict)

    @cached_property
    def line(self) -> Line:
        """The text as the REPL reads it. Where it needs variables, they are the given arrays."""
        with suppress(TensorlabError):
            line = read_line(self.spec)
            if all(x is not None for x in line.operands):
                return line
        variables = {name: x.value for x in self.given for name in (x.name, x.name.lower())}
        variables |= {name: x.value for x in self.given for name in x.variables}
        return read_line(self.spec, variables)

    @property
    def work(self) -> "State":
        """The part that decides what Run does."""
        return replace(self, starts={}, pane="", gradient=0, rung="", cursor={})


# What a state stands for.


def unpacked(state: State) -> State:
    """The same state with a bare spec in the box, and all else that the text said in the fields."""
    try:
        line = state.line
    except TensorlabError:
        return state
    if line.spec not in state.spec or pasted_call(state.spec):  # which says all that it means
        state = replace(state, reduce="sum", combine="multiply", names=())
    extras = dict(line.options)
    sizes = extras.get("sizes")
    whole = isinstance(sizes, Mapping) and all(type(size) is int for size in sizes.values())
    sizes = extras.pop("sizes") if whole else {}  # any others stay, and are refused
    words = {name: x for name, x in extras.items() if isinstance(x, str)}
    chosen = {name: extras.pop(name) for name, x in words.items() if x in CHOICES.get(name, ())}
    return replace(
        _with_operands(state, line),
        spec=line.spec,
        sizes={**sizes, **state.sizes, **sizes},
        insisted=state.insisted.union(sizes),
        extras={**state.extras, **extras},
        **chosen,
    )


def _with_operands(state: State, line: Line) -> State:
    if not line.operands:
        spec, state = _parsed(line.spec), replace(state, names=line.names or state.names)
        named = spec is not None and spec.spelling == "formula"
        return _following(state, spec.names, in_call=False) if spec and named else state
    state, values = replace(state, names=line.names), line.operands
    if all(x is None for x in values):
        state = _following(state, line.names[:-1], in_call=True)
        with suppress(TensorlabError):
            if len(parse_shapes(state.shapes)) != len(values):
                return replace(state, shapes="")
        return state
    if any(x is None for x in values):
        try:
            made = bind_line(line).operands
        except TensorlabError:
            return replace(state, shapes="")
        values = tuple(y.shape if x is None else x for x, y in zip(values, made, strict=True))
    source = state.spec.replace(line.spec, "", 1)
    arrays = tuple(
        next((x for x in state.given if x.value is value), Array(f"{place} of {source}", value))
        for place, value in enumerate(values, 1)
    )
    return replace(state, arrays=arrays, shapes=shapes_text([x.shape for x in arrays]))


def operation_of(state: State) -> Operation:
    """What the picture shows, Run times and `lab.explanation` explains."""
    operation, state = _understood(state), unpacked(state)
    operands = list(operation.operands)
    for place, (name, key) in enumerate(_keys(state, operation).items()):
        x, layout = operands[place], state.layouts.get(name, LAYOUTS[0])
        edits = state.edits.get(key)
        if (edits or layout != LAYOUTS[0]) and not isinstance(x, RemoteArray):
            operands[place] = Draft(x.shape, x.dtype, source=x, layout=layout, edits=edits or {})
    operation = replace(operation, operands=tuple(operands))
    if is_reordered(state, operation):
        return with_loop_order(operation, state.loop_order)
    return operation


def is_reordered(state: State, operation: Operation) -> bool:
    """Whether the state's loop order is one for this operation."""
    sums = (nest for nest in operation.program.stages if nest.reducer.name == "sum")
    order = sorted(state.loop_order)
    return bool(order) and any(order == sorted(dict(nest.loops)) for nest in sums)


def call_for(state: State) -> str:
    """Python that opens a lab on this state. It names the user's arrays, and does not hold them."""
    said = replace(unpacked(state), sizes=sizes_in_use(state))
    arrays = state.given if said.spec != state.spec and said.names else said.arrays
    keys = {x.key: _operand_key(place) for place, x in enumerate(arrays)}
    gone = {x.key for x in state.given} - keys.keys()
    edits = {keys.get(key, key): cells for key, cells in state.edits.items() if key not in gone}
    said, usual = replace(said, edits=edits), unpacked(_fresh(state.spec, arrays))
    fields = {x: getattr(said, x) for x in KEYWORDS if getattr(said, x) != getattr(usual, x)}
    options = {**state.options, **state.extras, **fields}
    arguments = [repr(state.spec), *map(_source, arrays)]
    arguments += [f"{name}={_literal(value)}" for name, value in options.items()]
    return f"tl.lab({', '.join(arguments)})"


def _source(array: Array) -> str:
    if isinstance(array.value, tuple):
        return repr(array.shape)
    if array.variables:
        return array.variables[0]
    if np.prod(array.shape) > MOST_CELLS_WRITTEN or not isinstance(array.value, np.ndarray | list):
        return array.name or repr(array.shape)
    values = np.asarray(array.value)
    return f"np.array({_literal(values.tolist())}, {_literal(values.dtype)})"


def _literal(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_literal(x)}" for key, x in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, type | np.dtype):
        return repr(str(np.dtype(value)))
    if isinstance(value, float | complex) and not np.isfinite(value):
        return f"{type(value).__name__}('{value}')"
    return repr(value)


def sizes_in_use(state: State) -> dict[str, int]:
    """A leftover size never contradicts a shape, and never makes a result repeat along a label."""
    state = unpacked(state)
    try:
        specs, shapes = readings(state.spec), list(map(Shape, parse_shapes(state.shapes)))
    except TensorlabError:
        return {}
    ranks = [len(shape.sizes) for shape in shapes]
    spec = next((x for x in specs if [len(p.axes) for p in x.operands] == ranks), specs[0])
    sizes = {x: n for x, n in state.sizes.items() if x not in dict(spec.numbered)}
    labels = _operand_labels(spec)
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


def _understood(state: State) -> Operation:
    line, state = state.line, unpacked(state)
    options = {**state.options, **{x: getattr(state, x) for x in CHOICES}}
    options |= {"sizes": sizes_in_use(state) or None, **state.extras}
    spec = _parsed(state.spec)
    fitting = line.operands or (spec and len(spec.names) + 1 == len(state.names))
    line = replace(line, names=state.names if fitting else (), options=options)
    shapes = parse_shapes(state.shapes)
    if not shapes:
        made = bind_line(line)
        shapes = [x.shape for x in made.operands]
        if not _are_theirs(shapes, state):
            return made
        line = replace(line, options=made.options.changed())
    operands = [x.value for x in state.arrays] if _are_theirs(shapes, state) else shapes
    return bind_line(replace(line, operands=tuple(operands)))


def _following(state: State, names: Sequence[str | None], in_call: bool) -> State:
    """The arrays in the order of these names. Those that are not named fill the other places."""
    found = [_array_named(name, state.given, in_call) if name else None for name in names]
    others = [x for x in state.given if x not in found]
    if not any(found) or found.count(None) not in (0, len(others)):
        return state
    arrays = tuple(x or others.pop(0) for x in found)
    in_use = state.shapes == shapes_text([x.shape for x in state.arrays])
    shapes = shapes_text([x.shape for x in arrays]) if in_use else state.shapes
    return replace(state, arrays=arrays, shapes=shapes)


def _array_named(name: str, given: Sequence[Array], in_call: bool) -> Array | None:
    """A call speaks of variables first, and a formula of the names in the picture."""
    held = [x for x in given if name in x.variables]
    drawn = [x for x in given if name in (x.name, x.name.lower())]
    return next(iter(held + drawn if in_call else drawn + held), None)


def _keys(state: State, operation: Operation) -> dict[str, str]:
    """For each operand's name, what its edits are filed under."""
    inputs = operation.program.inputs
    keys = {buffer.name: f"{buffer.name} {shapes_text([buffer.shape])}" for buffer in inputs}
    if _are_theirs([buffer.shape for buffer in inputs], state):
        pairs = zip(keys, state.arrays, strict=True)
        return keys | {name: x.key for name, x in pairs if not isinstance(x.value, tuple)}
    return keys


def _are_theirs(shapes: Sequence[tuple[int, ...]], state: State) -> bool:
    return shapes == [x.shape for x in state.arrays]


def _parsed(text: str) -> Spec | None:
    with suppress(TensorlabError):
        return readings(text)[0]
    return None


def _operand_labels(spec: Spec | None) -> set[str]:
    with suppress(TensorlabError):
        return set(example_shapes(spec, {})[1] if spec else ())
    return set()


def shapes_text(shapes: Sequence[tuple[int, ...]]) -> str:
    return "  ".join("x".join(map(str, shape)) or "()" for shape in shapes)


# The ways to change a state.


def opened(
    text: str, operands: Sequence[object], options: Options, variables: Mapping[str, object]
) -> State:
    """`variables` are the caller's, so that a pasted call can name the operands as they do."""
    spec = _parsed(text)
    letters = tuple(chr(ord("A") + place) for place in range(len(operands)))
    names = spec.names if spec and len(spec.names) == len(operands) else letters
    given = tuple(
        Array(
            _operand_key(place),
            x,
            (x.name if isinstance(x, Tensor) else None) or names[place],
            tuple(name for name, value in variables.items() if value is x and name[0] != "_"),
        )
        for place, x in enumerate(operands)
    )
    return replace(_fresh(text, given), options=options.changed())


def _operand_key(place: int) -> str:
    return f"operand {place + 1}"


def _fresh(text: str, given: tuple[Array, ...]) -> State:
    return State(text, shapes_text([x.shape for x in given]), given=given, arrays=given)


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
    return replace(state, spec=text, insisted=_requests(state), extras={})


def _requests(state: State) -> frozenset[str]:
    """The labels whose size was given although no operand has them, which asks for a repeat."""
    return state.insisted - _operand_labels(_parsed(unpacked(state).spec))


def _reshaped(state: State, fields: Mapping[str, Any]) -> State:
    """New shapes keep only the sizes that they leave open."""
    sizes, requests = unpacked(state).sizes, _requests(state)
    new = changed(state, **fields, sizes=sizes, insisted=requests)
    return replace(new, sizes=sizes_in_use(new)) if _parsed(unpacked(new).spec) else new


def repaired(state: State, spec: str) -> State:
    """With another spec, and all else that the text in the box said."""
    old = unpacked(state)
    new = replace(state, spec=state.spec.replace(old.spec, spec, 1))
    return new if old.spec and unpacked(new).spec == spec else replace(old, spec=spec)


def with_example(state: State, title: str) -> State:
    """An entry of the gallery. Only the user's own arrays keep their edits."""
    entry = next((entry for entry in GALLERY if entry.title == title), None)
    if entry is None:
        raise TensorlabError(f"The gallery has no {title!r}. See lab.menus['examples'].")
    made = bind_call(entry.spec, entry.shapes, Options.of(entry.options))
    own = {x.key for x in state.given}
    return State(
        entry.spec,
        sizes={**(made.options.sizes or {}), **made.nest.sizes},
        reduce=made.options.reduce,
        combine=made.options.combine,
        options=state.options,
        given=state.given,
        arrays=state.given,
        edits={key: cells for key, cells in state.edits.items() if key in own},
        backend=state.backend,
        pane=state.pane,
        rung=state.rung,
    )


def resized(state: State, label: str, size: int) -> State:
    """One label with another size. Only the axes that it runs along change."""
    asked = changed(state, sizes={**sizes_in_use(state), label: size})
    binding = _binding(state)
    if binding is None:  # the error may have asked for this size
        return asked
    if label not in binding.sizes:
        raise TensorlabError(f"There is no index {label!r} in {binding.spec.text!r}.")
    sizes_for(binding.spec, [label], {label: size})  # a number in the spec is changed there
    if unpacked(state).shapes and _binding(asked):  # the same arrays, split in another way
        return asked
    sizes = {label: size} | binding.sizes | dict.fromkeys(_tied_to(label, binding), size)
    shapes, insisted = _shapes_at(sizes, binding), frozenset(binding.spec.labels)
    free = changed(state, shapes="", sizes=sizes, insisted=insisted)
    if (made := _binding(free)) and _shapes_at(made.sizes, made) == shapes:
        return free
    return changed(state, shapes=shapes_text(shapes), sizes=sizes, insisted=insisted)


def _binding(state: State) -> Binding | None:
    with suppress(TensorlabError):
        return _understood(state).binding
    return None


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
    keys = _keys(unpacked(state), operation)
    operand = dict(zip(keys, operation.operands, strict=True)).get(name)
    if operand is None or isinstance(operand, RemoteArray):
        raise TensorlabError(f"There is no operand {name!r} in host memory to edit.")
    shape = operand.shape
    if len(cell) != len(shape) or not all(map(range.__contains__, map(range, shape), cell)):
        raise TensorlabError(f"{name} has shape {shape}, so it has no cell {cell}.")
    earlier = {at: x for at, x in state.edits.get(keys[name], {}).items() if at != cell}
    cells = earlier | {cell: typed_value(text, operand.dtype)}  # last, so that it wins
    return replace(state, edits={**state.edits, keys[name]: cells})


def without_edits(state: State) -> State:
    """The arrays in the picture as they were given. Any others keep their edits."""
    shown = _keys(unpacked(state), operation_of(state)).values()
    return replace(state, edits={key: x for key, x in state.edits.items() if key not in shown})
