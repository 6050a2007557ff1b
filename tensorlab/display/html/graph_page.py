"""A graph as HTML that needs no kernel and no network, with a workbench behind each step."""

from collections.abc import Sequence
from html import escape

from tensorlab.common.errors import TensorlabError, count
from tensorlab.display.html.assets import WORKBENCH_STYLES, embedded, styles, to_json
from tensorlab.display.html.static import card
from tensorlab.display.model.graph_rows import NO_GRADIENT, cost_text, remark, shown, summary
from tensorlab.display.model.stage_data import Data
from tensorlab.display.model.workbench import view
from tensorlab.explain.graph_nodes import MOST_OPERANDS, Node
from tensorlab.explain.graph_operations import operation_of

BENCH_BUDGET = 1_000_000  # bytes; later steps open with graph[n] instead
MOST_BENCHES = 32


def graph_fragment(nodes: Sequence[Node]) -> str:
    rows, room, benches = [], BENCH_BUDGET, MOST_BENCHES
    for node in shown(nodes):
        if isinstance(node, int):
            rows.append({"gap": count(node, "more step")})
        elif node.operator or len(nodes) == 1:
            rows.append(row := _row(node, nodes))
            if node.programs and room > 0 and benches > 0 and len(node.operands) <= MOST_OPERANDS:
                row["bench"] = _bench(node)
                room, benches = room - len(to_json(row["bench"])), benches - 1
    data = {
        "title": f"Graph of {nodes[-1].name}",
        "summary": summary(nodes),
        "backward": "Backward pass" if nodes[-1].step.requires_grad else NO_GRADIENT,
        "rows": rows,
    }
    return embedded("graph.js", styles(*WORKBENCH_STYLES, "graph"), data, _static(data))


def _row(node: Node, nodes: Sequence[Node]) -> Data:
    operands = [nodes[number] for number in dict.fromkeys(node.operands[:MOST_OPERANDS])]
    return {
        "number": node.number,
        "name": node.name,
        "call": node.call or "given",
        "shape": node.shape_text,
        "kind": node.kind,
        "cost": cost_text(node),
        "formula": node.formula,
        "remark": remark(node),
        "opens": bool(node.programs),
        "operands": [
            {"number": x.number, "name": x.name, "shape": x.shape_text, "given": not x.operator}
            for x in operands
        ],
        "contributions": [contribution.formula for contribution in node.contributions],
        "bench": None,
    }


def _bench(node: Node) -> Data | None:
    try:
        return view(operation_of(node.step, [*node.names, node.name], {}))
    except TensorlabError:  # named sizes that the made-up numbers do not fit
        return None


def _static(data: Data) -> str:
    """What remains where scripts are stripped."""
    rows = [("#", "step", "shape", "memory", "cost", "backward")]
    for row in data["rows"]:
        if "gap" in row:
            rows.append(("", f"… {row['gap']}", "", "", "", ""))
        else:
            step, back = f"{row['name']} = {row['call']}", "; ".join(row["contributions"])
            rows.append((str(row["number"]), step, row["shape"], row["kind"], row["cost"], back))
    cells = ("".join(f'<td style="text-align:left">{escape(x)}</td>' for x in row) for row in rows)
    table = "".join(f"<tr>{line}</tr>" for line in cells)
    heading = f"<b>{escape(data['title'])}.</b> {escape(data['summary'])}."
    return card([heading], f'<table cellpadding="5" style="color:inherit">{table}</table>')
