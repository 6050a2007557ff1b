"""Specs that run, and are probably not what was meant. Finding these reads no data."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, takewhile

from tensorlab.call.operation import Operation
from tensorlab.common.errors import Note, Span, TensorlabError
from tensorlab.common.phrases import big, few
from tensorlab.notation.bind import Binding
from tensorlab.notation.names import as_letters
from tensorlab.notation.parse import read
from tensorlab.notation.ranks import Slot
from tensorlab.notation.text import edited

MOST_OF_A_KIND = 3


def likely_mistakes(operation: Operation) -> list[Note]:
    """What `tl.einsum` warns about."""
    return [note for note in mistakes(operation) if note.warns]


def mistakes(operation: Operation) -> Iterator[Note]:
    binding = operation.binding
    if binding is None:
        yield from operation.typed.notes if operation.typed else ()
        return
    fixable = MOST_OF_A_KIND  # each fix is tried against the shapes, which takes time
    for note in binding.notes:
        if note.code == "stretched-sum" and (fixable := fixable - 1) >= 0:
            note = replace(note, fix=_unstretched(operation, binding, note.spans[0]))
        if note.code != "dots-summed" or operation.options.reduce == "sum":  # einops has those
            yield note
    if operation.made_up and (misread := _words_as_letters(binding)):
        yield misread
        return
    if plus := _plus_between_operands(binding):
        yield plus
        return
    slots: dict[str, list[Slot]] = {}
    for slot in binding.matched.slots:
        for label in slot.axis.index.labels if not slot.dotted else ():
            slots.setdefault(label, []).append(slot)
    yield from _unpaired(operation, binding, slots)
    yield from _diagonals(binding, slots)
    yield from _digits_as_positions(operation, binding, slots)
    if binding.spec.implicit:
        yield from _implicit(binding, slots)
    yield from _boolean_sum(operation)


def _unstretched(operation: Operation, binding: Binding, span: Span) -> str | None:
    """The operand transposed, if that fits, or else a spec that says that the axis has size 1."""
    spec = binding.spec
    pattern = next(p for p in spec.operands if any(axis.span == span for axis in p.axes))
    others = (axis.span for axis in pattern.axes if axis.span != span and axis.kind == "label")
    label = spec.text[slice(*span)]
    fixes = [edited(spec.text, (span, spec.text[slice(*x)]), (x, label)) for x in others]
    fixes.append(edited(spec.text, (span, {"letters": "()", "words": "1"}.get(spec.spelling, "0"))))
    if spec.implicit:
        fixes[-1] += f"->{_result_text(binding)}"
    stretches = sum(note.code.startswith("stretched") for note in binding.notes)
    for fix in fixes:
        try:
            notes = read(fix, operation.shapes[:-1], operation.options.sizes).notes
        except TensorlabError:
            continue
        if sum(note.code.startswith("stretched") for note in notes) < stretches:
            return fix
    return None


def _words_as_letters(binding: Binding) -> Note | None:
    """With operands, their ranks would have refused this reading."""
    spec = binding.spec
    if not spec.implicit or not re.search(r"\w{3} \w|\w \w{3}", spec.text):
        return None
    once = (word for word, times in Counter(re.findall(r"\w+", spec.text)).items() if times == 1)
    fix = " ".join([spec.text, "->", *["..."] * ("..." in spec.text), *once])
    message = "With no '->', every letter is a label of its own. Words need an arrow and a result."
    return Note("words-as-letters", message, fix, True)


def _plus_between_operands(binding: Binding) -> Note | None:
    """`ij+ij->ij` is one operand, whose middle axis is j + i."""
    spec = binding.spec
    for pattern in spec.operands if spec.spelling in ("letters", "words") else ():
        text = spec.text[slice(*pattern.span)]
        if "+" in text and not re.search(r"[(*]|\b\d|\+ ?\d", text):
            label = r"\w+" if spec.spelling == "words" else r"\w"
            first, *others = (set(re.findall(label, side)) for side in text.split("+"))
            if first & set().union(*others):
                message = (
                    f"'+' adds positions here, so {spec.quote(pattern)} is one operand. To add "
                    'operands, put a comma between them and pass combine="add".'
                )
                return Note("plus-in-index", message, None, True, (pattern.span,))
    return None


def _digits_as_positions(
    operation: Operation, binding: Binding, slots: dict[str, list[Slot]]
) -> Iterator[Note]:
    spec, kept = binding.spec, operation.nest.result.labels
    lone = [x for label, (x, *more) in slots.items() if not more and label not in kept]
    if spec.spelling == "letters" and any(map(str.isalpha, spec.labels)):
        for slot in [x for x in lone if spec.text[slice(*x.axis.span)].isdecimal()][:1]:
            message = (
                f"{spec.quote(slot.axis)} is a label here, as in JAX, so that whole axis is "
                f"{_reduced(operation)}. To pick a position, write a formula: B[i] = A[i,2]."
            )
            yield Note("digit-label", message, None, True, (slot.axis.span,))


def _unpaired(
    operation: Operation, binding: Binding, slots: dict[str, list[Slot]]
) -> Iterator[Note]:
    """Two labels that were meant to be one, so that at least one of them is reduced on its own."""
    kept, sizes = set(operation.nest.result.labels), binding.sizes
    plain = [x for x, (first, *_) in slots.items() if first.axis.index.plain and sizes[x] > 1]
    written = set(binding.spec.labels) - set(dict(binding.spec.numbered))
    lone = [x for x in plain if len(slots[x]) == 1 and x not in kept and x in written][:20]
    typos = [(word, typo) for typo in lone if typo[3:] for word in plain if _typo(word, typo)]
    typos.sort(key=lambda pair: slots[pair[0]][0].axis.span)
    apart, used = [], set[str]()
    for one, other in (*typos, *combinations(lone, 2)):
        if slots[one][0].pattern is slots[other][0].pattern or used & {one, other}:
            continue
        if sizes[one] != sizes[other] and not operation.made_up:
            apart += [(one, other)] if one in lone else []
            continue
        used |= {one, other}
        first, second = slots[one][0], slots[other][0]
        if one in lone:
            what = f"{one} in {first.pattern.name} and {other} in {second.pattern.name} are each"
        else:
            what = f"{other} in {second.pattern.name} is nearly {one}, but it is"
        message = f"{what} {_reduced(operation)} alone. Axes pair up only under the same label."
        fix = edited(binding.spec.text, (second.axis.span, _as_typed(binding, one)))
        yield Note("unpaired-labels", message, fix, True, (first.axis.span, second.axis.span))
        if len(used) == 2 * MOST_OF_A_KIND:
            return
    for one, other in apart[: not used]:
        message = (
            f"{one} and {other} are each {_reduced(operation)} alone, within one operand. Their "
            f"sizes are {sizes[one]} and {sizes[other]}, so they could not be one label."
        )
        spans = (slots[one][0].axis.span, slots[other][0].axis.span)
        yield Note("summed-alone", message, spans=spans)


def _reduced(operation: Operation) -> str:
    return "summed" if operation.nest.reducer.name == "sum" else "reduced"


def _typo(word: str, other: str) -> bool:
    """Whether a letter is added, dropped or changed, or two are swapped. `dim1` is no typo."""
    if word == other or len(word) < 4 or re.search(r"[0-9]|_.$|^._", f"{word}\n{other}", re.M):
        return False
    same = sum(
        1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(word, other, strict=False))
    )
    one, two = word[same:], other[same:]
    return one[1:] in (two, two[1:]) or one == two[1:] or one == two[1::-1] + two[2:]


def _diagonals(binding: Binding, slots: dict[str, list[Slot]]) -> Iterator[Note]:
    """A diagonal that meets another operand, as in `ff,nf->nf`. A trace on its own is ordinary."""
    found = 0
    for label, uses in slots.items():
        if (
            len(uses) < 3
            or not binding.sizes[label] > 1
            or not all(x.axis.index.plain for x in uses)
        ):
            continue
        times = Counter(id(slot.pattern) for slot in uses)
        twins = [slot for slot in uses if times[id(slot.pattern)] > 1]
        others = [slot for slot in uses if times[id(slot.pattern)] == 1]
        if len(twins) != 2 or not others or (found := found + 1) > MOST_OF_A_KIND:
            continue
        # The other operand pairs with the nearer of the two axes.
        partner = others[-1]
        nearer = twins[partner.axis.span > twins[0].axis.span]
        size, name = binding.sizes[label], nearer.pattern.name
        message = (
            f"{label} is on two axes of {name}, so only their diagonal is read: "
            f"{big(size * size - size)} of every {big(size * size)} cells are never used and get "
            "no gradient. Two axes need two labels, even if their sizes are equal."
        )
        after = chr(ord(label[0]) + 1) * label.isascii()
        new = f"{label}2" if label[1:] else as_letters([after], binding.sizes).get(after)
        fix = None
        if new and new not in binding.sizes:
            explicit = (
                f"->{_result_text(binding)}{label * (len(others) == 1)}" * binding.spec.implicit
            )
            changes = ((slot.axis.span, new) for slot in (nearer, partner))
            fix = edited(binding.spec.text, *changes) + explicit
        yield Note("accidental-diagonal", message, fix, True, tuple(x.axis.span for x in twins))


def _implicit(binding: Binding, slots: dict[str, list[Slot]]) -> Iterator[Note]:
    """With no arrow, labels that repeat are summed, and the rest are put in alphabetical order."""
    spec, result = binding.spec, _result_text(binding)
    dots = "..." * result.startswith("...")
    slots = {_as_typed(binding, label): uses for label, uses in slots.items()}
    natural = [label for label in slots if label in result]
    rows = zip(*(pattern.axes for pattern in spec.operands), strict=False)
    columns = ({axis.index.plain for axis in axes} for axes in rows)
    leading = [str(min(x, key=str)) for x in takewhile(lambda x: len(x) == 1, columns)]
    leading = [x for x in leading if len(slots.get(x, ())) == len(spec.operands) > 1]
    if not natural or len(leading) + len(natural) == len(slots):
        # `ji,jk` and `ij,ij` are ordinary, so only the usual letter tells of a batch.
        leading = ["b"] if leading[:1] == ["b"] and "a" not in slots and len(slots) > 1 else []
    if leading:
        message = (
            f"With no '->', every repeated label is summed, and that includes {few(leading)}, "
            f"which every operand starts with, like a batch. The result is '{result}'."
        )
        fix = f"{spec.text}->{''.join(leading)}{dots}{''.join(natural)}"
        spans = tuple(slot.axis.span for label in leading for slot in slots[label])
        yield Note("implicit-batch", message, fix, True, spans)
    elif natural != sorted(natural):
        message = (
            f"With no '->', the result's labels are in alphabetical order, capitals first. "
            f"That makes it '{result}', a transpose of the order in which they are written."
        )
        # On its own, 'ji' can only be meant as a transpose.
        warns = len(spec.operands) > 1 or len(natural) < len(slots)
        fix = f"{spec.text}->{dots + ''.join(natural) if warns else result}"
        spans = tuple(slots[label][0].axis.span for label in natural)
        yield Note("implicit-order", message, fix, warns, spans)


def _result_text(binding: Binding) -> str:
    """The result of a spec that has no arrow."""
    return "".join(_as_typed(binding, str(axis.index)) for axis in binding.spec.result.axes)


def _as_typed(binding: Binding, label: str) -> str:
    """In letters, the digit 2 is the label `_2`."""
    return label[1:] if binding.spec.spelling == "letters" and re.match(r"_\d", label) else label


def _boolean_sum(operation: Operation) -> Iterator[Note]:
    nest = operation.nest
    if nest.dtype.kind != "b" or nest.reducer.name != "sum" or operation.options.dtype is not None:
        return
    if any(loop.size > 1 for loop in nest.summed) or not nest.one_to_one:
        message = (
            "A sum of booleans is an OR: it says whether any term is true, not how many are. "
            "Pass dtype=int to count, or dtype=bool to say that OR is meant."
        )
        yield Note("boolean-sum", message, warns=True)
