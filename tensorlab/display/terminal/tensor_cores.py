"""One `mma.sync`: the lanes that hold its three matrices, and the banks that `ldmatrix` reads."""

from collections.abc import Iterator

from rich.text import Text

from tensorlab.common.errors import count
from tensorlab.display.terminal.screen import Block, Pen, marked, quiet
from tensorlab.explain.lanes import Instruction, Matrix, turns


def lane_layouts(pen: Pen, mma: Instruction) -> Iterator[list[Block]]:
    """From the fullest to the shortest."""
    matrices = mma.left, mma.right, mma.totals
    pairs = "a cell" if mma.packed == 1 else "two cells"
    padded = not all(x.cell for matrix in matrices for held in matrix.lanes for x in held)
    title = pen.wrap(
        f"One mma.sync by warp {mma.warp} of block {mma.block}. A number is the lane with {pairs}."
        + " A dot is padding." * padded
    )
    held = (" ".join(x.cell for x in matrix.lanes[mma.lane] if x.cell) for matrix in matrices)
    holds = pen.wrap("   ".join(filter(None, held)), f"Lane {mma.lane} holds ")
    for most, lines in (16, holds), (8, holds), (8, []), (4, []), (2, []):
        grids = pen.flow((_grid(pen, x, mma.lane, most) for x in matrices), gap=3)
        yield [title + grids + lines, _banks(pen, mma)]


def _grid(pen: Pen, matrix: Matrix, chosen: int, most: int) -> Block:
    """Where a lane has two cells side by side, the first stands for both."""
    lanes = {(x.row, x.column): (n, x.cell) for n, held in enumerate(matrix.lanes) for x in held}
    down, across = matrix.down.numbers, matrix.across.numbers
    rows = range(0, len(down), 1 + (lanes[1, 0][0] == 0))
    columns = range(0, len(across), 1 + (lanes[0, 1][0] == 0))
    real = [row for row in rows if any(lanes[row, column][1] for column in columns)] or [0]
    first = min(place for place in lanes if lanes[place][0] == chosen)[0]
    shown = [row for row in rows if row <= max(real)]
    start = max(0, min(rows.index(first), len(shown) - most))

    def entry(row: int, column: int) -> Text:
        lane, cell = lanes[row, column]
        if cell and lane == chosen:
            return marked(f"{lane:2}")
        before, was_real = lanes.get((row, column - columns.step), (None, None))
        room = 2 if was_real and before == chosen else 3  # its bracket has taken the space
        return Text(f"{lane:{room}}") if cell else quiet("·".rjust(room))

    width = len(str(down[-1]))
    lines = [
        Text.assemble(quiet(f"{down[row]:{width}}"), *(entry(row, x) for x in columns))
        for row in shown[start : start + most]
    ]
    head = pen.prose("{}  {}\\{}".format(matrix.name, *matrix.labels))
    return [head, *lines, *[quiet(" " * width + "  ⋮")] * (len(shown) > start + most)]


def _banks(pen: Pen, mma: Instruction) -> Block:
    rows = []
    for swizzle in mma.swizzles:
        for how, banks in ("plain", swizzle.plain), ("swizzled", swizzle.swizzled):
            cost = Text(count(n := turns(banks), "turn"), "warning" if n > 1 else "quiet")
            rows.append((f"{swizzle.name} {how}", " ".join(f"{x[0]:2}" for x in banks), cost))
    why = "For ldmatrix, 8 lanes each read 4 banks from one line of a tile, starting at:"
    return pen.wrap(why) + pen.table(("", "", ""), rows)
