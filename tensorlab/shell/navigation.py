"""The commands that choose an operation, or a place in it, to look at."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from rich.text import Text

from tensorlab.api.explanation import Explanation
from tensorlab.call.bind_call import bind_call
from tensorlab.call.operation import Operation
from tensorlab.call.options import Options
from tensorlab.call.stand_ins import Example
from tensorlab.common.errors import TensorlabError
from tensorlab.common.syntax import IN_NAME, NAME
from tensorlab.display.model.focus import example_cell, nearest_cell, trail
from tensorlab.display.model.stepping import place_of
from tensorlab.display.terminal import source_code
from tensorlab.display.terminal.addresses import order_view
from tensorlab.display.terminal.programs import cell_view, tile_view
from tensorlab.display.terminal.screen import Block, Pen, quiet
from tensorlab.display.terminal.summary import sizes_view
from tensorlab.explain.indices import indices
from tensorlab.explain.locality import memory, with_loop_order
from tensorlab.explain.reach import tensor_named
from tensorlab.explore.gallery import GALLERY, PROGRAMS, Entry
from tensorlab.explore.line_operation import bind_line
from tensorlab.explore.resizing import refuse_fixed, with_fewest_changes
from tensorlab.explore.typed_line import Line
from tensorlab.ir.program import Program
from tensorlab.ir.regions import Cell, checked_cell, number_of
from tensorlab.notation.program.syntax import parse_program
from tensorlab.notation.request import followed_by
from tensorlab.notation.text import clean
from tensorlab.shell.prompt_lines import line_at_prompt
from tensorlab.shell.session import Session, program_with
from tensorlab.transforms.tiling import ceil_div


def einsum(session: Session, text: str) -> Explanation:
    if isinstance(made := session.variables.get(text), Explanation):
        session.open(made.operation)
        return made
    if text:
        session.enter(text)
    return Explanation(session.operation)


def examples(session: Session, text: str) -> Explanation | None:
    numbered = dict(enumerate(GALLERY, 1))
    wanted = text.lower()
    exact = {n: e for n, e in numbered.items() if wanted in (str(n), e.title.lower())}
    found = exact or {n: e for n, e in numbered.items() if wanted in e.title.lower()}
    if not found:
        raise TensorlabError(f"No example matches {text!r}. They are numbered 1 to {len(GALLERY)}.")
    if len(found) > 1:
        session.draw(_gallery_view, found)
        return None
    (entry,) = found.values()
    session.enter(Line(entry.spec, entry.shapes, options=dict(entry.options)))
    return Explanation(session.operation)


def sizes(session: Session, text: str) -> None:
    old = session.operation
    if text:
        old, entered = session.whole, session.entered
        new = _resized(old, text, session.variables)
        if entered and _is_made_up(old) and _is_made_up(new):  # later lines go on from these sizes
            shapes = tuple(x.shape for x in new.operands)
            session.enter(Line(entered.line.spec, shapes, options=new.options.changed()))
            session.open(new, session.entered)
        else:
            session.open(new)
    session.show(sizes_view)
    if _is_made_up(session.operation) and not _is_made_up(old):
        session.say("The values are now made up. Your arrays have not changed.")


def cell(session: Session, text: str) -> None:
    operation, whole = session.operation, session.whole
    named = re.fullmatch(rf"({NAME}) ?(\[.*|(?<= ).*|)", text) if whole.typed else None
    if named and named[1] != operation.program.result.name:
        holder = program_with(whole, named[1])
        shape = tensor_named(holder, named[1]).shape
        chosen = _position(named[2], shape, (0,) * len(shape), named[1]) if named[2] else None
        session.draw(cell_view, holder, chosen, named[1])
        return
    chosen = chosen_cell(session, named[2] if named else text)
    session.show(cell_view, chosen)
    first = trail(operation, chosen)[0]
    if first.points:
        earlier = sum(nest.terms for nest in operation.program.stages[: first.stage])
        session.step = earlier + number_of(first.points[0], first.nest.loops[::-1])


def tile(session: Session, text: str) -> None:
    named = re.fullmatch(rf"({NAME}) ?(.*)", text)
    name, position = named.groups() if named else (None, text)
    holder = program_with(session.whole, name or "")
    shape = tensor_named(holder, name).shape
    example = (0,) * len(shape)
    chosen = _position(position, shape, example, name or "The result") if position else None
    session.draw(tile_view, holder, chosen, name)


def step(session: Session, text: str) -> None:
    last = session.operation.program.terms - 1
    if last < 0:
        raise TensorlabError("A loop has size 0, so there is no step to take.")
    now, text = -1 if session.step is None else session.step, clean(text).replace(",", "")
    if text in ("start", "end"):
        session.step = 0 if text == "start" else last
    elif re.fullmatch(r"([-+]?\d{1,30})?", text):
        session.step = max(0, min(now + int(text or 1), last))
    else:
        raise TensorlabError(f"step takes a count such as 5 or -1, start or end, not {text!r}.")
    session.show(source_code.step_view, session.step)


def order(session: Session, text: str) -> None:
    operation = session.operation
    labels = re.findall(r"[^\s,]+", clean(text))
    known = {fact.label for fact in indices(operation)}
    if labels == ["best"] and "best" not in known:
        labels = list(memory(operation, operation.program.longest).best_order)
    elif len(labels) == 1 and labels[0] not in known:
        labels = list(labels[0])
    if labels:
        session.open(with_loop_order(operation, labels))
    session.show(order_view)


def chosen_cell(session: Session, text: str) -> Cell:
    """The cell at a position such as `1,2`, `(1, 2)` or `C[1,2]`. By default, that of the step."""
    operation = session.operation
    shape = operation.program.result.shape
    if (example := example_cell(operation)) is None:
        raise TensorlabError(f"The result has shape {shape}, so it has no cells.")
    if not text:
        return _cell_of_step(operation.program, session.step) or example
    return _position(text, shape, example)


def _position(text: str, shape: tuple[int, ...], example: Cell, name: str = "The result") -> Cell:
    inside = re.fullmatch(
        rf"(?:{IN_NAME}*\[|\()?((?:[ ,]*-?\d{{1,18}}\b)*)[ ,]*[\])]?", clean(text)
    )
    places = [int(place) for place in re.findall(r"-?\d+", inside[1])] if inside else None
    if places is None or len(places) != len(shape):
        position = ",".join(map(str, example)) or "()"
        raise TensorlabError(f"{name} has shape {shape}, so a position looks like {position}.")
    return checked_cell(tuple(places), shape, name)


def _cell_of_step(program: Program, step: int | None) -> Cell | None:
    """None unless the step writes to the result, or to something of its shape."""
    if step is None:
        return None
    stage, point = place_of(program, step)
    nest = program.stages[stage]
    return nearest_cell(nest, point) if nest.result.buffer.shape == program.result.shape else None


def _resized(old: Operation, text: str, variables: Mapping[str, object]) -> Operation:
    """The same spec on other operands. It keeps as many of its old sizes as can still hold."""
    typed = old.typed or (old.binding and old.binding.spec)
    if not typed:
        raise TensorlabError("Change the sizes before taking the gradient.")
    line = line_at_prompt(followed_by(typed.text, text), variables, by_names=False)
    options, wanted = old.options.changed() | line.options, line.options.get("sizes", {})
    kept = list((old.options.sizes or {}).items())
    if not line.operands and (old.binding or old.program.result.dtype.kind == "f"):
        options.setdefault("dtype", old.program.result.dtype)

    def bound(sizes: Mapping[str, int]) -> Operation:
        return bind_line(replace(line, options=options | {"sizes": sizes}))

    if old.binding is None:
        refuse_fixed(old, wanted)
        if not line.operands:
            return with_fewest_changes(old, wanted, bound)
    elif not line.operands:
        spec = old.binding.spec
        kept = [(label, size) for label, size in old.binding.sizes.items() if label in spec.labels]
        line = Line(spec.text, (), spec.names)
    while True:
        try:
            return bound(dict(kept) | wanted)
        except TensorlabError:
            if not kept:
                raise
            kept.pop()


def _is_made_up(operation: Operation) -> bool:
    return all(isinstance(operand, Example) for operand in operation.operands)


def _gallery_view(pen: Pen, entries: dict[int, Entry]) -> Sequence[Block]:
    def spec(entry: Entry) -> Text:
        if entry in PROGRAMS:
            return quiet(f"a program of {len(parse_program(entry.spec))} lines")
        spec = bind_call(entry.spec, entry.shapes, Options.of(entry.options)).binding
        return Pen(pen.width, spec.sizes if spec else ()).spec(entry.spec)

    rows = [(quiet(str(n)), entry.title, spec(entry)) for n, entry in entries.items()]
    titles, half = pen.table((">", ""), (row[:2] for row in rows)), ceil_div(len(rows), 2)
    run_in = pen.chips((Text.assemble(n, " ", title) for n, title, _ in rows), len(rows))
    tables = pen.table((">", "", ""), rows), pen.flow([titles[:half], titles[half:]]), run_in
    how = [quiet(f"Open one by its number: examples {next(iter(entries))}")]
    return pen.first_that_fits([table, how] for table in tables)
