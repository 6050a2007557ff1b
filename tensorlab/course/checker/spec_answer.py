"""A SpecAnswer: a spec, as one of an exercise's answers, tied to that exercise's operands."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tensorlab.call.operation import Operation
from tensorlab.call.options import Options
from tensorlab.common.errors import TensorlabError, count, series
from tensorlab.ir.program import Program
from tensorlab.ir.reducer import REDUCTIONS
from tensorlab.notation.bind import COMBINERS, Binding, bind
from tensorlab.notation.parse import readings
from tensorlab.notation.ranks import Matched, match_ranks
from tensorlab.notation.request import read_request
from tensorlab.notation.spec import Shape, Spec
from tensorlab.notation.text import clean

Shapes = Mapping[str, Shape]  # by the operand's name
OPTIONS = ("sizes", "reduce", "combine")
WHOLE = np.dtype(np.int64)


@dataclass(frozen=True)
class SpecAnswer:
    spec: Spec  # its patterns have the names of the exercise's operands
    reduce: str = "sum"
    combine: str = "multiply"
    sizes: Mapping[str, int] = field(default_factory=dict)
    borrowed: Mapping[str, str] = field(default_factory=dict)  # label: the solution's, for its size

    def matched(self, shapes: Shapes) -> Matched:
        return match_ranks(self.spec, [shapes[name] for name in self.spec.names])

    def bound(self, shapes: Shapes, lent: Mapping[str, int]) -> Binding:
        sizes = {**self.sizes, **{label: lent[source] for label, source in self.borrowed.items()}}
        return bind(self.spec, [shapes[name] for name in self.spec.names], sizes)

    def program(self, binding: Binding) -> Program:
        return binding.program(WHOLE, self.reduce, self.combine)

    def operation(self, binding: Binding, arrays: Mapping[str, np.ndarray]) -> Operation:
        operands = tuple(arrays[name] for name in self.spec.names)
        shapes = (*(Shape(array.shape) for array in operands), binding.shape)
        return Operation(self.program(binding), operands, Options(), binding, shapes)

    def on(self, names: Sequence[str]) -> "SpecAnswer":
        """With these operands, one for each pattern."""
        pairs = zip(self.spec.operands, names, strict=True)
        operands = tuple(replace(pattern, name=name) for pattern, name in pairs)
        return replace(self, spec=replace(self.spec, operands=operands))

    @property
    def open_labels(self) -> list[str]:
        """Those whose size no operand states outright: in a group, a window or the result alone."""
        axes = (axis for pattern in self.spec.operands for axis in pattern.axes)
        plain = {axis.index.plain for axis in axes if axis.kind == "label"}
        return [label for label in self.spec.labels if label not in plain]

    def unsized(self, error: TensorlabError) -> list[str]:
        """If the error is that nothing gives some label a size, the labels that could be meant."""
        unknown = set(self.open_labels) - {*self.sizes, *self.borrowed}
        for pattern in (*self.spec.operands, self.spec.result):
            for axis in pattern.axes:
                labels = [label for label in axis.index.labels if label in unknown]
                if axis.span in error.spans and (labels[1:] or pattern is self.spec.result):
                    return labels
        return []


def read_answer(
    text: str, operands: Sequence[str], result: str, barred: Collection[str] = ()
) -> Iterator[SpecAnswer]:
    """Each way to read the text, as letters before as words, which is how `tl.einsum` chooses.

    `operands` has a name for each factor of the solution. `barred` are other tensors of the task.
    """
    if not re.search(r">|\] ?[:+]?=|einsum", clean(text)) and re.search(r"@|\w\.[a-zT]|\w\(", text):
        raise TensorlabError("That is array code. Say the same with labels, as in ab,c->cba.")
    if not re.search(r"[^\W\d]|>", clean(text)):
        raise TensorlabError("Give the spec that computes the numbers, written like ab,c->cba.")
    request = read_request(text.replace("+=", "="), operands)
    specs = readings(request.spec)
    for spec in specs if "(" in request.spec else reversed(specs):
        names = [pattern.name for pattern in spec.operands]
        if spec.spelling == "formula" and request.operands:
            raise TensorlabError("A formula ends with its last tensor. Join tensors with *.")
        if spec.spelling == "formula":
            names = _ours(names, operands, {*barred, spec.result.name})
        elif request.operands and len(request.operands) != len(names):
            given = count(len(request.operands), "is", "are")
            raise spec.error(f"The spec has {count(len(names), 'operand')}, but {given} named.")
        elif request.operands:
            names = _ours(request.operands, operands, barred)
        else:
            names = _in_order(spec, operands)
        yield with_names(spec, request.options, names, result)


def checked_options(options: Mapping[str, object]) -> Options:
    if extra := [option for option in options if option not in OPTIONS]:
        raise TensorlabError(f"An answer can set sizes, reduce and combine, but not {extra[0]}.")
    checked = Options.of(options)
    if checked.reduce not in REDUCTIONS or checked.combine not in COMBINERS:
        choices = (series(x, "or") for x in (REDUCTIONS, COMBINERS))
        raise TensorlabError("reduce is {}, and combine is {}.".format(*choices))
    return checked


def with_names(
    spec: Spec, options: Mapping[str, object], operands: Sequence[str], result: str
) -> SpecAnswer:
    checked = checked_options(options)
    named = replace(spec, result=replace(spec.result, name=result))
    sizes = dict(checked.sizes or {})
    return SpecAnswer(named, checked.reduce, checked.combine, sizes).on(operands)


def _in_order(spec: Spec, operands: Sequence[str]) -> list[str]:
    if len(spec.operands) != len(operands):
        raise spec.error(
            f"The spec has {count(len(spec.operands), 'operand')}, but it is given "
            f"{len(operands)}: {series(operands)}. Commas separate the operands, and -> comes "
            "before the result.",
            *spec.operands,
        )
    return list(operands)


def _ours(names: Sequence[str], operands: Sequence[str], barred: Collection[str]) -> list[str]:
    """A name of ours means that operand. Other names take the remaining operands, in order."""
    by_case = {name.lower(): name for name in operands}
    known = {x: x if x in operands else by_case.get(x.lower()) for x in names}
    strangers = [name for name, ours in known.items() if ours is None]
    rest = [name for name in operands if name not in known.values()]
    rest = rest if len(rest) == len(strangers) else list(dict.fromkeys(rest))
    refused = [x for x in strangers if not x.isidentifier() or x.lower() in map(str.lower, barred)]
    if refused or (strangers and len(strangers) != len(rest)):
        raise TensorlabError(
            f"{(refused or strangers)[-1]} is not an operand here. "
            f"Use {series(dict.fromkeys(operands))}, with nothing done to them first."
        )
    known.update(zip(strangers, rest, strict=False))
    return [str(known[name]) for name in names]
