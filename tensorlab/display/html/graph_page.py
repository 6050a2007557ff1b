"""A graph as HTML that needs no kernel and no network, with a workbench behind each step."""

from collections.abc import Mapping, Sequence

from tensorlab.common.errors import TensorlabError
from tensorlab.display.html.assets import WORKBENCH_STYLES, embedded, styles, to_json
from tensorlab.display.html.markup import Html, tag
from tensorlab.display.html.static import card
from tensorlab.display.model.graph_rows import graph_data, shown_program
from tensorlab.display.model.panes import PANES
from tensorlab.display.model.scene import scenes
from tensorlab.display.model.schema import GraphData, ViewData
from tensorlab.display.model.workbench import Choices, workbench
from tensorlab.explain.graph_nodes import MOST_OPERANDS, Node
from tensorlab.explain.graph_operations import operation_of

BENCH_BUDGET = 1_000_000  # bytes; later steps open with graph[n] instead
MOST_BENCHES = 32


def graph_fragment(nodes: Sequence[Node], sizes: Mapping[str, int]) -> Html:
    graph, room, benches = graph_data(shown_program(nodes, sizes)), BENCH_BUDGET, MOST_BENCHES
    for row in graph["rows"]:
        if not isinstance(row, str) and row["opens"] and room > 0 and benches > 0:
            row["bench"] = _bench(nodes[row["number"]], sizes)
            room, benches = room - len(to_json(row["bench"])), benches - 1
    return embedded("graph.js", styles(*WORKBENCH_STYLES, "graph"), graph, _static(graph))


def _bench(node: Node, sizes: Mapping[str, int]) -> ViewData | None:
    if len(node.operands) > MOST_OPERANDS:
        return None
    try:
        operation = operation_of(node.step, [*node.names, node.name], sizes)
        return workbench(operation, scenes(operation), Choices(), PANES, every=True)
    except TensorlabError:  # named sizes that the made-up numbers do not fit
        return None


def _static(graph: GraphData) -> Html:
    """What remains where scripts are stripped."""
    rows = [("#", "step", "shape", "memory", "cost", "backward")]
    for row in graph["rows"]:
        if isinstance(row, str):
            rows.append(("", row, "", "", "", ""))
        else:
            step, back = f"{row['name']} = {row['call']}", "; ".join(row["contributions"])
            rows.append((str(row["number"]), step, row["shape"], row["kind"], row["cost"], back))
    lines = (tag("tr", (tag("td", x, style="text-align:left") for x in row)) for row in rows)
    heading = [tag("b", f"{graph['title']}."), f" {graph['summary']}."]
    return card([heading], tag("table", lines, cellpadding="5", style="color:inherit"))
