"""What every display says about the graph of a Tensor."""

from collections.abc import Mapping, Sequence

from tensorlab.common.errors import count
from tensorlab.display.model.numbers import amount, byte_size
from tensorlab.display.model.schema import GraphData, GraphStepData
from tensorlab.explain.graph_nodes import MOST_OPERANDS, Node
from tensorlab.explain.graph_program import GraphProgram
from tensorlab.ir.symbolic import Size

FIRST, LAST = 20, 40  # steps to show of a long graph
NO_GRADIENT = "No backward pass: nothing here has requires_grad=True."


def shown_program(nodes: Sequence[Node], sizes: Mapping[str, int]) -> GraphProgram:
    return GraphProgram(nodes, sizes, {x for x in shown(nodes) if isinstance(x, Node)})


def graph_data(program: GraphProgram) -> GraphData:
    """The operands that were given stand beside the steps that read them, and have no rows."""
    nodes = program.nodes
    return GraphData(
        title=f"Graph of {nodes[-1].name}",
        summary=summary(nodes),
        backward="Backward pass" if nodes[-1].step.requires_grad else NO_GRADIENT,
        rows=[
            x if isinstance(x, str) else _row(x, program)
            for x in shown(nodes)
            if isinstance(x, str) or x.operator or len(nodes) == 1
        ],
    )


def _row(node: Node, program: GraphProgram) -> GraphStepData:
    operands = [program.nodes[number] for number in dict.fromkeys(node.operands[:MOST_OPERANDS])]
    return {
        "number": node.number,
        "name": node.name,
        "call": node.call or "given",
        "shape": node.shape_text,
        "kind": node.kind,
        "cost": cost_text(node),
        "formula": "\n".join(program.forward(node).texts),
        "remark": remark(node),
        "opens": node.opens,
        "operands": [
            {"number": x.number, "name": x.name, "shape": x.shape_text, "given": not x.operator}
            for x in operands
        ],
        "contributions": list(program.backward(node).texts),
        "bench": None,
    }


def shown(nodes: Sequence[Node]) -> list[Node | str]:
    """The nodes, with a count in place of the middle of a long graph."""
    if len(nodes) <= FIRST + LAST + 1:
        return list(nodes)
    return [*nodes[:FIRST], f"… {count(len(nodes) - FIRST - LAST, 'more step')}", *nodes[-LAST:]]


def summary(nodes: Sequence[Node]) -> str:
    made = [node for node in nodes if node.operator]
    views = sum(node.kind == "view" for node in made)
    parts = [count(len(made), "step"), count(views, "view")]
    flops, sizes = [node.flops for node in made], [node.bytes for node in made]
    if None not in sizes:
        more = " or more" if None in flops else ""
        parts.append(f"{flops_text(sum(filter(None, flops)))} FLOPs{more}")
        parts.append(f"{bytes_text(sum(filter(None, sizes)))} allocated")
    return ", ".join(parts)


def flops_text(flops: Size | None) -> str:
    return amount(flops) if isinstance(flops, int) else flops or "?"


def cost_text(node: Node) -> str:
    parts = [f"{flops_text(node.flops)} FLOP{'s' * (node.flops != 1)}"] * bool(node.flops)
    return ", ".join(parts + [bytes_text(node.bytes)] * bool(node.bytes))


def remark(node: Node) -> str:
    """What is worth saying beyond "view" or "copy": a forced copy, or that there are no loops."""
    rule = node.step.rule
    return rule.note if rule and (node.kind == "copy" or not node.opens) else ""


def bytes_text(size: Size | None) -> str:
    if isinstance(size, int):
        return byte_size(size)
    if not size:
        return "?"
    return f"({size}) B" if " " in size else f"{size} B"
