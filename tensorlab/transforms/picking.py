"""Pick one cell from each row by a mask, and not by a look-up, so that the row can come in chunks.

A cross entropy reads `Z[n, y[n]]`, which may lie in any chunk of Z's row. It is also the one term
along `v` for which `v == y[n]`. That takes a test for each cell of Z, and needs no stored Z.
"""

from collections.abc import Iterator
from dataclasses import replace

from tensorlab.ir.expression import Access, Buffer, Const, Expr, dtype_of, op, substituted
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Loop, Nest, fresh, own_cell, reserve, volume
from tensorlab.ir.program import Program
from tensorlab.ir.reducer import SUM, Reducer, neutral


def with_masks_for_picks(program: Program) -> Program:
    taken, written = {buffer.name for buffer in program.buffers}, set[Buffer]()
    stages: list[Nest] = []
    for nest in program.stages:
        masked = nest.lookups and nest.terms and not nest.guards
        stages += _masked(nest, written, taken) if masked else [nest]
        written.add(nest.result.buffer)
    return replace(program, stages=tuple(stages))


def _masked(nest: Nest, written: set[Buffer], taken: set[str]) -> Iterator[Nest]:
    for read in dict.fromkeys(x for x in nest.reads if x.buffer in written - {*nest.tables}):
        if row := _row(nest, read, neutral("max", dtype_of(read))):
            kept = row.loops[:-1]
            cell = own_cell(reserve(f"{read.buffer.name}_picked", taken), kept, dtype_of(read))
            picking = replace(row, result=cell, reducer=Reducer("max"), accumulate=False)
            yield picking.without_idle_lookups()
            nest = replace(nest, body=substituted(nest.body, {read: cell})).without_idle_lookups()
    adds = nest.accumulate and nest.reducer.name == "sum" and not nest.reducer.rounds
    if adds:
        row = _row(nest, nest.result, Const(0, nest.dtype), nest.body)
        if row and row.loops[:-1] == nest.loops:
            nest = replace(row, reducer=SUM, accumulate=nest.result.buffer in written)
    yield nest


def _row(nest: Nest, cell: Access, nothing: Expr, value: Expr | None = None) -> Nest | None:
    """If each row of the buffer is picked from once: a nest over all of its cells, whose body is
    the value, or else the cell itself, where the look-up points."""
    labels = nest.behind(cell.labels)
    loops = tuple(loop for loop in nest.loops if loop.label in labels)
    for label, _, size in (x for x in nest.lookups if Index.of(x.label) in cell.axes):
        along = Loop(fresh(f"{label}_any", nest.sizes), size)
        whole = Access(
            cell.buffer, tuple(x.substitute({label: Index.of(along.label)}) for x in cell.axes)
        )
        here = op("equal", Index.of(along.label), Index.of(label))
        body = op("where", here, value or whole, nothing)
        row = replace(nest, loops=(*loops, along), result=whole, body=body)
        if volume(row.loops) == cell.buffer.size and row.covers_result:
            return row
    return None
