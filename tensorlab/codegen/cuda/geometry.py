"""The kinds of kernel, as geometry: which block and thread takes which part of a nest.

Loops are listed fastest first throughout. A group of loops is counted as one number, which the
kernel takes apart again by division.
"""

from dataclasses import dataclass

from tensorlab.ir.expression import Access, Expr
from tensorlab.ir.nest import Loops, Nest, volume
from tensorlab.ir.regions import Point, number_of
from tensorlab.transforms.tiling import ceil_div

WARP = 32
VECTOR = 4  # cells that copy4 moves with one instruction
BANKS, BANK_WIDTH = 32, 4  # shared memory serves one 4-byte word from each bank at a time
PIECE = 16  # bytes that one lane points at for ldmatrix


@dataclass(frozen=True)
class Cells:
    """Each thread computes `each` whole cells, a block's width apart."""

    nest: Nest
    cells: Loops
    threads: int
    each: int = 1

    @property
    def blocks(self) -> int:
        return ceil_div(volume(self.cells), self.threads * self.each)

    @property
    def terms_per_total(self) -> int:
        return volume(self.nest.summed)

    def owner(self, point: Point) -> tuple[int, int]:
        cell = number_of(point, self.cells)
        return cell // (self.threads * self.each), cell % self.threads


@dataclass(frozen=True)
class Reduction:
    """`lanes` threads share the terms of one cell, and a block has `width` cells."""

    nest: Nest
    cells: Loops
    terms: Loops
    lanes: int  # a power of two
    width: int
    lanes_adjacent: bool  # neighbouring threads take neighbouring terms, or else neighbouring cells

    @property
    def threads(self) -> int:
        return self.lanes * self.width

    @property
    def blocks(self) -> int:
        return ceil_div(volume(self.cells), self.width)

    @property
    def terms_per_total(self) -> int:
        return ceil_div(volume(self.terms), self.lanes)

    def owner(self, point: Point) -> tuple[int, int]:
        block, place = divmod(number_of(point, self.cells), self.width)
        return block, place * self.lanes if self.lanes_adjacent else place


@dataclass(frozen=True)
class Transpose:
    """A block reads a box of cells in the operand's order, and writes it in the result's."""

    nest: Nest
    staged: Access  # the read that goes through shared memory
    reading: Loops  # the box
    writing: Loops  # the same loops in another order
    outside: Loops
    threads: int
    terms_per_total = 1

    @property
    def blocks(self) -> int:
        return volume(self.outside)

    def owner(self, point: Point) -> tuple[int, int]:
        return number_of(point, self.outside), number_of(point, self.writing) % self.threads


@dataclass(frozen=True)
class Tile:
    """What can be tuned in a contraction kernel."""

    threads: tuple[int, int]  # down the rows, and across the columns
    each: tuple[int, int]  # the rows and columns that one thread keeps in registers
    depth: int  # terms per step
    parts: int = 1  # to split the sum into, where the result alone cannot fill the GPU
    run: int | None = None  # cells in sequence for one tensor, where two want different orders
    tuned: bool = True  # move four cells at a time, and fetch one step ahead


@dataclass(frozen=True)
class Side:
    """One factor of a contraction, with the rows or columns that it alone moves along."""

    factor: Expr
    read: Access
    loops: Loops
    threads: int
    each: int
    vector: int  # how many of a thread's rows or columns lie side by side

    @property
    def tile(self) -> int:
        return self.threads * self.each

    @property
    def tiles(self) -> int:
        return ceil_div(volume(self.loops), self.tile)


@dataclass(frozen=True)
class TiledProduct:
    """A batch of matrix products, in tiles, whatever the order of the tensors' axes."""

    nest: Nest
    rows: "Side | SharedTile"
    columns: "Side | SharedTile"
    depth: Loops
    batch: Loops
    tile: "Tile | WarpTile"

    @property
    def blocks(self) -> int:
        return self.rows.tiles * self.columns.tiles * volume(self.batch)

    @property
    def terms_per_total(self) -> int:
        return volume(self.depth)

    @property
    def steps(self) -> int:
        return ceil_div(volume(self.depth), self.tile.depth)


@dataclass(frozen=True)
class Contraction(TiledProduct):
    """Each thread computes a part of a tile on its own."""

    rows: Side
    columns: Side
    tile: Tile
    vectored: frozenset[Access]  # the accesses that can move four cells at a time
    ahead: bool  # whether each step fetches the tiles of the next

    @property
    def threads(self) -> int:
        return self.rows.threads * self.columns.threads

    def owner(self, point: Point) -> tuple[int, int]:
        block, thread = number_of(point, self.batch), 0
        for side in self.rows, self.columns:
            tile, place = divmod(number_of(point, side.loops), side.tile)
            block = block * side.tiles + tile
            thread = thread * side.threads + place // side.vector % side.threads
        return block, thread


@dataclass(frozen=True)
class WarpTile:
    """What can be tuned in a kernel for tensor cores."""

    warps: tuple[int, int]  # down the rows, and across the columns
    each: tuple[int, int]  # the rows and columns that one warp keeps: 16, 32 or 64
    depth: int  # terms per step
    parts: int = 1


@dataclass(frozen=True)
class SharedTile:
    """One factor on tensor cores, and how its tile lies in shared memory: as lines of pieces."""

    factor: Expr
    read: Access
    loops: Loops  # its rows or columns
    warps: int
    each: int
    depth: int
    itemsize: int
    transposed: bool  # a line runs along the rows or columns, as the factor does, not the depth
    copied: int  # bytes that one cp.async moves; 0 if the cells must go through a register

    @property
    def tile(self) -> int:
        return self.warps * self.each

    @property
    def tiles(self) -> int:
        return ceil_div(volume(self.loops), self.tile)

    @property
    def line(self) -> int:
        return self.tile if self.transposed else self.depth

    @property
    def piece(self) -> int:
        return PIECE // self.itemsize

    @property
    def swizzle(self) -> tuple[int, int]:
        """How many lines go once round the banks, and in how many ways their pieces are swapped."""
        around, pieces = BANKS * BANK_WIDTH // PIECE, self.line // self.piece
        return max(1, around // pieces), min(around, pieces)

    def place(self, line: int, cell: int) -> int:
        """Each time that the lines come round to the same banks, their pieces swap differently."""
        together, patterns = self.swizzle
        return line * self.line + (cell ^ line // together % patterns * self.piece)


@dataclass(frozen=True)
class TensorCores(TiledProduct):
    """The threads of each warp compute a part of a tile together."""

    rows: SharedTile
    columns: SharedTile
    tile: WarpTile
    multiplied_in: str
    stages: int  # tiles of each factor that are in shared memory or on their way
    slots: int  # room for so many, which is fewer if there are fewer steps
    stored: int  # cells that a lane stores at once

    @property
    def threads(self) -> int:
        return self.rows.warps * self.columns.warps * WARP

    def owner(self, point: Point) -> tuple[int, int]:
        block, thread = self.holder(point)
        if self.stored < VECTOR:
            return block, thread
        return block, thread // 2 * 2 + number_of(point, self.columns.loops) // 8 % 2

    def holder(self, point: Point) -> tuple[int, int]:
        """The block and the thread that keep a cell's total."""
        block, warp = number_of(point, self.batch), 0
        for side in self.rows, self.columns:
            tile, place = divmod(number_of(point, side.loops), side.tile)
            block, warp = block * side.tiles + tile, warp * side.warps + place // side.each
        row, column = (number_of(point, side.loops) % 8 for side in (self.rows, self.columns))
        return block, warp * WARP + row * 4 + column // 2


Geometry = Cells | Reduction | Transpose | Contraction | TensorCores
