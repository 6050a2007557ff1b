"""The lab's state: one frozen value, and what the text in its box says about the other fields."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from tensorlab.call.options import Options
from tensorlab.common.errors import TensorlabError
from tensorlab.explore.edited_operand import Value
from tensorlab.explore.line_operation import bind_line, variables_holding
from tensorlab.explore.typed_line import Line, input_names, read_line, shape_of
from tensorlab.ir.regions import Cell
from tensorlab.notation.bind import COMBINERS, REDUCERS
from tensorlab.notation.calls import pasted_call
from tensorlab.notation.parse import readings
from tensorlab.notation.program.listing import is_program
from tensorlab.notation.shapes import parse_shape, parse_shapes
from tensorlab.notation.spec import Spec
from tensorlab.runtime.registry import BACKENDS
from tensorlab.tensor.tensor import Tensor

CHOICES = {"reduce": REDUCERS, "combine": COMBINERS, "backend": ("auto", *BACKENDS)}
# The fields of a State that `tl.lab` takes as keywords.
KEYWORDS = (
    *("shapes", "sizes", "reduce", "combine", "names", "edits", "layouts", "loop_order"),
    *("backend", "fuse", "starts", "pane", "gradient", "rung", "cursor", "cell"),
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
    shapes: str = ""  # in order, or by name as in Q=4x3; any others follow from the sizes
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
    fuse: bool = True

    # Where the user is looking.
    starts: Mapping[str, int] = field(default_factory=dict)
    pane: str = "loops"
    gradient: int = 0
    rung: str = ""
    cursor: Mapping[str, int] = field(default_factory=dict)
    cell: Sequence[str | int] = field(default_factory=list)  # a program's cursor: ["P", 2, 1]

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
        return replace(self, starts={}, pane="", gradient=0, rung="", cursor={}, cell=[])


def opened(
    text: str,
    operands: Sequence[object],
    options: Options,
    variables: Mapping[str, object],
    names: Sequence[str] = (),
) -> State:
    """`variables` are the caller's, so that a pasted call can name the operands as they do."""
    if is_program(text):  # as a string in triple quotes is indented
        text = textwrap.dedent(text).strip()
    names = names or input_names(text)
    if len(names) != len(operands):
        names = [chr(ord("A") + place) for place in range(len(operands))]
    given = tuple(
        Array(
            operand_key(place),
            x,
            (x.name if isinstance(x, Tensor) else None) or names[place],
            variables_holding(x, variables),
        )
        for place, x in enumerate(operands)
    )
    return replace(fresh_state(text, given), options=options.changed())


def operand_key(place: int) -> str:
    return f"operand {place + 1}"


def fresh_state(text: str, given: tuple[Array, ...]) -> State:
    return State(text, shapes_text([x.shape for x in given]), given=given, arrays=given)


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
    if type(extras.get("fuse")) is bool:
        chosen["fuse"] = extras.pop("fuse")
    return replace(
        _with_operands(state, line),
        spec=line.spec,
        sizes={**sizes, **state.sizes, **sizes},
        insisted=state.insisted.union(sizes),
        extras={**state.extras, **extras},
        **chosen,
    )


def _with_operands(state: State, line: Line) -> State:
    if not line.operands and is_program(line.spec):
        return _by_name(replace(state, names=()), input_names(line.spec))
    if not line.operands:
        state = _in_order(state, input_names(line.spec))
        spec, state = parsed_spec(line.spec), replace(state, names=line.names or state.names)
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


def _by_name(state: State, inputs: Sequence[str]) -> State:
    """Inputs come and go as a program is typed, so it finds the user's arrays by their names."""
    found = arrays_of(inputs, state.given)
    if not found or state.shapes != shapes_text([x.shape for x in state.arrays]):
        return state
    return replace(state, shapes=named_text({name: x.shape for name, x in found.items()}))


def arrays_of(inputs: Sequence[str], given: Sequence[Array]) -> dict[str, Array]:
    """An array goes by its name in the picture, and only otherwise by that of its variable."""
    drawn = {x.name: x for x in given if x.name in inputs}
    held = {name: x for x in given if x.name not in inputs for name in x.variables}
    return {name: x for name in inputs if (x := drawn.get(name) or held.get(name))}


def _in_order(state: State, names: Sequence[str]) -> State:
    """A spec takes its shapes in order, so it has those with names only if it names them all."""
    with suppress(TensorlabError):
        if (shapes := named_shapes(state.shapes)) and names:
            ordered = [shapes[name] for name in names] if shapes.keys() >= {*names} else []
            found = tuple(arrays_of(names, state.given).values())
            arrays = found if len(found) == len(names) else state.arrays
            return replace(state, shapes=shapes_text(ordered), arrays=arrays)
    return state


def _following(state: State, names: Sequence[str | None], in_call: bool) -> State:
    """The arrays in the order of these names. Those that are not named fill the other places."""
    found = [array_named(name, state.given, in_call) if name else None for name in names]
    others = [x for x in state.given if x not in found]
    if not any(found) or found.count(None) not in (0, len(others)):
        return state
    arrays = tuple(x or others.pop(0) for x in found)
    in_use = state.shapes == shapes_text([x.shape for x in state.arrays])
    shapes = shapes_text([x.shape for x in arrays]) if in_use else state.shapes
    return replace(state, arrays=arrays, shapes=shapes)


def array_named(name: str, given: Sequence[Array], in_call: bool) -> Array | None:
    """A call speaks of variables first, and a formula of the names in the picture."""
    held = [x for x in given if name in x.variables]
    drawn = [x for x in given if name in (x.name, x.name.lower())]
    return next(iter(held + drawn if in_call else drawn + held), None)


def are_theirs(shapes: Sequence[tuple[int, ...]], state: State) -> bool:
    return shapes == [x.shape for x in state.arrays]


def parsed_spec(text: str) -> Spec | None:
    with suppress(TensorlabError):
        return readings(text)[0]
    return None


def shapes_text(shapes: Sequence[tuple[int, ...]]) -> str:
    return "  ".join("x".join(map(str, shape)) or "()" for shape in shapes)


def named_text(shapes: Mapping[str, tuple[int, ...]]) -> str:
    return "  ".join(f"{name}={shapes_text([shape])}" for name, shape in shapes.items())


def named_shapes(text: str) -> dict[str, tuple[int, ...]]:
    """The shapes in `Q=4x3 K=4x3`. There are none in a text that does not begin with a name."""
    before, *parts = re.split(r"\b([^\W\d]\w*)\s*=", text)
    pairs = () if before.strip() else zip(parts[::2], parts[1::2], strict=True)
    return {name: parse_shape(shape) for name, shape in pairs}
