"""Whether two nests add up the same terms, decided without visiting any of them.

Once every access is an address, a loop is just its size and how far it moves each address. Its
name and its place among the loops do not matter, so two nests with the same loops are equal.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, groupby, permutations, product

from tensorlab.backends.flat import tidied
from tensorlab.core.expr import Access, Op
from tensorlab.core.index import Index
from tensorlab.core.layout import Layout
from tensorlab.core.nest import Nest

Role = tuple[str, str]  # what an address is for, such as ("read", "A")


def same_terms(one: Nest, other: Nest) -> bool:
    """True proves that they give one result for all values. It costs the same at any size."""
    if one.result.buffer.shape != other.result.buffer.shape:
        return False
    one, other = _flat(one), _flat(other)
    ours, theirs = _addresses(one), _addresses(other)
    if _arithmetic(one) != _arithmetic(other) or [x for x, _ in ours] != [x for x, _ in theirs]:
        return False
    wanted = _loops(one, [address for _, address in ours])
    # Two reads of one tensor can change places.
    alike = ([address for _, address in run] for _, run in groupby(theirs, lambda x: x[0]))
    orders = product(*map(permutations, alike))
    return any(_loops(other, [*chain(*order)]) == wanted for order in orders)


def _flat(nest: Nest) -> Nest:
    """With no loop of size 1, and with `(h d)` as one loop wherever it only moves as one."""

    def address(access: Access) -> Access:
        return Access(access.buffer, (Layout.dense(access.buffer.shape).address(access.axes),))

    return tidied(nest.map_accesses(address))


def _addresses(nest: Nest) -> list[tuple[Role, Index]]:
    reads = [(("read", read.buffer.name), read.axes[0]) for read in nest.reads]
    guards = [(("guard", str(size)), position) for position, size in nest.guards]
    return sorted([*reads, *guards, (("write", ""), nest.result.axes[0])], key=lambda x: x[0])


def _arithmetic(nest: Nest) -> tuple[str, str]:
    """How factors are joined and terms are reduced, wherever there are two to join."""
    reduces = nest.summed or not nest.one_to_one
    return nest.body.name if isinstance(nest.body, Op) else "", nest.reduce if reduces else ""


def _loops(nest: Nest, addresses: Sequence[Index]) -> object:
    steps = ((size, *(x.coefficient(label) for x in addresses)) for label, size in nest.loops)
    return [address.offset for address in addresses], Counter(steps)
