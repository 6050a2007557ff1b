"""An operation in plain words."""

from collections.abc import Iterable, Iterator, Sequence

from tensorlab.call.operation import Operation
from tensorlab.common.errors import count
from tensorlab.common.phrases import few
from tensorlab.explain.indices import has_diagonal, windows
from tensorlab.explain.line_words import line_sentence
from tensorlab.explain.titles import title
from tensorlab.explain.written import WrittenLine, written_lines
from tensorlab.ir.expression import Access, Const, Op, expr_text, labels_of, op, with_total
from tensorlab.ir.nest import Nest, edges, is_group
from tensorlab.ir.reducer import EXTREMES

REDUCING = {
    "sum": "sum",
    "max": "take the maximum",
    "min": "take the minimum",
    "prod": "take the product",
    "argmax": "find the position of the maximum",
    "argmin": "find the position of the minimum",
    "logsumexp": "take the log of the sum of exponentials",
}
LANDING = {
    "sum": "add it into",
    "max": "keep the largest in",
    "min": "keep the smallest in",
    "prod": "multiply it into",
    "argmax": "keep the position of the largest in",
    "argmin": "keep the position of the smallest in",
    "logsumexp": "add its exponential under the logarithm in",
}
MOST_REMARKS = 4
MOST_NESTS = 3
MOST_LINES = 6


def words(operation: Operation) -> str:
    """The usual name, if there is one, and then the sentence."""
    return ". ".join(filter(None, (title(operation), sentence(operation))))


def sentence(operation: Operation) -> str:
    """What the loops do, followed by a remark on each axis that is more than a label."""
    nests, result = operation.program.stages, operation.program.result
    if lines := written_lines(operation, MOST_LINES):
        total = len(operation.listing.lines if operation.listing else ())
        return _in_turn([_of_line(nests, line) for line in lines], total, "line")
    if extreme := _passed_to_winners(nests):
        return (
            f"Find the first term that reaches each {extreme}. Only that term passes its "
            f"gradient on to {result.name}, and a cell that never wins gets zero."
        )
    if len(nests) == 1 and isinstance(body := nests[0].body, Const) and body.value == 0:
        return f"{result.name} is zero everywhere."
    texts = [stage_sentence(nests, n) for n in range(min(len(nests), MOST_NESTS))]
    return _in_turn(texts, len(nests), "step")


def _in_turn(texts: list[str], total: int, unit: str) -> str:
    sentences = [texts[0], *(f"Then {text[0].lower()}{text[1:]}" for text in texts[1:])]
    if more := total - len(texts):
        sentences.append(
            f"After that {count(more, f'more {unit} follows', f'more {unit}s follow')}."
        )
    return " ".join(sentences)


def _of_line(nests: Sequence[Nest], written: WrittenLine) -> str:
    stages = [nests[place] for place in written.line.stages]
    writers = [nest for nest in stages if nest.result.buffer == written.line.buffer]
    remarks = [x for nest in stages for x in _on_axes(nest, nest in writers)]
    main = line_sentence(written, not all(nest.one_to_one for nest in writers))
    return " ".join([main, *list(dict.fromkeys(remarks))[:MOST_REMARKS]])


def stage_sentence(nests: Sequence[Nest], number: int) -> str:
    nest = nests[number]
    alone = sum(other.result.buffer == nest.result.buffer for other in nests) == 1
    return " ".join([_main(nest), *list(dict.fromkeys(_remarks(nest, alone)))[:MOST_REMARKS]])


def _passed_to_winners(nests: Sequence[Nest]) -> str | None:
    """Which extreme, if all that the stages do is take the gradient of one."""
    finder, *others = nests
    if finder.reducer.position is None or not others:
        return None
    won = op("equal", finder.reducer.position, finder.result)
    chosen = all(isinstance(x.body, Op) and x.body.args[0] == won for x in others)
    return f"{EXTREMES[finder.reducer.name]}imum" if chosen else None


def _main(nest: Nest) -> str:
    cell, term = nest.leaf_text(nest.result), _term(nest)
    over = few(loop.label for loop in nest.summed)
    goal = f"{', and ' + LANDING[nest.reducer.name] if nest.accumulate else ' to get'} {cell}"
    if not nest.one_to_one:
        each, action = nest.loops, f"{term} and {LANDING[nest.reducer.name]} {cell}"
    elif not isinstance(nest.body, Access):
        reducing = f" and {REDUCING[nest.reducer.name]} over {over}" if over else ""
        each, action = nest.kept, f"{term}{reducing}{goal}"
    elif over:
        of = "" if nest.reducer.name == "sum" else " of"
        read = nest.leaf_text(nest.body)
        each, action = nest.kept, f"{REDUCING[nest.reducer.name]}{of} {read} over {over}{goal}"
    elif nest.accumulate:
        each, action = nest.kept, f"{term}{goal}"
    else:
        each, action = nest.kept, f"copy {nest.leaf_text(nest.body)} to {cell}"
    if not each:
        return f"{action[0].upper()}{action[1:]}."
    return f"For each {few(loop.label for loop in each)}, {action}."


def _term(nest: Nest) -> str:
    body = nest.body
    if not isinstance(body, Op) or body.name not in ("multiply", "add"):
        return f"compute {expr_text(body, nest.leaf_text)}"
    parts = [expr_text(arg, nest.leaf_text, nested=True) for arg in body.args]
    if body.name == "multiply" and len(parts) == 2:
        return f"multiply {parts[0]} by {parts[1]}"
    return f"{body.name} {few(parts)}"


def _on_axes(nest: Nest, with_result: bool) -> Iterator[str]:
    sliding, kept = windows(nest), set(nest.result.labels)
    if sliding:
        inside = _once(x for axis in sliding for x in axis.labels if x not in kept)
        along = _once(x for axis in sliding for x in axis.labels if x in kept)
        yield f"A window over {inside} moves along with {along}."
    for read in nest.reads:
        if has_diagonal(read):
            yield f"Only a diagonal of {read.buffer.name} is read."
        for axis, size in edges(read):
            if is_group(nest, axis, size) and axis not in sliding:
                yield f"One axis of {read.buffer.name} is split into {few(axis.labels)}."
    for axis, size in edges(nest.result) if with_result else ():
        if is_group(nest, axis, size):
            yield f"One axis of {nest.result.buffer.name} joins {few(axis.labels)}."
    if nest.guards and not nest.source:  # a line says pad
        yield "Terms that fall outside a tensor are skipped."
    for table in nest.tables:
        yield f"{table.name} holds positions, which are looked up."


def _remarks(nest: Nest, alone: bool) -> Iterator[str]:
    yield from _on_axes(nest, True)
    name = nest.result.buffer.name
    used = nest.behind(labels_of(nest.body)) | {lookup.label for lookup in nest.lookups}
    if new := [label for label in nest.result.labels if label not in used]:
        yield f"The values repeat along {few(new)}."
    if alone and nest.terms and nest.one_to_one and not nest.covers_result and not nest.guards:
        yield f"The other cells of {name} are zero."
    if nest.reducer.narrow is not None:
        narrowed = with_total(nest.reducer.narrow, "x", nest.leaf_text)
        yield f"After every term, the total x becomes {narrowed}."
    if nest.reducer.finish is not None:
        yield f"Of that value x, {with_total(nest.reducer.finish, 'x', nest.leaf_text)} is stored."


def _once(labels: Iterable[str]) -> str:
    return few(dict.fromkeys(labels))
