"""The reason for a wrong answer never blames a part that was right.

Each solution of the course is spoiled in known parts, and the reason is read as a student would.
"""

import random
import re

import pytest

from tensorlab import exercises as ex
from tensorlab.course import syllabus

SPECS = [x for x in syllabus.everything() if isinstance(x, ex.WriteSpec) and not x.has_program]
RESULT, SETTINGS = "result", "settings"
WHOLE_ANSWER = {"foreseen", "forward", "unchanged"}  # the author's words, which name no part
ON_THE_RESULT = r"(?i)axes of the result|(missing from|is in) the result|your result|the result \("
ON_A_RELATION = {
    "unpaired",
    "tied",
    "summed",
    "not-summed",
}  # either end of it may be the wrong one


def parts_of(exercise):
    """The solution cut up, so that every other piece is an operand, the result or the settings."""
    spec, settings = re.fullmatch(r"(.*?)((?: \w+=\w+)*)", exercise.solution).groups()
    pieces = [*re.split(r"(;|=>)" if "=>" in spec else r"(,|->)", spec), "", settings]
    operands = re.findall(r"`(\w+)`", exercise.form)
    return pieces, [*operands, RESULT, SETTINGS]


def spoiled(exercise, draw):
    """Two labels exchanged in some parts, or one slip in one part."""
    pieces, owners = parts_of(exercise)
    label = r"[a-z]{2,}" if "features" in exercise.solution else "[a-z]"
    labels = sorted(set(re.findall(label, "".join(pieces[:-1]))))
    one, other = draw.sample([*labels, "z"], 2)
    kind, at = draw.randrange(6), 2 * draw.randrange(len(owners) - 1)
    new = list(pieces)
    if kind <= 1:
        swap = {one: other, other: one}
        for at in draw.sample(range(0, len(pieces) - 1, 2), kind + 1):
            new[at] = re.sub(label, lambda x: swap.get(x[0], x[0]), pieces[at])
    elif kind == 2:
        order = iter(draw.sample(found := re.findall(label, pieces[at]), len(found)))
        new[at] = re.sub(label, lambda _: next(order), pieces[at])
    elif kind == 3:
        new[at] = pieces[at].replace(one, draw.choice([other, "", one + other]), 1)
    elif kind == 4:
        new[at] = re.sub(r"\d", "5", pieces[at], count=1)
    else:
        new[-1] = draw.choice([pieces[-1].replace("2", "3"), pieces[-1].replace("max", "min")])
    changed = {owner for n, owner in enumerate(owners) if new[2 * n] != pieces[2 * n]}

    def numbered(pieces):
        seen, operands = {}, "".join(pieces[:-3])
        return re.sub(label, lambda x: f"<{seen.setdefault(x[0], len(seen))}>", operands)

    if numbered(new) == numbered(pieces) and new[:-3] != pieces[:-3]:
        # The operands agree on other labels, and it is the rest that lags behind.
        several = sum(x != y for x, y in zip(new, pieces, strict=True)) > 1
        changed |= {RESULT, SETTINGS} if several else {SETTINGS}
    return "".join(new), changed, owners


def blamed(reason, text, owners):
    if reason.message.startswith("The labels are right"):
        return {SETTINGS}
    parts = {name for name in owners if f"`{name}`" in reason.message}
    if reason.code == "group-order":
        group = re.search("`(.*?)`", reason.message)[1]
        return {RESULT if group in text.partition("->")[2] else owners[0]}
    return parts | ({RESULT} if re.search(ON_THE_RESULT, reason.message) else set())


@pytest.mark.parametrize("exercise", SPECS, ids=lambda x: x.name)
def test_only_a_spoiled_part_is_blamed(exercise):
    draw, reasons = random.Random(0), 0
    answers = {text: rest for text, *rest in (spoiled(exercise, draw) for _ in range(30))}
    for text, (changed, owners) in list(answers.items())[:12]:
        reason = exercise.check(text).misconception
        if reason is None or reason.code in WHOLE_ANSWER:
            continue
        reasons += 1
        parts = blamed(reason, text, owners)
        if reason.code == "operand-order":
            assert len(changed) > 1, (text, reason)
        elif reason.code in ON_A_RELATION:
            assert parts & changed and (RESULT in changed or RESULT not in parts), (text, reason)
        else:
            assert parts <= changed, (text, reason)
    assert reasons


@pytest.mark.parametrize(
    ("name", "answer", "said"),
    [
        ("grad-weights", "bo,oi->bi", "in `X` (`oi`) and the result (`bi`)."),
        ("mix-values", "bhqk,bqhd->bkhd", "in `V` (`bqhd`) and the result (`bkhd`)."),
        ("merge-heads", "h t d -> h (t d)", "in the result (`h (t d)`)."),
        ("merge-heads", "a b c -> a (b c)", "in the result (`a (b c)`)."),
        ("split-heads", "t (h d) -> h t d h=2 d=4", "but `d=4` does not hold"),
        ("max-pool", "(i p) -> i p=3 reduce=max", "`p=3` is not the size"),
    ],
)
def test_the_wrong_part_is_named(name, answer, said):
    assert said in ex.check(name, answer).misconception.message


@pytest.mark.parametrize(
    "exercise",
    [x for x in syllabus.everything() if isinstance(x, ex.PredictShape | ex.PredictStrides)],
    ids=lambda x: x.name,
)
def test_only_a_spoiled_axis_is_blamed(exercise):
    right = [int(n) for n in re.findall(r"-?\d+", exercise.solution)]
    for axis, n in enumerate(right):
        for wrong in {n - 1, n + 1, 2 * n, -n, 0} - {n}:
            reason = exercise.check([*right[:axis], wrong, *right[axis + 1 :]]).misconception
            named = re.findall(r"(?i)\baxis (\d)", reason.message)
            assert reason.code == "foreseen" or set(named) <= {str(axis)}, reason
