"""Give each cell of the result one writer, where index arithmetic gives it several.

In `C[i + k] += A[i] * B[k]`, many points write to one cell, and threads would race. The same sum
is `C[p] = sum over k of A[p - k] * B[k]`, wherever `p - k` is in range: one writer per cell.
"""

import math
from dataclasses import replace

from tensorlab.ir.expression import Access
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Guard, Loop, Nest, edges, fresh, needed


def gather(nest: Nest) -> Nest:
    """An equal nest in which each result cell belongs to one point of the kept loops.

    A scatter is left as it is: only its table knows which points share a cell.
    """
    if nest.one_to_one or nest.scatters or nest.terms == 0:
        return nest
    if nest.reducer.ordered:
        return _gather_in_order(nest)
    while not nest.one_to_one:
        known = nest.determined
        axis = next(n for n, axis in enumerate(nest.result.axes) if set(axis.labels) - known)
        nest = _gather_axis(nest, axis)
    guards = needed((*edges(nest.result), *nest.guards), nest.sizes)
    return replace(nest.cell_by_cell(), guards=guards)


def _gather_in_order(nest: Nest) -> Nest:
    """Solving for a label could reverse the terms, so each cell tests all of them in turn."""
    axes, loops, guards = list(nest.result.axes), list(nest.loops), list(nest.guards)
    for axis, index in enumerate(nest.result.axes):
        if not nest.determined.issuperset(index.labels):
            loops.append(Loop(fresh("p", dict(loops)), nest.result.buffer.shape[axis]))
            axes[axis] = Index.of(loops[-1].label)
            guards.append(Guard(index - axes[axis], 1))
    result = Access(nest.result.buffer, tuple(axes))
    return replace(nest, loops=tuple(loops), result=result, guards=tuple(guards)).cell_by_cell()


def _gather_axis(nest: Nest, axis: int) -> Nest:
    """Loop over the positions of one result axis, and solve for the longest label in it."""
    index, sizes = nest.result.axes[axis], nest.sizes
    overlapping = Index(tuple(term for term in index.terms if term[0] not in nest.determined))
    longest, step = max(overlapping.terms, key=lambda term: sizes[term[0]])
    unit = math.gcd(*(times for _, times in overlapping.terms)) * (1 if step > 0 else -1)
    stride = step // unit
    rest = Index(tuple((name, n // unit) for name, n in overlapping.terms if name != longest))
    low, high = rest.bounds(sizes)
    rest, jumps = rest - low, (high - low) // stride + 1

    # The position is stride*longest + rest. Write it as stride*p + phase, with phase < stride:
    # then rest = stride*jump + phase for some jump, and longest = p - jump.
    p, phase, jump = (fresh(name, sizes) for name in ("p", "phase", "jump"))
    loops = [Loop(p, sizes[longest] + jumps - 1)]
    guards = []
    if stride == 1:
        position, solved = Index.of(p), {longest: Index.of(p) - rest}
    else:
        loops += [Loop(phase, stride), Loop(jump, jumps)]
        position = Index(((p, stride), (phase, 1)))
        solved = {longest: Index.of(p) - Index.of(jump)}
        zero = rest - Index(((jump, stride), (phase, 1)))
        if single := next((label for label, times in rest.terms if times == 1), None):
            solved[single] = Index.of(single) - zero
        else:
            guards.append(Guard(zero, 1))
    guards += [Guard(value, sizes[label]) for label, value in solved.items()]

    nest = nest.substitute(solved)
    axes = list(nest.result.axes)
    axes[axis] = index - overlapping + (position + low) * unit
    return replace(
        nest,
        loops=(*(loop for loop in nest.loops if loop.label not in solved), *loops),
        result=Access(nest.result.buffer, tuple(axes)),
        guards=(*nest.guards, *guards),
    )
