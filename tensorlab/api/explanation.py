"""`tl.explain`, and the Explanation that it returns."""

from __future__ import annotations

import linecache
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from tensorlab.call.bind_call import by_name, is_mapping
from tensorlab.call.operation import Computed, Operand, Operation
from tensorlab.common.errors import Note, TensorlabError
from tensorlab.common.syntax import names_in
from tensorlab.display.shown import Shown
from tensorlab.explain.backward import backward
from tensorlab.explain.equivalents import equivalents
from tensorlab.explain.facts import equal_operands, equal_options, named_cost, spellings, to_dict
from tensorlab.explain.indices import IndexFact, indices, named_indices
from tensorlab.explain.latex import latex
from tensorlab.explain.locality import Memory, memory, with_loop_order
from tensorlab.explain.notes import all_notes
from tensorlab.explain.reach import Reach, reach, tensor_named
from tensorlab.explain.sentences import words
from tensorlab.explain.shared_kernels import CostWithFusion, with_fusion
from tensorlab.explain.titles import title
from tensorlab.explain.values import Values
from tensorlab.explain.written import formula
from tensorlab.explore.line_operation import bind_line, under_variables, variables_holding
from tensorlab.explore.typed_line import read_line
from tensorlab.ir.regions import cell_at, checked_cell, terms_at
from tensorlab.notation.calls import pasted_call
from tensorlab.notation.program.listing import is_program
from tensorlab.notation.sublists import from_sublists
from tensorlab.runtime import registry
from tensorlab.runtime.arrays import RemoteArray, as_array, stored
from tensorlab.runtime.runner import automatic
from tensorlab.tensor.planned import Planned
from tensorlab.tensor.tensor import Tensor

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from tensorlab.display.terminal.screen import Screen

MAX_SOURCES = 1_000_000


def explain(spec: Any, *operands: Any, **options: Any) -> Explanation:
    """What `tl.explain` does with a spec, a program or any other line that the REPL reads."""
    if not isinstance(spec, str):
        spec, operands = from_sublists((spec, *operands))  # type: ignore[assignment]
    variables: Mapping[str, object] = {}
    if mapped := is_mapping(operands):
        variables, operands = operands[0], ()
    elif pasted_call(spec):
        variables = callers_variables()
    line = read_line(spec, variables, operands, options)
    if mapped and not line.operands and is_program(line.spec):
        by_name(line.spec, variables)  # which says what the mapping lacks
    operation = bind_line(line)
    known = callers_variables() if operands and operation.binding else {}
    held = [variables_holding(x, known) for x in operands]
    return Explanation(operation, under_variables(line, operation, held))


def callers_variables() -> dict[str, object]:
    """The variables of the code that called tensorlab. Those on its line come first."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    caller = next(x for x in frames if not x.f_globals.get("__name__", "").startswith("tensorlab."))
    variables = caller.f_globals | dict(caller.f_locals)
    line = linecache.getline(caller.f_code.co_filename, caller.f_lineno)
    named = (*names_in(line), *caller.f_code.co_varnames, *caller.f_code.co_names)
    return {name: variables[name] for name in named if name in variables} | variables


def _as_tensor(given: object, operand: Operand, array: np.ndarray | RemoteArray) -> Tensor:
    """In the graph of the Tensors that it came from. One that was edited since is a new Tensor."""
    if isinstance(operand, Computed):
        return cast(Tensor, Explanation(operand.operation).run())
    return given if isinstance(given, Tensor) and given.array is array else Tensor(as_array(array))


class Explanation(Shown):
    """An operation to look at, differentiate and run. `tl.explain` makes one.

    The manual calls it `e`. Nothing is computed until you ask for it.
    """

    def __init__(self, operation: Operation, pictured: Operation | None = None) -> None:
        self.operation = operation
        self._pictured = pictured or operation  # the same, with the caller's names for its operands

    @property
    def spec(self) -> str | None:
        """The text of the spec or the program, with pasted symbols made plain."""
        return self.operation.spelled.text if self.operation.spelled else None

    @property
    def formula(self) -> str:
        """The operation in index notation, such as `C[i,k] = A[i,j] * B[j,k]`."""
        return formula(self.operation)

    @property
    def title(self) -> str | None:
        """The usual name, such as "Matrix product", if the operation has one."""
        return title(self.operation)

    @property
    def words(self) -> str:
        """The usual name, and a sentence that says what the loops do."""
        return words(self.operation)

    @property
    def latex(self) -> str:
        """The formula in LaTeX, without dollar signs."""
        return latex(self.operation)

    @property
    def spellings(self) -> dict[str, str]:
        """The spec as "letters", "words", "formula" and "rows", where each can say it."""
        return spellings(self.operation)

    @property
    def equivalents(self) -> dict[str, str]:
        """Code for "numpy" and for "torch" that gives the same result without einsum."""
        return equivalents(self.operation)

    @property
    def operands(self) -> tuple[Any, ...]:
        """The operands of the equal call, `tl.einsum(e.spec, *e.operands, **e.options)`."""
        return tuple(equal_operands(self.operation))

    @property
    def options(self) -> dict[str, Any]:
        """The options of that call."""
        return equal_options(self.operation)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the result."""
        return self.operation.program.result.shape

    @property
    def strides(self) -> tuple[int, ...]:
        """The strides of the result that `run` gives, counted in elements."""
        return self.operation.job.layouts[self.operation.program.result.name].strides

    @property
    def dtype(self) -> np.dtype:
        """The dtype of the result."""
        return self.operation.plan.result.dtype

    @property
    def sizes(self) -> dict[str, int]:
        """The size of each label. A digit or a number that is an axis is called `_2`, for 2."""
        return {name: index.size for name, index in named_indices(self.operation).items()}

    @property
    def indices(self) -> list[IndexFact]:
        """Each label with its size and its role, such as kept or summed."""
        return indices(self.operation)

    @property
    def flops(self) -> int:
        """The number of arithmetic operations, in the contraction order that runs."""
        return self.operation.job.program.flops

    @cached_property
    def cost(self) -> CostWithFusion:
        """FLOPs and bytes, step by step and in symbols. Its `fused` has the same with fusion."""
        return with_fusion(self.operation.cost, self.operation)

    def cost_in(self, /, **names: str) -> CostWithFusion:
        """The cost, with your own names for sizes. Several labels can share one.

        >>> e = tl.explain("R[i,j,a,b] = T[i,j,c,d] * V[a,b,c,d]")
        >>> e.cost_in(i="o", j="o", a="v", b="v", c="v", d="v").flops_in_symbols
        2·o²v⁴
        """
        return with_fusion(named_cost(self.operation, names), self.operation)

    @property
    def memory(self) -> Memory:
        """How the loops move through each tensor. It has `advice` and the `best_order`."""
        return memory(self.operation)

    @property
    def notes(self) -> list[Note]:
        """What is worth knowing about this operation, with the likely mistakes first."""
        return all_notes(self.operation)

    def reach(self, cell: Sequence[int] | int = (), tensor: str | None = None) -> Reach:
        """All that one cell depends on and feeds. It is of the result, unless a tensor is named.

        The branch that `where` does not take is not read. A term with a factor that is masked to 0
        is left out, although an infinity or a NaN in another factor would still spoil the sum.
        A mask of over four million cells, such as a causal one on over 2,048 positions, is refused.
        """
        return reach(self._having(tensor), cell, tensor)

    def sources(
        self, cell: Sequence[int] | int = (), tensor: str | None = None
    ) -> list[tuple[tuple[int, ...], ...]]:
        """The terms of one cell of the result, or of a named tensor, up to a million.

        Each term is the cells that it reads, one for each operand.

        >>> tl.explain("ij,jk->ik", (2, 2), (2, 4)).sources((1, 3))
        [((1, 0), (0, 3)), ((1, 1), (1, 3))]
        """
        operation = self._having(tensor)
        program, buffer = operation.program, tensor_named(operation, tensor)
        index = checked_cell(cell, buffer.shape, tensor or "The result")
        found_at = terms_at(program, buffer, index, Values(operation).at)
        terms = (tuple(cell_at(read, point) for read in nest.reads) for nest, point in found_at)
        own = sum(nest.terms for nest in program.stages if nest.result.buffer == buffer)
        too_many = own // max(buffer.size, 1) > MAX_SOURCES
        if too_many or len(found := list(islice(terms, MAX_SOURCES + 1))) > MAX_SOURCES:
            raise TensorlabError(
                f"That cell has more than {MAX_SOURCES:,} terms, too many to list."
            )
        return found

    def code(self, backend: str = "python", rung: str | None = None) -> str:
        """The source that `run(backend)` executes. `rung` picks a step of the CUDA ladder."""
        job = replace(self.operation.job, rung=rung)
        return registry.backend(self._backend_for(backend, rung)).source(job)

    def run(self, backend: str | None = None, rung: str | None = None) -> Any:
        """Compute a fresh result. `rung` picks a step of the CUDA ladder."""
        operation, arrays = self.operation, self.operation.arrays()
        plan = replace(operation.plan.on(self._backend_for(backend, rung), rung), may_view=False)
        if not operation.tensors:
            result = plan.program.main_of(plan.runner(*map(stored, arrays)).run(*arrays))
            return result if result.shape or type(result) is not np.ndarray else result[()]
        pairs = zip(operation.tensors, operation.operands, arrays, strict=True)
        tensors = [_as_tensor(*pair) for pair in pairs]
        made = Planned("einsum", plan, view=False)(tensors)
        made.step.row_ranks = operation.shapes[-1].row_ranks
        return made

    def backend(self, name: str | None = None) -> str:
        """The backend that `run(name)` uses, which is how to find out what "auto" means."""
        name = name or self.operation.options.backend
        return automatic(self.operation.job) if name == "auto" else name

    def grad(self, operand: int | str = 0, cotangent: object = None) -> Explanation:
        """The gradient for one operand, by position or name, as another Explanation.

        >>> tl.explain("ij,jk->ik").grad("A").spec
        'ik,jk->ij'

        The cotangent is the gradient that arrives for the result. It has the result's shape, and is
        all ones unless you give it. Where no single spec can say a gradient, its `spec` is a
        program. In a max or a min, the first winner in C order takes the whole cotangent.

        Complex gradients follow PyTorch: the other operands are conjugated, and a real operand has
        a real gradient.
        """
        return self._derived(lambda x: backward(x, self._name_in(x, operand), cotangent))

    def stage(self, number: int) -> Explanation:
        """One nest of loops on its own, with the true values of what it reads.

        A line can have several stages. A softmax has three: the largest term, the total and the
        shares. To open a whole line, write `e["P"]`.
        """
        last = len(self.operation.program.stages) - 1
        if not isinstance(number, int | np.integer) or not -last - 1 <= number <= last:
            raise TensorlabError(f"There is no stage {number!r}. Give 0 to {last}.")
        return self._derived(lambda x: x.part([number]))

    def __getitem__(self, line: str | int) -> Explanation:
        """One line of a program, by its tensor's name or its place, with its inputs' true values.

        A tensor that several lines add to comes with all of them.
        """
        return self._derived(lambda x: x.line(self._name_in(x, line)))

    __iter__ = None

    def reorder(self, labels: Sequence[str]) -> Explanation:
        """The same operation as one nest, with its loops in this order: `e.reorder("ikj")`."""
        if isinstance(labels, str) and not {x.label for x in self.indices} >= set(labels):
            labels = labels.replace(",", " ").split()
        return self._derived(lambda x: with_loop_order(x, labels))

    def to_dict(self) -> dict[str, Any]:
        """The facts as data that JSON can hold."""
        return to_dict(self.operation)

    def picture(self, pane: str | None = None, **choices: Any) -> Shown:
        """The workbench with one pane open, or with only the cells.

        `pane` is "loops", "gradient", "diagram", "cpu" or "gpu". `gradient=1` opens on that
        operand's gradient, and `rung="shared"` on that step of the CUDA ladder.

        The gradient pane checks only the terms in its window. It makes no check of a large max or
        min, of integers other than int64, or of Python objects.
        """
        from tensorlab.api.picture import Picture

        return Picture(self._pictured, pane, **choices)

    def figure(self, kind: str = "cells", **options: Any) -> Figure:
        """A matplotlib figure. Every kind takes `theme`, which is "light" or "dark".

        - "cells" lights one `cell` and all that it reaches, and "tile" frames its fused tile. In a
          program, `tensor` says which tensor the cell is in. Large tensors are heat maps, and
          `heat=True` or `heat=False` decides that for all of them.
        - "memory" shows the addresses at a `cell`, for a `loop_order`.
        - "gradient" shows the gradient for an `operand`, at a `cell`, with a `cotangent`.
        - "diagram" is the tensor network.
        """
        from tensorlab.display.figures import figure

        for option in options.keys() & {"operand", "tensor"}:
            options[option] = self._name_in(self._pictured, options[option])
        return figure(self._pictured, kind, **options)

    def _repr_html_(self) -> str:
        from tensorlab.display.html.workbench_page import fragment

        return fragment(self._pictured)

    def __rich__(self) -> Screen:
        from tensorlab.display.terminal.screen import Screen
        from tensorlab.display.terminal.summary import summary_view

        return Screen(summary_view, self._pictured)

    def _page_title(self) -> str:
        return self.spec or self.formula

    def _derived(self, derive: Callable[[Operation], Operation]) -> Explanation:
        renamed = self._pictured is not self.operation
        return Explanation(derive(self.operation), derive(self._pictured) if renamed else None)

    def _name_in(self, operation: Operation, name: str | int) -> str | int:
        """A tensor goes by its letter, and by the name that the picture gives it."""
        buffers = (x.program.buffers for x in (self.operation, self._pictured, operation))
        known = ((a.name, b.name, c.name) for a, b, c in zip(*buffers, strict=True))
        return next((names[2] for names in known if name in names), name)

    def _having(self, tensor: str | None) -> Operation:
        lettered = tensor is None or self._name_in(self.operation, tensor) == tensor
        return self.operation if lettered else self._pictured

    def _backend_for(self, backend: str | None, rung: str | None) -> str:
        name = self.backend(backend)
        if rung is not None and name not in ("cuda", "cudasim"):
            raise TensorlabError(
                f"A rung is a CUDA kernel, so it needs cuda or cudasim, not {name}."
            )
        return name
