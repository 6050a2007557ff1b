"""What every display says about fusion: the kernels, what they save, and the tile in flight."""

import math
from collections.abc import Container, Iterable, Mapping
from itertools import groupby
from typing import NamedTuple

from tensorlab.call.operation import Operation
from tensorlab.common.errors import count, series
from tensorlab.common.phrases import few
from tensorlab.display.model.colouring import Colours, prose
from tensorlab.display.model.folds import folded
from tensorlab.display.model.numbers import byte_size
from tensorlab.display.model.schema import (
    ComparisonData,
    FusedKernelData,
    FusionData,
    SpanData,
    TileData,
)
from tensorlab.display.model.stage_data import index_data
from tensorlab.explain.shared_kernels import IN_TILES, INLINED, Fusion, Kernel, Use
from tensorlab.runtime.cpu.backend import kernels_source
from tensorlab.runtime.toolchain import lacking

MOST_KERNELS = 24  # the last of a long program are listed
MOST_TILES = 4  # choosing one takes up to half a second
PAGE_SIDE = 32  # a tile that is longer than this seldom ends within a page's window


class Comparison(NamedTuple):
    name: str
    apart: int
    fused: int

    def text(self, value: int) -> str:
        return f"{value:,}" if self.name == "kernels" else byte_size(value)


def comparisons(operation: Operation, fused: Fusion) -> list[Comparison]:
    costs = operation.cost
    return [
        Comparison("kernels", len(costs.steps), len(fused.kernels)),
        Comparison("bytes moved", costs.bytes, fused.bytes),
        Comparison("stored at the peak", costs.peak_memory, fused.peak_memory),
    ]


def what_runs(operation: Operation, fused: Fusion) -> str:
    """Which side of the comparison `run` takes, and how to get the other."""
    if reason := lacking("numba"):
        return f"Only the cpu backend fuses, and {reason}."
    if fused.runs:
        return "It runs fused, on the cpu backend. With fuse=False it runs unfused."
    if not operation.options.fuse:
        return "It runs unfused, because of fuse=False."
    if operation.options.backend == "auto" and fused.backend == "python":
        return (
            "So little work is interpreted, unfused. "
            "It is fused at larger sizes, or on the cpu backend."
        )
    return f"It runs unfused, on the {fused.backend} backend. Only the cpu backend fuses."


def unstored_words(fused: Fusion, chosen: bool) -> list[str]:
    """What never reaches memory, and what the tiles take, if those are `chosen`."""
    words, tiled = [], [kernel for kernel in fused.kernels if kernel.group.unstored]
    if names := fused.unstored:
        words.append(f"Fused, {few(names)} {'are' if names[1:] else 'is'} never stored.")
    if tiled and chosen:
        size = byte_size(max(kernel.tile_memory for kernel in tiled))
        words.append(f"The threads' tiles take {size} of scratch memory beside what is stored.")
    elif tiled:
        words.append("Each thread holds one tile in scratch memory, beside what is stored.")
    return words


def few_tiles(fused: Fusion) -> bool:
    """Whether there is time to choose them all."""
    return sum(kernel.group.tiled for kernel in fused.kernels) <= MOST_TILES


def kernel_heads(fused: Fusion) -> list[str]:
    return ["kernel", f"{fused.unit}s", "shared loops", "stores", IN_TILES, "moves"]


def kernel_cells(number: int, kernel: Kernel) -> list[str]:
    inlined = (f"{name} ({INLINED})" for name in kernel.inlined)
    return [
        str(number),
        ", ".join(_runs(kernel.lines, "–")),
        " ".join(kernel.shared) if kernel.group.tiled or kernel.inlined else "",
        ", ".join(kernel.stored),
        ", ".join((*kernel.in_tiles, *inlined)),
        byte_size(kernel.bytes),
    ]


def _runs(numbers: Iterable[int], dash: str) -> list[str]:
    texts = []
    for _, pairs in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        run = [str(number) for _, number in pairs]
        texts += [f"{run[0]}{dash}{run[-1]}"] if run[2:] else run
    return texts


class DrawnTile(NamedTuple):
    sizes: dict[str, int]
    name: str  # as in "A tile of kernel 1"
    words: str


def drawn_tile(fused: Fusion, kernel: Kernel, chosen: bool, side: float = math.inf) -> DrawnTile:
    """The real tile, if it is `chosen` and ends within the picture. Otherwise one step."""
    number = next(n for n, other in enumerate(fused.kernels, 1) if other is kernel)
    lines = f"{fused.unit}{'s' * bool(kernel.lines[1:])} {few(_runs(kernel.lines, ' to '))}"
    whose = f"kernel {number}" + f" ({lines})" * bool(kernel.lines)
    held, words = few(kernel.in_tiles), []
    if not kernel.shared or not (kernel.group.tiled or kernel.inlined):
        name, sizes = f"All of {whose}", kernel.shared
        words += [f"No loop is shared, so one tile holds all of {held}."] * bool(held)
    else:
        sizes = kernel.tile if chosen else kernel.shared
        name = f"A tile of {whose}"
        words += [f"Only this part of {held} exists, and the next tile reuses its memory."] * bool(
            held
        )
        if all(sizes[label] >= min(size, side) for label, size in kernel.shared.items()):
            values = series(f"{count(size, 'value')} of {x}" for x, size in sizes.items())
            name, sizes = f"One step of {whose}", dict.fromkeys(sizes, 1)
            words = [f"It needs only this part of {held}."] * bool(held)
            real = f"A real tile has {values}." if chosen else "A real tile can have many steps."
            words += [real] * kernel.group.tiled
    if chosen and (plan := kernel.schedule) and plan.masked and plan.visited < 1:
        words.append(f"It also skips the blocks of {plan.masked.label} that the mask rules out.")
    if kernel.inlined:
        words.append(f"Each cell of {few(kernel.inlined)} is computed where it is used.")
    return DrawnTile(sizes, name, " ".join(words))


def tile_text(tile: Mapping[str, range]) -> str:
    """As in ", at h = 1, q = 0 to 5"."""
    runs = (f"{x} = {at[0]}" + f" to {at[-1]}" * (len(at) > 1) for x, at in tile.items())
    return f", at {', '.join(runs)}" if tile else ""


def fusion_data(
    operation: Operation,
    fused: Fusion,
    colours: Colours,
    drawn: Container[str] = (),
    choose: bool = False,
) -> FusionData | None:
    """With tiles for the `drawn` buffers. It is quick, unless it is to `choose` the real ones."""
    if not fused.changes_anything:
        return None
    repeats = {line + 1 for line in folded(operation)}
    numbered = enumerate(fused.kernels, 1)
    listed = [(n, x) for n, x in numbered if not x.lines or {*x.lines} - repeats][-MOST_KERNELS:]
    chosen = [number for number, kernel in listed if kernel.group.tiled and choose][-MOST_TILES:]
    words = unstored_words(fused, choose and few_tiles(fused))
    if more := len(fused.kernels) - len(listed):
        words.insert(0, f"{count(more, 'more kernel is', 'more kernels are')} not listed.")
    return FusionData(
        heads=kernel_heads(fused),
        kernels=[
            FusedKernelData(
                cells=[prose(x, colours) if n == 2 else [(x, None)] for n, x in enumerate(cells)],
                lines=[line - 1 for line in kernel.lines],
                tile=_tile_data(fused, kernel, number in chosen, drawn),
                source=kernels_source([kernel.schedule], bool(kernel.job.finite))
                if number in chosen and operation.options.fuse and kernel.schedule
                else "",
            )
            for number, kernel in listed
            for cells in [kernel_cells(number, kernel)]
        ],
        comparisons=[
            ComparisonData(
                name=x.name,
                texts=[x.text(x.apart), x.text(x.fused)],
                shares=[n / max(x.apart, x.fused, 1) for n in (x.apart, x.fused)],
            )
            for x in comparisons(operation, fused)
        ],
        words=[" ".join(words), what_runs(operation, fused)],
        marks={name: mark for name, mark in fused.fates.items() if name in drawn},
    )


def _tile_data(fused: Fusion, kernel: Kernel, chosen: bool, drawn: Container[str]) -> TileData:
    tile = drawn_tile(fused, kernel, chosen, PAGE_SIDE)

    def spans(use: Use) -> list[SpanData]:
        return [
            SpanData(
                moving=index_data(moving),
                rest=(rest[0], rest[-1], rest.step * (rest[0] != rest[-1])),
            )
            for moving, rest in use
        ]

    return TileData(
        loops=[(label, size, tile.sizes[label]) for label, size in kernel.shared.items()],
        uses={name: list(map(spans, own)) for name, own in kernel.uses.items() if name in drawn},
        writes=[name for name in kernel.fates if name in drawn],
        name=tile.name,
        words=tile.words,
    )
