"""`tl.explain`, and the Graph that it gives for a Tensor."""

from collections.abc import Mapping
from typing import Any

from tensorlab.api import explanation
from tensorlab.api.explanation import Explanation
from tensorlab.core.errors import TensorlabError
from tensorlab.tensor.tensor import Tensor, checked_shape


def explain(spec: Any, *operands: Any, **options: Any) -> Any:
    """Explain a spec, as an Explanation, or the steps that made a Tensor, as a Graph.

    A spec's operand is an array, a Tensor, or a tuple, which is a shape. With no operands, small
    ones are made up. The options are those of `tl.einsum`.
    """
    if isinstance(spec, Tensor) and not operands:
        if options:
            raise TensorlabError(f"The graph of a Tensor takes no option {next(iter(options))!r}.")
        return Graph(spec)
    given = (
        checked_shape(x.shape) if isinstance(x, Tensor) and x.data is None else x for x in operands
    )
    return explanation.explain(spec, *given, **options)


class Graph:
    """The steps that made a Tensor, oldest first. `graph[n]` opens one as an Explanation."""

    def __init__(self, tensor: Tensor) -> None:
        from tensorlab.explain.graph import nodes_of

        self.tensor = tensor  # it keeps the last value alive
        self.steps = nodes_of(tensor)

    @property
    def flops(self) -> Any:
        """Of the forward steps that are nests. Where sizes are names, it is a formula."""
        return sum(node.flops or 0 for node in self.steps)

    def step(self, which: int | str, sizes: Mapping[str, int] | None = None) -> Explanation:
        """One step, by its number or its tensor's name. `sizes` are for a placeholder's names."""
        from tensorlab.explain.steps import operation_of

        numbers: dict[object, int] = {node.name: node.number for node in self.steps}
        numbers |= {n: n % len(self.steps) for n in range(-len(self.steps), len(self.steps))}
        if (not isinstance(which, str) and not hasattr(which, "__index__")) or which not in numbers:
            last = len(self.steps) - 1
            raise TensorlabError(f"There is no step {which!r}. Give 0 to {last}, or a name.")
        node = self.steps[numbers[which]]
        given = dict(zip(sizes or {}, checked_shape((sizes or {}).values()), strict=True))
        return Explanation(operation_of(node.step, [*node.names, node.name], given))

    __getitem__ = step
    __iter__ = None  # iterate over `steps`: not every one opens

    def to_html(self) -> str:
        """One page, which needs no kernel and no network."""
        from tensorlab.render.embed import document

        return document("Graph", self._repr_html_())

    def _repr_html_(self) -> str:
        from tensorlab.render.graph.page import graph_fragment

        return graph_fragment(self.steps)

    def __rich__(self) -> Any:
        from tensorlab.render.graph.terminal import graph_screen

        return graph_screen(self.steps)

    def __repr__(self) -> str:
        from tensorlab.render.terminal import plain_text

        return plain_text(self.__rich__())
