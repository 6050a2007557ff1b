"""The workbench as HTML that needs no kernel and no network."""

from tensorlab.explain.operation import Operation
from tensorlab.render.assets import WORKBENCH_STYLES, styles
from tensorlab.render.embed import document, embedded, to_json
from tensorlab.render.static import static_workbench
from tensorlab.render.view.program import Data
from tensorlab.render.view.workbench import view

DATA_BUDGET = 170_000  # bytes; with the script and the static version, a page is under 300 kB
MOST_OPERANDS = 12  # with more, only the first gradient and the first rung are worked out


def page(operation: Operation) -> str:
    """A whole HTML file."""
    title = operation.binding.spec.text if operation.binding else str(operation.nest)
    return document(title, fragment(operation))


def fragment(operation: Operation) -> str:
    """For a notebook's output, or to put in another page. Several can share one."""
    crowded = len(operation.nest.reads) > MOST_OPERANDS
    data = view(operation, gradient=0, rung="") if crowded else view(operation)
    _fit(data)
    return embedded("page.js", styles(*WORKBENCH_STYLES), data, static_workbench(data))


def _fit(data: Data) -> None:
    """Leave out the last rungs and gradients, if many operands make the page too large."""
    lists = [pane for name in ("gradient", "gpu") if isinstance(pane := data["panes"][name], list)]
    optional = [entry for pane in lists for entry in pane[:1]]
    optional += [entry for pane in lists for entry in pane[1:]]
    excess = _size(data) - DATA_BUDGET
    while optional and excess > 0:
        entry = optional.pop()
        excess -= sum(_size(entry.pop(key)) for key in set(entry) - {"name"})


def _size(data: object) -> int:
    return len(to_json(data).encode())
