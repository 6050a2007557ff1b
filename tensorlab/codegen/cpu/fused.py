"""The schedule of a fused kernel: which tile, where its tensors lie, and who takes which tiles."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tensorlab.codegen.cpu.machine import CACHE_LINE, THREADS_PAY_FROM, thread_count, vectors
from tensorlab.codegen.cpu.sweeps import ACCURATE_CHUNKS, CHUNK, LONG, WIDTHS, Sweep, nearly_least
from tensorlab.codegen.cpu.tiles import Known, Tile, plain_stages
from tensorlab.common.errors import count, series
from tensorlab.ir.cost import bytes_of, live_ranges
from tensorlab.ir.dtypes import widest
from tensorlab.ir.expression import Access, Buffer
from tensorlab.ir.index import Index
from tensorlab.ir.layout import Layout
from tensorlab.ir.nest import Loop, Loops, Nest, fresh, reserve, volume
from tensorlab.ir.regions import Point
from tensorlab.transforms.fusion import Group
from tensorlab.transforms.tiling import ceil_div

# Up to how many bytes each level of memory holds, and the cycles that a byte from there costs.
LEVELS = (24_000, 0.0), (400_000, 1 / 48), (8_000_000, 1 / 16), (64_000_000, 1 / 6)
TILE_CELLS = 32_000  # in a tile's largest tensor, as a first guess
MANY_TILES = 2_000_000  # each takes a row of a table, so this many count for twice their time
STAGE_CYCLES = 40  # to start a stage on a tile
TASKS_A_THREAD = 4
MOST_TRIED = 4  # of the innermost loops, for the strip and for the lanes
ENDS = " start", " stop"  # the columns for a masked loop, which no label can be called
PARTS_BYTES = 128 << 20  # for the parts of sums, unless two parts take more
# The loops of which a tile has one value, the one of which it has a strip, and the lanes' label.
Way = tuple[Loops, Loop | None, str]


@dataclass(frozen=True, eq=False)
class Fused:
    group: Group
    tile: Tile
    taken: frozenset[str]  # names of buffers

    @cached_property
    def cut(self) -> Loops:
        """A loop over the tiles for each loop that they cut. Those that a stage sums come last."""
        strip, sizes = self.tile.strip, dict(self.group.loops)
        strips = [Loop(strip.label, ceil_div(sizes[strip.label], strip.size))] if strip else []
        return tuple(sorted((*self.tile.outer, *strips), key=lambda x: x.label in self.summed))

    @cached_property
    def sinks(self) -> list[Nest]:
        """The stages to whose cells several tiles add."""
        return [nest for nest in self.group.stages if not nest.determined >= self.tile.sizes.keys()]

    @cached_property
    def summed(self) -> set[str]:
        return {x for nest in self.sinks for x in self.tile.sizes if x not in nest.determined}

    @cached_property
    def in_turn(self) -> int:
        """How many tiles may add to the same cells, so that no two threads may take them."""
        return volume([loop for loop in self.cut if loop.label in self.summed])

    @cached_property
    def parts(self) -> int:
        """To give the threads enough tasks, each part of those tiles adds to cells of its own."""
        if not self.sinks or self.cycles < THREADS_PAY_FROM:
            return 1
        free = volume(self.cut) // self.in_turn
        size, threads = bytes_of(*(nest.result.buffer for nest in self.sinks)), thread_count()
        cheap = int(min(self.cycles / 20, PARTS_BYTES / 4 / threads) / size)
        wanted = ceil_div(threads * max(1, min(TASKS_A_THREAD, cheap)), free) if threads > 1 else 1
        return min(self.in_turn, wanted, max(2, PARTS_BYTES // size))

    @property
    def tasks(self) -> int:
        return volume(self.cut) // self.in_turn * self.parts

    @cached_property
    def partials(self) -> dict[str, Buffer]:
        """By the name of a sink's result: the buffer that holds its parts."""
        chunks = (nest.terms // volume(nest.kept) // CHUNK for nest in self.sinks)
        long = max(self.in_turn, *chunks, 0) > ACCURATE_CHUNKS * self.parts
        taken = set(self.taken)
        return {
            x.name: Buffer(
                reserve(f"{x.name}_parts", taken),
                (self.parts * x.size,),
                widest(x.dtype) if long else x.dtype,
            )
            for x in (nest.result.buffer for nest in self.sinks)
            if long or self.parts > 1
        }

    @cached_property
    def part(self) -> str:
        return fresh("part", {label for x in self.tile.sweeps for label in x.nest.sizes})

    @cached_property
    def sweeps(self) -> list[Sweep]:
        def into_part(nest: Nest) -> Nest:
            if (partial := self.partials.get(nest.result.buffer.name)) is None:
                return nest
            address = nest.result.axes[0] + Index.of(self.part, partial.size // self.parts)
            loops = (*nest.loops, Loop(self.part, 1))
            return replace(nest, loops=loops, result=Access(partial, (address,)))

        return [replace(sweep, nest=into_part(sweep.nest)) for sweep in self.tile.sweeps]

    @property
    def totals(self) -> Iterator[Nest]:
        """The flat nests that add the parts up afterwards."""
        for nest in self.sinks:
            if partial := self.partials.get((buffer := nest.result.buffer).name):
                cell, loops = (
                    Index.of("cell"),
                    (Loop("cell", buffer.size), Loop("part", self.parts)),
                )
                result = Access(replace(buffer, shape=(buffer.size,)), (cell,))
                body = Access(partial, (cell + Index.of("part", buffer.size),))
                yield Nest(loops, result, body, accumulate=nest.accumulate)

    @cached_property
    def buffers(self) -> tuple[Buffer, ...]:
        """Those in memory: first what it only reads."""
        outputs = (self.partials.get(buffer.name, buffer) for buffer in self.group.outputs)
        return (*self.group.inputs, *outputs)

    @property
    def zeroed(self) -> set[str]:
        """The buffers that must start as zeros, because tiles add to them or skip cells."""
        added_to = {x.nest.result.buffer.name for x in self.sweeps if x.nest.accumulate}
        first = {x.result.buffer.name: x for x in reversed(self.group.stages)}
        own = (x for x, nest in first.items() if not nest.accumulate and nest.covers_result)
        whole = set(own) - {nest.result.buffer.name for nest in self.sinks}
        started = {name for name, nest in first.items() if nest.accumulate}
        skipping = (x for x in self.group.stages if self.masked in x.kept)
        skipped = {nest.result.buffer.name for nest in skipping}
        return (added_to - whole | skipped) - started - self.tile.scratch.keys()

    @cached_property
    def slots(self) -> dict[str, range]:
        """The bytes of scratch memory that each tensor has. One takes over from another."""
        nests, scratch = [sweep.nest for sweep in self.tile.sweeps], self.tile.scratch
        live = live_ranges(nest.buffers for nest in nests)
        live |= dict.fromkeys(self.tile.held, range(len(nests)))
        slots: dict[str, range] = {}
        for name in sorted(scratch.keys() & live, key=lambda x: (live[x].start, x)):
            nest, size = nests[born := live[name].start], bytes_of(scratch[name])
            busy = [x for x in slots if live[x].stop > born]
            roomy = (x for x in busy if slots[x].start + size <= slots[x].stop)
            dying = (x for x in roomy if live[x].stop == born + 1)
            old = next((x for x in dying if _in_place(nest, name, x, self.tile.held)), None)
            start = slots[old].start if old else 0
            for other in [] if old else sorted((slots[x] for x in busy), key=lambda x: x.start):
                if other.start < start + size:
                    start = max(start, ceil_div(other.stop, CACHE_LINE) * CACHE_LINE)
            slots[name] = range(start, start + size)
        return slots

    @cached_property
    def scratch(self) -> int:
        """In bytes, with room for a last block that is read past its tensor's end."""
        end = max((slot.stop for slot in self.slots.values()), default=0)
        return end + 8 * WIDTHS[-1] * self.tile.register

    @cached_property
    def cycles(self) -> float:
        """For all the tiles, of which the last of a strip may be short."""
        tile, tiles, cycles = self.tile, volume(self.cut), self.waiting()
        for sweep in tile.sweeps:
            corner = tile.held.get(sweep.nest.result.buffer.name)
            share = self.share(sweep.nest) if corner is None else self.changes(corner) / tiles
            cycles += STAGE_CYCLES + sweep.cycles * share
        whole = volume([x for x in self.group.loops if x.label in tile.sizes])
        return cycles * (3 * whole / math.prod(tile.sizes.values()) + tiles) / 4

    def waiting(self) -> float:
        """The cycles that a tile waits for memory. What the last tile used is still in a cache."""
        tile, kept, cycles = self.tile, dict[str, float](), 0.0
        moving = {tile.start} if tile.strip else {loop.label for loop in self.cut[-1:]}
        scratch_bytes = kept_bytes = 0.0
        for nest in (x.nest for x in tile.sweeps if x.nest.result.buffer.name not in tile.held):
            for access in dict.fromkeys((*nest.reads, nest.result)):
                labels, buffer = nest.behind(access.labels), access.buffer
                cells = volume([loop for loop in nest.loops if loop.label in labels])
                size = min(cells, buffer.size) * buffer.dtype.itemsize * self.share(nest)
                if buffer.name in tile.scratch:
                    scratch_bytes += size
                elif moving.isdisjoint(labels):
                    kept[buffer.name] = size * _lines(nest, access, 1)
                    kept_bytes += kept[buffer.name]
                else:
                    cycles += size * _lines(nest, access, 4) / 8
        cycles += scratch_bytes * _cycles_a_byte(self.scratch)
        return cycles + kept_bytes * _cycles_a_byte(self.scratch + sum(kept.values()))

    def share(self, nest: Nest) -> float:
        return self.visited if self.masked in nest.loops else 1

    @property
    def masked(self) -> Loop | None:
        return self.group.masked

    def needed(self, first: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Where the masked loop starts and stops, in whole blocks, for tiles that start here.

        It is never empty, so that a row with nothing in it gets the same NaN as without tiles.
        """
        assert self.masked is not None
        (label, size), sizes = self.masked, dict(self.group.loops) | self.tile.sizes
        start, stop = np.zeros(1, np.int64), np.full(1, size, np.int64)
        for limit in self.group.limits:
            step = limit.coefficient(label)
            rest = limit - Index.of(label, step)
            most = rest.bounds(sizes)[1] + sum(rest.coefficient(x) * at for x, at in first.items())
            if step > 0:
                start = np.maximum(start, -(most // step))
            else:
                stop = np.minimum(stop, most // -step + 1)
        block = WIDTHS[-1] * self.tile.register
        start = np.minimum(start, size - 1) // block * block
        return start, np.minimum(size, -(-np.maximum(stop, start + 1) // block) * block)

    @cached_property
    def visited(self) -> float:
        """About what share of the masked loop that is."""
        sizes, spots = dict(self.group.loops), np.arange(0.5, 8) / 8
        first = {x: (spots * (sizes[x] - n)).astype(np.int64) for x, n in self.tile.sizes.items()}
        start, stop = self.needed(first)
        return float(np.mean(stop - start)) / self.group.masked.size if self.group.masked else 1

    def changes(self, corner: Index) -> int:
        """How often a copy is made: when its corner moves, and in each slice of the tasks."""
        places = [n + 1 for n, loop in enumerate(self.cut) if loop.label in corner.labels]
        moves = volume(self.cut[: max(places, default=0)])
        return min(volume(self.cut), moves + TASKS_A_THREAD * thread_count())

    @cached_property
    def time(self) -> float:
        """In cycles, on as many threads as have a task."""
        threads = thread_count() if self.cycles >= THREADS_PAY_FROM else 1
        busiest = ceil_div(self.tasks, threads) / self.tasks * (1 + 0.2 * threads / self.tasks)
        listing = 1 + volume(self.cut) / MANY_TILES
        return self.cycles * busiest * listing + bytes_of(*self.partials.values()) / 2

    @property
    def summary(self) -> str:
        sides = series(
            f"{count(size, 'value')} of {label}" for label, size in self.tile.sizes.items()
        )
        kept = series(buffer.name for buffer in self.group.unstored)
        text = f"Threads share {count(volume(self.cut), 'tile')}"
        text += f", each for {sides}." if sides else "."
        if kept:
            text += f" Only a tile's part of {kept} ever exists, in scratch memory."
        if self.masked and self.visited < 1:
            text += f" A tile skips the {self.masked.label} that the mask rules out."
        if self.partials:
            text += f" Tiles add to {series(self.partials)} in {count(self.parts, 'part')}."
        return text

    def task_at(self, point: Point) -> int:
        tile = {x: point.get(x, 0) // size for x, size in self.tile.sizes.items()}
        place = Index.counting((x.label for x in self.cut), dict(self.cut)).at(tile)
        return int(np.searchsorted(self.task_starts, place, "right")) - 1

    @cached_property
    def task_starts(self) -> np.ndarray:
        """The first tile of each task, and then the number of tiles."""
        return np.arange(self.tasks + 1) * self.in_turn // self.parts

    @property
    def table_bytes(self) -> int:
        return volume(self.cut) * 8 * (len(self.cut) + 4)

    def columns(self) -> dict[str, np.ndarray]:
        """What tells the tiles apart, with a value for each."""
        grid = np.indices([1, *(loop.size for loop in self.cut)]).reshape(len(self.cut) + 1, -1)
        columns = dict(zip((loop.label for loop in self.cut), grid[1:], strict=True))
        if self.masked:
            first = {x: columns[x] * size for x, size in self.tile.sizes.items()}
            ends = self.needed(first)
            columns |= {x: grid[0] + end for x, end in zip(ENDS, ends, strict=True)}
        if strip := self.tile.strip:
            starts = columns[self.tile.start] = columns[strip.label] * strip.size
            size = dict(self.group.loops)[strip.label]
            columns[strip.label] = np.minimum(strip.size, size - starts)
        tasks = np.repeat(np.arange(self.tasks), np.diff(self.task_starts))
        return columns | {self.part: tasks % self.parts}


def choose_fused(group: Group, layouts: Mapping[str, Layout], taken: set[str]) -> Fused:
    """First which loops are cut and where the lanes run, and then the length of the strip."""
    stages = plain_stages(group, names := set(taken))
    floats = [x.dtype for x in (*group.inputs, *group.written) if x.dtype.kind == "f"]
    register = vectors().lanes(max(floats, key=lambda x: x.itemsize, default=np.dtype("f8")))

    known: dict[tuple[Loops, Loop | None], Known] = defaultdict(Known)
    plans: dict[Way, Fused] = {}

    def plan(outer: Loops, strip: Loop | None, along: str, length: int) -> Fused:
        whole = strip is None or strip.size <= min(length, LONG)
        strip = Loop(strip.label, length) if strip and not whole else None
        if (way := (outer, strip, along)) not in plans:
            tile = Tile(stages, layouts, *way, register, group.masked, known[outer, strip])
            plans[way] = Fused(group, tile, frozenset(names))
        return plans[way]

    def lengths(strip: Loop | None, along: str) -> list[int]:
        if strip and strip.label == along:
            return [
                register << n
                for n in (2, 3, 4, 5, 7, 9)
                if register << n < 2 * strip.size or n == 2
            ]
        rows = 4, 12, 24, 48, 96, 192, 768, 3072
        return [n for n in rows if n < 2 * strip.size or n == 4] if strip else [1]

    def guess(outer: Loops, strip: Loop | None, along: str) -> int:
        options, row = lengths(strip, along), _cells(group, (*outer, *filter(None, [strip])))
        return max((n for n in options if n * row <= TILE_CELLS), default=options[0])

    def tuned(best: Fused, way: Way) -> Fused:
        """Lengthen or shorten the strip for as long as that helps."""
        options, first = lengths(*way[1:]), guess(*way)
        for others in [n for n in options if n > first], [n for n in options if n < first][::-1]:
            for length in others:
                if (trial := plan(*way, length)).time >= best.time:
                    break
                best = trial
        return best

    guesses = [(plan(*way, guess(*way)), way) for way in _ways(group, register)]
    least = min(fused.time for fused, _ in guesses)
    close = [guessed for guessed in guesses if guessed[0].time < 1.25 * least]
    few = dict((close[0], min(close, key=lambda guessed: guessed[0].time)))
    return nearly_least([tuned(*guessed) for guessed in few.items()], lambda fused: fused.time)


def _cells(group: Group, cut: Loops) -> float:
    """Of the largest tensor that has these loops, for one value of each."""
    return max(buffer.size for buffer in (*group.written, *group.inputs)) / volume(cut)


def _ways(group: Group, register: int) -> Iterator[Way]:
    """For each strip: just enough outer loops for a tile to stay in the cache, or nearly all."""
    largest = max(group.stages, key=lambda nest: (nest.result.buffer.size, nest.terms))
    labels = [label for label, size in largest.kept if 2 * size >= register][-MOST_TRIED:]
    strips = [loop for loop in group.loops[::-1] if loop.size >= register]
    for strip in (*strips[:MOST_TRIED], None):
        others = [loop for loop in group.loops if loop != strip]
        cuts = [tuple(others[:n]) for n in range(not strip and bool(others), len(others) + 1)]
        share = min(1, 2 * register / strip.size) if strip else 1
        fitting = [outer for outer in cuts if share * _cells(group, outer) <= 4 * TILE_CELLS]
        for outer in dict.fromkeys((*cuts[:-3:-1], *fitting[:1])):
            own = dict.fromkeys((*([strip.label] if strip else []), *labels))
            free = [label for label in own if label not in dict(outer)]
            yield from ((outer, strip, along) for along in free or [""])


def _cycles_a_byte(size: float) -> float:
    return next((cycles for room, cycles in LEVELS if size <= room), math.log2(size) / 64)


def _lines(nest: Nest, access: Access, lost: int) -> float:
    """How much longer memory takes than for one long run, if each run costs `lost` more lines."""
    run, sizes = 1, dict(nest.loops)
    for label, step in sorted(access.axes[0].terms, key=lambda term: abs(term[1])):
        run += (sizes.get(label, 1) - 1) * abs(step) if abs(step) <= run else 0
    return 1 + lost * CACHE_LINE / (run * access.buffer.dtype.itemsize)


def _in_place(nest: Nest, new: str, old: str, held: Mapping[str, Index]) -> bool:
    """Whether each cell of the new tensor needs only the old one's cell whose place it takes."""
    reads = [read for read in nest.reads if read.buffer.name == old]
    alike = all(
        (x.axes, x.buffer.dtype.itemsize) == (nest.result.axes, nest.result.buffer.dtype.itemsize)
        for x in reads
    )
    once = not (Sweep(nest).summed or nest.accumulate or nest.lookups)
    return bool(reads) and alike and once and not held.keys() & {new, old}
