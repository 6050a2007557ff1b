"""A fixed-point contraction as an Operation, which every view of an einsum can show."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tensorlab.call.operation import Operation
from tensorlab.call.options import Options
from tensorlab.common.errors import TensorlabError, listing
from tensorlab.explain.titles import title
from tensorlab.fixed.arithmetic import INT, FixedCall, added, constant, finished
from tensorlab.ir.expression import Access, Buffer, Expr, Total
from tensorlab.ir.index import Index
from tensorlab.ir.layout import Layout
from tensorlab.ir.nest import Loop, Nest, edges, fresh, needed, volume
from tensorlab.ir.program import Program
from tensorlab.ir.reducer import Reducer
from tensorlab.notation.names import rename
from tensorlab.notation.spec import Shape
from tensorlab.transforms.tiling import cut


def operation_of_call(call: FixedCall, names: Sequence[str] = ()) -> Operation:
    """One nest, with the rounding as its finishing step. Adding into an array is a second."""
    binding = replace(call.sum.binding, spec=rename(call.sum.binding.spec, names))
    program, operands = call.sum.summing.program(binding), call.operands
    nest, inputs = call.sum.summing.totals(program.stages[0]), program.inputs
    taken = {*nest.sizes, *(buffer.name for buffer in program.buffers)}

    def beside(cell: Access, name: str) -> Access:
        return replace(cell, buffer=replace(cell.buffer, name=fresh(name, taken)))

    def finish(total: Expr, cell: Access) -> Expr:
        position = Layout.dense(cell.buffer.shape).address(cell.axes)
        drop, seed = constant(call.drop), constant(call.seed)
        return finished(total, call.result, call.rounding, drop, seed, position)

    loops, cell = _each_cell(nest, taken)
    if nest.one_to_one:
        nests = [
            replace(nest, reducer=replace(nest.reducer, finish=finish(Total(INT), nest.result)))
        ]
    else:  # terms land here and there, so no total is whole until the end
        nests = [replace(nest, result=beside(nest.result, "totals"))]
        nests.append(
            Nest(loops, cell, beside(cell, "totals"), Reducer(finish=finish(Total(INT), cell)))
        )
    if call.added_to is not None:
        old, new = beside(cell, "old"), beside(cell, "new")
        nests[-1] = replace(nests[-1], result=beside(nests[-1].result, "new"))
        nests.append(Nest(loops, cell, added(old, call.added_to, new, call.result)))
        inputs, operands = (*inputs, old.buffer), (*operands, call.old)

    whole, options = Program(inputs, tuple(nests)), Options(backend=call.sum.plan.options.backend)
    shapes = tuple(Shape(buffer.shape) for buffer in (*inputs, whole.result))
    if len(nests) == 1:
        return Operation(whole, operands, options, binding, shapes)
    name = title(Operation(program, call.operands, options, binding, shapes))
    return Operation(whole, operands, options, None, shapes, name=name or "Contraction")


def _each_cell(nest: Nest, taken: set[str]) -> tuple[tuple[Loop, ...], Access]:
    """Loops over the whole result, under the nest's own labels if they can do that."""
    if nest.covers_result:
        return nest.kept, nest.result
    result: Buffer = nest.result.buffer
    loops = tuple(Loop(fresh(f"n{axis}", taken), n) for axis, n in enumerate(result.shape))
    return loops, Access(result, tuple(Index.of(loop.label) for loop in loops))


@dataclass(frozen=True)
class Lanes:
    """The innermost loop as multipliers side by side, each of which takes one term a cycle."""

    count: int
    label: str
    summed: bool  # the lanes share one total, and do not each have their own
    cycles: int
    terms: int

    @property
    def busy(self) -> float:
        return self.terms / (self.cycles * self.count) if self.cycles else 0

    @property
    def words(self) -> str:
        totals = "all add into one total" if self.summed else "each has a total of its own"
        return (
            f"{self.count} lanes run along {self.label}, and {totals}. At one term a lane, "
            f"{self.terms:,} terms take {self.cycles:,} cycles, and {self.busy:.0%} of the lanes' "
            "turns do work."
        )


def in_lanes(operation: Operation, count: int, label: str | None) -> tuple[Operation, Lanes]:
    """With one loop cut into pieces of `count`, and the loop within a piece innermost.

    By default it is the last axis of the first operand, or of the result where
    nothing is summed, because memory delivers those cells together.
    """
    nest, *later = operation.program.stages
    if label is None:
        along = nest.reads[0] if nest.summed else nest.result
        label = (along.labels or tuple(nest.sizes) or ("",))[-1]
    if label not in nest.sizes:
        raise TensorlabError(f"Lanes run along an index, and these are: {listing(nest.sizes)}.")
    loop = Loop(label, nest.sizes[label])
    pieces, _, lane = cut(nest, loop, count, ("group", "lane"))
    if nest.one_to_one and not pieces.one_to_one:
        raise TensorlabError(
            f"{label} shares an axis of the result, so the lanes must divide its size, {loop.size}."
        )
    # Idle lanes can reach past the end of any axis that the label is part of.
    guards = needed((*pieces.guards, *edges(*pieces.reads, pieces.result)), pieces.sizes)
    loops = (*(x for x in pieces.loops if x != lane), lane)
    ordered = replace(pieces, loops=loops, guards=guards)
    check_order(pieces, ordered)
    lanes = Lanes(count, label, loop in nest.summed, volume(ordered.loops[:-1]), nest.terms)
    program = replace(operation.program, stages=(ordered, *later))
    name = f"{title(operation) or 'Contraction'} in {count} lanes"
    options = replace(operation.options, optimize=False)
    scheduled = Operation(program, operation.operands, options, None, operation.shapes)
    return replace(scheduled, name=name), lanes


def check_order(old: Nest, new: Nest) -> None:
    def order(nest: Nest) -> list[Loop]:
        return [loop for loop in nest.loops if loop.label not in nest.determined]

    if old.reducer.narrow and order(old) != order(new):
        raise TensorlabError(
            "The accumulator rounds after every term, so another order of the terms would give "
            "another answer. Move only the loops that choose a cell."
        )
