"""The kernel in which each thread computes whole cells."""

from tensorlab.codegen.cuda.plans import Cells
from tensorlab.codegen.cuda.writer import Writer, below, names, plus
from tensorlab.codegen.source import MAX_NESTED_LOOPS, PendingGuards, fold_into, store
from tensorlab.common.errors import count
from tensorlab.ir.nest import volume


def summary(plan: Cells) -> str:
    text = f"Each thread computes {count(plan.each, 'cell')} of the result."
    return f"{text} Neighbouring threads differ in {names(plan.cells[:1])}." if plan.cells else text


def write(plan: Cells) -> str:
    code, nest, cells = Writer(plan, summary(plan)), plan.nest, volume(plan.cells)
    per_block = plan.threads * plan.each
    on_cells = code.conditions(PendingGuards(nest).after(plan.cells))
    in_range = below("cell", cells, per_block)
    if plan.each == 1:
        code.add(f"cell = block * {per_block} + thread")
        code.unravel("cell", plan.cells)
        code.open_if(in_range + on_cells)
        store(code, nest, code.cell(nest.result), _total(code, plan))
        return str(code)

    cell = plus(("block", per_block), ("turn", plan.threads), ("thread", 1))
    code.comment("All loads come before any store, so that they wait for memory together.")
    code.array(
        "totals",
        "local",
        plan.each,
        dtype=next(iter(nest.reducer.start(nest.dtype).values())).dtype,
    )
    with code.scope(f"for turn in range({plan.each})"):
        code.unravel(f"min({cell}, {cells - 1})" if in_range else cell, plan.cells)
        code.open_if(on_cells)
        code.add(f"totals[turn] = {_total(code, plan)}")
    code.open(f"for turn in range({plan.each})")
    code.add(f"cell = {cell}")
    code.unravel("cell", plan.cells)
    code.open_if(in_range + on_cells)
    store(code, nest, code.cell(nest.result), "totals[turn]")
    return str(code)


def _total(code: Writer, plan: Cells) -> str:
    """Write the loops over one cell's terms, and return what then holds its value."""
    nest, guards = plan.nest, PendingGuards(plan.nest)
    if not nest.summed:
        return code.value(nest.body)
    guards.after(plan.cells)
    state = code.start_state()
    with code.scope():
        if joined := nest.summed[:-MAX_NESTED_LOOPS]:
            code.open(f"for item in range({volume(joined)})")
            code.unravel("item", joined[::-1])
            code.open_if(code.conditions(guards.after(joined)))
        for loop in nest.summed[-MAX_NESTED_LOOPS:]:
            code.open(f"for {loop.label} in range({loop.size})")
            code.open_if(code.conditions(guards.after([loop])))
        fold_into(code, nest, state, code.value)
    return code.value(nest.reducer.unfinished.value(state))
