"""Run a job on Dask arrays. Each nest is a blockwise step, and then a reduction of its chunks.

A nest over a part of each loop's range is the same nest with shorter loops. So every chunk runs
on one of the other backends, wherever Dask has put it.
"""

import contextvars
import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import dask
import dask.array as da
import numpy as np

from tensorlab.codegen.job import Job, Stored
from tensorlab.ir.dtypes import working
from tensorlab.ir.expression import Access, Buffer, Const, op
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Loop, Nest, fresh, replaces_cells
from tensorlab.ir.program import Program
from tensorlab.ir.reducer import JOINS, Reducer
from tensorlab.runtime import threads
from tensorlab.runtime.arrays import LazyArray, in_memory, stored
from tensorlab.runtime.plan_cache import cached
from tensorlab.runtime.runner import Runner

UFUNCS: dict[str, np.ufunc] = {name: getattr(np, join) for name, join in JOINS.items()}
UFUNCS["logsumexp"] = np.logaddexp
Chunks = dict[str, tuple[int, ...]]  # for each label that may be cut, the sizes of its pieces


class Chunked:
    def __init__(self, job: Job, backend: str) -> None:
        job.require_host("Dask")
        self.program, self.backend = job.program, backend

    def run(self, *operands: Any) -> da.Array | tuple[da.Array, ...]:
        arrays = {
            buffer: x.owner if isinstance(x, LazyArray) else da.from_array(x, -1, name=False)
            for buffer, x in zip(self.program.inputs, operands, strict=True)
        }
        for nest, earlier in self.program.with_earlier_writers():
            reads, old = [arrays[x.buffer] for x in nest.reads], arrays.get(nest.result.buffer)
            made = _lazily(nest, reads, self.backend)
            if replaces_cells(nest, earlier):
                made = da.where(_lazily(_marking(nest), reads, self.backend) != 0, made, old)
            elif old is not None:  # each is zero wherever it writes nothing
                made = UFUNCS[nest.reducer.name if nest.accumulate else "sum"](old, made)
            arrays[nest.result.buffer] = made
        results = tuple(arrays[buffer].astype(buffer.dtype) for buffer in self.program.results)
        return results if len(results) > 1 else results[0]


def _marking(nest: Nest) -> Nest:
    """A 1 in each cell that the nest writes. It keeps the reads, so as to be cut like the nest."""
    one = op("where", Const(True, np.dtype(bool)), Const(1, nest.dtype), nest.body)
    return replace(nest, body=one, reducer=Reducer("prod"))


def _lazily(nest: Nest, arrays: Sequence[da.Array], backend: str) -> da.Array:
    """`arrays` has one for each of the nest's reads."""
    chunks = _chunks(nest, arrays)

    def names(access: Access, owner: int) -> list[str]:
        """Dask names axes as einsum does. An axis that stays whole has a name of its own."""
        labels = enumerate(axis.plain or "" for axis in access.axes)
        return [label if label in chunks else f"{owner}.{axis}" for axis, label in labels]

    *read_axes, kept = (names(x, n) for n, x in enumerate((*nest.reads, nest.result)))
    gone = list(dict.fromkeys(name for axes in read_axes for name in axes if name not in kept))
    arguments = []
    for array, axes in zip(arrays, read_axes, strict=True):
        arguments += [array.rechunk(tuple(chunks.get(name, -1) for name in axes)), axes]
    shape, dtype = nest.result.buffer.shape, working(nest.result.buffer.dtype)
    parts = da.blockwise(
        functools.partial(_on_chunks, nest, tuple(chunks), backend, len(gone)),
        (*kept, *gone),
        *arguments,
        token="einsum",
        adjust_chunks=dict.fromkeys(gone, 1),
        new_axes={x: size for x, size in zip(kept, shape, strict=True) if x not in chunks},
        align_arrays=False,
        meta=np.empty((0,) * (len(kept) + len(gone)), dtype),
    )
    reduced = tuple(range(len(kept), parts.ndim))
    if math.prod(parts.numblocks[len(kept) :]) == 1:
        return parts.squeeze(reduced)
    join, meta = (
        functools.partial(_join, UFUNCS[nest.reducer.name]),
        np.empty((0,) * len(kept), dtype),
    )
    return da.reduction(parts, join, join, reduced, dtype=dtype, concatenate=False, meta=meta)


def _chunks(nest: Nest, arrays: Sequence[da.Array]) -> Chunks:
    """A label is cut as the largest operand that cuts it does."""
    whole = _whole_labels(nest)
    chunks: Chunks = {}
    for read, array in sorted(zip(nest.reads, arrays, strict=True), key=lambda pair: pair[1].size):
        for axis, pieces in zip(read.axes, array.chunks, strict=True):
            label = axis.plain
            if label and label not in whole and (len(pieces) > 1 or label not in chunks):
                chunks[label] = tuple(size for size in pieces if size)
    return _bounded(
        nest, chunks, max((math.prod(x.chunksize) * x.itemsize for x in arrays), default=0)
    )


def _whole_labels(nest: Nest) -> set[str]:
    """A chunk's loops start from 0, so a label can be cut only if it does no more than count the
    cells of whole axes. Nor can a sum be cut if its parts could not be joined afterward."""
    tangled = [leaf for leaf in nest.leaves if isinstance(leaf, Index)]
    tangled += [Index.of(lookup.label) for lookup in nest.lookups]
    tangled += [guard.position for guard in nest.guards]
    tangled += [axis for axis in nest.result.axes if nest.result.axes.count(axis) > 1]
    for access in (*nest.reads, nest.result):
        along = zip(access.axes, access.buffer.shape, strict=True)
        tangled += [x for x, size in along if size == 0 or nest.sizes.get(x.plain or "") != size]
    reducer = nest.reducer
    leaves_zeros = nest.scatters and reducer.name != "sum"
    unjoinable = reducer.finish or reducer.narrow or reducer.position or leaves_zeros
    finished = {label for label, _ in nest.summed if unjoinable}
    return finished.union(*(index.labels for index in tangled))


def _bounded(nest: Nest, chunks: Chunks, largest_given: int) -> Chunks:
    """Smaller pieces, if those of the result would outgrow both the operands' and Dask's own."""
    limit = max(largest_given, dask.utils.parse_bytes(dask.config.get("array.chunk-size")))
    result = nest.result.buffer
    while longest := {x: max(chunks[x]) for x in nest.result.labels if max(chunks.get(x, [0])) > 1}:
        sizes = zip(nest.result.axes, result.shape, strict=True)
        cells = math.prod(max(chunks.get(axis.plain or "", [size])) for axis, size in sizes)
        if cells * result.dtype.itemsize <= limit:
            break
        label = max(longest, key=longest.__getitem__)
        halves = (half for n in chunks[label] for half in (n - n // 2, n // 2))
        chunks = chunks | {label: tuple(filter(None, halves))}
    return chunks


def _on_chunks(nest: Nest, cut: tuple[str, ...], backend: str, gone: int, *chunks: Any) -> Any:
    """One part of the result, with an axis of size 1 for each that Dask has yet to reduce."""
    arrays = list(map(in_memory, chunks))
    runner = cached(_runner, nest, cut, backend, tuple(map(stored, arrays)))
    context = contextvars.copy_context()
    context.run(threads.alone.set, True)  # Dask has a thread on every core already
    return context.run(runner.run, *arrays)[(..., *[None] * gone)]


def _runner(nest: Nest, cut: tuple[str, ...], backend: str, layouts: tuple[Stored, ...]) -> Runner:
    sizes = dict(nest.loops)
    reads: list[Access] = []
    for read, chunk in zip(nest.reads, layouts, strict=True):
        along = zip(read.axes, chunk.shape, strict=True)
        sizes |= {axis.plain: size for axis, size in along if axis.plain and axis.plain in cut}
        name = fresh(read.buffer.name, [nest.result.buffer.name, *(x.buffer.name for x in reads)])
        reads.append(Access(Buffer(name, chunk.shape, read.buffer.dtype), read.axes))
    old, unread = nest.result, iter(reads)
    along = zip(old.axes, old.buffer.shape, strict=True)
    shape = tuple(sizes[axis.plain or ""] if axis.plain in cut else size for axis, size in along)
    part = replace(
        nest.map_leaves(lambda x: next(unread) if isinstance(x, Access) else x),
        loops=tuple(map(Loop, sizes, sizes.values())),
        result=Access(Buffer(old.buffer.name, shape, working(old.buffer.dtype)), old.axes),
        accumulate=False,
    )
    return Runner(Job(Program(tuple(read.buffer for read in reads), (part,)), layouts), backend)


def _join(ufunc: np.ufunc, parts: Any, axis: tuple[int, ...], keepdims: bool) -> Any:
    """Dask passes one part, or nested lists of them."""
    with np.errstate(all="ignore"):
        total = functools.reduce(ufunc, dask.core.flatten([parts]))
    return total if keepdims else total.squeeze(axis)
