"""Two ways to cut a nest's loops that change no result, used to share work among threads."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tensorlab.ir.dtypes import POSITION
from tensorlab.ir.expression import Access, Buffer
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Guard, Loop, Nest, flat_cell, fresh, volume
from tensorlab.ir.reducer import EXTREMES, Reducer

MOST_TRIED = 10_000  # lengths, in search of one that divides a loop evenly


def ceil_div(size: int, piece: int) -> int:
    return -(-size // piece)


def cut(
    nest: Nest, loop: Loop, piece: int, names: tuple[str, str] | None = None
) -> tuple[Nest, Loop, Loop]:
    """Replace a loop by an outer one over pieces and an inner one within a piece."""
    taken = {*nest.sizes, *(buffer.name for buffer in nest.buffers)}
    names = names or (f"{loop.label}_outer", f"{loop.label}_inner")
    outer = Loop(fresh(names[0], taken), ceil_div(loop.size, piece))
    inner = Loop(fresh(names[1], taken), piece)
    value = Index(((outer.label, piece), (inner.label, 1)))
    nest = nest.substitute({loop.label: value})
    loops = (new for old in nest.loops for new in ((outer, inner) if old == loop else (old,)))
    ragged = (Guard(value, loop.size),) if loop.size % piece else ()
    return replace(nest, loops=tuple(loops), guards=nest.guards + ragged), outer, inner


def split_sum(nest: Nest, parts: int, name: str, dtype: np.dtype) -> list[Nest]:
    """Reduce about `parts` pieces of each cell separately into a flat buffer, then reduce those."""
    return split_into(nest, pieces_for(nest, parts), name, dtype)


def pieces_for(nest: Nest, parts: int, round_to: int = 1) -> dict[Loop, int]:
    """The outermost summed loops choose the piece. For each, how many values one piece takes.

    One that must be cut is cut at a multiple of `round_to`. Terms that keep their order stay in
    one piece.
    """
    pieces: dict[Loop, int] = {}
    for loop in () if nest.reducer.ordered else nest.summed:
        piece = ceil_div(loop.size, ceil_div(parts, volume(list(pieces))))
        piece = ceil_div(piece, round_to) * round_to if loop == nest.summed[-1] else piece
        if piece >= loop.size:
            break
        near = range(piece, piece // 2, -1)[:MOST_TRIED]
        pieces[loop] = next((n for n in near if loop.size % n == n % round_to == 0), piece)
        if piece > 1:
            break
    return pieces


def split_into(nest: Nest, pieces: Mapping[Loop, int], name: str, dtype: np.dtype) -> list[Nest]:
    choosing: list[Loop] = []
    for loop, piece in pieces.items():
        if piece > 1:
            nest, loop, _ = cut(nest, loop, piece)
        choosing.append(loop)
    if not choosing:
        return [nest]
    partial = flat_cell(name, (*choosing, *nest.kept), dtype)
    first = replace(nest, result=partial, accumulate=False, reducer=nest.reducer.unfinished)
    last = replace(nest, loops=(*nest.kept, *choosing), body=partial, guards=nest.cell_guards)
    plain = replace(last, reducer=Reducer(finish=nest.reducer.finish)).without_idle_lookups()
    last = replace(last, lookups=plain.lookups)
    if nest.reducer.position is None:
        return [first, last]
    # A nest has one result, so each piece finds its best term in one nest, and where in another.
    winners = Access(Buffer(f"{name}_at", partial.buffer.shape, POSITION), partial.axes)
    return [
        replace(first, reducer=Reducer(EXTREMES[nest.reducer.name])),
        replace(first, result=winners),
        replace(last, reducer=replace(nest.reducer, position=winners)),
    ]
