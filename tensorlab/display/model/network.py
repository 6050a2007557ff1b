"""Lay out a nest as a tensor network: a node for each tensor and a wire for each index.

The nodes stand in a row. Summed indices run between or above them, and kept indices hang below.
Every name has room of its own, however long it is. Lengths are in points, and y grows downward.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from tensorlab.ir.expression import Access, Op, labels_of
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Nest

Spot = tuple[float, float]
Curve = tuple[Spot, Spot, Spot, Spot]  # a cubic Bézier curve
Ends = Mapping[str, list[int]]  # for each wire, the place in the row of every node that it ends on

NODE_TYPE, WIRE_TYPE = 14, 12  # the sizes of their names, in a monospaced font
PITCH = 104  # between two nodes, at least
LEVEL = 31  # between two wires that cross the same stretch
LEG = 64
CLEAR = 12  # around a name


@dataclass(frozen=True)
class Node:
    name: str  # "+" joins the labels of an index such as i + k
    x: float
    width: float
    height: float


@dataclass(frozen=True)
class Wire:
    label: str
    curves: list[Curve]
    name_at: Spot
    room: float  # for the label with its size, or with any of its values
    junction: Spot | None  # a dot, where the wire does not simply join two ends


@dataclass(frozen=True)
class Network:
    nodes: list[Node]
    wires: list[Wire]

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """Left, top, right and bottom."""
        boxes = [(node.x, 0.0, node.width, node.height) for node in self.nodes]
        boxes += [(*wire.name_at, wire.room, WIRE_TYPE) for wire in self.wires]
        xs = [0, *(x + side * (width / 2 + CLEAR) for x, _, width, _ in boxes for side in (-1, 1))]
        ys = [0, *(y + side * (height / 2 + 4) for _, y, _, height in boxes for side in (-1, 1))]
        return min(xs), min(ys), max(xs), max(ys)


def network(nest: Nest) -> Network:
    boxes, ends = _nodes(nest)
    kept = Counter(axis.text(space="") for axis in nest.result.axes)
    hanging = {label: at for label, at in ends.items() if label in kept or len(at) == 1}
    joining = {label: at for label, at in ends.items() if label not in hanging}
    rooms = {
        label: CLEAR + _width(f"{label}={nest.sizes.get(label, '')}", WIRE_TYPE) for label in ends
    }
    for label in hanging:
        rooms[label] = max(rooms[label], 21 * kept[label])  # a foot for each axis that it labels
    xs = _spaced([width for _, width, _ in boxes], joining, hanging, rooms)
    nodes = [
        Node(name, x, width, height) for (name, width, height), x in zip(boxes, xs, strict=True)
    ]
    return Network(nodes, [*_above(joining, nodes, rooms), *_below(hanging, xs, rooms, kept)])


def _width(text: str, size: float) -> float:
    """At most. A letter outside ASCII may come from another font, and be twice as wide."""
    return 2 * math.ceil(0.31 * size * sum(1 if letter.isascii() else 2 for letter in text))


def _nodes(nest: Nest) -> tuple[list[tuple[str, float, float]], Ends]:
    """Each node's name, width and height, and the ends of the wires."""
    boxes: list[tuple[str, float, float]] = []
    ends = defaultdict(list)

    def add(name: str, wires: list[str], height: float) -> None:
        for wire in wires:
            ends[wire].append(len(boxes))
        boxes.append((name, max(height, _width(name, NODE_TYPE) + height / 2), height))

    def add_sums(axes: list[Index]) -> None:
        for axis in axes:
            add("+", [axis.text(space=""), *axis.labels], 20)

    for read in nest.reads:
        sums = _sums(read)
        add_sums(sums[: len(sums) // 2])
        gives = [lookup.label for lookup in nest.lookups if lookup.value == read]
        add(read.buffer.name, [axis.text(space="") for axis in read.axes if axis.terms] + gives, 36)
        add_sums(sums[len(sums) // 2 :])
    for label, value, _ in nest.lookups:
        if isinstance(value, Op):
            add("%" if value.name == "remainder" else "//", [label, *labels_of(value)], 20)
    add_sums(_sums(nest.result))
    return boxes, ends


def _sums(access: Access) -> list[Index]:
    return [axis for axis in access.axes if axis.terms and not axis.plain]


def _spaced(
    widths: list[float], joining: Ends, hanging: Ends, rooms: Mapping[str, float]
) -> list[float]:
    """Each node's x. Neighbours leave room for a name between them, and for their legs below."""
    legs, between = [0.0] * len(widths), [0.0] * len(widths)
    for label, places in hanging.items():
        for place in places:
            legs[place] += rooms[label] / len(places)
    for label, places in joining.items():
        if _joins_neighbours(places):
            between[places[1]] = max(between[places[1]], rooms[label])
    xs = [0.0] * len(widths)
    for n in range(1, len(widths)):
        clear = (widths[n - 1] + widths[n]) / 2 + max(between[n], CLEAR)
        xs[n] = xs[n - 1] + max(PITCH, clear, (legs[n - 1] + legs[n]) / 2)
    return xs


def _joins_neighbours(places: list[int]) -> bool:
    return len(places) == 2 and places[1] - places[0] == 1


def _above(joining: Ends, nodes: list[Node], rooms: Mapping[str, float]) -> list[Wire]:
    """The shortest wires first, each on the lowest level with room for it and its name."""
    wires: list[Wire] = []
    taken: list[tuple[float, float, int]] = []
    for label, places in sorted(joining.items(), key=lambda item: item[1][-1] - item[1][0]):
        ends, room = [nodes[place].x for place in places], rooms[label]
        first, last = nodes[places[0]], nodes[places[-1]]
        middle = (first.x + first.width / 2 + last.x - last.width / 2) / 2
        left, right = min(ends[0], middle - room / 2), max(ends[-1], middle + room / 2)
        busy = {level for low, high, level in taken if low < right and left < high}
        lowest = 0 if _joins_neighbours(places) else 2
        level = next(n for n in range(lowest, lowest + len(busy) + 1) if n not in busy)
        taken.append((left, right, level))
        hub = (middle, -level * LEVEL)
        name_at, dot = (middle, hub[1] - 12), hub if len(ends) > 2 else None
        wires.append(Wire(label, _bends(ends, hub), name_at, room, dot))
    return wires


def _below(
    hanging: Ends, xs: list[float], rooms: Mapping[str, float], kept: Counter[str]
) -> list[Wire]:
    """Legs that end in the open, side by side. One that is summed all alone ends in a dot."""
    middles = {label: fmean(xs[place] for place in places) for label, places in hanging.items()}
    labels = sorted(hanging, key=middles.__getitem__)
    feet = _side_by_side([middles[x] for x in labels], [rooms[x] for x in labels])
    forks = any(len(places) > 1 or kept[label] > 1 for label, places in hanging.items())
    wires, depth = [], float(LEG + LEVEL * forks)
    for turn, (label, x) in enumerate(zip(labels, feet, strict=True)):
        ends, name_at = [xs[place] for place in hanging[label]], (x, depth + 14)
        if len(ends) == 1 and kept[label] < 2:
            foot = (x, depth)
            curves: list[Curve] = [((ends[0], 0.0), (x, depth / 2), (x, depth / 2), foot)]
            wires.append(Wire(label, curves, name_at, rooms[label], None if kept[label] else foot))
            continue
        hub = (x, depth - LEVEL * (1.4 - 0.6 * (turn % 2)))
        toes = [(x + 21 * (n - (kept[label] - 1) / 2), depth) for n in range(kept[label])]
        curves = _bends(ends, hub) + [(hub, hub, toe, toe) for toe in toes]
        wires.append(Wire(label, curves, name_at, rooms[label], hub))
    return wires


def _side_by_side(wanted: Sequence[float], widths: Sequence[float]) -> list[float]:
    """The centres of boxes in a row, as near to the wanted ones as they can be without touching.

    Each box would need the whole row to start somewhere. Neighbours that disagree the wrong way
    round are pooled, and take their mean: this is isotonic regression.
    """
    offsets, pools = [], list[list[float]]()
    used = 0.0
    for centre, width in zip(wanted, widths, strict=True):
        offsets.append(used + width / 2)
        used += width
        pools.append([centre - offsets[-1]])
        while len(pools) > 1 and fmean(pools[-2]) > fmean(pools[-1]):
            pools[-2:] = [pools[-2] + pools[-1]]
    starts = [start for pool in pools for start in [fmean(pool)] * len(pool)]
    return [start + offset for start, offset in zip(starts, offsets, strict=True)]


def _bends(xs: list[float], hub: Spot) -> list[Curve]:
    """From each node to the hub. Two axes of one node, as in a trace, bow apart."""
    curves = []
    for x, ends in Counter(xs).items():
        for bow in (PITCH / 2 * (n - (ends - 1) / 2) for n in range(ends)):
            leaving = (x + bow + (hub[0] - x) * 0.2, hub[1] * 0.7)
            curves.append(((x, 0.0), leaving, ((x + hub[0]) / 2 + bow, hub[1]), hub))
    return curves
