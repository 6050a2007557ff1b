"""Hand a matrix product to cuBLAS, through the operands' own library, where that is faster.

cuBLAS takes a batch of matrices. A tensor is one as it lies if each group of its loops runs on as
one loop would, and its rows or its columns are contiguous. Any other is copied first, which pays
if the product is long enough.
"""

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from tensorlab.codegen.choices import chosen
from tensorlab.codegen.cuda import tiles
from tensorlab.codegen.flat import fastest_first, footprint, tidied
from tensorlab.codegen.job import Job
from tensorlab.codegen.product import Product, as_product
from tensorlab.codegen.source import Lines, comment, identifiers
from tensorlab.ir.dtypes import is_bfloat16, is_half
from tensorlab.ir.expression import Access, Buffer, Expr, factors, op
from tensorlab.ir.index import Index
from tensorlab.ir.layout import Layout
from tensorlab.ir.nest import Loops, Nest, flat_cell, reserve, volume
from tensorlab.ir.reducer import Reducer
from tensorlab.ir.regions import Point
from tensorlab.transforms.tiling import ceil_div

# An H100's rates. Only their ratios count, which are much the same on other GPUs.
OWN_FLOPS, PLAIN_FLOPS, TF32_FLOPS, HALF_FLOPS = 43e12, 50e12, 350e12, 700e12
PRODUCT_BYTES, COPY_BYTES = 1.7e12, 2.2e12  # a second
LAUNCH_SECONDS = 5e-6
MATRIX_SECONDS = 3e-9  # at the least: cuBLAS gives even a tiny one a block of threads
LIBRARIES = {"torch": "PyTorch", "cupy": "CuPy"}

Groups = tuple[Loops, Loops, Loops]  # a tensor's batch, rows and columns, each fastest first


class Matrices(NamedTuple):
    buffer: Buffer
    shape: tuple[int, ...]  # with no batch axis if there is one matrix
    strides: tuple[int, ...]


@dataclass(frozen=True)
class MatrixProduct:
    """Among the kinds of kernel, the one whose blocks and threads are cuBLAS's own."""

    nest: Nest
    library: str
    matrices: tuple[Matrices, ...]  # the left, the right and the result
    as_given: frozenset[str]  # the buffers that the library has in just that shape already
    seconds: float  # as estimated
    blocks = threads = 0

    def owner(self, point: Point) -> tuple[int, int]:
        raise NotImplementedError("cuBLAS does not say which thread stores a cell.")


def library_of(job: Job) -> str | None:
    """The one that can multiply this job's buffers, unless a rung asks for our own kernels."""
    names = {x.library for x in (*job.operands, job.into) if x and x.on_gpu}
    return names.pop() if len(names) == 1 and job.rung is None else None


def by_cublas(job: Job, nest: Nest, taken: set[str]) -> list[Nest | MatrixProduct]:
    """The product, between any copies that it needs. Where that would not pay, just the nest."""
    library, shape = library_of(job), as_product(nest)
    usable = nest.dtype.kind in "fc" and not nest.guards
    if not (library and shape and usable and shape.depth and shape.rows and shape.columns):
        return [nest]
    if max(map(volume, (shape.batch, shape.rows, shape.columns, shape.depth))) >= 2**31:
        return [nest]
    dtype, total = _dtypes_for(job, nest, library)
    ways = [_Way(nest, shape, library, (dtype, dtype, total), x) for x in _orders(nest, shape)]
    way = min(ways, key=lambda way: way.copying)
    tf32 = dtype.char in "fF" and any(operand.tf32 for operand in job.operands)
    flops = HALF_FLOPS if is_half(dtype) else TF32_FLOPS if tf32 else PLAIN_FLOPS
    theirs = max(_seconds(nest, shape, flops, 32), MATRIX_SECONDS * volume(shape.batch))
    ours = _seconds(nest, shape, OWN_FLOPS / (2 if dtype.char in "dD" else 1), 8)
    pays = tiles.worth_tiling(shape) and theirs + way.copying <= ours
    question = "cuBLAS", len(ways)
    pays, place = chosen(job.choices, question, (nest,), lambda: (pays, ways.index(way)))
    return ways[place].steps(job, taken, theirs) if pays else [nest]


def _dtypes_for(job: Job, nest: Nest, library: str) -> tuple[np.dtype, np.dtype]:
    """Of the factors, and of the result. Halves stay halves, for the tensor cores.

    Work that ends in bfloat16 also rounds its float32 intermediates for them, as PyTorch does.
    float16 is spared that, since it could overflow: it takes no factor that is computed, such as a
    square, and a total that is yet to be finished stays float32.
    """
    final, half = job.program.result.in_memory, np.dtype(np.float16)
    given = {x.in_memory for x in job.program.inputs if x.dtype.kind == "f" and x.shape}
    if nest.dtype == np.float32 and library == "torch" and is_bfloat16(final) and given == {final}:
        return final, final
    bare = nest.body == op("multiply", *nest.reads) and nest.dtype == np.float32
    if bare and all(read.buffer.in_memory == half for read in nest.reads):
        if nest.result.buffer.in_memory == half and not nest.reducer.finish:
            return half, half
        if library == "torch" and _has_out_dtype():
            return half, nest.dtype
    return nest.dtype, nest.dtype


def _has_out_dtype() -> bool:
    """As PyTorch's products have from version 2.8."""
    torch = sys.modules.get("torch")
    return torch is None or hasattr(torch.ops.aten.mm, "dtype_out")


def _seconds(nest: Nest, shape: Product, flops: float, tile: int) -> float:
    sides = (ceil_div(volume(loops), tile) * tile for loops in (shape.rows, shape.columns))
    terms = volume(shape.batch) * math.prod(sides) * volume(shape.depth)
    moved = sum(footprint(nest, x) * x.buffer.in_memory.itemsize for x in _tensors(nest, shape))
    work = terms * (8 if nest.dtype.kind == "c" else 2)
    return max(work / flops, moved / PRODUCT_BYTES, LAUNCH_SECONDS)


def _tensors(nest: Nest, shape: Product) -> tuple[Access, Access, Access]:
    return nest.reads[shape.left], nest.reads[1 - shape.left], nest.result


def _orders(nest: Nest, shape: Product) -> Iterator[Sequence[Groups]]:
    """Each group of loops can be in the order of any tensor that has it."""
    left, right, result = _tensors(nest, shape)
    groups = shape.batch, shape.rows, shape.columns, shape.depth
    sharing = (result, left, right), (result, left), (result, right), (left, right)
    choices = (
        dict.fromkeys(tuple(fastest_first(tensor, loops)) for tensor in tensors)
        for loops, tensors in zip(groups, sharing, strict=True)
    )
    for batch, rows, columns, depth in product(*choices):
        yield (batch, rows, depth), (batch, depth, columns), (batch, rows, columns)


class _Way:
    """One order of the loops, and the tensors that must be copied for it."""

    def __init__(
        self,
        nest: Nest,
        shape: Product,
        library: str,
        dtypes: Sequence[np.dtype],
        order: Sequence[Groups],
    ) -> None:
        self.nest, self.library, self.dtypes, self.order = nest, library, dtypes, order
        parts, self.tensors = factors(nest.body, "multiply"), _tensors(nest, shape)
        can_add = library == "torch" and dtypes[0] == dtypes[2]
        plain = not nest.reducer.finish and (can_add or not nest.accumulate)
        self.values: tuple[Expr, ...] = parts[shape.left], parts[1 - shape.left]
        bare = (*(isinstance(value, Access) for value in self.values), plain)
        self.found = [self._in_place(n) if bare[n] else None for n in range(3)]
        self.copying = sum(
            volume(sum(groups, ())) * (x.buffer.in_memory.itemsize + dtype.itemsize) / COPY_BYTES
            + LAUNCH_SECONDS
            for x, groups, dtype, found in zip(self.tensors, order, dtypes, self.found, strict=True)
            if found is None
        )

    def _in_place(self, place: int) -> Matrices | None:
        tensor = self.tensors[place]
        found = _as_matrices(tensor, self.order[place])
        if found is None or tensor.buffer.in_memory != self.dtypes[place]:
            return None
        (*_, rows, columns), (*batch, down, across) = found.shape, found.strides
        if self.library == "torch":
            fits = (across == 1 and down >= columns) or (down == 1 and across >= rows)
        else:  # CuPy would make copies of its own
            turned = (down, across) == (1, rows) and not batch and place < 2
            fits = turned or ((down, across) == (columns, 1) and batch in ([], [rows * columns]))
        return found if fits else None

    def _dense(self, place: int, taken: set[str]) -> Access:
        """A copy is quickest if it is contiguous along the same loop as the tensor."""
        tensor, (batch, rows, columns) = self.tensors[place], self.order[place]
        turned = self.library == "torch" and fastest_first(tensor, columns + rows)[0] in rows
        loops = (rows + columns if turned else columns + rows) + batch
        name = reserve(f"{tensor.buffer.name}_matrix", taken)
        cell = flat_cell(name, loops[::-1], self.nest.dtype)
        held_as = self.dtypes[place] if is_half(self.dtypes[place]) else None
        return replace(cell, buffer=replace(cell.buffer, held_as=held_as))

    def steps(self, job: Job, taken: set[str], seconds: float) -> list[Nest | MatrixProduct]:
        nest, found = self.nest, self.found
        cells = [x if found[n] else self._dense(n, taken) for n, x in enumerate(self.tensors)]
        before = [
            tidied(Nest(sum(self.order[n], ()), cells[n], value))
            for n, value in enumerate(self.values)
            if not found[n]
        ]
        finishing = Reducer(finish=nest.reducer.finish)
        after = (
            [] if found[2] else [replace(nest, loops=nest.kept, body=cells[2], reducer=finishing)]
        )
        body, adds = op("multiply", *cells[:2]), nest.accumulate and not after
        own = Nest(nest.loops, cells[2], body, accumulate=adds)
        matrices = tuple(filter(None, map(_as_matrices, cells, self.order)))
        given = zip(job.program.inputs, job.operands, strict=True)
        shaped = (*(buffer for buffer, stored in given if stored.on_gpu), *job.program.results)
        layouts = {buffer.name: job.layouts[buffer.name] for buffer in shaped}
        other = {x.buffer.name for x in matrices if layouts.get(x.buffer.name) != Layout(*x[1:])}
        as_given = frozenset(layouts.keys() - other)
        step = MatrixProduct(own, self.library, matrices, as_given, seconds)
        return [*before, step, *map(tidied, after)]


def _as_matrices(tensor: Access, groups: Groups) -> Matrices | None:
    """None unless each group steps through memory as one loop, forward from the first cell."""
    (address,), shape, strides = tensor.axes, [], []
    for loops in groups[not groups[0] :]:
        step, sizes = address.coefficient(loops[0].label), dict(loops)
        merged = Index.counting(list(sizes)[::-1], sizes) * step
        if step < 1 or any(address.coefficient(label) != times for label, times in merged.terms):
            return None
        shape.append(volume(loops))
        strides.append(step)
    return None if address.offset else Matrices(tensor.buffer, tuple(shape), tuple(strides))


def summary(plan: MatrixProduct) -> str:
    (*batch, rows, depth), (*_, columns) = plan.matrices[0].shape, plan.matrices[1].shape
    each = f", {batch[0]} times over" if batch else ""
    return (
        f"cuBLAS multiplies {rows} × {depth} by {depth} × {columns}{each}, which it does faster "
        f"than a kernel of our own. {LIBRARIES[plan.library]} calls it."
    )


def write(plan: MatrixProduct) -> str:
    roles, code = ("left", "right", "result"), Lines()
    taken = {*roles, *LIBRARIES, "float32_sums"}
    names = identifiers((buffer.name for buffer in plan.nest.buffers), taken)
    dtype, _, total = (x.buffer.in_memory for x in plan.matrices)
    batched = len(plan.matrices[0].shape) > 2
    code.open(f"def product({', '.join(names.values())})")
    code.add(*comment(summary(plan), 76))
    for role, (buffer, shape, strides) in zip(roles, plan.matrices, strict=True):
        name = names[buffer.name]
        if buffer.name in plan.as_given:
            code.add(f"{role} = {name}")
        elif plan.library == "torch":
            code.add(f"{role} = {name}.as_strided({shape}, {strides})")
        else:
            in_bytes = tuple(stride * dtype.itemsize for stride in strides)
            code.add(f"{role} = cupy.ndarray({shape}, {name}.dtype, {name}.data, {in_bytes})")
    if plan.library == "cupy":
        code.add("# CuPy cannot put this in a CUDA graph. There, the `tuned` rung runs instead.")
        code.add("cupy.matmul(left, right, out=result)")
        return str(code)
    if is_half(dtype):
        code.open("with float32_sums()")
    elif dtype.char in "fF":
        code.add("# In TF32 only if PyTorch's settings allow that.")
    if plan.nest.accumulate:
        code.add(f"result.{'baddbmm_' if batched else 'addmm_'}(left, right)")
    else:
        wider = "out_dtype=torch.float32, " * (total != dtype)
        code.add(f"torch.{'bmm' if batched else 'mm'}(left, right, {wider}out=result)")
    return str(code)
