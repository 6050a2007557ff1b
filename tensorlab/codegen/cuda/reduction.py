"""The kernel in which several threads share the terms of each cell."""

import numpy as np

from tensorlab.codegen import loop_nests
from tensorlab.codegen.cuda.geometry import Reduction
from tensorlab.codegen.cuda.kernel_printer import CudaPrinter, below, names
from tensorlab.codegen.cuda.streaming import THREADS
from tensorlab.codegen.statements import Assign, If
from tensorlab.ir.expression import Variable
from tensorlab.ir.nest import volume


def summary(plan: Reduction) -> str:
    along = plan.terms if plan.lanes_adjacent or not plan.cells else plan.cells
    return (
        f"{plan.lanes} threads share the terms of each cell, and combine their totals in shared "
        f"memory. Neighbouring threads differ in {names(along[:1])}."
    )


def write(plan: Reduction) -> str:
    code, nest = CudaPrinter(plan, summary(plan)), plan.nest
    state = loop_nests.state_in(nest, nest.dtype)
    shares = "shares" if nest.reducer.scalar else "{}_shares"
    for part in loop_nests.state_in(nest, nest.dtype, shares):
        code.array(part.text, "shared", THREADS, dtype=part.dtype)
    if plan.lanes_adjacent:
        code.add(f"place, lane = divmod32(thread, {plan.lanes})")
    else:
        code.add(f"lane, place = divmod32(thread, {plan.width})")
    code.add(f"cell = block * {plan.width} + place")
    code.unravel("cell", plan.cells)
    real = below("cell", volume(plan.cells), plan.width)
    code.emit(loop_nests.start(nest, state))
    with code.scope():
        code.open_under([If(real, loop_nests.at_point(nest, plan.cells, []))])
        code.open(f"for turn in range({plan.terms_per_total})")
        code.add(f"item = turn * {plan.lanes} + lane")
        code.unravel("item", plan.terms)
        term = loop_nests.further(nest, plan.cells, plan.terms, loop_nests.fold(nest, state))
        code.emit([If(below("item", volume(plan.terms), plan.lanes), term)])

    code.comment("Each round, the lower half of the lanes takes in the upper half's totals.")
    distance = "half" if plan.lanes_adjacent else f"half * {plan.width}"
    ours, theirs = (
        loop_nests.state_in(nest, nest.dtype, f"{shares}[{place}]")
        for place in ("thread", f"thread + {distance}")
    )
    code.emit(list(map(Assign, ours, state)))
    with code.scope(f"for step in range({plan.lanes.bit_length() - 1})"):
        code.add("cuda.syncthreads()", f"half = {plan.lanes // 2} >> step")
        code.open("if lane < half")
        code.emit([*loop_nests.combine(nest, state, theirs), *map(Assign, ours, state)])
    first_lane = Variable("lane == 0", np.dtype(bool))
    storing = loop_nests.at_point(nest, plan.cells, loop_nests.store(nest, state))
    code.emit([If((first_lane, *real), storing)])
    return str(code)
