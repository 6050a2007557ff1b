"""What `tl.compare` found: how sameness is known, or where the two part."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from tensorlab.common.errors import count
from tensorlab.common.phrases import few
from tensorlab.display.model.numbers import number
from tensorlab.display.model.report import (
    Arrays,
    Code,
    Headline,
    Part,
    Quoted,
    Sentence,
    ShownArray,
)
from tensorlab.equivalence.comparing import Outcome
from tensorlab.equivalence.differences import Difference
from tensorlab.equivalence.parting import SourceLine
from tensorlab.equivalence.wirings import Sizes

HIDDEN = {
    "values": "They agree on the values that were given, but not on all.",
    "sizes": "They agree only while some axes have the same size.",
}


def compared_report(
    outcome: Outcome, sides: Sequence[str], shapes: Mapping[str, Sizes]
) -> list[Part]:
    if outcome.difference is None:
        return list(_same(outcome, shapes))
    return list(_different(outcome, outcome.difference, sides, list(shapes)))


def _same(outcome: Outcome, shapes: Mapping[str, Sizes]) -> Iterator[Part]:
    given = _shapes(shapes, shapes.values())
    if outcome.proved:
        yield Headline("good", "✓ The same, proved.", f"For any values of {given}, up to rounding.")
    else:
        tried = f"They agree on {count(outcome.agreed, 'set')} of values for {given}"
        kinds = "with both signs, ties, zeros, and tiny and huge numbers"
        refused = f"{tried}. On {outcome.refused} more, one or both raise an error."
        said = refused if outcome.refused else f"{tried}, {kinds}."
        yield Headline("good", "✓ The same, tested but not proved.", said)
    if outcome.elsewhere:
        yield Sentence(
            f"That holds only at these sizes. They differ for {_shapes(shapes, outcome.elsewhere)}."
        )
    if outcome.overflows:
        yield Sentence(
            "On the values that were given, just one of them gives an infinity or a NaN."
        )


def _different(
    outcome: Outcome, found: Difference, sides: Sequence[str], names: Sequence[str]
) -> Iterator[Part]:
    which = f"They differ in result[{outcome.which}]. " * bool(outcome.which)
    yield Headline("warning", "✗ Not the same.", which + HIDDEN.get(outcome.hidden_by, ""))
    if outcome.lines:
        yield Quoted("They part here:", [(x.side, Code(x.text), _where(x)) for x in outcome.lines])
    operands = [ShownArray.of(x, y.shape, y) for x, y in zip(names, found.arrays, strict=True)]
    pairs = zip(sides, found.results, strict=True)
    results = [ShownArray.of(side, x.shape, x, found.cell) for side, x in pairs]
    yield Arrays("The smallest case found:", operands, results)
    if found.cell is None:
        yield Sentence("The results have different shapes.")
    else:
        values = [x[found.cell] for x in found.results]
        texts = [number(x) for x in values] if found.visible else [str(x) for x in values]
        at = f"At [{','.join(map(str, found.cell))}], " if found.cell else "There, "
        yield Sentence(f"{at}`{sides[0]}` gives {texts[0]} and `{sides[1]}` gives {texts[1]}.")
    if edit := outcome.edit:
        shown = edit.line in outcome.lines
        lines = [("from", Code(edit.line.text), "" if shown else _where(edit.line))]
        caption = f"With this edit to `{edit.line.side}`, they agree:"
        yield Quoted(caption, [*lines, ("to", Code(edit.new), "")])


def _where(line: SourceLine) -> str:
    return line.place or (f"line {line.number}" if line.number else "")


def _shapes(names: Iterable[str], shapes: Iterable[Sizes]) -> str:
    pairs = zip(names, shapes, strict=True)
    return (
        few(f"{x} ({'×'.join(map(str, shape))})" if shape else x for x, shape in pairs) or "nothing"
    )
