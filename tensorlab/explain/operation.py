"""An Operation: one call, understood but not yet run. Every explanation and run starts here."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from tensorlab.backends.arrays import Elsewhere, as_operand, stored
from tensorlab.backends.job import Job, Stored
from tensorlab.backends.registry import BACKENDS, backend
from tensorlab.backends.unwrap import is_a
from tensorlab.core.bind import Binding
from tensorlab.core.capacity import shortage
from tensorlab.core.dtypes import promote
from tensorlab.core.errors import TensorlabError, listing
from tensorlab.core.nest import Nest
from tensorlab.core.order import order
from tensorlab.core.program import Program
from tensorlab.core.spec import Shape
from tensorlab.core.views import view_layout
from tensorlab.explain.examples import Example
from tensorlab.notation.limits import MAX_AXES
from tensorlab.notation.parse import read, read_alone
from tensorlab.tensor.tensor import Tensor, checked_shape

Operand = np.ndarray | Elsewhere | Example


@dataclass(frozen=True)
class Options:
    """The keyword arguments of `tl.einsum`, apart from `out`."""

    dtype: Any = None
    order: str = "K"
    casting: str = "safe"
    optimize: Any = True
    backend: str = "auto"
    sizes: Mapping[str, int] | None = None
    reduce: str = "sum"
    combine: str = "multiply"
    strict: bool = False

    def __hash__(self) -> int:
        return hash((repr(self.sizes), repr(self.optimize), repr(self.dtype)))

    @staticmethod
    def of(given: Mapping[str, Any]) -> Options:
        known = [option.name for option in fields(Options)]
        if unknown := [name for name in given if name not in known]:
            message = f"There is no option {unknown[0]!r}. The options are {listing(known)}."
            if isinstance(size := given[unknown[0]], int):
                message += f" For the size of a label, write sizes={{{unknown[0]!r}: {size}}}."
            raise TensorlabError(message)
        options = Options(**given)
        if options.backend not in ("auto", *BACKENDS):
            backend(str(options.backend))  # refuses a name that is not one
        layout = "K" if options.order is None else str(options.order).upper()
        if layout not in ("C", "F", "A", "K"):
            raise TensorlabError(f"order is 'C', 'F', 'A' or 'K', not {options.order!r}.")
        if not isinstance(options.sizes, Mapping | None):
            raise TensorlabError("sizes maps labels to sizes, as in sizes={'h': 8}.")
        return replace(options, order=layout)

    def changed(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = ((option, getattr(self, option.name)) for option in fields(self))
        return {o.name: v for o, v in values if type(v) is not type(o.default) or v != o.default}


@dataclass(frozen=True)
class Operation:
    program: Program  # as it was asked for: one nest, unless it is a gradient with no spec
    operands: tuple[Operand, ...]  # one for each input of the program
    options: Options
    binding: Binding | None  # None for a gradient that no spelling can say
    shapes: tuple[Shape, ...]  # of the operands and then the result, with their rows
    tensors: bool  # whether the result is a Tensor
    made_up: bool = False  # no operands were given, so the sizes say nothing about the spec

    @property
    def nest(self) -> Nest:
        """The nest that writes the result; the last, if there are several."""
        return self.program.nests[-1]

    @cached_property
    def stored(self) -> tuple[Stored, ...]:
        return tuple(x.stored if isinstance(x, Example) else stored(x) for x in self.operands)

    @cached_property
    def job(self) -> Job:
        """What a backend runs: the program in pairwise steps, on these layouts."""
        layout = self.options.order
        if layout == "A":
            arrays = [x for x in self.operands if isinstance(x, np.ndarray)]
            layout = "F" if arrays and all(x.flags.f_contiguous for x in arrays) else "C"
        steps = order(self.program, self.options.optimize)
        return Job(steps, self.stored, "F" if layout == "F" else "C")

    @property
    def view(self) -> tuple[tuple[int, ...], tuple[int, ...]] | None:
        """If the result is a view of the operand, as in NumPy: its first cell and byte strides."""
        options, operand = self.options, self.operands[0]
        as_given = options.backend == "auto" and options.order == "K" and options.dtype is None
        if not as_given or len(self.program.nests) > 1 or isinstance(operand, Elsewhere):
            return None
        return view_layout(self.nest, self.stored[0].strides)

    def arrays(self) -> list[np.ndarray | Elsewhere]:
        """The operands, with values for those that were only shapes."""
        pairs = zip(self.program.inputs, self.operands, strict=True)
        made_up = [buffer for buffer, x in pairs if isinstance(x, Example)]
        if made_up and (message := shortage(self.job.program, made_up)):
            raise TensorlabError(message)
        return [np.asarray(x) if isinstance(x, Example) else x for x in self.operands]

    def with_options(self, **changes: Any) -> Operation:
        """The same operation, run differently: for `optimize`, `order` and `backend`."""
        return replace(self, options=Options.of(self.options.changed() | changes))


def understand(
    spec: str, given: Sequence[Any], options: Options, names: Sequence[str | None] = ()
) -> Operation:
    """Read a call. An operand is an array, a Tensor, an Example, or a tuple, which is a shape.

    With no operands, small ones are made up. `names` are for the operands and then the result.
    """
    if given:
        names = names or [x.name if isinstance(x, Tensor) else None for x in given]
        operands = _operands(given, options)
        ranks = (x.row_ranks if isinstance(x, Tensor) else None for x in given)
        shapes = list(map(Shape, (x.shape for x in operands), ranks))
        with _repairs_offered(shapes, options):
            binding = read(spec, shapes, options.sizes, names)
    else:
        with _repairs_offered(None, options):
            binding, shapes = read_alone(spec, options.sizes)
        options = replace(options, sizes=_open_sizes(binding) or None)
        operands = _operands([shape.sizes for shape in shapes], options)
    dtype = promote([x.dtype for x in operands], options.dtype, options.casting)
    program = binding.program(dtype, options.reduce, options.combine)
    if (rank := len(program.result.shape)) > MAX_AXES:
        raise TensorlabError(f"An array has at most {MAX_AXES} axes, and the result needs {rank}.")
    tensors = any(isinstance(x, Tensor) for x in given)
    all_shapes = (*shapes, binding.shape)
    return Operation(program, operands, options, binding, all_shapes, tensors, not given)


@contextmanager
def _repairs_offered(shapes: Sequence[Shape] | None, options: Options) -> Iterator[None]:
    try:
        yield
    except TensorlabError as error:
        from tensorlab.explain.repair.diagnose import diagnose  # a call that works never needs it

        diagnose(error, shapes, options.sizes)
        raise


def _operands(given: Sequence[Any], options: Options) -> tuple[Operand, ...]:
    """A bare shape takes the dtype of its company, so that it changes nothing."""
    known = {n: x for n, x in enumerate(given) if not isinstance(x, tuple)}
    arrays = {n: x if isinstance(x, Example) else _values(x) for n, x in known.items()}
    if len(arrays) == len(given):
        return tuple(arrays.values())
    dtypes = [array.dtype for array in arrays.values()] or [np.dtype(float)]
    dtype = promote(dtypes, options.dtype, "unsafe")
    return tuple(
        arrays[n] if n in arrays else Example(checked_shape(x), dtype) for n, x in enumerate(given)
    )


def _values(operand: Any) -> np.ndarray | Elsewhere:
    """To look at PyTorch's tensor loses no gradient, and bfloat16 is computed as float32."""
    if isinstance(operand, str):
        raise TensorlabError(f"An operand is an array, or a shape as in (2, 3), not {operand!r}.")
    if is_a(operand, "torch", "Tensor"):
        operand = operand.detach().float() if "bfloat" in str(operand.dtype) else operand.detach()
    return as_operand(operand)


def _open_sizes(binding: Binding) -> dict[str, int]:
    """The sizes that no plain axis gives, which a call with the same operands must be told."""
    slots = (slot for slots in binding.matched.operands for slot in slots)
    plain = {slot.axis.index.plain for slot in slots}
    return {label: size for label, size in binding.sizes.items() if label not in plain}
