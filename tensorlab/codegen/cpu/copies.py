"""Copy an operand into the layout that suits its loops, where it is read often enough to pay.

Strips use vectors only along a loop in which every read moves one cell or none. If an operand lies
across that loop, a transposed copy costs one pass, and every later pass is several times faster.
"""

from collections.abc import Collection

from tensorlab.codegen.convert import OFTEN
from tensorlab.codegen.cpu.strips import choose_strips
from tensorlab.codegen.flat import stride, tidied
from tensorlab.ir.expression import Access
from tensorlab.ir.nest import Loop, Nest, flat_cell, reserve, volume

PAYS_FROM = 500_000  # cycles; a copy is one more kernel to compile
IN_ORDER_PAYS_FROM = 20_000  # such a sum is compiled only because it is repeated
COPY_CYCLES = 2  # for each cell


def with_copies(nest: Nest, taken: Collection[str]) -> list[Nest]:
    """Any copies that pay, and then the nest that reads them."""
    pays_from = IN_ORDER_PAYS_FROM if nest.reducer.ordered and nest.dtype.kind == "f" else PAYS_FROM
    if nest.guards or (cycles := choose_strips(nest).cycles) < pays_from:
        return [nest]
    ways = (_along(nest, line, taken) for line in reversed(nest.loops))
    return min((way for way in ways if way and cost(way) < cycles / 2), key=cost, default=[nest])


def cost(nests: list[Nest]) -> float:
    """In cycles, of what `with_copies` gives."""
    return choose_strips(nests[-1]).cycles + COPY_CYCLES * sum(x.terms for x in nests[:-1])


def _along(nest: Nest, line: Loop, taken: Collection[str]) -> list[Nest] | None:
    """With every read in sequence along `line`. None if a copy cannot be made, or cannot pay."""
    copies: dict[Access, Nest] = {}
    names = set(taken)
    for read in dict.fromkeys(read for read in nest.reads if stride(read, line) > 1):
        loops = (*(x for x in nest.loops if x.label in read.labels and x != line), line)
        if read.buffer in nest.tables or len(loops) < len(read.labels):  # it is looked up
            return None
        if volume(loops) > min(max(nest.terms // OFTEN, volume(nest.kept) // 3), read.buffer.size):
            return None
        name = reserve(f"{read.buffer.name}_along_{line.label}", names)
        copies[read] = Nest(loops, flat_cell(name, loops, read.buffer.dtype), read)
    reading = nest.map_accesses(lambda old: copies[old].result if old in copies else old)
    return [*map(tidied, copies.values()), tidied(reading)]
