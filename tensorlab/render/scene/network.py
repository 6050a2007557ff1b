"""Lay out a nest as a tensor network: a node for each tensor and a wire for each index.

The nodes stand in a row, one unit apart. Summed indices run between or above them, and
kept indices hang below. y grows downward.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass

from tensorlab.core.expr import Access
from tensorlab.core.index import Index
from tensorlab.core.nest import Nest

Spot = tuple[float, float]
Curve = tuple[Spot, Spot, Spot, Spot]  # a cubic Bézier curve
LEVEL = 0.3  # between two wires that cross the same stretch
LEG = 0.62


@dataclass(frozen=True)
class Node:
    name: str  # "+" joins the labels of an index such as i + k
    x: float
    tensor: bool


@dataclass(frozen=True)
class Wire:
    label: str
    curves: list[Curve]
    name_at: Spot
    junction: Spot | None  # a dot, where the wire does not simply join two ends


@dataclass(frozen=True)
class Network:
    nodes: list[Node]
    wires: list[Wire]

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """Left, top, right and bottom."""
        spots = [(node.x, y) for node in self.nodes for y in (-0.1, 0.1)]
        xs, ys = zip((0, 0), *spots, *(wire.name_at for wire in self.wires), strict=True)
        return min(xs) - 0.45, min(ys) - 0.16, max(xs) + 0.45, max(ys) + 0.16


def network(nest: Nest) -> Network:
    nodes, ends = _nodes(nest)
    kept = Counter(axis.text(space="") for axis in nest.result.axes)
    hanging = {label: xs for label, xs in ends.items() if label in kept or len(xs) == 1}
    joining = {label: xs for label, xs in ends.items() if label not in hanging}
    return Network(nodes, [*_above(joining), *_below(hanging, kept)])


def _nodes(nest: Nest) -> tuple[list[Node], dict[str, list[float]]]:
    """The nodes, and for each wire the x of every node that it ends on."""
    nodes: list[Node] = []
    ends: dict[str, list[float]] = defaultdict(list)

    def add(name: str, wires: list[str], tensor: bool) -> None:
        for wire in wires:
            ends[wire].append(float(len(nodes)))
        nodes.append(Node(name, float(len(nodes)), tensor))

    def add_sums(axes: list[Index]) -> None:
        for axis in axes:
            add("+", [axis.text(space=""), *axis.labels], False)

    for read in nest.reads:
        sums = _sums(read)
        add_sums(sums[: len(sums) // 2])
        add(read.buffer.name, [axis.text(space="") for axis in read.axes if axis.terms], True)
        add_sums(sums[len(sums) // 2 :])
    add_sums(_sums(nest.result))
    return nodes, ends


def _sums(access: Access) -> list[Index]:
    return [axis for axis in access.axes if axis.terms and not axis.plain]


def _above(joining: dict[str, list[float]]) -> list[Wire]:
    wires: list[Wire] = []
    taken: list[tuple[float, float, int]] = []
    for label, xs in sorted(joining.items(), key=lambda item: item[1][-1] - item[1][0]):
        left, right, middle = xs[0], xs[-1], (xs[0] + xs[-1]) / 2
        busy = {n for low, high, n in taken if (low < right and left < high) or low == high == left}
        lowest = 0 if len(xs) == 2 and right - left == 1 else 2
        level = next(n for n in range(lowest, lowest + len(busy) + 1) if n not in busy)
        taken.append((left, right, level))
        y = -level * LEVEL
        curves = _bends(xs, (middle, y))
        wires.append(Wire(label, curves, (middle, y - 0.12), (middle, y) if len(xs) > 2 else None))
    return wires


def _below(hanging: dict[str, list[float]], kept: Counter[str]) -> list[Wire]:
    """Legs that end in the open. One that is summed all alone ends in a dot."""
    middles = {label: sum(xs) / len(xs) for label, xs in hanging.items()}
    forks = any(len(xs) > 1 or kept[label] > 1 for label, xs in hanging.items())
    wires, depth = [], LEG + LEVEL * forks
    room = 0.9 if len(set(middles.values())) > 1 else 3  # for the legs of one node to fan out
    for label, xs in hanging.items():
        crowd = [other for other in hanging if abs(middles[other] - middles[label]) < 0.3]
        place = crowd.index(label)
        x = middles[label] + (place - (len(crowd) - 1) / 2) * min(0.4, room / len(crowd))
        foot, name_at = (
            (x, depth),
            (x, depth + 0.13 + 0.15 * (place % 2) * (room / len(crowd) < 0.35)),
        )
        if len(xs) == 1 and kept[label] < 2:
            curves = [((xs[0], 0.0), (x, depth / 2), (x, depth / 2), foot)]
            wires.append(Wire(label, curves, name_at, None if label in kept else foot))
            continue
        hub = (x, depth - LEVEL * (1.4 - 0.6 * (place % 2)))
        curves = _bends(xs, hub)
        feet = [(x + 0.2 * n - 0.1 * (kept[label] - 1), depth) for n in range(kept[label])]
        wires.append(Wire(label, [*curves, *((hub, hub, end, end) for end in feet)], name_at, hub))
    return wires


def _bends(xs: list[float], hub: Spot) -> list[Curve]:
    """From each node to the hub. Two axes of one node, as in a trace, bow apart."""
    curves = []
    for x, ends in Counter(xs).items():
        for bow in (0.5 * (n - (ends - 1) / 2) for n in range(ends)):
            leaving = (x + bow + (hub[0] - x) * 0.2, hub[1] * 0.7)
            curves.append(((x, 0.0), leaving, ((x + hub[0]) / 2 + bow, hub[1]), hub))
    return curves
