"""The kernel in which each thread computes whole cells."""

from tensorlab.codegen import loop_nests
from tensorlab.codegen.cuda.geometry import Cells
from tensorlab.codegen.cuda.kernel_printer import CudaPrinter, below, names, plus
from tensorlab.codegen.statements import Assign, If
from tensorlab.common.errors import count
from tensorlab.ir.nest import volume


def summary(plan: Cells) -> str:
    text = f"Each thread computes {count(plan.each, 'cell')} of the result."
    return f"{text} Neighbouring threads differ in {names(plan.cells[:1])}." if plan.cells else text


def write(plan: Cells) -> str:
    code, nest, cells = CudaPrinter(plan, summary(plan)), plan.nest, volume(plan.cells)
    per_block = plan.threads * plan.each
    in_range = below("cell", cells, per_block)
    if plan.each == 1:
        code.add(f"cell = block * {per_block} + thread")
        code.unravel("cell", plan.cells)
        work = loop_nests.at_point(nest, nest.kept, loop_nests.one_cell(nest, nest.dtype))
        code.emit([If(in_range, work)])
        return str(code)

    cell = plus(("block", per_block), ("turn", plan.threads), ("thread", 1))
    code.comment("All loads come before any store, so that they wait for memory together.")
    for part in loop_nests.state_in(nest, nest.dtype, "{}s"):
        code.array(part.text, "local", plan.each, dtype=part.dtype)
    waiting = loop_nests.state_in(nest, nest.dtype, "{}s[turn]")
    with code.scope(f"for turn in range({plan.each})"):
        code.unravel(f"min({cell}, {cells - 1})" if in_range else cell, plan.cells)
        work, state = loop_nests.reduce_terms(nest, nest.dtype)
        code.emit(loop_nests.at_point(nest, nest.kept, [*work, *map(Assign, waiting, state)]))
    code.open(f"for turn in range({plan.each})")
    code.add(f"cell = {cell}")
    code.unravel("cell", plan.cells)
    code.emit([If(in_range, loop_nests.at_point(nest, nest.kept, loop_nests.store(nest, waiting)))])
    return str(code)
