"""The view model as JSON, for the browser. A test holds widgets/types.d.ts to these fields."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NotRequired, TypedDict

from tensorlab.display.model.colouring import Piece
from tensorlab.display.model.network import Curve, Spot

Real = int | float | str  # JSON has no NaN or infinity, so those go as JavaScript's words
Owner = tuple[int, int] | None  # a block and a thread


class IndexData(TypedDict):
    terms: Sequence[tuple[str, int]]
    offset: int
    text: str


class AccessData(TypedDict):
    name: str
    axes: list[IndexData]
    address: IndexData
    caption: str


class SheetData(TypedDict):
    shape: Sequence[int]
    positions: Sequence[Sequence[int]]
    across: int
    texts: list[str]
    rounded: NotRequired[list[int]]  # the places in `texts` of those that leave digits out
    mark: NotRequired[str]
    standIn: NotRequired[bool]
    stridesMark: NotRequired[str]
    numbers: list[Real | list[Real]] | None  # None if the browser cannot compute with them
    known: bool
    complex: bool
    strides: Sequence[int]
    offset: int
    span: int
    itemsize: int


class OpData(TypedDict):
    op: str
    args: list[ExprData]


class LeafData(TypedDict):
    leaf: int  # a place in the scene's `leaves`


class ConstData(TypedDict):
    value: list[Real]  # its real and imaginary parts
    text: str
    rounded: bool


class TotalData(TypedDict):
    total: Literal[True]


ExprData = OpData | LeafData | ConstData | TotalData


class LoopData(TypedDict):
    label: str
    size: int
    role: str
    start: int
    count: int


class LookupData(TypedDict):
    label: str
    values: list[int | None]  # at each point of the window; None where that is skipped


class GuardData(TypedDict):
    position: IndexData
    size: int


class LinesData(TypedDict):
    """Which lines of the source form a term, store a cell, test each guard and open each loop."""

    term: int
    store: int
    guards: list[int]
    loops: dict[str, int]


class SceneData(TypedDict):
    formula: str
    loops: list[LoopData]
    lookups: list[LookupData]
    excuse: str
    accesses: list[AccessData]  # the reads, and then the result
    sheets: dict[str, SheetData]
    guards: list[GuardData]
    body: ExprData
    position: ExprData | None  # of a term, for an argmax
    finish: ExprData | None
    narrow: ExprData | None
    leaves: list[int | IndexData]  # the number of a read, or a bare index
    term: str
    joiner: str
    reduce: str
    logical: bool
    accumulate: bool
    punctuation: tuple[str, str, str]
    complete: bool
    termsPerCell: str | None
    opening: dict[str, int]
    dtype: str
    limits: tuple[str, str] | None
    lines: LinesData


class ProgramData(TypedDict):
    scenes: list[SceneData]
    source: str
    colours: dict[str, int]  # of the labels, as the source names them
    notice: str  # what is made up
    mixed: bool  # whether some of the picture is not


class Refusal(TypedDict):
    refusal: str


class LoopOrderData(TypedDict):
    order: Sequence[str]
    best: Sequence[str]
    movable: bool
    advice: list[Piece]


class GradientData(TypedDict):
    name: str
    spec: NotRequired[list[Piece] | None]
    program: NotRequired[ProgramData]
    refusal: NotRequired[str]


class NodeData(TypedDict):
    name: str
    x: float
    width: float
    height: float


class WireData(TypedDict):
    label: str
    curves: list[Curve]
    name_at: Spot
    junction: Spot | None


class NetworkData(TypedDict):
    bounds: Sequence[float]
    nodes: list[NodeData]
    wires: list[WireData]


class CostData(TypedDict):
    formula: str
    shape: Sequence[int]
    flops: str
    bytes: str


class BarData(TypedDict):
    name: str
    share: float
    text: str


class SpanData(TypedDict):
    """What a tile uses of an axis: `moving` at its values, plus any of `rest`."""

    moving: IndexData
    rest: tuple[int, int, int]  # the first, the last, and the step, which is 0 if those are one


class TileData(TypedDict):
    loops: list[tuple[str, int, int]]  # each shared label, its size, and how much of it is drawn
    uses: dict[str, list[list[SpanData]]]  # by a tensor's `buffer`
    writes: list[str]
    name: str
    words: str


class FusedKernelData(TypedDict):
    cells: list[list[Piece]]
    lines: list[int]
    tile: TileData
    source: str  # empty if it is not fused, or there was no time to write it


class ComparisonData(TypedDict):
    name: str
    texts: list[str]  # unfused, and then fused
    shares: list[float]


class FusionData(TypedDict):
    heads: list[str]
    kernels: list[FusedKernelData]
    comparisons: list[ComparisonData]
    words: list[str]
    marks: dict[str, str]  # for each tensor that is not stored


class DiagramData(TypedDict):
    networks: list[NetworkData]  # one for each stage
    steps: list[CostData]
    bars: list[BarData]
    facts: str
    fusion: FusionData | None


class CpuData(TypedDict):
    source: str
    summary: str
    tasks: list[int | None]


class TrafficData(TypedDict):
    line: int
    array: str
    shared: bool
    write: bool
    addresses: Sequence[int | None]
    width: int
    itemsize: int
    transactions: int
    fewest: int


class WarpMatrixData(TypedDict):
    name: str
    labels: tuple[str, str]
    rows: list[int]
    columns: list[int]
    lanes: Sequence[Sequence[tuple[int, int, str | None]]]  # row, column, and the cell's name


class SwizzleData(TypedDict):
    name: str
    label: str
    line_bytes: int
    plain: list[list[int]]
    swizzled: list[list[int]]


class InstructionData(TypedDict):
    block: int
    warp: int
    lane: int
    left: WarpMatrixData
    right: WarpMatrixData
    totals: WarpMatrixData
    swizzles: list[SwizzleData]


class LaunchData(TypedDict):
    step: int
    source: str
    summary: str
    owners: list[Owner] | None
    traffic: dict[str, list[TrafficData]]  # by "block,warp"
    instruction: NotRequired[InstructionData]


class RungData(TypedDict):
    name: str
    launches: NotRequired[list[LaunchData]]
    busiest: NotRequired[int]


PaneData = list[LoopOrderData] | list[GradientData] | DiagramData | CpuData | list[RungData]


class NoteData(TypedDict):
    message: list[Piece]
    warns: bool
    fix: str | None
    change: NotRequired[str]  # the part of a program that the fix makes new


class ViewData(TypedDict):
    spec: list[Piece]
    title: str | None
    sentence: list[Piece]
    same: str | None
    colours: dict[str, int]
    notes: list[NoteData]
    program: ProgramData
    inputs: list[str]
    edited: dict[str, Sequence[Sequence[int]]]
    panes: dict[str, PaneData | Refusal]


class ProblemData(TypedDict):
    message: str
    where: list[tuple[str, None, bool]]
    repairs: Sequence[str]
    changes: NotRequired[Sequence[str]]  # the part of each repair that is new


class TimingData(TypedDict, total=False):
    text: str
    bars: list[BarData]
    running: bool
    failed: bool


class StridesStepData(TypedDict):
    code: str
    shape: Sequence[int]
    strides: Sequence[int]
    offset: int
    copied: bool
    verdict: str
    most: list[int]
    length: int
    unit: int
    itemsize: int
    texts: dict[int, str]
    rounded: bool


class TableData(TypedDict):
    """A number at each point of some loops, in C order."""

    labels: list[str]
    runs: list[int]  # a value, how often it comes, the next value, and so on


class UseData(TypedDict):
    tensor: int
    axes: list[IndexData]
    tests: list[TableData]  # it counts where none of these is 0


class StepData(TypedDict):
    loops: list[tuple[str, int]]
    lookups: list[tuple[str, TableData]]
    result: UseData
    reads: list[UseData]
    unmasked: list[UseData] | None  # the reads if there were no masks; None if they are the same
    term: str
    leaves: list[UseData | IndexData]  # which fill the places in `term`
    punctuation: tuple[str, str, str]
    complete: bool


class AxisData(TypedDict):
    text: str
    colour: int | None


class TensorData(TypedDict):
    name: str
    buffer: str  # no other tensor has this name
    heading: list[Piece]
    axes: list[AxisData]
    shape: Sequence[int]
    held: Sequence[int]  # the shape of the corner through which the cursor is followed
    positions: Sequence[Sequence[int]]  # of the cells that are shown
    texts: list[str] | None
    rounded: bool
    mark: str
    masked: list[int]  # as runs, over the cells that are held
    edited: Sequence[Sequence[int]]
    lines: list[int]  # that write it; none for a tensor that the picture starts from
    maskers: list[int]  # those of them that can mask
    inner: bool  # it is a part of a line, and is not drawn
    copy: bool  # there is no arithmetic to it


class FlowData(TypedDict):
    tensors: list[TensorData]
    steps: list[StepData]
    result: int
    named: list[int]  # the tensors that are drawn, in the order in which a sentence names them
    excuse: str  # why the cursor cannot light all that it should
    notice: str
    mixed: bool


class LineData(TypedDict):
    number: int
    text: list[Piece]
    comment: str
    shape: str
    flops: list[Piece]
    memory: str
    origin: str
    bench: NotRequired[ViewData]
    refusal: NotRequired[str]


class BackwardData(TypedDict):
    name: str
    listing: NotRequired[ListingData]
    remark: NotRequired[str]
    refusal: NotRequired[str]


class ListingData(TypedDict):
    title: str | None
    sentence: list[Piece]
    colours: dict[str, int]
    sizes: list[tuple[str, str]]
    notes: list[NoteData]
    lines: list[LineData | str]  # a text stands for lines that are left out
    flow: FlowData | None
    bars: list[BarData]
    facts: list[list[Piece]]
    fusion: NotRequired[FusionData | None]  # None if it changes nothing
    gradients: list[BackwardData]
    noGradient: str
    absent: str  # to say in place of a part that a saved page has no room for
