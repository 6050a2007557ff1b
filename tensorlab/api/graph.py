"""`tl.explain`, and the Graph that it gives for a Tensor."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tensorlab.api import explanation
from tensorlab.api.explanation import Explanation
from tensorlab.common.errors import TensorlabError
from tensorlab.display.shown import Shown
from tensorlab.notation.spec import checked_shape
from tensorlab.tensor.tensor import Tensor

if TYPE_CHECKING:
    from tensorlab.display.terminal.screen import Screen


def explain(spec: Any, *operands: Any, **options: Any) -> Any:
    """Explain a spec, the steps that made a Tensor, a `tl.fixed` array or a `tl.tt` layer.

    A spec's operand is an array, a Tensor, or a tuple, which is a shape. With no operands, small
    ones are made up. The options are those of `tl.einsum`. A layer takes only `batch`.
    """
    given = (
        checked_shape(x.shape) if isinstance(x, Tensor) and x.array is None else x for x in operands
    )
    try:
        shown = None if isinstance(spec, str) or operands else _explain_object(spec, options)
        return shown or explanation.explain(spec, *given, **options)
    except TensorlabError as error:
        raise error.at_the_call() from None


def _explain_object(subject: Any, options: dict[str, Any]) -> Any:
    from tensorlab.fixed.array import Fixed
    from tensorlab.fixed.explanation import explain_fixed
    from tensorlab.trains.layer import Linear
    from tensorlab.trains.layer_explanation import LayerExplanation

    kinds: list[tuple[type, Any, str, set[str]]] = [
        (Tensor, Graph, "The graph of a Tensor", set()),
        (Fixed, explain_fixed, "A fixed-point array", set()),
        (Linear, LayerExplanation, "A layer", {"batch"}),
    ]
    for kind, explained, name, known in kinds:
        if isinstance(subject, kind):
            if unknown := [option for option in options if option not in known]:
                raise TensorlabError(f"{name} takes no option {unknown[0]!r}.")
            return explained(subject, **options)
    return None


def _display(tensor: Tensor, plain: bool) -> object:
    from tensorlab.display.terminal.screen import plain_text
    from tensorlab.display.terminal.tensors import tensor_screen

    return plain_text(tensor_screen(tensor)) if plain else tensor_screen(tensor)


Tensor.display = _display


class Graph(Shown):
    """The steps that made a Tensor, oldest first. `graph[n]` opens one as an Explanation."""

    def __init__(self, tensor: Tensor) -> None:
        from tensorlab.explain.graph_nodes import nodes_of

        self.tensor = tensor  # it keeps the last value alive
        self.steps = nodes_of(tensor)

    @property
    def flops(self) -> Any:
        """Of the forward steps that are nests. Where sizes are names, it is a formula."""
        return sum(node.flops or 0 for node in self.steps)

    def step(self, which: int | str, sizes: Mapping[str, int] | None = None) -> Explanation:
        """One step, by its number or its tensor's name. `sizes` are for a placeholder's names."""
        from tensorlab.explain.graph_operations import operation_of

        numbers: dict[object, int] = {node.name: node.number for node in self.steps}
        numbers |= {n: n % len(self.steps) for n in range(-len(self.steps), len(self.steps))}
        if (not isinstance(which, str) and not hasattr(which, "__index__")) or which not in numbers:
            last = len(self.steps) - 1
            raise TensorlabError(f"There is no step {which!r}. Give 0 to {last}, or a name.")
        node = self.steps[numbers[which]]
        given = dict(zip(sizes or {}, checked_shape((sizes or {}).values()), strict=True))
        operation = operation_of(node.step, [*node.names, node.name], given)
        if node.step.rule and node.step.rule.fixed is not None:
            from tensorlab.fixed.explanation import FixedExplanation

            return FixedExplanation(operation, node.step.rule.fixed)
        return Explanation(operation)

    __getitem__ = step
    __iter__ = None  # iterate over `steps`: not every one opens

    def _repr_html_(self) -> str:
        from tensorlab.display.html.graph_page import graph_fragment

        return graph_fragment(self.steps)

    def __rich__(self) -> Screen:
        from tensorlab.display.terminal.graph_tables import graph_screen

        return graph_screen(self.steps)
