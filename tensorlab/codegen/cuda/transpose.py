"""The kernel that turns a box of cells around in shared memory."""

from tensorlab.codegen import loop_nests
from tensorlab.codegen.cuda.geometry import Transpose
from tensorlab.codegen.cuda.kernel_printer import CudaPrinter, below, names, plus
from tensorlab.ir.expression import Variable, dtype_of, map_leaves
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Loops, volume
from tensorlab.transforms.tiling import ceil_div


def summary(plan: Transpose) -> str:
    return (
        f"A block reads {volume(plan.reading)} cells of {plan.staged.buffer.name} along "
        f"{names(plan.reading[:1])} into shared memory, and writes them along "
        f"{names(plan.writing[:1])}, so that both run in sequence."
    )


def write(plan: Transpose) -> str:
    code, nest = CudaPrinter(plan, summary(plan)), plan.nest
    place = _place_in_tile(plan)
    code.comment("The tile has an odd stride, so that a column of it lies in different banks.")
    dtype = dtype_of(plan.staged)
    code.array("tile", "shared", place.bounds(nest.sizes)[1] + 1, dtype=dtype)
    code.unravel("block", plan.outside)
    in_tile = f"tile[at({place})]"
    with code.scope():
        _visit_box(code, plan, plan.reading, guarded=False)
        code.add(f"{in_tile} = {_clamped(code, plan)}")
    code.add("cuda.syncthreads()")
    _visit_box(code, plan, plan.writing, guarded=True)
    staged = Variable(in_tile, dtype)
    value = map_leaves(nest.body, lambda leaf: staged if leaf == plan.staged else leaf)
    code.emit(loop_nests.store(nest, (value,)))
    return str(code)


def _clamped(code: CudaPrinter, plan: Transpose) -> str:
    """Past an edge, read any real cell. It is never stored, and loads under no `if` can overlap."""
    (address,), size = plan.staged.axes, plan.staged.buffer.size
    low, high = address.bounds(plan.nest.sizes)
    text = f"max({address}, 0)" if low < 0 else str(address)
    text = f"min({text}, {size - 1})" if high >= size else text
    return code.leaf(plan.staged).replace(f"[{address}]", f"[{text}]")


def _visit_box(code: CudaPrinter, plan: Transpose, order: Loops, guarded: bool) -> None:
    turn = code.repeat("turn", ceil_div(volume(order), plan.threads))
    code.add(f"item = {plus((turn, plan.threads), ('thread', 1))}")
    code.unravel("item", order)
    code.open_where(
        (*below("item", volume(order), plan.threads), *(plan.nest.guards if guarded else ()))
    )


def _place_in_tile(plan: Transpose) -> Index:
    """The box in the result's order, padded at the first loop where the two orders part."""
    terms, step, parted = [], 1, None
    for reading, writing in zip(plan.reading, plan.writing, strict=True):
        if parted is None and reading != writing:
            parted, in_common = reading, step
        if writing == parted:
            step = (step // in_common | 1) * in_common
        terms.append((writing.label, step))
        step *= writing.size
    return Index(tuple(reversed(terms)))
