// What Python sends: tensorlab/display/model/schema.py. The browser evaluates it and parses no spec.

type Point = Record<string, number>;
type Colours = Record<string, number>;
type Complex = [number, number];
/** A run of text, the palette number of its label if it is one, and whether it is at fault. */
type Piece = [string, number | null, boolean?];

interface Index {
  terms: [string, number][];
  offset: number;
  text: string;
}

interface Access {
  name: string;
  axes: Index[];
  address: Index;
  caption: string;
}

interface Sheet {
  shape: number[];
  positions: number[][];
  across: number;
  texts: string[];
  /** The places in `texts` of those that leave digits out. */
  rounded?: number[];
  /** To write beside the name, such as "made up, rounded". */
  mark?: string;
  /** Whether the values are not the user's, and a word for strides that are not. */
  standIn?: boolean;
  stridesMark?: string;
  /** A real number, a pair, or the name of an infinity or of NaN. */
  numbers: (number | string | (number | string)[])[] | null;
  known: boolean;
  complex: boolean;
  strides: number[];
  offset: number;
  span: number;
  itemsize: number;
}

type Expr =
  | { op: string; args: Expr[] }
  | { leaf: number }
  | { value: (number | string)[]; text: string; rounded: boolean }
  | { total: true };

interface Loop {
  label: string;
  size: number;
  role: string;
  /** The values that the window holds. */
  start: number;
  count: number;
}

interface Lookup {
  label: string;
  /** At each point of the window; null where that is skipped. */
  values: (number | null)[];
}

interface Guard {
  position: Index;
  size: number;
}

/** Which lines of the source form a term, store a cell, test each guard and open each loop. */
interface Lines {
  term: number;
  store: number;
  guards: number[];
  loops: Record<string, number>;
}

/** One stage, with labels and a window of its own. */
interface Scene {
  formula: string;
  loops: Loop[];
  lookups: Lookup[];
  /** Why the look-ups cannot be made, and so no point is shown. */
  excuse: string;
  /** The reads, and then the result. */
  accesses: Access[];
  sheets: Record<string, Sheet>;
  guards: Guard[];
  body: Expr;
  /** The number of a read, or a bare index. */
  leaves: (number | Index)[];
  term: string;
  joiner: string;
  reduce: string;
  logical: boolean;
  accumulate: boolean;
  /** What goes between a cell's terms, before them and after them. */
  punctuation: [string, string, string];
  /** Of a term, for an argmax. */
  position: Expr | null;
  /** Applied to the total before it is stored, and after every term. */
  finish: Expr | null;
  narrow: Expr | null;
  /** Whether the window holds every term of each result cell in it. */
  complete: boolean;
  termsPerCell: string | null;
  opening: Point;
  /** The result's, with its least and greatest value. */
  dtype: string;
  limits: [string, string] | null;
  lines: Lines;
}

interface Program {
  scenes: Scene[];
  source: string;
  colours: Colours;
  /** What is made up, and whether some of the picture is not. */
  notice: string;
  mixed: boolean;
}

interface Note {
  message: Piece[];
  warns: boolean;
  fix: string | null;
  change?: string;
}

interface Problem {
  message: string;
  where: Piece[];
  /** Whole texts, and for each the part that is new. */
  repairs: string[];
  changes?: string[];
}

interface LoopOrder {
  order: string[];
  best: string[];
  movable: boolean;
  advice: Piece[];
}

interface Gradient {
  name: string;
  spec?: Piece[] | null;
  program?: Program;
  refusal?: string;
}

type Spot = [number, number];

interface Network {
  bounds: number[];
  nodes: { name: string; x: number; width: number; height: number }[];
  wires: { label: string; curves: Spot[][]; name_at: Spot; junction: Spot | null }[];
}

interface Cost {
  formula: string;
  shape: number[];
  flops: string;
  bytes: string;
}

/** What a tile uses of an axis: `moving` at its values, plus any of `rest`. */
interface Span {
  moving: Index;
  /** The first, the last, and the step, which is 0 if those are one. */
  rest: [number, number, number];
}

interface Tile {
  /** Each shared label, its size, and how much of it is drawn. */
  loops: [string, number, number][];
  uses: Record<string, Span[][]>;
  writes: string[];
  name: string;
  words: string;
}

interface FusedKernel {
  cells: Piece[][];
  lines: number[];
  tile: Tile;
  source: string;
}

interface Comparison {
  name: string;
  /** Unfused, and then fused. */
  texts: string[];
  shares: number[];
}

interface Fusion {
  heads: string[];
  kernels: FusedKernel[];
  comparisons: Comparison[];
  words: string[];
  marks: Record<string, string>;
}

interface Diagram {
  networks: Network[];
  steps: Cost[];
  bars: Bar[];
  facts: string;
  fusion: Fusion | null;
}

interface Bar {
  name: string;
  share: number;
  text: string;
}

interface Cpu {
  source: string;
  summary: string;
  tasks: (number | null)[];
}

interface Traffic {
  line: number;
  array: string;
  shared: boolean;
  write: boolean;
  /** In cells, for each thread; null for one that sits this out. */
  addresses: (number | null)[];
  width: number;
  itemsize: number;
  transactions: number;
  fewest: number;
}

/** A block and a thread. */
type Owner = [number, number] | null;

type Held = [row: number, column: number, cell: string | null];

interface WarpMatrix {
  name: string;
  labels: [string, string];
  rows: number[];
  columns: number[];
  lanes: Held[][];
}

interface Swizzle {
  name: string;
  label: string;
  line_bytes: number;
  plain: number[][];
  swizzled: number[][];
}

interface Instruction {
  block: number;
  warp: number;
  lane: number;
  left: WarpMatrix;
  right: WarpMatrix;
  totals: WarpMatrix;
  swizzles: Swizzle[];
}

interface Launch {
  step: number;
  source: string;
  summary: string;
  /** For each cell of the result; null if this kernel does not write the result. */
  owners: Owner[] | null;
  /** By "block,warp". */
  traffic: Record<string, Traffic[]>;
  instruction?: Instruction;
}

interface Rung {
  name: string;
  launches?: Launch[];
  /** The place in `launches` of the kernel with the most terms. */
  busiest?: number;
}

interface PaneData {
  loops: LoopOrder[];
  gradient: Gradient[];
  diagram: Diagram;
  cpu: Cpu;
  gpu: Rung[];
}

interface View {
  spec: Piece[];
  title: string | null;
  sentence: Piece[];
  same: string | null;
  colours: Colours;
  notes: Note[];
  program: Program;
  inputs: string[];
  /** The cells that were changed in the lab, by operand. */
  edited: Record<string, number[][]>;
  panes: { [Name in keyof PaneData]?: PaneData[Name] | { refusal: string } };
}

/** What is open, which lasts from one picture to the next. */
interface Choices {
  pane: keyof PaneData | "";
  gradient: number;
  rung: string;
  cursor?: Point | null;
  stage?: number;
  launch?: number;
  playing?: boolean;
  played?: boolean;
  notes?: boolean;
  /** Only the pane is drawn. */
  bare?: boolean;
}

/** The way to Python. A saved page has none. */
interface Kernel {
  get(name: string): any;
  set(changes: Record<string, unknown>): void;
  ask(action: string, ...args: unknown[]): Promise<any>;
}

/** The part of anywidget's model that is used here. */
interface Model {
  get(name: string): any;
  set(name: string, value: unknown): void;
  save_changes(): void;
  send(content: unknown): void;
  on(event: string, listener: (...args: any[]) => void): void;
  widget_manager?: { context?: any };
  /** What to say when Python is slow to answer, if it is not a notebook's kernel. */
  silence?: string;
}

type Space = import("./model/space.js").Space;
type Cursor = import("./model/cursor.js").Cursor;

interface Bench {
  view: View;
  cursor: Cursor;
  /** One for each stage, and the one that is being stepped through. */
  spaces: Space[];
  space: Space;
  choices: Choices;
  choose(changes: Partial<Choices>): void;
  kernel: Kernel | null;
}

interface Strided {
  shape: number[];
  strides: number[];
  offset: number;
}

interface StridesStep extends Strided {
  code: string;
  copied: boolean;
  verdict: string;
  /** How many cells to show along each axis, at most. */
  most: number[];
  length: number;
  unit: number;
  itemsize: number;
  texts: Record<number, string>;
  rounded: boolean;
}

/** A number at each point of some loops, in C order. */
interface Table {
  labels: string[];
  /** A value, how often it comes, the next value, and so on. */
  runs: number[];
}

interface Use {
  tensor: number;
  axes: Index[];
  /** It counts where none of these is 0. */
  tests: Table[];
}

interface Step {
  loops: [string, number][];
  lookups: [string, Table][];
  result: Use;
  reads: Use[];
  /** The reads if there were no masks; null if they are the same. */
  unmasked: Use[] | null;
  term: string;
  leaves: (Use | Index)[];
  punctuation: [string, string, string];
  complete: boolean;
}

interface Axis {
  text: string;
  colour: number | null;
}

interface Tensor {
  name: string;
  buffer: string;
  heading: Piece[];
  axes: Axis[];
  shape: number[];
  /** The shape of the corner through which the cursor is followed. */
  held: number[];
  positions: number[][];
  texts: string[] | null;
  rounded: boolean;
  mark: string;
  masked: number[];
  edited: number[][];
  lines: number[];
  maskers: number[];
  inner: boolean;
  copy: boolean;
}

interface Flow {
  tensors: Tensor[];
  steps: Step[];
  result: number;
  /** The tensors that are drawn, in the order in which a sentence names them. */
  named: number[];
  excuse: string;
  notice: string;
  mixed: boolean;
}

interface Line {
  number: number;
  text: Piece[];
  comment: string;
  shape: string;
  flops: Piece[];
  memory: string;
  origin: string;
  bench?: View;
  refusal?: string;
}

interface Backward {
  name: string;
  listing?: Listing;
  remark?: string;
  refusal?: string;
}

interface Listing {
  title: string | null;
  sentence: Piece[];
  colours: Colours;
  sizes: [string, string][];
  notes: Note[];
  /** A text stands for lines that are left out. */
  lines: (Line | string)[];
  flow: Flow | null;
  bars: Bar[];
  facts: Piece[][];
  /** It is null if it changes nothing. */
  fusion?: Fusion | null;
  gradients: Backward[];
  noGradient: string;
  absent: string;
}

interface FlowChoices {
  /** The pinned cursor: a tensor's `buffer`, and a cell. */
  spot?: [string, number[]];
  look?: "auto" | "numbers" | "heat";
}

interface ListingChoices extends FlowChoices {
  pane: Choices["pane"];
  rung?: string;
  gradient: number;
  notes?: boolean;
  /** The line that is open in the workbench. */
  opened?: number | null;
  /** Whether the backward pass is open, and what is chosen in it. */
  backward?: boolean;
  /** Whether the GPU tab shows the fused kernels, and not one line's. */
  whole?: boolean;
  within?: ListingChoices;
}

/** A tensor's cells, as numbers or as heat maps. They are numbered as they are shown. */
interface Drawing {
  element: HTMLElement;
  /** The cell under the pointer; -1 if there is none. */
  at(event: MouseEvent): number;
  light(now: number, lit: (cell: number) => boolean, inTile?: InTile): void;
}

/** For each cell, whether it is in the tile in flight, does not exist just now, or is only in memory. */
type InTile = ("held" | "absent" | "")[];
