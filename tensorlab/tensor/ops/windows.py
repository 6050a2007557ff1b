"""Convolution, pooling and upsampling, each written once for any number of spatial axes.

Data is (N, spatial..., C), and a kernel is (window..., Cin, Cout).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tensorlab.common.errors import TensorlabError
from tensorlab.ir.dtypes import working
from tensorlab.ir.expression import Access, Buffer, Const, op
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Guard, Loop, Nest, needed
from tensorlab.ir.program import Program
from tensorlab.ir.reducer import Reducer
from tensorlab.ir.symbolic import Size, at_least
from tensorlab.tensor.building import (
    Counts,
    along,
    each_cell,
    loops_over,
    need_axes,
    one_nest,
    promoted,
    result,
    same_size,
    whole_numbers,
)
from tensorlab.tensor.creation import TensorLike, as_tensor
from tensorlab.tensor.ops.catalogue import listed
from tensorlab.tensor.ops.joining import repeated
from tensorlab.tensor.planned import apply
from tensorlab.tensor.tensor import Tensor
from tensorlab.transforms.tiling import ceil_div

Steps = tuple[int, ...]  # one for each spatial axis


class Sliding(NamedTuple):
    """A window that moves: `places` choose where it is, and `window` a cell within it."""

    places: tuple[Loop, ...]
    window: tuple[Loop, ...]
    positions: tuple[Index, ...]  # of that cell, on each spatial axis
    guards: tuple[Guard, ...]


def _sliding(
    shape: Sequence[Size],
    extent: Sequence[Size],
    stride: Steps,
    dilation: Steps,
    front: Sequence[Size],
    ends: Sequence[Size],
) -> Sliding:
    places, window = loops_over(shape, "ijk"), loops_over(extent, "pqr")
    positions = tuple(
        Index.of(i.label, s) + Index.of(p.label, d) - pad
        for i, p, s, d, pad in zip(places, window, stride, dilation, front, strict=True)
    )
    guards = needed(map(Guard, positions, ends), dict(places + window))
    return Sliding(places, window, positions, guards)


def _over(
    x: Buffer, window: tuple[Size, ...], stride: Steps, dilation: Steps, padding: str
) -> Sliding:
    """The rule that convolution and pooling share."""
    places, front = [], []
    for axis, (size, cells, s, d) in enumerate(zip(x.shape[1:], window, stride, dilation), 1):  # noqa: B905
        span = d * (cells - 1) + 1
        if cells == 0 or (padding == "valid" and span > size):
            raise TensorlabError(
                f"the window spans {span * (cells != 0)} cells, "
                f"but axis {axis} of {x.name} has size {size}."
            )
        places.append(ceil_div(size, s) if padding == "same" else (size - span + s) // s)
        front.append(
            at_least((places[-1] - 1) * s + span - size, 0) // 2 if padding == "same" else 0
        )
    return _sliding(places, window, stride, dilation, front, x.shape[1:-1])


def _channels(x: Buffer, w: Buffer, rank: int) -> tuple[Loop, Loop, Loop]:
    need_axes(x, rank + 2, ", as (N, spatial..., C)")
    need_axes(w, rank + 2, ", as (window..., Cin, Cout)")
    return Loop("n", x.shape[0]), Loop("c", same_size(x, -1, w, -2)), Loop("o", w.shape[-1])


def _convolved(x: Buffer, w: Buffer, stride: Steps, dilation: Steps, padding: str) -> Program:
    x, w = promoted(x, w)
    n, c, o = _channels(x, w, len(stride))
    places, window, positions, guards = _over(x, w.shape[:-2], stride, dilation, padding)
    read = Access(x, (*along([n]), *positions, *along([c])))
    body = op("multiply", read, Access(w, along((*window, c, o))))
    kept = (n, *places, o)
    return one_nest([x, w], (*kept, *window, c), each_cell(kept, x.dtype), body, guards=guards)


def _transposed(x: Buffer, w: Buffer, stride: Steps, padding: str) -> Program:
    """The same window, moving over the result instead."""
    x, w = promoted(x, w)
    n, c, o = _channels(x, w, len(stride))
    overhang = [at_least(cells - s, 0) for cells, s in zip(w.shape, stride, strict=False)]
    shape = [size * s for size, s in zip(x.shape[1:], stride, strict=False)]
    if padding == "valid":
        shape = [size + more for size, more in zip(shape, overhang, strict=True)]
    front = [more // 2 if padding == "same" else 0 for more in overhang]
    moving = _sliding(x.shape[1:-1], w.shape[:-2], stride, (1,) * len(stride), front, shape)
    places, window, positions, guards = moving
    cell = Access(result((n.size, *shape, o.size), x.dtype), (*along([n]), *positions, *along([o])))
    body = op("multiply", Access(x, along((n, *places, c))), Access(w, along((*window, c, o))))
    return one_nest([x, w], (n, *places, *window, o, c), cell, body, guards=guards)


def _pooled(x: Buffer, size: Steps, stride: Steps, padding: str, average: bool) -> Program:
    need_axes(x, len(size) + 2, ", as (N, spatial..., C)")
    (x,) = promoted(x, at_least=float if average and x.dtype.kind in "biu" else bool)
    if x.dtype.kind == "c" and not average:
        raise TensorlabError("complex numbers have no order.")
    places, window, positions, guards = _over(x, size, stride, (1,) * len(size), padding)
    kept = (Loop("n", x.shape[0]), *places, Loop("c", x.shape[-1]))
    read = Access(x, (Index.of("n"), *positions, Index.of("c")))
    loops, cell, dtype = (*kept, *window), each_cell(kept, x.dtype), working(x.dtype)
    if not average:
        return one_nest([x], loops, cell, read, reducer=Reducer("max"), guards=guards)
    if not guards:
        share = Const(1 / int(np.prod(size)), dtype)
        return one_nest(
            [x], loops, cell, op("multiply", read, share), reducer=Reducer(distributes=False)
        )
    cells = Access(Buffer("cells", tuple(loop.size for loop in places), dtype), along(places))
    counting = Nest((*places, *window), cells, Const(1, dtype), guards=guards)
    return Program((x,), (counting, Nest(loops, cell, op("divide", read, cells), guards=guards)))


def _upsampled(x: Buffer, size: Steps) -> Program:
    need_axes(x, len(size) + 2, ", as (N, spatial..., C)")
    return repeated(x, (1, *size, 1), whole=False)


def _per_axis(given: Counts, rank: int, what: str) -> Steps:
    steps = whole_numbers(given, what)
    if len(steps) not in (1, rank) or min(steps) < 1:
        raise TensorlabError(f"{what} is a number from 1 up, or {rank} of them, not {given!r}.")
    return steps * (rank // len(steps))


def _checked(padding: object) -> str:
    if not isinstance(padding, str) or padding not in ("same", "valid"):
        raise TensorlabError(f"padding is 'same' or 'valid', not {padding!r}.")
    return padding


def _list_windows(rank: int) -> None:
    @listed("Windows", f"conv{rank}d")
    def conv(
        x: TensorLike,
        w: TensorLike,
        *,
        stride: Counts = 1,
        padding: str = "same",
        dilation: Counts = 1,
    ) -> Tensor:
        """Slide the kernel w, not flipped, over x."""
        steps = _per_axis(stride, rank, "stride"), _per_axis(dilation, rank, "dilation")
        operands = [as_tensor(x), as_tensor(w)]
        return apply(f"conv{rank}d", _convolved, operands, *steps, _checked(padding))

    @listed("Windows", f"conv_transpose{rank}d")
    def conv_transpose(
        x: TensorLike, w: TensorLike, *, stride: Counts = 1, padding: str = "same"
    ) -> Tensor:
        """Each cell of x adds its multiple of the kernel w into the result, `stride` apart."""
        options = _per_axis(stride, rank, "stride"), _checked(padding)
        return apply(f"conv_transpose{rank}d", _transposed, [as_tensor(x), as_tensor(w)], *options)

    def pool(
        name: str, x: TensorLike, window: Counts, stride: Counts | None, padding: str
    ) -> Tensor:
        size = _per_axis(window, rank, "window")
        steps = size if stride is None else _per_axis(stride, rank, "stride")
        options = size, steps, _checked(padding), name == "avg"
        return apply(f"{name}_pool{rank}d", _pooled, [as_tensor(x)], *options)

    @listed("Windows", f"max_pool{rank}d")
    def max_pool(
        x: TensorLike, window: Counts, *, stride: Counts | None = None, padding: str = "valid"
    ) -> Tensor:
        """The largest real cell of each window. The first in C order takes the gradient."""
        return pool("max", x, window, stride, padding)

    @listed("Windows", f"avg_pool{rank}d")
    def avg_pool(
        x: TensorLike, window: Counts, *, stride: Counts | None = None, padding: str = "valid"
    ) -> Tensor:
        """The mean of the real cells of each window."""
        return pool("avg", x, window, stride, padding)

    @listed("Windows", f"upsample{rank}d")
    def upsample(x: TensorLike, size: Counts) -> Tensor:
        """Each cell repeated `size` times along each spatial axis."""
        return apply(f"upsample{rank}d", _upsampled, [as_tensor(x)], _per_axis(size, rank, "size"))


for _rank in 1, 2, 3:
    _list_windows(_rank)
