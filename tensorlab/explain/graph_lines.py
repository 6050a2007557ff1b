"""One step of a graph as lines of a program, and the labels that those lines share."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from tensorlab.common.errors import TensorlabError
from tensorlab.explain.graph_nodes import Node
from tensorlab.explain.graph_operations import sized_program
from tensorlab.ir.expression import Buffer, Const, Expr, Written
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Loop, Nest, fresh, replaces_cells
from tensorlab.ir.program import Program
from tensorlab.ir.symbolic import MADE_UP_SIZE, with_values
from tensorlab.tensor.building import LABELS, Reshape, placed, reshaping
from tensorlab.tensor.planned import Planned

AxisLabels = dict[tuple[str, int], str]  # by a tensor's name and the number of its axis


def lines_of(node: Node, sizes: Mapping[str, int]) -> Program | None:
    """What a step computes, with an input for each operand. None if it is not a nest."""
    step = node.step
    shapes = [with_values(x.shape, sizes, MADE_UP_SIZE) for x in (*step.operands, step)]
    if step.rule is None or step.rule.open or None in shapes:
        return None
    operand, made = Buffer("A", shapes[0], step.dtype), Buffer("R", shapes[-1], step.dtype)
    try:
        if isinstance(step.rule, Planned):
            program = sized_program(step, sizes)
        elif isinstance(step.rule, Reshape) and operand.size == made.size:
            program = reshaping(operand.shape, made.shape, step.dtype).program
        elif step.rule.unchanged:
            program = Program((operand,), (placed(operand, {}, made),))
        else:
            return None
    except TensorlabError:  # the numbers for named sizes do not fit
        return None
    sayable = not replaces_cells(program.stages[-1], program.stages[:-1])  # no line overwrites
    return program if sayable and program.result.shape == made.shape else None


def inherited(stages: Sequence[Nest], known: AxisLabels) -> dict[str, str]:
    """For each label that runs along a tensor's axis, the label that this axis has elsewhere."""
    names: dict[str, str] = {}
    for label, axis in _axes_by_label(stages):
        if label not in names and axis in known and known[axis] not in names.values():
            names[label] = known[axis]
    return names


def bequeathed(stages: Sequence[Nest], names: Mapping[str, str]) -> AxisLabels:
    """The names of these labels, for the axes that they run along."""
    pairs = reversed(list(_axes_by_label(stages)))
    return {axis: names[label] for label, axis in pairs if label in names}


def _axes_by_label(stages: Sequence[Nest]) -> Iterator[tuple[str, tuple[str, int]]]:
    """Of `2*i + p`, the label that moves the window comes first. A look-up's label is its own."""
    for nest in stages:
        for cell in (*nest.reads, nest.result):
            for number, axis in enumerate(cell.axes):
                if axis.labels and axis.labels[0] in dict(nest.loops):
                    yield axis.labels[0], (cell.buffer.name, number)


def relabelled(stages: Sequence[Nest], wanted: Mapping[str, str]) -> list[Nest]:
    """Any other label stays as it is, or if that is taken, gets the first letter that is free."""
    labels, names = dict.fromkeys(x for nest in stages for x in nest.sizes), dict(wanted)
    for label in (x for x in labels if x not in wanted):
        taken = {*names.values()}
        spare = (x for x in LABELS if x not in taken and x not in labels)
        names[label] = next(spare, fresh(label, {*taken, *labels})) if label in taken else label
    indices = {old: Index.of(new) for old, new in names.items()}

    def constant(leaf: Expr) -> Expr:
        if not isinstance(leaf, Const) or leaf.written is None:
            return leaf
        text = re.sub(r"(?<=size\()[^)]+", lambda x: names.get(x[0], x[0]), leaf.written.text)
        sizes = tuple((names.get(label, label), size) for label, size in leaf.written.sizes)
        return replace(leaf, written=Written(text, sizes))

    def renamed(nest: Nest) -> Nest:
        loops = tuple(Loop(names[label], size) for label, size in nest.loops)
        nest = nest.substitute(indices).map_leaves(constant)
        lookups = tuple(x._replace(label=names[x.label]) for x in nest.lookups)
        return replace(nest, loops=loops, lookups=lookups)

    return list(map(renamed, stages))
