"""Compute a huge tensor again, where its readers cannot all share one kernel.

The scores of attention are needed in the forward pass, and again after the layers above it have
handed their gradient back. Making them twice takes less time than storing them, and no memory.
What is small, such as each row's largest score, is still made once.
"""

from dataclasses import replace

from tensorlab.ir.cost import bytes_of
from tensorlab.ir.expression import Access, Buffer
from tensorlab.ir.nest import Nest, reserve
from tensorlab.ir.program import Program
from tensorlab.transforms.fusion import FAR, Graph, Members
from tensorlab.transforms.inline import compared
from tensorlab.transforms.skipping import OFTEN

MAX_CHAIN = 16  # stages that are run again for one reader
MAX_TERMS = 256  # of one cell; with more, to store it is quicker
Repeat = tuple[int, dict[str, str]]  # the place of a stage, and the names that its buffers take


def recomputed(graph: Graph) -> Program:
    return repeated(graph.program, repeats(graph))


def repeats(graph: Graph) -> list[Repeat]:
    """Each reader that makes something small joins the one before it if they can share tiles, and
    otherwise gets the huge stages behind it anew."""
    stages = graph.program.stages
    huge, taken = _huge(graph), {buffer.name for buffer in graph.program.buffers}
    made: list[Repeat] = []
    together, names, used = set[int](), dict[str, str](), set[str]()
    for place, nest in enumerate(stages):
        if nest.result.buffer in huge:
            continue
        chain = sorted({n for read in nest.reads for n in huge.get(read.buffer, ())})
        if chain and not _can_join(graph, together := together | {*chain, place}):
            together, names = {*chain, place}, {}
        fresh = [n for n in chain if stages[n].result.buffer.name not in names]
        for old in dict.fromkeys(stages[n].result.buffer.name for n in fresh):
            names[old] = reserve(f"{old}_again", taken) if old in used else old
            used.add(old)
        made += ((n, dict(names)) for n in (*fresh, place))
    return made


def repeated(program: Program, made: list[Repeat]) -> Program:
    return replace(program, stages=tuple(_renamed(program.stages[n], names) for n, names in made))


def _renamed(nest: Nest, names: dict[str, str]) -> Nest:
    new = {x: replace(x, name=names[x.name]) for x in nest.buffers if x.name in names}
    return nest.map_accesses(lambda x: Access(new[x.buffer], x.axes) if x.buffer in new else x)


def _huge(graph: Graph) -> dict[Buffer, set[int]]:
    """Each tensor that dwarfs the operands and the results, with the huge stages that make it."""
    program, chains = graph.program, dict[Buffer, set[int]]()
    least = max(FAR, OFTEN * max(map(bytes_of, (*program.inputs, *program.results))))
    exact = compared(program)
    for buffer in (x for x in program.buffers if bytes_of(x) > least and x.name not in exact):
        writers = {n: program.stages[n] for n in graph.writers[buffer]}
        reads = (read.buffer for nest in writers.values() for read in nest.reads)
        chain = set(writers).union(*(chains.get(read, ()) for read in reads))
        if len(chain) <= MAX_CHAIN and all(
            x.terms <= MAX_TERMS * buffer.size for x in writers.values()
        ):
            chains[buffer] = chain
    return chains


def _can_join(graph: Graph, places: set[int]) -> bool:
    _, among, _ = graph.around([Members([n]) for n in places], graph.order)
    return graph.has_small_tiles(Members().union(*among))
