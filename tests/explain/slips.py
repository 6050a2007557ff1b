"""Real specs, and the slips that people make in them. The tests and the benchmark share these."""

import random
import string
from pathlib import Path
from typing import NamedTuple

import tensorlab as tl

# Drawn with replacement, so that labels often have equal sizes, as they do in real programs.
SIZES = (3, 4, 8, 12, 16, 32, 64, 128, 512)
DOTS = (2, 5)
WORDS = ("batch", "head", "query", "key", "value", "time", "row", "col", "chan", "feat", "rank")


class Call(NamedTuple):
    operands: list[list[str]]
    result: list[str] | None
    shapes: list[tuple[int, ...]]
    space: str = ""

    @property
    def spec(self):
        left = ",".join(map(self.space.join, self.operands))
        return left if self.result is None else f"{left}->{self.space.join(self.result)}"

    def with_operand(self, position, axes):
        return self._replace(
            operands=[*self.operands[:position], axes, *self.operands[position + 1 :]]
        )


def real_specs():
    lines = Path(__file__).with_name("real_specs.txt").read_text().splitlines()
    return [line for line in lines if not line.startswith("#")]


def call_of(spec, rng, sizes=SIZES):
    """The spec with shapes. The libraries' own sizes depend on their inputs, so these are drawn."""
    left, arrow, right = spec.replace(" ", "").replace("...", "…").partition("->")
    *operands, result = (
        [x.replace("…", "...") for x in part] for part in (*left.split(","), right)
    )
    drawn = {label: (rng.choice(sizes),) for label in sorted(set(left))} | {"...": DOTS}
    shapes = [tuple(size for axis in axes for size in drawn[axis]) for axes in operands]
    return Call(operands, result if arrow else None, shapes)


def _pick(call, rng, fewest):
    """An operand with this many labels, and the places of two of them in a random order."""
    places = [[n for n, axis in enumerate(axes) if axis != "..."] for axes in call.operands]
    position = rng.choice([n for n, found in enumerate(places) if len(found) >= fewest])
    return position, list(call.operands[position]), rng.sample(places[position], fewest)


def _unused(call, rng):
    return rng.choice([letter for letter in string.ascii_lowercase if letter not in call.spec])


def _batch(call):
    """The first label of the result that is in every operand, or else its first label."""
    labels = [axis for axis in call.result or () if axis != "..."]
    return [*(x for x in labels if all(x in axes for axes in call.operands)), *labels][0]


def transposed_operand(call, rng):
    position, axes, (one, other) = _pick(call, rng, 2)
    axes[one], axes[other] = axes[other], axes[one]
    return call.with_operand(position, axes).spec, call.shapes


def batch_label_forgotten_once(call, rng):
    label = _batch(call)
    position = rng.choice([n for n, axes in enumerate(call.operands) if label in axes])
    axes = [axis for axis in call.operands[position] if axis != label]
    return call.with_operand(position, axes).spec, call.shapes


def batch_label_forgotten_throughout(call, rng):
    return call.spec.replace(_batch(call), ""), call.shapes


def batch_label_surplus_once(call, rng):
    position, axes, _ = _pick(call, rng, 0)
    labels = [x for x in call.result or () if x not in axes and x != "..."]
    return call.with_operand(
        position, [*(labels[:1] or _unused(call, rng)), *axes]
    ).spec, call.shapes


def batch_label_surplus_throughout(call, rng):
    label = _unused(call, rng)
    result = None if call.result is None else [label, *call.result]
    return Call([[label, *axes] for axes in call.operands], result, []).spec, call.shapes


def typo_in_the_result(call, rng):
    result = list(call.result or ())
    result[rng.choice([n for n, x in enumerate(result) if x != "..."])] = _unused(call, rng)
    return call._replace(result=result).spec, call.shapes


def operands_swapped(call, rng):
    shapes, second = list(call.shapes), rng.choice(range(1, len(call.shapes)))
    shapes[second - 1], shapes[second] = shapes[second], shapes[second - 1]
    return call.spec, shapes


def operand_missing_from_the_spec(call, rng):
    gone = rng.choice(range(len(call.operands)) if call.operands[1:] else [])
    operands = call.operands[:gone] + call.operands[gone + 1 :]
    return call._replace(operands=operands).spec, call.shapes


def operand_extra_in_the_spec(call, rng):
    labels = sorted({axis for axes in call.operands for axis in axes} - {"..."})
    operands = list(call.operands)
    operands.insert(rng.randint(0, len(operands)), rng.sample(labels, min(2, len(labels))))
    return call._replace(operands=operands).spec, call.shapes


def trace_of_a_non_square(call, rng):
    position, axes, (one, other) = _pick(call, rng, 2)
    axes[one] = axes[other]
    return call.with_operand(position, axes).spec, call.shapes


def missing_comma(call, rng):
    comma = rng.choice([n for n, char in enumerate(call.spec) if char == ","])
    return call.spec[:comma] + call.spec[comma + 1 :], call.shapes


def missing_arrow(call, rng):
    return call.spec.replace("->", rng.choice(["", "", ",", "-", ">", "="])), call.shapes


def words_read_as_letters(call, rng):
    """Words need spaces and an arrow. One or the other is left out."""
    labels = dict.fromkeys(axis for axes in call.operands for axis in axes if axis != "...")
    word = dict(zip(labels, rng.sample(WORDS, len(labels)), strict=True)) | {"...": "..."}
    operands = [[word[axis] for axis in axes] for axes in call.operands]
    if call.result is None:
        return Call(operands, None, [], " ").spec, call.shapes
    wordy = Call(operands, [word[axis] for axis in call.result], [], " ").spec
    return wordy.replace(*rng.choice([("->", " "), (" ", ",")])), call.shapes


SLIPS = (
    transposed_operand,
    batch_label_forgotten_once,
    batch_label_forgotten_throughout,
    batch_label_surplus_once,
    batch_label_surplus_throughout,
    typo_in_the_result,
    operands_swapped,
    operand_missing_from_the_spec,
    operand_extra_in_the_spec,
    trace_of_a_non_square,
    missing_comma,
    missing_arrow,
    words_read_as_letters,
)


def meaning(spec, shapes):
    """Which axes of the operands and the result are tied together, whatever their labels."""
    nest, places = tl.explain(spec, *shapes).operation.nest, {}
    accesses = (*nest.reads, nest.result)
    return [[places.setdefault(axis, len(places)) for axis in access.axes] for access in accesses]


class Trial(NamedTuple):
    meant: str
    spec: str
    shapes: list[tuple[int, ...]]
    suggestions: list[str]

    @property
    def place(self):
        """Of the meant operation among the suggestions, from 1; 0 if it is not there."""
        meanings = [meaning(spec, self.shapes) for spec in self.suggestions]
        meant = meaning(self.meant, self.shapes)
        return meanings.index(meant) + 1 if meant in meanings else 0


def trials(slip, specs, seed=0):
    """One for each spec in which the slip can be made, and then makes the call fail."""
    for spec in specs:
        rng = random.Random(f"{seed} {slip.__name__} {spec}")
        call = call_of(spec, rng)
        try:
            wrong, shapes = slip(call, rng)
        except IndexError:  # there was nothing to choose from
            continue
        try:
            tl.explain(wrong, *shapes)
        except tl.TensorlabError as error:
            meant = call.spec
            if shapes != call.shapes:  # the same product, with its patterns in the order given
                left = list(zip(call.shapes, call.operands, strict=True))
                found = (left.pop([size for size, _ in left].index(shape)) for shape in shapes)
                meant = call._replace(operands=[axes for _, axes in found]).spec
            yield Trial(meant, wrong, shapes, error.suggestions)
