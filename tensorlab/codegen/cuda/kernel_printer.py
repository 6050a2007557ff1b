"""What the writers of all kinds of kernel share.

Sizes and strides are written into the source as numbers, so that the compiler can turn every
division into a multiplication, and a reader can check the offsets by hand.
"""

import textwrap
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

import numpy as np

from tensorlab.codegen.loop_nests import settled
from tensorlab.codegen.printer import Printer
from tensorlab.codegen.source import type_name, typed
from tensorlab.codegen.statements import Place
from tensorlab.common.errors import count
from tensorlab.ir.dtypes import is_bfloat16, working
from tensorlab.ir.expression import Access, Buffer, Const, Expr, Op, Variable, dtype_of
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Guard, Lookup, Loop, Loops, Nest, volume

_LOCALS = """checked divmod_by
kernel cuda at divmod divmod32 copy4 unroll thread block cell turn item rest totals
bests winners peaks total_shares best_shares winner_shares peak_shares
lane shares half tile row column depth step first_row first_column down across left right
left_tile right_tile left_next right_next part place y x rounded from_bfloat16 to_bfloat16
warp slot inside copy2 cp_async4 cp_async8 cp_async16 commit_group wait_group ldmatrix
ldmatrix_trans round_tf32 mma_float16 mma_bfloat16 mma_tf32 keep left_row left_depth left_to
left_from right_column right_depth right_to right_from minus swap_lanes traded"""
RESERVED = frozenset(_LOCALS.split())
MAX_32_BITS = 2**31  # with room for the last tile to overhang
# Operators on floats that a GPU would get wrong. It computes `x * c - largest` without rounding the
# product, so the largest term misses 0. Its own `%` rounds the quotient, and has 1 % 0.1 as 0.
CALLS = {"subtract": "minus", "remainder": "np.remainder", "floor_divide": "np.floor_divide"}


class Grid(Protocol):
    """What every kind of kernel's plan can say."""

    @property
    def nest(self) -> Nest: ...
    @property
    def blocks(self) -> int: ...
    @property
    def threads(self) -> int: ...


class CudaPrinter(Printer):
    in_registers: Container[str] = ()  # the buffers that are no memory

    def __init__(self, plan: Grid, summary: str, arguments: Sequence[Buffer] = ()) -> None:
        super().__init__(nest := plan.nest)
        self.type = type_name(nest.dtype)
        self.zero = typed(0 if nest.dtype.kind != "b" else False, nest.dtype)
        self.add("@cuda.jit")
        self.open(f"def kernel({', '.join(buffer.name for buffer in arguments or nest.buffers)})")
        self.comment(summary)
        self.comment(f"Launched as {count(plan.blocks, 'block')} of {plan.threads} threads.")
        mask = (1 << (plan.threads - 1).bit_length()) - 1
        self.add("block = cuda.blockIdx.x")
        self.add(
            f"thread = cuda.threadIdx.x & {mask}  # the mask only tells the compiler its range"
        )

    def comment(self, text: str) -> None:
        self.add(*(f"# {line}" for line in textwrap.wrap(text, 76 - 4 * self.depth)))

    def array(
        self, name: str, space: str, size: int, aligned: bool = False, dtype: np.dtype | None = None
    ) -> None:
        alignment = ", alignment=16" if aligned else ""
        kind = self.type if dtype is None else type_name(dtype)
        self.add(f"{name} = cuda.{space}.array({size}, {kind}{alignment})")

    def repeat(self, name: str, times: int) -> str:
        """Open a loop, unless it would run once. Returns what stands for its counter."""
        if times == 1:
            return "0"
        self.open(f"for {name} in range({times})")
        return name

    @contextmanager
    def unrolled(self, name: str, times: int, unroll: bool = True) -> Iterator[str]:
        """As `repeat`, for a loop that the compiler is to write out."""
        with self.scope():
            counter = self.repeat(name, times)
            with self.scope():
                yield counter
            self.add(*["unroll()"] * (unroll and times > 1))

    def unravel(self, number: str, loops: Loops) -> None:
        """Take a number apart into the values of the loops that it counts."""
        divide = "divmod32" if volume(loops) <= MAX_32_BITS else "divmod"
        for place, (label, size) in enumerate(loops[:-1]):
            rest = loops[-1].label if place == len(loops) - 2 else "rest"
            self.add(f"{rest}, {label} = {divide}({number}, {size})")
            number = rest
        if len(loops) == 1:
            self.add(f"{loops[0].label} = {number}")

    def open_joined(self, loops: Loops) -> None:
        self.open(f"for item in range({volume(loops)})")
        self.unravel("item", loops[::-1])

    def open_where(self, guards: Iterable[Guard], loops: Sequence[Loop] | None = None) -> bool:
        """Open an `if` on these guards and on the nest's own for these loops, if there are any."""
        own = [] if loops is None else settled(self.nest, loops)
        conditions = [self.condition(x) for x in (*guards, *own) if isinstance(x, Guard)]
        self.open_if(conditions)
        return bool(conditions)

    def position(self, lookup: Lookup) -> str:
        (low, high), size = lookup.bounds(self.nest.sizes), lookup.size
        if not lookup.table and -size <= low <= high < size:
            return super().position(lookup)
        return f"checked({super().position(lookup)}, {-size if low < 0 else 0}, {size})"

    def cell(self, access: Access) -> str:
        return f"{access.buffer.name}[{access.axes[0]}]"

    def text(self, expr: Expr) -> str:
        return super().text(self._with_calls(expr))

    def _with_calls(self, expr: Expr) -> Expr:
        if not isinstance(expr, Op):
            return expr
        args = tuple(map(self._with_calls, expr.args))
        plain = expr.name == "subtract" and all(map(self._is_rounded, args))
        if expr.name not in CALLS or dtype_of(expr).kind != "f" or plain:
            return Op(expr.name, args)
        return Variable(f"{CALLS[expr.name]}({', '.join(map(super().text, args))})", dtype_of(expr))

    def _is_rounded(self, value: Expr) -> bool:
        """Whether the compiler cannot see how it was computed."""
        in_memory = isinstance(value, Access) and value.buffer.name not in self.in_registers
        return in_memory or isinstance(value, Const)

    def read(self, access: Access) -> str:
        return loaded(self.cell(access), access.buffer)

    def assign(self, place: Place, value: str) -> None:
        super().assign(place, stored(value, place.buffer) if isinstance(place, Access) else value)


def cell_dtype(buffer: Buffer) -> np.dtype:
    """What a kernel takes the buffer's cells for. Of a bfloat16 it sees the bits."""
    return np.dtype(np.uint16) if is_bfloat16(buffer.in_memory) else buffer.in_memory


def loaded(cell: str, buffer: Buffer) -> str:
    """The value of one of the buffer's cells, in the dtype of its arithmetic."""
    held, dtype = buffer.in_memory, working(buffer.dtype)
    if is_bfloat16(held):
        cell, held = f"from_bfloat16({cell})", working(held)
    return f"{type_name(dtype)}({cell})" if held != dtype or dtype == np.bool_ else cell


def stored(value: str, buffer: Buffer) -> str:
    """The value as one of the buffer's cells. Numba rounds to every dtype but bfloat16."""
    return f"to_bfloat16({value})" if is_bfloat16(buffer.in_memory) else value


def below(name: str, limit: int, step: int) -> tuple[Guard, ...]:
    """The guard that keeps `name` below the limit, if steps of this size can overshoot it."""
    return (Guard(Index.of(name), limit),) if limit % step else ()


def plus(*terms: tuple[str, int]) -> str:
    """`plus(("a", 4), ("0", 2), ("b", 1))` is "a * 4 + b"."""
    kept = [(text, times) for text, times in terms if text != "0"]
    return " + ".join(text if times == 1 else f"{text} * {times}" for text, times in kept) or "0"


def names(loops: Loops) -> str:
    return ", ".join(loop.label for loop in loops) or "none"
