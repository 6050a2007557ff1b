"""A graph as two tables: the steps forward, and the gradients back."""

from collections.abc import Iterator, Mapping, Sequence

from rich.text import Text

from tensorlab.display.model.graph_rows import (
    NO_GRADIENT,
    bytes_text,
    flops_text,
    remark,
    shown,
    shown_program,
    summary,
)
from tensorlab.display.terminal.screen import Block, Pen, Screen, quiet
from tensorlab.explain.graph_nodes import MOST_OPERANDS, Node
from tensorlab.explain.graph_program import GraphProgram

KINDS = {"given": "quiet", "view": "good", "copy": ""}


def graph_screen(nodes: Sequence[Node], sizes: Mapping[str, int]) -> Screen:
    return Screen(_graph_view, shown_program(nodes, sizes))


def _graph_view(pen: Pen, program: GraphProgram) -> Iterator[Block]:
    nodes = program.nodes
    last, rows = nodes[-1], shown(nodes)
    yield pen.wrap(Text.assemble((f"Graph of {last.name}", "bold"), "  ", quiet(summary(nodes))))
    heads = [">#", "tensor", "step", "shape", "memory", ">FLOPs", ">bytes"]
    yield pen.table(heads, map(_forward, rows))
    listed = [node for node in rows if isinstance(node, Node)]
    yield [line for x in listed if remark(x) for line in pen.wrap(remark(x), f"{x.name}: ")]
    if not last.step.requires_grad:
        yield pen.wrap(quiet(NO_GRADIENT))
    elif last.operator:
        lines = (line for node in reversed(rows) for line in _backward(pen, program, node))
        yield [Text("Backward pass", "bold"), *lines]
    if opens := [node for node in listed if node.opens]:
        yield pen.wrap(quiet(f"Index this graph to open a step, as in graph[{opens[-1].number}]."))


def _forward(node: Node | str) -> list[Text | str]:
    if isinstance(node, str):
        return ["", "…", quiet(node.removeprefix("… ")), "", "", "", ""]
    about = [str(node.step.dtype), *["gradient"] * node.step.requires_grad]
    about += ["GPU"] * node.step.on_gpu
    copied = node.kind == "copy"
    return [
        quiet(str(node.number)),
        Text(node.name, "bold"),
        node.call or quiet(", ".join(about)),
        node.shape_text,
        Text(node.kind, KINDS[node.kind]),
        flops_text(node.flops) if copied else "",
        bytes_text(node.bytes) if copied else "",
    ]


def _backward(pen: Pen, program: GraphProgram, node: Node | str) -> Iterator[Text]:
    if isinstance(node, str):
        yield quiet(node)
        return
    (texts, flops), digits = program.backward(node), len(str(len(program.nodes) - 1))
    for place, text in enumerate(texts[:MOST_OPERANDS], 1):
        cost = quiet(f"  {flops_text(flops)} FLOPs" if flops and place == len(texts) else "")
        yield from pen.wrap(Text(text) + cost, quiet(f"{node.number:>{digits}}  "), most=3)
