"""See a flat nest as a batch of matrix products, whatever the order of its tensors' axes."""

from dataclasses import dataclass

from tensorlab.codegen.flat import fastest_first, tidied
from tensorlab.ir.dtypes import is_half
from tensorlab.ir.expression import factors, leaves
from tensorlab.ir.nest import Loops, Nest
from tensorlab.transforms.peel import peel


@dataclass(frozen=True)
class Product:
    """The loops of `result[batch, rows, columns] = sum over depth of left * right`."""

    left: int  # which of the two reads moves along the rows
    batch: Loops
    rows: Loops
    columns: Loops
    depth: Loops

    @property
    def flipped(self) -> "Product":
        return Product(1 - self.left, self.batch, self.columns, self.rows, self.depth)


def as_product(nest: Nest) -> Product | None:
    """None unless the nest sums products of two reads. The result runs along the columns."""
    parts = factors(nest.body, "multiply")
    if (
        nest.reducer.name != "sum"
        or nest.reducer.ordered
        or len(parts) != 2
        or len(nest.reads) != 2
    ):
        return None
    if nest.lookups or any(len(list(leaves(part))) != 1 for part in parts):
        return None
    first, second = (set(read.labels) for read in nest.reads)
    rows = tuple(loop for loop in nest.kept if loop.label in first - second)
    columns = tuple(loop for loop in nest.kept if loop.label in second - first)
    batch = tuple(loop for loop in nest.kept if loop not in rows + columns)
    product = Product(0, batch, rows, columns, nest.summed)
    fastest = fastest_first(nest.result, rows + columns)[:1]
    return product.flipped if fastest and fastest[0] in rows else product


def unpadded(nest: Nest, pays_from: int) -> list[Nest]:
    """A padded product with this many terms, as a few without padding, which can use tiles.

    The borders are added to the result, so that must not round them.
    """
    exact = not is_half(nest.result.buffer.in_memory)
    pays = exact and nest.guards and nest.terms >= pays_from and as_product(nest)
    return list(map(tidied, peel(nest))) if pays else [nest]
