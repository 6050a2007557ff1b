"""`tl.explain`, and the Graph that it gives for a Tensor."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from inspect import signature
from typing import TYPE_CHECKING, Any, cast

from tensorlab.api import explanation
from tensorlab.api.explanation import Explanation
from tensorlab.common.errors import TensorlabError
from tensorlab.display.shown import Shown
from tensorlab.explain.backward import operand_name
from tensorlab.explain.graph_nodes import nodes_of
from tensorlab.explain.graph_operations import operation_of
from tensorlab.explain.graph_program import GraphProgram
from tensorlab.explain.shared_kernels import CostWithFusion
from tensorlab.notation.spec import checked_shape
from tensorlab.tensor.tensor import Tensor

if TYPE_CHECKING:
    from tensorlab.display.terminal.screen import Screen

# How each class of object is explained. A feature adds its own, with any options as keywords.
EXPLAINERS: dict[type, Callable[..., object]] = {}


def explain(spec: Any, *operands: Any, **options: Any) -> Any:
    """Explain a spec or a program. The answer shows itself in a terminal and in a notebook.

    >>> tl.explain("ij,jk->ik", (2, 3), (3, 4)).formula
    'C[i,k] = A[i,j] * B[j,k]'

    The arguments are those of `tl.einsum`, and the result is a `tl.Explanation`. An operand can
    also be a tuple, which is a shape. Its values are then made up, and count from 1 to 99. With no
    operands, small ones are made up. Of PyTorch's tensors only the values are read, so `run` gives
    a NumPy array for them.

    Pictures call an operand by the name of the variable that holds it. Code, words and data keep
    the letters A, B and so on, and a method such as `grad` takes either name.

    The text can be any line that the REPL reads, such as `ij->j 2x3` or a pasted call. Pasted code
    may span lines, hold comments or be cut off, and is never run. Its names are looked up among
    your variables, or in a mapping that follows the text. If one of its arrays is missing, all are
    made up. A missing size is made up beside made-up arrays, and is an error beside real ones.

    Three other things can be explained:

    - A `tl.Tensor` gives the `tl.Graph` of the steps that made it. `sizes` says how large a
      placeholder's named sizes should be drawn.
    - A `tl.fixed.Fixed` gives the bits that it kept and lost.
    - A `tl.tt.Linear` gives its cost beside a dense layer's, for the option `batch`.
    """
    given = (
        checked_shape(x.shape) if isinstance(x, Tensor) and x.array is None else x for x in operands
    )
    try:
        if isinstance(spec, str) or operands or not (explainer := _explainer_for(type(spec))):
            return explanation.explain(spec, *given, **options)
        keywords = (x for x in signature(explainer).parameters.values() if x.kind is x.KEYWORD_ONLY)
        if unknown := options.keys() - {keyword.name for keyword in keywords}:
            kind = type(spec).__name__
            raise TensorlabError(f"The explanation of a {kind} takes no option {min(unknown)!r}.")
        return explainer(spec, **options)
    except TensorlabError as error:
        raise error.at_the_call() from None


def _explainer_for(kind: type) -> Callable[..., object] | None:
    return next((EXPLAINERS[base] for base in kind.__mro__ if base in EXPLAINERS), None)


def _display(tensor: Tensor, plain: bool) -> object:
    from tensorlab.display.terminal.screen import plain_text
    from tensorlab.display.terminal.tensors import tensor_screen

    return plain_text(tensor_screen(tensor)) if plain else tensor_screen(tensor)


Tensor.display = _display


class Graph(Shown):
    """The steps that made a Tensor, oldest first. `graph[n]` opens one as a `tl.Explanation`.

    `steps` has the facts about each. A long graph displays its first 20 and last 40 tensors.

    To keep memory flat, a value above 8 KiB is kept only while a Tensor or a gradient needs it.
    After that, its step opens with made-up values, and says so. A tensor that needs no gradient
    also forgets the steps that lie more than 2,000 back.
    """

    def __init__(self, tensor: Tensor, *, sizes: Mapping[str, int] | None = None) -> None:
        self.tensor = tensor  # it keeps the last value alive
        self.steps, self.sizes = nodes_of(tensor), _checked(sizes)

    @cached_property
    def _joined(self) -> GraphProgram:
        return GraphProgram(self.steps, self.sizes)

    @cached_property
    def program(self) -> Explanation:
        """The steps as one program.

        A step such as `inv` has no index notation, so its result is an input of the program. `grad`
        refuses a tensor that leads to such a step, but `tl.grad` goes through it.
        """
        if (operation := self._joined.as_typed()) is None:
            last = self.steps[-1]
            how = f"comes from {last.call}, which has no lines" if last.operator else "was given"
            raise TensorlabError(f"{last.name} {how}, so no program computes it.")
        return Explanation(operation)

    @property
    def spec(self) -> str | None:
        """The program's text, or None if the last step has no index notation."""
        return self.program.spec if self._joined.operation else None

    @property
    def operands(self) -> tuple[Any, ...]:
        """With `spec` and `options`, the arguments of the equal `tl.einsum` call."""
        return self.program.operands

    @property
    def options(self) -> dict[str, Any]:
        """The options of the equal `tl.einsum` call."""
        return self.program.options

    def grad(self, operand: int | str = 0, cotangent: object = None) -> Explanation:
        """The gradient for one of `operands`, by position or name, as a program."""
        pairs = zip(self.steps, self._joined.buffers, strict=True)
        names = {node.name: buffer.name for node, buffer in pairs}
        name = names.get(operand) if isinstance(operand, str) else None
        name = name or operand_name(self.program.operation, operand)
        self._joined.check_gradient(name)
        return self.program.grad(name, cotangent)

    @property
    def flops(self) -> Any:
        """The FLOPs of the forward steps. Where sizes are names, this is a formula."""
        return sum(node.flops or 0 for node in self.steps)

    @property
    def cost(self) -> CostWithFusion:
        """The cost of the steps as one program. Its `fused` is how `tl.compile` runs them."""
        return self.program.cost

    def step(self, which: int | str, sizes: Mapping[str, int] | None = None) -> Explanation:
        """One step, by its number or its tensor's name.

        A placeholder's named sizes are 8, unless `sizes` gives them, as in `{"batch": 2}`.
        """
        numbers: dict[object, int] = {node.name: node.number for node in self.steps}
        numbers |= {n: n % len(self.steps) for n in range(-len(self.steps), len(self.steps))}
        if (not isinstance(which, str) and not hasattr(which, "__index__")) or which not in numbers:
            last = len(self.steps) - 1
            raise TensorlabError(f"There is no step {which!r}. Give 0 to {last}, or a name.")
        node = self.steps[numbers[which]]
        given = self.sizes | _checked(sizes)
        rule, names = node.step.rule, [*node.names, node.name]
        if rule and rule.open:
            return cast(Explanation, rule.open(names))
        return Explanation(operation_of(node.step, names, given))

    __getitem__ = step
    __iter__ = None  # iterate over `steps`: not every one opens

    def _repr_html_(self) -> str:
        from tensorlab.display.html.listing_page import graph_fragment

        return graph_fragment(self.steps, self.sizes)

    def __rich__(self) -> Screen:
        from tensorlab.display.terminal.graph_tables import graph_screen

        return graph_screen(self.steps, self.sizes)


def _checked(sizes: Mapping[str, int] | None) -> dict[str, int]:
    return dict(zip(sizes or {}, checked_shape((sizes or {}).values()), strict=True))


EXPLAINERS[Tensor] = Graph
