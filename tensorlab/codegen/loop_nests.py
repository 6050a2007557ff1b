"""From a nest's loops, guards, look-ups and reducer to statements, for every backend.

A backend decides which loops its threads take. It then asks here for what one thread does with
the rest, and says in `outer` which loops have their values already.
"""

from collections.abc import Sequence

import numpy as np

from tensorlab.codegen.statements import Assign, Block, For, If, Place, Update
from tensorlab.ir.expression import Expr, Op, Variable, labels_of
from tensorlab.ir.nest import Guard, Lookup, Loop, Nest
from tensorlab.ir.reducer import State, neutral

MAX_NESTED_LOOPS = 8  # of cells, and as many of terms: Python allows 20 nested blocks


def settled(nest: Nest, loops: Sequence[Loop]) -> list[Guard | Lookup]:
    """The guards and look-ups that need only these loops, in an order in which they can run.

    A look-up waits for every guard that does not need it, since that may keep it in bounds.
    """
    known, guards = {loop.label for loop in loops}, list(nest.guards)
    steps: list[Guard | Lookup] = []
    for place in range(len(nest.lookups) + 1):
        steps += [guard for guard in guards if known.issuperset(guard.position.labels)]
        guards = [guard for guard in guards if guard not in steps]
        if later := nest.lookups[place:]:
            labels = {lookup.label for lookup in later}
            blocked = any(labels.isdisjoint(guard.position.labels) for guard in guards)
            if not blocked and known.issuperset(labels_of(later[0].value)):
                steps.append(later[0])
                known.add(later[0].label)
    return steps


def at_point(nest: Nest, loops: Sequence[Loop], body: Block) -> Block:
    """The body, where a backend has just given these loops their values."""
    return _after(settled(nest, loops), body)


def further(nest: Nest, outer: Sequence[Loop], loops: Sequence[Loop], body: Block) -> Block:
    """The same, inside `outer`, whose guards and look-ups have run."""
    done = settled(nest, outer)
    return _after([step for step in settled(nest, (*outer, *loops)) if step not in done], body)


def over(nest: Nest, outer: Sequence[Loop], loops: Sequence[Loop], body: Block) -> Block:
    """The body inside these loops. Each guard and look-up runs as far out as it can."""
    if not loops:
        return body
    count = max(1, len(loops) - MAX_NESTED_LOOPS)
    first, rest = tuple(loops[:count]), loops[count:]
    return [For(first, further(nest, outer, first, over(nest, (*outer, *first), rest, body)))]


def state_in(nest: Nest, dtype: np.dtype, place: str = "{}") -> tuple[Variable, ...]:
    """The parts of the reducer's state, each kept at `place` with its name filled in."""
    return tuple(Variable(place.format(x), y.dtype) for x, y in nest.reducer.start(dtype).items())


def start(nest: Nest, state: Sequence[Variable]) -> Block:
    return list(map(Assign, state, nest.reducer.start(state[-1].dtype).values()))


def combine(nest: Nest, ours: Sequence[Place], theirs: State) -> Block:
    """Take another state into ours."""
    if nest.reducer.scalar:
        return [Update(ours[0], theirs[0])]
    parts = nest.reducer.combine(tuple(ours), theirs)
    test = parts[0].args[0] if isinstance(parts[0], Op) else parts[0]
    if parts == tuple(Op("where", (test, *pair)) for pair in zip(theirs, ours, strict=True)):
        return [If((test,), list(map(Assign, ours, theirs)))]  # one of the two states wins
    return list(map(Assign, ours, parts))


def fold(nest: Nest, state: Sequence[Place]) -> Block:
    """Take the term at this point into the state."""
    if nest.reducer.scalar:
        return combine(nest, state, (nest.body,))
    term = Variable("term", nest.dtype)
    return [Assign(term, nest.body), *combine(nest, state, nest.reducer.lift(term))]


def store(nest: Nest, state: State) -> Block:
    """Finish a cell's state, and put it in the result."""
    return [(Update if nest.accumulate else Assign)(nest.result, nest.reducer.value(state))]


def reduce_terms(nest: Nest, dtype: np.dtype) -> tuple[Block, State]:
    """The loops over the terms of one cell, and what then holds its state."""
    if not nest.summed:
        return [], nest.reducer.lift(nest.body)
    state = state_in(nest, dtype)
    return [*start(nest, state), *over(nest, nest.kept, nest.summed, fold(nest, state))], state


def one_cell(nest: Nest, dtype: np.dtype) -> Block:
    """All the work at one point of the kept loops, with a state of this dtype."""
    if nest.scatters:
        return in_place(nest, nest.kept, nest.summed)
    block, state = reduce_terms(nest, dtype)
    return block + store(nest, state)


def in_place(nest: Nest, outer: Sequence[Loop], loops: Sequence[Loop]) -> Block:
    """Each term goes straight into its cell, which a first pass starts afresh if it must."""
    nothing: Expr = neutral(nest.reducer.name, nest.dtype)
    clearing = [] if nest.accumulate else over(nest, outer, loops, [Assign(nest.result, nothing)])
    return clearing + over(nest, outer, loops, fold(nest, [nest.result]))


def _after(steps: Sequence[Guard | Lookup], body: Block) -> Block:
    for step in reversed(steps):
        body = [If((step,), body)] if isinstance(step, Guard) else [step, *body]
    return body
