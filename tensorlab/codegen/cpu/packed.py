"""Write the source of a packed contraction, and the tables of offsets that it follows.

Nothing in the source depends on the spec. Which cell is where, for any order of axes and for
overlapping windows too, is all in the tables.
"""

import numpy as np

from tensorlab.codegen.cpu.blocking import LEFT, RESULT, RIGHT, Blocking
from tensorlab.codegen.cpu.boxes import box_table
from tensorlab.codegen.cpu.kernel import CpuKernel
from tensorlab.codegen.cpu.machine import CACHE_LINE
from tensorlab.codegen.cpu.moves import cells_in, offsets, run_of, starts
from tensorlab.codegen.source import Lines
from tensorlab.transforms.tiling import ceil_div

NAMES = "left", "right", "result"


def write_packed(plan: Blocking) -> CpuKernel:
    code, (tall, wide) = Lines(), plan.tile
    moved = [f"{NAMES[tensor]}_{part}" for tensor in plan.moves for part in ("outer", "inner")]
    numbers, scratch = {}, plan.lanes
    for tensor in plan.moves:
        numbers[f"{NAMES[tensor]}_copy"] = scratch
        span = sum(step * (plan.box[x] - 1) for x, step in plan.seen[tensor].items()) + 1
        scratch += (ceil_div(span, plan.lanes) + 1) * plan.lanes
    moved += [f"{NAMES[tensor]}_lines" for tensor in plan.prefetched]
    arguments = [*NAMES, "first", "last", "scratch", *numbers, "tasks", "steps", "batch"]
    code.open(f"def kernel({', '.join([*arguments, 'rows', 'columns', 'depth', *moved])})")
    if held := [f"{NAMES[tensor]}_held" for tensor in plan.moves if tensor != RESULT]:
        code.add(f"{' = '.join(held)} = -1  # which box scratch memory holds")
    code.open("for task in range(first, last)")
    code.add("result_box, first_step = tasks[task, 2], tasks[task, 3]")
    with code.scope("for step in range(first_step, tasks[task, 4])"):
        for tensor in LEFT, RIGHT:
            name = NAMES[tensor]
            code.add(f"{name}_box = tasks[task, {tensor}] + steps[step, {tensor}]")
            if plan.packed[tensor]:
                with code.scope(f"if {name}_box != {name}_held"):
                    ends = f"scratch, {name}_copy", f"{name}, {name}_box"
                    plan.moves[tensor].write(code, name, *ends)
                    code.add(f"{name}_held = {name}_box")
        code.add("done = steps[step, 2]  # terms that the step before has had, if this overlaps it")
        _write_next_boxes(code, plan)
        _write_tiles(code, plan, tall, wide)
    if plan.packed[RESULT]:
        plan.moves[RESULT].write(code, "result", "result, result_box", "scratch, result_copy")
    buffers = tuple(access.buffer for access in plan.accesses)
    return CpuKernel(str(code), buffers, numbers, lambda: _tables(plan), scratch)


def _write_next_boxes(code: Lines, plan: Blocking) -> None:
    if not plan.prefetched:
        return
    code.add("# Each tile asks for its share of the cache lines that will be needed next.")
    code.add("tile, then, next_step = 0, task, step + 1")
    with code.scope("if next_step == tasks[task, 4]"):
        code.add("then = min(task + 1, len(tasks) - 1)", "next_step = tasks[then, 3]")
    for tensor in plan.prefetched:
        box = (
            "result_box"
            if tensor == RESULT
            else f"tasks[then, {tensor}] + steps[next_step, {tensor}]"
        )
        code.add(f"{NAMES[tensor]}_next = {box}")


def _write_tiles(code: Lines, plan: Blocking, tall: int, wide: int) -> None:
    pairs = list(zip(NAMES, plan.packed, strict=True))
    arrays = ", ".join("scratch" if packed else name for name, packed in pairs)
    code.open("for item in range(len(batch))")
    code.add("bases = (")
    for tensor, (name, packed) in enumerate(pairs):
        code.add(f"    {name}_{'copy' if packed else 'box'} + batch[item, {tensor}],")
    code.add(")")
    loops = [
        f"for column in range(0, len(columns), {wide})",
        f"for row in range(0, len(rows), {tall})",
    ]
    for loop in loops[::-1] if plan.rows_outermost else loops:
        code.open(loop)
    for tensor in plan.prefetched:
        name = NAMES[tensor]
        with code.scope("if step == tasks[task, 4] - 1" if tensor == RESULT else ""):
            code.add(f"prefetch({name}, {name}_next, {name}_lines, tile)")
    code.add(*["tile += 1"] * bool(plan.prefetched))
    short = all(read.buffer.bits and read.buffer.bits <= 32 for read in plan.nest.reads)
    code.add(
        "multiply_tile(",
        f"    ({tall}, {wide}, {plan.lanes}{', 32' * short}), ({arrays}), bases,",
        "    (rows, columns, depth), (row, column, done), step > first_step,",
        ")",
    )


def _tables(plan: Blocking) -> list[np.ndarray]:
    box, (left, right, result), (tall, wide) = plan.box, plan.seen, plan.tile
    run = cells_in(plan.column_run, box)
    vectors = starts(run, plan.lanes) if plan.overlapping else np.arange(0, run, plan.lanes)
    vectors = np.pad(vectors, (plan.vectors_per_run - len(vectors), 0), "edge")
    runs = offsets((x for x in plan.columns if x not in plan.column_run), box, right, result)
    tables = [
        *_tasks_and_steps(plan),
        offsets(plan.batch, box, left, right, result),
        _whole_tiles(offsets(plan.rows, box, left, result), tall),
        _whole_tiles((runs[:, None] + vectors[:, None]).reshape(-1, 2), wide),
        offsets(plan.depth, box, left, right),
    ]
    tables += [x for n, move in plan.moves.items() for x in move.tables(plan.strides[n])]
    return tables + [_lines(plan, tensor) for tensor in plan.prefetched]


def _lines(plan: Blocking, tensor: int) -> np.ndarray:
    """An offset in each cache line of the tensor's box, shared out in a row for each tile."""
    box, strides = plan.box, plan.strides[tensor]
    run = run_of(strides, box, strides)
    others = sorted(strides.keys() - run, key=lambda label: abs(strides[label]))
    per_line = CACHE_LINE // plan.nest.dtype.itemsize
    along = np.append(np.arange(0, cells_in(run, box) - 1, per_line), cells_in(run, box) - 1)
    lines = (offsets(others, box, strides) + along).reshape(-1, 1)
    tiles = cells_in(plan.batch, box) * plan.tiles[0] * plan.tiles[1]
    return _whole_tiles(lines, tiles).reshape(tiles, -1)


def _whole_tiles(table: np.ndarray, tile: int) -> np.ndarray:
    """The last tile is filled up by computing its last row or vector again."""
    return np.pad(table, ((0, -len(table) % tile), (0, 0)), "edge")


def _tasks_and_steps(plan: Blocking) -> tuple[np.ndarray, np.ndarray]:
    sizes, box = plan.nest.sizes, plan.box
    steps = box_table(plan.depth, sizes, box, *plan.strides[:RESULT], {})
    if plan.depth:  # only the last label can have a box that overlaps the one before
        last = plan.depth[-1]
        overlapping = len(steps) // ceil_div(sizes[last], box[last])
        steps[-overlapping:, 2] = -sizes[last] % box[last] * cells_in(plan.depth[:-1], box)
    corners = box_table(plan.task_order, sizes, box, *plan.strides, {}, {})
    corners[:, :3] += [access.axes[0].offset for access in plan.accesses]
    parts = np.zeros((plan.parts, 5), np.int64)
    ends = np.arange(plan.parts + 1) * len(steps) // plan.parts
    parts[:, 2:] = np.transpose(
        [np.arange(plan.parts) * cells_in(plan.kept, sizes), ends[:-1], ends[1:]]
    )
    return (parts[:, None] + corners).reshape(-1, 5), steps
