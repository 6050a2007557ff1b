"""A kernel's source, with what to pass to it."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from tensorlab.ir.expression import Buffer
from tensorlab.ir.nest import Nest
from tensorlab.ir.operators import OPERATORS
from tensorlab.ir.reducer import REDUCTIONS

FORMULAS = ("exp", "log", "tanh", "erf", "sigmoid")  # the operators that need no maths library
INTRINSICS = {  # what a kernel may call, apart from NumPy
    "move": "(n, width, ...) copies vectors of `width` cells, and transposes them if n > 1.",
    "prefetch": "(...) starts to bring cache lines in, and does not wait for them.",
    "prefetch_row": "(array, first, cells) starts to bring a row in, and does not wait for it.",
    "multiply_tile": "((rows, vectors, lanes[, bits]), ...) sums one tile in registers.",
    "maximum": "(a, b) is np.maximum, in a form that can be vectorised.",
    "minimum": "(a, b) is np.minimum, in a form that can be vectorised.",
    "from_half": "(bits) reads a float16, which Numba lacks, from its 16 bits.",
    "to_half": "(x) gives the bits of the nearest float16.",
    "from_bfloat16": "(bits) reads a bfloat16, which is the upper 16 bits of a float32.",
    "to_bfloat16": "(x) gives the bits of the nearest bfloat16.",
    "one_at_a_time": "() keeps a loop from being vectorised where that would be slower.",
    "interrupted": "(flag) is true after Ctrl-C. Only a task that takes long asks.",
    **{f"vector_{x}": f"(x) is {x}, as a formula that can be vectorised." for x in FORMULAS},
}
ON_BLOCKS = {  # what a fused kernel calls, apart from the operators
    "across": "(start, n[, stop]) is n positions side by side, one in each lane of the vectors.",
    "down": "(start, n, stop) is n positions, one in each row of a block.",
    "filled": "(x, rows, lanes) is a block of totals, which stays in registers.",
    "transposed": "(block) swaps its rows and lanes.",
    "live": "(positions) is true in the lanes that come before the stop.",
    **{f"{x}_of_lanes": f"(block) is the {x} of each row." for x in REDUCTIONS},
}
BLOCK_FUNCTIONS = frozenset({*ON_BLOCKS, *OPERATORS})


def formulas_for(nest: Nest) -> tuple[str, ...]:
    """An ordered nest follows the interpreter, so it keeps to the maths library."""
    return () if nest.reducer.ordered else FORMULAS


@dataclass(frozen=True)
class CpuKernel:
    """`kernel(*buffers, first, last, [scratch], *numbers, *tables, [flag])` runs some tasks.

    The source holds few sizes or none, so one compile serves many shapes.
    """

    source: str
    buffers: tuple[Buffer, ...]
    numbers: dict[str, int] = field(default_factory=dict)
    tables: Callable[[], list[np.ndarray]] = list  # made only to run, since they grow with the job
    scratch: int = 0  # cells of memory that each thread needs
    reassociate: bool = False  # whether the compiler may reorder additions
    interruptible: bool = False  # whether it takes the flag that Ctrl-C sets
    blocks: bool = False  # whether it reads and writes blocks of cells, as a fused kernel does
