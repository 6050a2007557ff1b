"""A graph as a table of its steps, and then as the lines of a program, forward and back."""

from collections.abc import Callable, Iterator, Mapping, Sequence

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
from tensorlab.explain.graph_program import GraphProgram, Lines
from tensorlab.explain.indices import stage_indices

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
    stages = (nest for own in program.stages.values() for nest in own)
    pen = Pen(pen.width, (fact.label for nest in stages for fact in stage_indices(nest)))
    if len(listed) == len(nodes):
        yield _pass(pen, "As a program", rows, program.forward)
    if not last.step.requires_grad:
        yield pen.wrap(quiet(NO_GRADIENT))
    elif last.operator:
        yield _pass(pen, "Backward pass", rows[::-1], program.backward)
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


def _pass(
    pen: Pen, title: str, rows: Sequence[Node | str], lines_of: Callable[[Node], Lines]
) -> Block:
    """The steps as the lines of a program, each after its step's number."""
    digits = max(len(str(node.number)) for node in rows if isinstance(node, Node))
    block = []
    for node in rows:
        if isinstance(node, str):
            block.append(quiet(node))
            continue
        texts, flops = lines_of(node)
        for place, text in enumerate(texts[:MOST_OPERANDS], 1):
            cost = quiet(f"  {flops_text(flops)} FLOPs" if flops and place == len(texts) else "")
            line = pen.spec(text, "program") + cost
            block += pen.wrap(line, quiet(f"{node.number:>{digits}}  "), most=3)
    return [Text(title, "bold"), *block] if block else []
