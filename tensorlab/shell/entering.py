"""What an entered line does: it joins the chain, is bound to operands, and may assign variables."""

from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tensorlab.api.einsum import einsum
from tensorlab.call.operation import Operation
from tensorlab.call.stand_ins import Example
from tensorlab.common.errors import TensorlabError, series
from tensorlab.explore.gallery import GALLERY
from tensorlab.explore.line_operation import bind_line
from tensorlab.explore.typed_line import Line, input_names, read_line
from tensorlab.notation.program.listing import is_program, repairs_tried
from tensorlab.shell.chain import Chain, Reading, Source, Version, Written, sources, upstream
from tensorlab.shell.prompt_lines import line_at_prompt

_FOR_ONE_PRODUCT = {"reduce", "combine", "dtype"}  # options that no line of a program can say


@dataclass(frozen=True)
class Entered:
    operation: Operation
    line: Line
    roots: tuple[Version, ...] = ()  # the lines that were typed; none for a spec that cannot chain
    written: Written | None = None
    remarks: tuple[str, ...] = ()


def enter(text: str | Line, chain: Chain, variables: MutableMapping[str, object]) -> Entered:
    """If anything fails, neither the chain nor a variable changes."""
    reading = Reading(chain, variables)
    entered = understood(text, reading)
    line, assigned = entered.line, {}
    if not entered.roots and line.assigns:
        reading.latest.pop(line.assigns, None)
        if not any(isinstance(x, Example) for x in entered.operation.operands):
            assigned[line.assigns] = einsum(line.spec, *line.operands, **line.options)
    options = {name: value for name, value in line.options.items() if name != "sizes"}
    for root in entered.roots:
        if root.source and root.source.assigns:
            alone = reading.written([root], whole=False)
            values = {name: x.value for name, x in alone.inputs.items()}
            if all(value is not None for value in values.values()):
                # As it is shown: a program counts truth values, and a formula takes their OR.
                code = alone.text + "\n;" * bool(entered.operation.typed)
                result = einsum(code, *map(values.get, input_names(code)), **options)
                reading.hold(root, result)
                assigned[root.name] = result
    variables.update(assigned)
    for root in entered.roots:
        root.variable = variables.get(root.name)
        if not entered.operation.typed and entered.operation.program.result.dtype == bool:
            del reading.latest[root.name]  # so no program can say this line
    _keep_shapes(entered)
    if any(line.spec == entry.spec for entry in GALLERY):
        reading.keep_as_example()
    else:
        reading.keep()
    return entered


def understood(text: str | Line, reading: Reading) -> Entered:
    """What the text would mean, if it were entered."""
    variables, typing = reading.variables, reading.typing
    line = text if isinstance(text, Line) else line_at_prompt(text, variables, typing, False)
    if not _is_lines(line):
        if isinstance(text, str) and not line.operands:
            line = line_at_prompt(text, variables, typing)
        return Entered(bind_line(line), line)

    def attempt(repair: str) -> Entered:
        return _chained(replace(line, spec=repair), Reading(reading.chain, variables, True))

    with repairs_tried(attempt):
        return _chained(line, reading)


def refreshed(entered: Entered, chain: Chain, variables: Mapping[str, object]) -> Entered:
    """The same lines on the variables as they are now. Nothing is assigned."""
    reading, before = Reading(chain, variables), entered.written
    changed = [x.name for x in upstream(entered.roots) if reading.is_changed(x)]
    roots = reading.followed(entered.roots) if changed else ()
    if not before or not roots:
        return entered
    written = reading.written(roots)
    if (written.text, written.inputs) == (before.text, before.inputs):
        return entered
    remarks = [f"Python has changed {series(dict.fromkeys(changed))}, so this is read again."]
    if kept := [x.name for x in entered.roots if x.value is not None and x not in roots]:
        remarks.append(f"To assign {series(kept)} again, use edit and press Enter.")
    options = {name: value for name, value in entered.line.options.items() if name != "sizes"}
    try:
        again = _bound(Line(written.text, options=options), roots, written, variables)
    except TensorlabError as error:
        error.message = f"{remarks[0]} {error.message}"
        raise
    reading.keep()
    return replace(again, remarks=(*remarks, *again.remarks))


def _keep_shapes(entered: Entered) -> None:
    """Later lines find each made-up input with the shape that it has here."""
    inputs = entered.written.inputs if entered.written else {}
    names = input_names(entered.line.spec)
    for name, operand in zip(names, entered.operation.operands, strict=False):
        if (version := inputs.get(name)) and version.value is None:
            version.typed = version.typed and version.shape == operand.shape
            version.shape = operand.shape


def _is_lines(line: Line) -> bool:
    """Whether it is a program, or a formula that can be a line of one."""
    if is_program(line.spec):
        return True
    try:
        bound = sources(line.spec)
    except TensorlabError:
        return False
    return len(bound) == 1 and not _FOR_ONE_PRODUCT & line.options.keys()


def _chained(line: Line, reading: Reading) -> Entered:
    typed, roots = sources(line.spec), list[Version]()
    operands = _operands(line, typed)
    given = {name: reading.given(name, x, typed=True) for name, x in operands.items()}
    for source in typed:
        reads = {x: given.get(x) or _meaning(x, source, reading) for x in source.ranks}
        sized = source.with_sizes(line.options.get("sizes") or {})
        given[source.name] = reading.add(sized, reads)
        roots.append(given[source.name])
    roots = reading.followed(roots)
    reading.latest |= {root.name: root for root in roots}
    written = reading.written(roots)
    own = "\n".join(source.text for source in written.lines[-len(typed) :])
    as_typed = written.text == own  # so it keeps its layout, and its sizes stay settings
    line = line if as_typed else replace(line, spec=written.text, names=())
    return _bound(line, roots, written, reading.variables)


def _operands(line: Line, typed: Sequence[Source]) -> dict[str, Any]:
    """Those that follow the text, by name. They are for all its inputs, in order."""
    names, written = dict[str, None](), set[str]()
    for source in typed:
        names |= {name: None for name in source.ranks if name not in written}
        written.add(source.name)
    if line.operands and len(line.operands) != len(names):
        bind_line(line)  # which says how many there should be
    return dict(zip(names, line.operands, strict=False))


def _meaning(name: str, source: Source, reading: Reading) -> Version:
    """A name that means nothing yet is an input to make up, and so is one with other axes."""
    version = reading.meaning(name)
    shape = version.shape if version and not isinstance(version.variable, tuple) else None
    if version and (shape is None or len(shape) == source.ranks[name]):
        return version
    if source.line.statement.adds and name == source.name:
        message = f"There is no {name} to add to. Write it first, or make it a variable."
        raise TensorlabError(message, source.text, [source.line.statement.written.span])
    return reading.given(name, None)


def _bound(
    line: Line, roots: Sequence[Version], written: Written, variables: Mapping[str, object]
) -> Entered:
    """Made-up inputs keep their shapes if they can. Those that were only invented give way."""
    inputs = [written.inputs[name] for name in input_names(line.spec) or written.inputs]
    chained = len(written.lines) > len(roots)
    real = {name: x.value for name, x in written.inputs.items() if x.value is not None}
    earlier = (x for x in upstream(roots) if x.source and x not in roots)
    made_up = any(x.shape is not None for version in earlier for x in version.reads.values())
    if real and not (made_up or line.operands or any(x.shape for x in inputs if x.typed)):
        read_line(line.spec, {**variables, **real})  # which refuses some arrays without the others

    def operands(invented: bool, typed: bool) -> tuple[object, ...]:
        shapes = (x.shape if (typed if x.typed else invented) else None for x in inputs)
        pairs = zip(inputs, shapes, strict=True)
        chosen = tuple(shape if x.value is None else x.value for x, shape in pairs)
        return chosen if any(x is not None for x in chosen) else ()

    firm = chained or bool(line.operands) or any(isinstance(x.variable, tuple) for x in inputs)
    errors = []
    for choice in [(True, True)] * chained + [(False, True)] + [(False, False)] * (not firm):
        try:
            operation = bind_line(replace(line, operands=operands(*choice)))
        except TensorlabError as error:
            errors.append(error)
            continue
        again = ["The made-up sizes are chosen again, to suit this line."] * bool(
            errors and chained
        )
        return Entered(operation, line, tuple(roots), written, (*written.remarks, *again))
    if made_up and not errors[0].suggestions:
        errors[0].message += " If this line is not meant to read earlier ones, enter forget first."
    raise errors[0 if chained else -1]
