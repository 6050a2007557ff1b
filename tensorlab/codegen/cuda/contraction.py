"""The kernel for contractions: tiles of the operands in shared memory, and of the result in
registers. Operands are read where they lie, so a permuted one is never copied first."""

from tensorlab.codegen import loop_nests
from tensorlab.codegen.cuda.geometry import VECTOR, Contraction
from tensorlab.codegen.cuda.kernel_printer import (
    CudaPrinter,
    below,
    cell_dtype,
    names,
    plus,
    stored,
)
from tensorlab.codegen.cuda.operand import Operand, place_of
from tensorlab.codegen.statements import Update
from tensorlab.ir.dtypes import is_half
from tensorlab.ir.expression import Variable
from tensorlab.ir.nest import volume


def summary(plan: Contraction) -> str:
    rows, columns = plan.rows, plan.columns
    return (
        f"A matrix product with rows ({names(rows.loops)}), columns ({names(columns.loops)}) and "
        f"depth ({names(plan.depth)}). A block computes {rows.tile} × {columns.tile} cells from "
        f"tiles in shared memory, {plan.tile.depth} terms at a step, and a thread keeps "
        f"{rows.each} × {columns.each} of them."
    )


def write(plan: Contraction) -> str:
    code, rows, columns = CudaPrinter(plan, summary(plan)), plan.rows, plan.columns
    operands = [Operand(code, plan, side) for side in (rows, columns)]
    for operand in operands:
        operand.declare()
    code.array("totals", "local", rows.each * columns.each, plan.nest.result in plan.vectored)
    with code.scope():
        code.add(f"totals[{code.repeat('cell', rows.each * columns.each)}] = {code.zero}")
    code.add("")
    code.comment(
        "Which tile of the result is this block's, and which cells of it are this thread's."
    )
    code.add(f"rest, first_column = divmod32(block, {columns.tiles})")
    code.add(f"rest, first_row = divmod32(rest, {rows.tiles})")
    code.add(f"first_row, first_column = first_row * {rows.tile}, first_column * {columns.tile}")
    code.unravel("rest", plan.batch)
    code.add(f"down, across = divmod32(thread, {columns.threads})", "")
    with code.scope(f"for step in range({plan.steps + plan.ahead})"):
        (_step_ahead if plan.ahead else _step)(code, plan, operands)
    code.add("")
    _store_totals(code, plan)
    return str(code)


def _step(code: CudaPrinter, plan: Contraction, operands: list[Operand]) -> None:
    code.comment("The threads fetch a tile of each operand together, with zeros past its edges.")
    for operand in operands:
        operand.fetch()
    for operand in operands if plan.tile.tuned else ():
        operand.put()
    code.add("cuda.syncthreads()  # until all of both tiles is there")
    _multiply(code, plan, operands)
    if plan.steps > 1:
        code.add("cuda.syncthreads()  # until nobody needs these tiles any more")


def _step_ahead(code: CudaPrinter, plan: Contraction, operands: list[Operand]) -> None:
    with code.scope(f"if step < {plan.steps}"):
        code.comment("Ask for the next tiles.")
        for operand in operands:
            operand.fetch()
    with code.scope("if step > 0"):
        code.comment("While they travel, work on the last ones.")
        _multiply(code, plan, operands)
    with code.scope(f"if step < {plan.steps}"):
        code.comment("Put them in the half of shared memory that nobody is reading.")
        for operand in operands:
            operand.put()
    code.add("cuda.syncthreads()")


def _multiply(code: CudaPrinter, plan: Contraction, operands: list[Operand]) -> None:
    with code.scope(f"for depth in range({plan.tile.depth})"):
        for operand in operands:
            operand.read()
        with code.scope():
            y, x = code.repeat("y", plan.rows.each), code.repeat("x", plan.columns.each)
            term = f"left[{y}] {'&' if plan.nest.dtype.kind == 'b' else '*'} right[{x}]"
            total = Variable(f"totals[{plus((y, plan.columns.each), (x, 1))}]", plan.nest.dtype)
            code.emit([Update(total, Variable(term, total.dtype))])
        code.add("unroll()")


def _store_totals(code: CudaPrinter, plan: Contraction) -> None:
    nest, rows, columns = plan.nest, plan.rows, plan.columns
    at_once = VECTOR if nest.result in plan.vectored else 1
    result = nest.result.buffer
    if rounds := at_once > 1 and is_half(result.in_memory):
        code.array("rounded", "local", VECTOR, True, cell_dtype(result))
    y = code.repeat("y", rows.each)
    code.add(f"row = first_row + {place_of(y, 1, 'down', rows)}")
    code.unravel("row", rows.loops)
    x = code.repeat("x", columns.each // at_once)
    code.add(f"column = first_column + {place_of(x, at_once, 'across', columns)}")
    code.unravel("column", columns.loops)
    inside = below("row", volume(rows.loops), rows.tile)
    code.open_where(inside + below("column", volume(columns.loops), columns.tile), nest.kept)
    total = plus((y, columns.each), (x, at_once))
    if rounds:
        with code.scope(f"for part in range({VECTOR})"):
            value = f"totals[{plus((total, 1), ('part', 1))}]"
            code.add(f"rounded[part] = {stored(value, result)}")
        code.add(f"copy4({result.name}, {nest.result.axes[0]}, rounded, 0)")
    elif at_once > 1:
        code.add(f"copy4({result.name}, {nest.result.axes[0]}, totals, {total})")
    else:
        code.emit(loop_nests.store(nest, (Variable(f"totals[{total}]", nest.dtype),)))
