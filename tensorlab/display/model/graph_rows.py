"""What every display says about the graph of a Tensor."""

from collections.abc import Mapping, Sequence

from tensorlab.common.errors import count
from tensorlab.display.model.numbers import amount, byte_size
from tensorlab.explain.graph_nodes import Node
from tensorlab.explain.graph_program import GraphProgram
from tensorlab.ir.symbolic import Size

FIRST, LAST = 20, 40  # steps to show of a long graph
NO_GRADIENT = "No backward pass: nothing here has requires_grad=True."


def shown_program(nodes: Sequence[Node], sizes: Mapping[str, int]) -> GraphProgram:
    return GraphProgram(nodes, sizes, {x for x in shown(nodes) if isinstance(x, Node)})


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
