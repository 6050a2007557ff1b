"""An Operation: one call, understood but not yet run. It is explained, or makes a Plan."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import DTypeLike

from tensorlab.call.lifted import Lifting
from tensorlab.call.options import Options
from tensorlab.call.plan import Plan
from tensorlab.call.stand_ins import MADE_UP, Example, Origin
from tensorlab.codegen.cpu.schedules import in_groups
from tensorlab.codegen.job import Job, Stored
from tensorlab.common.errors import TensorlabError
from tensorlab.common.phrases import few
from tensorlab.ir.cost import Cost, cost
from tensorlab.ir.dtypes import gives_bfloat16
from tensorlab.ir.expression import Buffer
from tensorlab.ir.layout import in_box
from tensorlab.ir.nest import Nest, copying, fresh
from tensorlab.ir.program import Program
from tensorlab.ir.regions import Box
from tensorlab.notation.bind import Binding
from tensorlab.notation.program.listing import Listing
from tensorlab.notation.program.printing import printed
from tensorlab.notation.spec import Rows, Shape, Spelling
from tensorlab.notation.spell import Factor, Spelled, spell_somehow
from tensorlab.runtime.arrays import RemoteArray, stored
from tensorlab.runtime.capacity import shortage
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
    spelling: Spelling | Literal["program"] = "letters"  # for a derived program, if that can say it
    typed: Listing | None = None  # the lines, if a program was typed in place of a spec
    lifted: Lifting | None = None  # if the lines were made from array code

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
        lone = not (self.typed or others)
        if lone and self.spelling != "program" and (spelled := spell_somehow(nest, self.spelling)):
            return spelled
        if self.listing is None:
            return None
        given = tuple(Factor(buffer, False) for buffer in self.listing.inputs)
        return Spelled(self.listing.text, "program", given, {})

    @cached_property
    def listing(self) -> Listing | None:
        """The program as lines of index notation, if that can say it."""
        return self.typed or printed(self.program)

    @cached_property
    def cost(self) -> Cost:
        return self.cost_in({})

    def cost_in(self, names: Mapping[str, str]) -> Cost:
        """With these names for the sizes of some labels. It has a line for each of the listing."""
        lines = ((line.name, line.stages) for line in (self.listing.lines if self.listing else ()))
        return cost(self.plan.steps, self.program, lines, names)

    @cached_property
    def stored(self) -> tuple[Stored, ...]:
        return tuple(x.stored if isinstance(x, Example) else stored(x) for x in self.operands)

    @cached_property
    def plan(self) -> Plan:
        """As in NumPy, one operand that is only rearranged gives a view by default."""
        options = self.options
        as_given = options.backend == "auto" and options.order == "K" and options.dtype is None
        plan = Plan(self.program, options, as_given and only_rearranges(self.program), self.binding)
        return replace(plan, in_bfloat16=1) if self._gives_bfloat16() else plan

    def _gives_bfloat16(self) -> bool:
        """Positions, masks and a program's lone numbers have no say. A stage is never rounded."""
        pairs = zip(self.program.inputs, self.operands, strict=True)
        numbers = [x for buffer, x in pairs if buffer.dtype.kind in "fc"]
        strong = (self.typed and [x for x in numbers if x.shape]) or numbers
        whole = (
            bool(self.binding or self.typed or self.options.dtype)
            and self.program.result.dtype.kind == "f"
        )
        return whole and gives_bfloat16([x.dtype for x in strong], self.options.dtype)

    @cached_property
    def job(self) -> Job:
        """What a backend runs: the program in pairwise steps, on these layouts."""
        return self.plan.job(self.stored)

    @property
    def view(self) -> bool:
        """Whether `tl.einsum` gives a view of the operand."""
        return any(not x.on_gpu and self.plan.view(x) is not None for x in self.stored[:1])

    def arrays(self) -> list[np.ndarray | RemoteArray]:
        """The operands, with values for those that were only shapes."""
        pairs = zip(self.program.inputs, self.operands, strict=True)
        made_up = [buffer for buffer, x in pairs if isinstance(x, Example)]
        if made_up and shortage(self.job.program, made_up):
            job, groups = in_groups(self.job)  # the backend that does not fuse refuses for itself
            if message := shortage(job.program, made_up, [group.buffers for group in groups]):
                raise TensorlabError(message)
        return [np.asarray(x) if isinstance(x, Example) else x for x in self.operands]

    def with_options(self, **changes: object) -> Operation:
        """The same operation, run differently: for `optimize`, `order`, `backend` and `fuse`."""
        return replace(self, options=Options.of(self.options.changed() | changes))

    def line(self, which: str | int) -> Operation:
        """The line at this place in the listing, or all those that write a tensor of this name."""
        lines = self.listing.lines if self.listing else ()
        chosen = [line for line in lines if line.name == which]
        if isinstance(which, int | np.integer) and -len(lines) <= which < len(lines):
            chosen = [lines[which]]
        places = [n for line in chosen if line.buffer == chosen[-1].buffer for n in line.stages]
        if not places:
            names = few(dict.fromkeys(line.name for line in lines))
            raise TensorlabError(f"There is no line {which!r} to open. The lines write {names}.")
        return self.part(places)

    def part(self, places: Sequence[int]) -> Operation:
        """Some stages on their own. What they read of others is computed when it is looked at.

        If they update a buffer, they start from a copy of what the buffer held.
        """
        program, chosen = self.program, {n % len(self.program.stages) for n in places}
        stages = [program.stages[n] for n in sorted(chosen)]
        before = tuple(x for n, x in enumerate(program.stages[: max(chosen)]) if n not in chosen)
        written, made = {nest.result.buffer for nest in stages}, stages[-1].result.buffer
        sources = {x: x for nest in stages for x in nest.buffers if x not in written}
        if any(earlier.result.buffer == made for earlier in before):
            old = replace(made, name=fresh(f"{made.name}_old", [x.name for x in program.buffers]))
            sources, stages = {old: made} | sources, [copying(old, made), *stages]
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
            self.options.for_derived(),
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
    values: np.ndarray | None = None  # if a picture has worked them all out already

    @property
    def origin(self) -> Origin:
        """It is as real as the least real of the values that it is computed from."""
        given = (x.origin for x in self.operation.operands if isinstance(x, Example))
        source = max(given, key=lambda origin: origin.values, default=Origin())
        return source._replace(strides=source.strides if source.values == MADE_UP else "")

    def window(self, ranges: Box) -> np.ndarray:
        return in_box(np.asarray(self), ranges)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.operation.plan.run(self.operation.arrays()), dtype, "C")
