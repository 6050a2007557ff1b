"""What `tl.explain` gives for a tensor-train layer."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tensorlab.api.explanation import Explanation
from tensorlab.api.graph import Graph
from tensorlab.common.errors import TensorlabError
from tensorlab.display.html.markup import document
from tensorlab.display.shown import Shown
from tensorlab.tensor.building import whole_number
from tensorlab.tensor.creation import placeholder
from tensorlab.trains.budget import budgets, network_of, steps_of
from tensorlab.trains.linear import Linear

if TYPE_CHECKING:
    from tensorlab.display.terminal.screen import Screen


class LayerExplanation(Shown):
    """What `tl.explain` gives for a tensor-train layer: its cost beside a dense layer's.

    `train` and `dense` hold parameters, bytes and FLOPs, and `steps` holds the contractions. Bytes
    count fixed-point cores at their format's width, and leave out the float copies.
    """

    def __init__(self, layer: Linear, *, batch: int = 1) -> None:
        if (batch := whole_number(batch, "batch")) < 1:
            raise TensorlabError(f"batch is at least 1, not {batch}.")
        self.layer, self.batch = layer, batch
        self.train, self.dense = budgets(layer, batch)
        self.steps = steps_of(layer, batch)

    @property
    def network(self) -> Explanation:
        """The layer as one einsum, with its diagram and its gradients."""
        return Explanation(network_of(self.layer, self.batch))

    @property
    def graph(self) -> Graph:
        """Its steps without values or rounding. `tl.explain(layer(x))` has both."""
        shape, dtype = (self.batch, self.layer.shape[1]), self.layer.cores[0].dtype
        y = self.layer(placeholder(shape, "x", dtype=dtype, requires_grad=True))
        y.name = "y"
        return Graph(y)

    def to_html(self) -> str:
        """One page with the graph too, which needs no kernel and no network."""
        return document("Tensor-train layer", self._repr_html_() + self.graph._repr_html_())

    def _repr_html_(self) -> str:
        from tensorlab.trains.budget_card import layer_card

        return layer_card(self.network.operation, self.layer, self.batch)

    def __rich__(self) -> Screen:
        from tensorlab.display.terminal.screen import Screen
        from tensorlab.trains.budget_card import layer_view

        return Screen(layer_view, self.network.operation, self.layer, self.batch)
