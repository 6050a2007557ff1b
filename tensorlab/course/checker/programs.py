"""Mark an answer as `tl.compare` would: by a proof, by tests, or by a smallest counter-example."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from tensorlab.call.bind_call import bind_call, by_name
from tensorlab.call.operation import Operation
from tensorlab.call.options import Options
from tensorlab.common.errors import TensorlabError, series
from tensorlab.course.checker.lines import one_to_a_row, without_sizes
from tensorlab.course.checker.spec_answer import checked_options
from tensorlab.course.checker.verdict import RIGHT, UNPROVED, Comparison, Misconception, Verdict
from tensorlab.equivalence.comparing import LONGEST_AXIS, Outcome, compared
from tensorlab.equivalence.differences import Difference, Pair
from tensorlab.equivalence.mending import blamed
from tensorlab.equivalence.sides import DOUBLE, Arrays, Required, Side, Text
from tensorlab.explain.backward import backward
from tensorlab.explain.facts import equal_options
from tensorlab.explore.typed_line import input_names
from tensorlab.ir.nest import fresh
from tensorlab.notation.program.listing import is_program, parsed
from tensorlab.notation.program.syntax import Node
from tensorlab.notation.request import read_request

Foreseen = Iterable[tuple[str, Misconception]]
MOST_SIZINGS = 100
NO_LEFT_SIDE = (
    "Begin each line with the tensor that it writes, and give every axis a label, as in "
    "y[i] = A[i,j] * x[j]."
)


class ForEachShape(Side):
    """A text that depends on the shapes, as a gradient's does. `write` raises if there is none."""

    epsilon = DOUBLE

    def __init__(self, name: str, write: Callable[[Arrays], Text]) -> None:
        self.name, self.write = name, write
        self.texts: dict[object, Text] = {}

    def as_text(self, arrays: Arrays) -> Text:
        if (shapes := tuple(x.shape for x in arrays)) not in self.texts:
            self.texts[shapes] = self.write(arrays)
        return self.texts[shapes]

    def run(self, arrays: Arrays) -> np.ndarray:
        return self.as_text(arrays).run(arrays)


class WhereDefined(Side):
    """A solution sets no task where it gives NaN, as it does for 0 / 0, or where an argument
    that must be `positive` is not."""

    def __init__(self, side: Side, positive: Sequence[int]) -> None:
        self.side, self.name, self.epsilon, self.positive = side, side.name, side.epsilon, positive

    def run(self, arrays: Arrays) -> np.ndarray:
        result = self.side.run(arrays)
        if np.isnan(result).any() or any((arrays[n] <= 0).any() for n in self.positive):
            raise TensorlabError("The solution is not defined there.")
        return result

    def as_text(self, arrays: Arrays) -> Text | None:
        return self.side.as_text(arrays)


@dataclass(frozen=True)
class ProgramGoal:
    """A solution, and operands on which it runs. An answer must agree wherever it runs."""

    solution: Text | ForEachShape
    arrays: Mapping[str, np.ndarray]
    forward: str = ""  # for a backward pass, the lines whose tensors an answer may read
    positive: Sequence[int] = ()  # among the arrays

    @staticmethod
    def of(
        text: str, shapes: Mapping[str, object], positive: Sequence[str], of: str = ""
    ) -> "ProgramGoal":
        """With `of`, the solution is the gradient of the text for that input."""
        request = read_request(text, ())
        given = by_name(request.spec, shapes) if shapes else ()
        made = bind_call(request.spec, given, checked_options(request.options))
        names = input_names(request.spec)
        arrays = dict(zip(names, map(np.asarray, made.operands), strict=True))
        if strangers := [name for name in positive if name not in names]:
            raise TensorlabError(
                f"positive has {strangers[0]}, but the inputs are {series(names)}."
            )
        arrays |= {name: np.asarray(abs(arrays[name]) + (arrays[name] == 0)) for name in positive}
        signed = [*map(names.index, positive)]
        solution = Text("wanted", request.spec, made.options, range(len(names)))
        if not of:
            return ProgramGoal(solution, arrays, positive=signed)

        def gradient(given: Arrays) -> Text:
            operation = backward(solution.operation(given), of, given[-1])
            if (listing := operation.listing) is None:
                raise TensorlabError(f"No program can say the gradient for {of}.")
            places = [names.index(x.name) if x.name in names else -1 for x in listing.inputs]
            sizes = Options.of({"sizes": equal_options(operation).get("sizes")})
            return Text("wanted", listing.text, sizes, [n % len(given) for n in places])

        cotangent = backward(made, of).program.inputs[0]
        arrays[cotangent.name] = np.random.default_rng(0).choice([-1.0, 1, 2], cotangent.shape)
        return ProgramGoal(ForEachShape("wanted", gradient), arrays, request.spec, signed)

    @cached_property
    def given(self) -> Arrays:
        return tuple(self.arrays.values())

    def judge(self, text: str, foreseen: Foreseen = ()) -> Verdict:
        """Raises TensorlabError if the text cannot be read."""
        answer = self.read(text)
        wanted = WhereDefined(self.solution, self.positive)
        pair = Pair(wanted, Required(answer), 0, almost_everywhere=bool(self.forward))
        outcome = compared(pair, self.given, (), any_sizes=True, positive=self.positive)
        if (found := outcome.difference) is None:
            ours, theirs = (_positions(x.as_text(self.given).text) for x in (self.solution, answer))
            unreached = any(n > LONGEST_AXIS - 2 for n in theirs - ours)
            return Verdict("wrong", UNPROVED) if unreached else RIGHT
        evidence = replace(self._beside(answer, found.arrays), cell=found.cell)
        known = (said for wrong, said in foreseen if self._alike(wrong, answer, found))
        reason = next(known, None) or self._unread(answer, found)
        reason = reason or self._fixed_size(text, found) or self._fails(answer, evidence)
        reason = reason or _reason(blamed(pair, outcome, editable=[1]), evidence, text)
        return Verdict("wrong", reason, evidence)

    def example(self, faulty: str = "") -> Comparison:
        return self._beside(self.read(faulty) if faulty else None, self.given)

    def read(self, text: str) -> ForEachShape:
        """A spec with no names takes the operands in order."""
        request = read_request(text, ())
        typed = one_to_a_row(request.spec) if is_program(request.spec) else request.spec
        if "=" not in typed and "->" not in typed and re.search(r"[@*/+\[]", typed):
            raise TensorlabError(NO_LEFT_SIDE)
        options, lines = checked_options(request.options), self._after_forward(typed)
        places = {name: n for n, name in enumerate(self.arrays)}
        operands: Sequence[int] = range(len(places))
        if "[" in lines or is_program(lines):
            if is_program(lines):
                parsed(lines)  # which says what cannot be read
            if strangers := [x for x in input_names(lines) if x not in places]:
                at = re.search(rf"\b{re.escape(strangers[0])}\b", lines)
                message = f"No line writes {strangers[0]}, and the task gives {series(places)}."
                raise TensorlabError(message, lines, [at.span()] if at else [])
            operands = [places[name] for name in input_names(lines)]
        if not input_names(lines):
            bind_call(lines, (), options)
        answer = Text("yours", lines, options, operands)
        return ForEachShape("yours", lambda arrays: self._sized(answer, arrays))

    def _after_forward(self, answer: str) -> str:
        """The answer, under the forward lines if it reads their tensors. It keeps its names."""
        if not self.forward:
            return answer
        written = [line.statement.written.text for line in parsed(self.forward).lines]
        if not (borrowed := {*input_names(answer)} & {*written} - {*self.arrays}):
            return answer
        forward, taken = parsed(self.forward).text, re.findall(r"\w+", self.forward + answer)
        for name in {*written} & {*re.findall(r"\w+", answer)} - borrowed - {*self.arrays}:
            forward = re.sub(rf"\b{re.escape(name)}\b", fresh(name, taken), forward)
        return f"{forward}\n{parsed(answer).text}"

    def _sized(self, answer: Text, arrays: Arrays) -> Text:
        """A size that the answer leaves open is one of the solution's, or of its result."""
        wanted = self.solution.as_text(arrays).operation(arrays)
        lines, shape = wanted.typed.lines if wanted.typed else (), wanted.program.result.shape
        told = {x: int(n) for line in lines for x, n in line.sizes.items()}
        told |= wanted.options.sizes or {}
        errors: list[TensorlabError] = []

        def sizings(sizes: Mapping[str, int]) -> Iterator[Text | None]:
            trial = replace(answer, options=replace(answer.options, sizes=sizes or None))
            try:
                trial.operation(arrays)
            except TensorlabError as error:
                errors.append(error)
                yield None
                for label in [x for x in error.unsized if x not in sizes][-1:]:
                    namesake = [told[label]] if label in told else []
                    for size in dict.fromkeys((*namesake, *shape, *told.values())):
                        yield from sizings({**sizes, label: size})
            else:
                yield trial

        if not (
            runs := [x for x in islice(sizings(answer.options.sizes or {}), MOST_SIZINGS) if x]
        ):
            raise next((error for error in errors if not error.unsized), errors[0])
        return max(runs, key=lambda x: x.operation(arrays).program.result.shape == shape)

    def _beside(self, answer: ForEachShape | None, arrays: Arrays) -> Comparison:
        got: Operation | TensorlabError | None = None
        try:
            if answer:
                got = answer.as_text(arrays).operation(arrays)
                if answer.outcome(arrays) is None:
                    answer.run(arrays)  # which says why: a look-up may be out of range
        except TensorlabError as error:
            got, error.suggestions = error, []
        wanted = self.solution.as_text(arrays).operation(arrays)
        return Comparison(dict(zip(self.arrays, arrays, strict=True)), wanted, got)

    def _unread(self, answer: ForEachShape, found: Difference) -> Misconception | None:
        """An operand that the answer never reads, although the result changes with it."""
        if answer.outcome(found.arrays) is None:
            return None
        read, result = answer.as_text(found.arrays).operands, self.solution.run(self.given)
        for place, (name, values) in enumerate(self.arrays.items()):
            changed = np.asarray(values * (2 if values.dtype.kind == "f" else 0))
            other = self.solution.outcome((*self.given[:place], changed, *self.given[place + 1 :]))
            if place not in read and other is not None and not np.allclose(other, result):
                message = f"Your answer reads no cell of `{name}`, but the result depends on it."
                return Misconception("unread-operand", message)
        return None

    def _fails(self, answer: ForEachShape, smallest: Comparison) -> Misconception | None:
        """An axis of size 1 stretches, so the smallest case can hide sizes that clash."""
        if not isinstance(error := self._beside(answer, self.given).got, TensorlabError):
            return None
        why = f" {error.message}" * isinstance(smallest.got, Operation)
        return Misconception("fails", f"It does not run on the task's example.{why}")

    def _fixed_size(self, text: str, found: Difference) -> Misconception | None:
        if (bare := without_sizes(text)) == text or not self._alike(bare, self.solution, found):
            return None
        message = "A size after `for` does not hold for every input. Leave it out."
        return Misconception("fixed-size", message)

    def _alike(self, wrong: str, answer: Side, found: Difference) -> bool:
        """Whether the answer gives just what that mistake does."""
        try:
            mistake = self.read(wrong)
        except TensorlabError:  # a bug can be that the text cannot be read
            return False
        pair, cases = Pair(Required(mistake), Required(answer), 0), (found.arrays, self.given)
        return any(mistake.outcome(x) is not None for x in cases) and not any(
            pair.differences(cases)
        )


def _reason(outcome: Outcome, evidence: Comparison, text: str) -> Misconception:
    """A line is blamed only if a change to it alone is known to make the answer right."""
    if not isinstance(evidence.got, Operation):
        return Misconception("fails", "It does not run on every input that the task allows.")
    wanted, got = (x.program.result.shape for x in (evidence.wanted, evidence.got))
    said = Misconception("other-values", "Work the marked cell out by hand, one line at a time.")
    if wanted != got:
        message = (
            f"Your result has the shape {got}, and should have {wanted}. The result is the last "
            "line's, and has an axis for each label on its left."
        )
        said = Misconception("result-shape", message)
    elif outcome.hidden_by == "sizes":
        message = "It is right for some sizes, but not for all. `size(d)` is the size of `d`."
        said = Misconception("some-sizes", message)
    edit, typed = outcome.edit, "".join(text.split())
    if edit and "".join(edit.line.text.split()) in typed:
        where = f"`{edit.line.text}`" if edit.line.number else "your line"
        lead = said.message + " " if said.code != "other-values" else ""
        return Misconception("one-line", f"{lead}One change to {where} would make it right.")
    return said


def _positions(text: str) -> set[float]:
    """The numbers that are part of an index, or that meet a position or a size."""
    if not is_program(text):
        return {*map(float, re.findall(r"\b\d+", text))}

    def numbers(node: Node, indexes: bool) -> Iterator[float]:
        kinds = {x.kind for x in node.walk()}
        if node.kind == "number" and indexes:
            yield abs(complex(node.text))
        for part in node.parts:
            meets = node.kind == "read" or ("label" in kinds and "read" not in kinds)
            yield from numbers(part, indexes or meets)

    return {n for line in parsed(text).lines for n in numbers(line.statement.value, False)}
