"""The kernel in which several threads share the terms of each cell."""

from tensorlab.codegen.cuda.plans import Reduction
from tensorlab.codegen.cuda.writer import Writer, below, names
from tensorlab.codegen.source import PendingGuards, combine_into, fold_into, store
from tensorlab.ir.expression import Variable
from tensorlab.ir.nest import volume


def summary(plan: Reduction) -> str:
    along = plan.terms if plan.lanes_adjacent or not plan.cells else plan.cells
    return (
        f"{plan.lanes} threads share the terms of each cell, and combine their totals in shared "
        f"memory. Neighbouring threads differ in {names(along[:1])}."
    )


def write(plan: Reduction) -> str:
    code, nest, guards = Writer(plan, summary(plan)), plan.nest, PendingGuards(plan.nest)
    parts = nest.reducer.start(nest.dtype)
    shares = {"shares" if len(parts) == 1 else f"{x}_shares": y.dtype for x, y in parts.items()}
    for name, dtype in shares.items():
        code.array(name, "shared", plan.threads, dtype=dtype)
    if plan.lanes_adjacent:
        code.add(f"place, lane = divmod32(thread, {plan.lanes})")
    else:
        code.add(f"lane, place = divmod32(thread, {plan.width})")
    code.add(f"cell = block * {plan.width} + place")
    code.unravel("cell", plan.cells)
    real = below("cell", volume(plan.cells), plan.width) + code.conditions(guards.after(plan.cells))
    state = code.start_state()
    publish = [f"{name}[thread] = {part}" for name, part in zip(shares, state, strict=True)]
    with code.scope():
        code.open_if(real)
        code.open(f"for turn in range({plan.terms_per_total})")
        code.add(f"item = turn * {plan.lanes} + lane")
        code.unravel("item", plan.terms)
        in_range = below("item", volume(plan.terms), plan.lanes)
        code.open_if(in_range + code.conditions(guards.after(plan.terms)))
        fold_into(code, nest, state, code.value)

    code.comment("Each round, the lower half of the lanes takes in the upper half's totals.")
    code.add(*publish)
    with code.scope(f"for step in range({plan.lanes.bit_length() - 1})"):
        code.add("cuda.syncthreads()", f"half = {plan.lanes // 2} >> step")
        code.open("if lane < half")
        distance = "half" if plan.lanes_adjacent else f"half * {plan.width}"
        theirs = (Variable(f"{x}[thread + {distance}]", dtype) for x, dtype in shares.items())
        combine_into(code, nest, state, tuple(theirs), code.value)
        code.add(*publish)
    code.open_if(["lane == 0", *real])
    store(code, nest, code.cell(nest.result), code.value(nest.reducer.unfinished.value(state)))
    return str(code)
