"""An Operation: one call, understood but not yet run. Every explanation and run starts here."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike

from tensorlab.call.options import Options
from tensorlab.call.plan import Plan
from tensorlab.call.stand_ins import MADE_UP, Example, Origin
from tensorlab.codegen.job import Job, Stored
from tensorlab.common.errors import TensorlabError
from tensorlab.ir.cost import Cost, cost
from tensorlab.ir.dtypes import promote
from tensorlab.ir.expression import Buffer
from tensorlab.ir.layout import sliced
from tensorlab.ir.nest import Nest, copying, fresh
from tensorlab.ir.program import Program
from tensorlab.ir.regions import Box
from tensorlab.notation.bind import Binding
from tensorlab.notation.limits import MAX_AXES
from tensorlab.notation.parse import read, read_alone
from tensorlab.notation.spec import Rows, Shape, Spelling, checked_shape
from tensorlab.notation.spell import Factor, Spelled, spell_somehow
from tensorlab.runtime.arrays import RemoteArray, as_operand, is_tensor, stored
from tensorlab.runtime.capacity import shortage
from tensorlab.runtime.interop import is_a, is_narrow_float
from tensorlab.transforms.views import only_rearranges

Operand = np.ndarray | RemoteArray | Example


class Tracked(Protocol):
    """A Tensor, as a call sees it: values with a name and rows, and a graph to join."""

    array: Any

    @property
    def name(self) -> str | None: ...

    @property
    def row_ranks(self) -> Rows: ...


@dataclass(frozen=True)
class Operation:
    program: Program  # as it was asked for, without pairwise steps
    operands: tuple[Operand, ...]  # one for each input of the program
    options: Options
    binding: Binding | None  # of the spec that was typed; None if the program was derived
    shapes: tuple[Shape, ...]  # of the operands and then the result, with their rows
    tensors: tuple[Tracked | None, ...] = ()  # for each operand, if any was given as a Tensor
    made_up: bool = False  # no operands were given, so the sizes say nothing about the spec
    name: str | None = None  # a title that its maker knows, and that its loops do not show
    spelling: Spelling = "letters"  # to write a derived program in, if that can say it

    @property
    def nest(self) -> Nest:
        """The nest that writes the result; the last, if there are several."""
        return self.program.stages[-1]

    @cached_property
    def spelled(self) -> Spelled | None:
        """The spec as it was typed, or else the one that says the program, if any does."""
        if self.binding:
            spec = self.binding.spec
            given = tuple(Factor(buffer, False) for buffer in self.program.inputs)
            return Spelled(spec.text, spec.spelling, given, {})
        nest, *others = self.program.stages
        return None if others else spell_somehow(nest, self.spelling)

    @property
    def cost(self) -> Cost:
        return cost(self.plan.steps, self.program)

    @cached_property
    def stored(self) -> tuple[Stored, ...]:
        return tuple(x.stored if isinstance(x, Example) else stored(x) for x in self.operands)

    @cached_property
    def plan(self) -> Plan:
        """As in NumPy, one operand that is only rearranged gives a view by default."""
        options = self.options
        as_given = options.backend == "auto" and options.order == "K" and options.dtype is None
        return Plan(self.program, options, as_given and only_rearranges(self.program), self.binding)

    @cached_property
    def job(self) -> Job:
        """What a backend runs: the program in pairwise steps, on these layouts."""
        return self.plan.job(self.stored)

    @property
    def view(self) -> bool:
        """Whether `tl.einsum` gives a view of the operand."""
        return not self.stored[0].on_gpu and self.plan.view(self.stored[0]) is not None

    def arrays(self) -> list[np.ndarray | RemoteArray]:
        """The operands, with values for those that were only shapes."""
        pairs = zip(self.program.inputs, self.operands, strict=True)
        made_up = [buffer for buffer, x in pairs if isinstance(x, Example)]
        if made_up and (message := shortage(self.job.program, made_up)):
            raise TensorlabError(message)
        return [np.asarray(x) if isinstance(x, Example) else x for x in self.operands]

    def with_options(self, **changes: object) -> Operation:
        """The same operation, run differently: for `optimize`, `order` and `backend`."""
        return replace(self, options=Options.of(self.options.changed() | changes))

    def stage(self, number: int) -> Operation:
        """One stage on its own. What it reads of earlier stages is computed when it is looked at.

        If it updates a buffer, it starts from a copy of what the buffer held.
        """
        program, before = self.program, self.program.stages[:number]
        nest = program.stages[number]
        *reads, made = nest.buffers
        sources, stages = {buffer: buffer for buffer in reads}, [nest]
        if any(earlier.result.buffer == made for earlier in before):
            old = replace(made, name=fresh(f"{made.name}_old", [x.name for x in program.buffers]))
            sources, stages = {old: made} | sources, [copying(old, made), nest]
        given = dict(zip(program.inputs, self.operands, strict=True))
        for buffer in set(sources.values()) - given.keys():
            leading = Program((), before).upstream(buffer).stages
            read = {x for step in leading for x in step.buffers}
            inputs = tuple(x for x in program.inputs if x in read)
            earlier = self.derived(Program(inputs, leading))
            given[buffer] = Computed(buffer.shape, buffer.dtype, operation=earlier)
        operands = {buffer: given[source] for buffer, source in sources.items()}
        return self.derived(Program(tuple(sources), tuple(stages)), operands)

    def derived(self, program: Program, new: Mapping[Buffer, Operand] = {}) -> Operation:
        """Another program, on the operands that have the same names here and on these new ones."""
        names = [buffer.name for buffer in self.program.inputs]
        own = dict(zip(names, self.operands, strict=True))
        tensors = dict(zip(names, self.tensors, strict=False))
        return Operation(
            program,
            tuple(new[x] if x in new else own[x.name] for x in program.inputs),
            self.options.for_gradient(),
            None,
            tuple(Shape(buffer.shape) for buffer in (*program.inputs, program.result)),
            tuple(tensors.get(x.name) for x in program.inputs) if tensors else (),
            self.made_up,
            spelling=self.binding.spec.spelling if self.binding else self.spelling,
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Computed(Example):
    """An operand that is the result of another operation, which has not run."""

    operation: Operation

    @property
    def origin(self) -> Origin:
        """It is as real as the least real of the values that it is computed from."""
        given = (x.origin for x in self.operation.operands if isinstance(x, Example))
        source = max(given, key=lambda origin: origin.values, default=Origin())
        return source._replace(strides=source.strides if source.values == MADE_UP else "")

    def window(self, ranges: Box) -> np.ndarray:
        return sliced(np.asarray(self), (slice(cells.start, cells.stop) for cells in ranges))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.operation.plan.run(self.operation.arrays()), dtype, "C")


def bind_call(
    spec: str,
    given: Sequence[Any],
    options: Options,
    names: Sequence[str | None] = (),
    rows: Sequence[Rows] = (),
) -> Operation:
    """Read a call. An operand is an array, a Tensor, an Example, or a tuple, which is a shape.

    With no operands, small ones are made up. `names` are for the operands and then the result.
    Those, and the operands' `rows`, are by default the Tensors' own.
    """
    tensors = tuple(x if is_tensor(x) else None for x in given)
    if given:
        names = names or [None if x is None else x.name for x in tensors]
        rows = rows or [None if x is None else x.row_ranks for x in tensors]
        operands = _operands(given, options)
        shapes = list(map(Shape, (x.shape for x in operands), rows))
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
    tensors = tensors if any(map(is_tensor, given)) else ()
    all_shapes = (*shapes, binding.shape)
    return Operation(program, operands, options, binding, all_shapes, tensors, not given)


@contextmanager
def _repairs_offered(shapes: Sequence[Shape] | None, options: Options) -> Iterator[None]:
    try:
        yield
    except TensorlabError as error:
        from tensorlab.notation.repair.diagnose import diagnose  # a call that works never needs it

        if all(isinstance(size, int) for shape in shapes or () for size in shape.sizes):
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


def _values(operand: Any) -> np.ndarray | RemoteArray:
    """To look at PyTorch's tensor loses no gradient, and bfloat16 is computed as float32."""
    if isinstance(operand, str):
        raise TensorlabError(f"An operand is an array, or a shape as in (2, 3), not {operand!r}.")
    if is_a(operand, "torch", "Tensor"):
        operand = operand.detach().float() if is_narrow_float(operand.dtype) else operand.detach()
    return as_operand(operand)


def _open_sizes(binding: Binding) -> dict[str, int]:
    """The sizes that no plain axis gives, which a call with the same operands must be told."""
    slots = (slot for slots in binding.matched.operands for slot in slots)
    plain = {slot.axis.index.plain for slot in slots}
    return {label: size for label, size in binding.sizes.items() if label not in plain}
