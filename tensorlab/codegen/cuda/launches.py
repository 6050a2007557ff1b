"""Choose the kernel for each nest of a job.

The ladder's rungs are the steps by which a contraction gets fast. Each can be read and run:

    cell       one thread per cell, with neighbouring threads far apart in memory
    coalesced  one thread per cell, with neighbouring threads on neighbouring cells
    shared     a block loads tiles into shared memory, and its threads reuse them
    registers  each thread keeps a small tile of results, and reuses what it reads
    tuned      the fastest kernel for any nest, which is what the cuda backend runs
    mma        each warp multiplies small matrices of halves at once, on tensor cores

Whoever asks for `tf32` gets `mma`, with leave to round float32 factors for it.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from tensorlab.codegen.choices import Choices, chosen
from tensorlab.codegen.cuda import tiles
from tensorlab.codegen.cuda.cublas import MatrixProduct, by_cublas
from tensorlab.codegen.cuda.fused import Fused
from tensorlab.codegen.cuda.geometry import (
    WARP,
    Cells,
    Contraction,
    Geometry,
    TensorCores,
    Tile,
    WarpTile,
)
from tensorlab.codegen.cuda.grouping import grouped
from tensorlab.codegen.cuda.kernel_printer import RESERVED
from tensorlab.codegen.cuda.resizing import resized
from tensorlab.codegen.cuda.streaming import plan_streaming, threads_for
from tensorlab.codegen.cuda.warp_tiles import instruction, plan_tensor_cores
from tensorlab.codegen.flat import flat_buffer, flat_nests
from tensorlab.codegen.job import Job
from tensorlab.codegen.product import unpadded
from tensorlab.codegen.source import safe_nest
from tensorlab.common.errors import TensorlabError, series
from tensorlab.ir.expression import Buffer
from tensorlab.ir.nest import Loop, Nest, reserve
from tensorlab.transforms.tiling import ceil_div, pieces_for, split_into

TEACHING = ("cell", "coalesced", "shared", "registers")
RUNGS = (*TEACHING, "tuned", "mma")
TEACHING_TILES = {
    "shared": Tile(threads=(16, 16), each=(1, 1), depth=16, tuned=False),
    "registers": Tile(threads=(16, 16), each=(4, 4), depth=16, tuned=False),
}
PEELING_PAYS_FROM = 200_000_000  # terms; each piece of the border is one more launch
MAX_BLOCKS = 2**31 - 1
ACCURATE_TERMS = 8192  # the most that one float32 total takes before it is set aside
STREAMING_THREADS = 1 << 20  # a few times what a large GPU holds at once, so none idles long
LEAST_TERMS = 32  # for one thread, so that the partial totals add little traffic


@dataclass(frozen=True)
class Launch:
    plan: Geometry | MatrixProduct | Fused
    buffers: tuple[Buffer, ...]  # the kernel's arguments, under the job's names for them


def rungs(job: Job) -> tuple[str, ...]:
    """The rungs that apply: those with tiles need a contraction, and `mma` one of halves."""
    has_product = any(tiles.tileable(nest) for nest in flat_nests(job))
    plain = tuple(rung for rung in RUNGS[:-1] if has_product or rung not in TEACHING_TILES)
    return (*plain, "mma") if suits_tensor_cores(job) else plain


def suits_tensor_cores(job: Job, tf32: bool = False) -> bool:
    return any(instruction(nest, tf32) for nest in _peeled(job, flat_nests(job)))


def _peeled(job: Job, nests: list[Nest]) -> list[Nest]:
    def pieces(nest: Nest) -> list[Nest]:
        pays = chosen(job.choices, "peel", (nest,), lambda: nest.terms >= PEELING_PAYS_FROM)
        return unpadded(nest, 0) if pays else [nest]

    return [piece for nest in nests for piece in pieces(nest)]


def _check_rung(job: Job, rung: object) -> None:
    if rung in rungs(job) or (rung == "tf32" and suits_tensor_cores(job, tf32=True)):
        return
    choices = series(rungs(job), "or")
    if rung not in ("mma", "tf32") or "shared" not in rungs(job):
        raise TensorlabError(f"This operation has no rung {rung!r}. Choose {choices}.")
    if suits_tensor_cores(job, tf32=True):
        raise TensorlabError(
            "Tensor cores would round these factors to TF32, with 10 bits of fraction. To allow "
            "that, ask for the rung 'tf32'. Or give operands that are all float16 or all bfloat16."
        )
    raise TensorlabError(
        f"Tensor cores take float16 or bfloat16, and this is {job.program.result.dtype}. Give "
        f"operands or a dtype of that kind, or choose {choices}."
    )


def launches(job: Job) -> list[Launch]:
    """`job.rung` is the name of a rung, or a Tile or a WarpTile to force on every contraction."""
    rung = job.rung or "tuned"
    if rung != "tuned" and not isinstance(rung, Tile | WarpTile):
        _check_rung(job, rung)
    stored = zip((*job.program.inputs, job.program.result), (*job.operands, job.into), strict=True)
    unaligned = {buffer.name for buffer, x in stored if x and x.on_gpu and not x.aligned}
    taken = {buffer.name for buffer in job.program.buffers}
    found: list[Launch] = []
    for work in grouped(job):
        stages = [work] if isinstance(work, Nest) else work.checks
        nests = [flat for nest in stages for flat in flat_nests(job, [nest])]
        if rung in ("tuned", "mma", "tf32"):
            nests = _peeled(job, nests)
        for step in [step for nest in nests for step in by_cublas(job, nest, taken)]:
            found += _launches(step, rung, unaligned, taken, job.choices)
        if not isinstance(work, Nest):
            found.append(Launch(work.plan, tuple(flat_buffer(job, x) for x in work.buffers)))
    return found


def _launches(
    nest: Nest | MatrixProduct,
    rung: object,
    unaligned: Collection[str],
    taken: set[str],
    choices: Choices | None,
    fill: bool = True,
) -> Iterator[Launch]:
    if isinstance(nest, MatrixProduct):
        yield Launch(nest, nest.nest.buffers)
        return
    safe = safe_nest(nest, RESERVED)
    pairs = zip(safe.buffers, nest.buffers, strict=True)
    own = frozenset(new.name for new, old in pairs if old.name in unaligned)
    plan = chosen(choices, (rung, own), (nest,), lambda: _plan(safe, rung, own))
    if choices:
        plan = resized(plan, safe) or _plan(safe, rung, own)
    rounds = nest.reducer.adds and nest.dtype in ("float32", "complex64")
    least = ceil_div(plan.terms_per_total, ACCURATE_TERMS) if rounds else 1
    parts = max(least, _parts_to_fill(plan) if fill and rung not in TEACHING else 1)
    pieces = chosen(choices, ("split", rung), (nest,), lambda: pieces_for(nest, parts, WARP))
    if pieces := _as_many(pieces, nest) or pieces_for(nest, least, WARP):
        *first, last = split_into(nest, pieces, reserve("partial", taken), nest.dtype)
        taken.update(part.result.buffer.name for part in first)
        for part in first:
            yield from _launches(part, rung, unaligned, taken, choices, fill=False)
        yield from _launches(last, rung, unaligned, taken, choices)
        return
    if plan.blocks > MAX_BLOCKS:
        raise TensorlabError(f"This needs {plan.blocks:,} blocks, and CUDA has {MAX_BLOCKS:,}.")
    yield Launch(plan, nest.buffers)


def _as_many(pieces: dict[Loop, int], nest: Nest) -> dict[Loop, int]:
    """For the nest's own sizes. A piece of a new length is an odd number of warps or of terms, so
    that kernels have the same limits for all lengths."""
    scaled = {}
    for (label, before), piece in pieces.items():
        size, unit = nest.sizes[label], 1 if piece % WARP else WARP
        odd = max(3, (ceil_div(piece * size, before * unit) | 1) * unit)
        scaled[Loop(label, size)] = piece if piece == 1 or size == before else odd
    return scaled


def _plan(nest: Nest, rung: object, unaligned: Collection[str]) -> Geometry:
    if rung in ("mma", "tf32") or isinstance(rung, WarpTile):
        if kind := instruction(nest, tf32=rung != "mma"):
            forced = rung if isinstance(rung, WarpTile) else None
            return plan_tensor_cores(nest, kind, forced, unaligned)
        rung = "tuned"
    shape = tiles.tileable(nest)
    tile = rung if isinstance(rung, Tile) else TEACHING_TILES.get(str(rung))
    if shape and rung == "tuned" and tiles.worth_tiling(shape):
        tile = tiles.choose_tile(nest, shape)
    if shape and tile:
        return tiles.plan_contraction(nest, tile, unaligned)
    if rung not in TEACHING:
        return plan_streaming(nest)
    return Cells(nest, nest.kept if rung == "cell" else nest.kept[::-1], threads_for(nest.kept))


def _parts_to_fill(plan: Geometry) -> int:
    """Into how many parts to split each sum, so that a small result still fills the GPU."""
    if isinstance(plan, Contraction | TensorCores):
        return plan.tile.parts
    wanted = STREAMING_THREADS // (plan.blocks * plan.threads)
    return max(1, min(wanted, plan.terms_per_total // LEAST_TERMS))
