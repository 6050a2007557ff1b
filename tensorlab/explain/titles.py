"""The usual name of an operation. It depends on the structure, and never on the letters."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import permutations

from tensorlab.call.operation import Operation
from tensorlab.explain.indices import has_diagonal, windows
from tensorlab.ir.nest import Nest, edges, is_group
from tensorlab.ir.reducer import Reducer
from tensorlab.notation.spell import as_einsum

Patterns = Sequence[Sequence[str]]  # the labels of each operand, and then of the result

NAMED = {
    "Transpose": "ij->ji",
    "Row sums": "ij->i",
    "Column sums": "ij->j",
    "Trace": "ii->",
    "Diagonal": "ii->i",
    "Diagonal matrix": "i->ii",
    "Diagonal part of a matrix": "ii->ii",
    "Multiple of the identity matrix": "->ii",
    "Partial trace": "ijkj->ik ijil->jl",
    "Dot product": "i,i->",
    "Row-wise dot products": "ij,ij->i",
    "Column-wise dot products": "ij,ij->j",
    "Frobenius inner product": "ij,ij->",
    "Outer product": "i,j->ij i,j,k->ijk",
    "Matrix-vector product": "ij,j->i",
    "Vector-matrix product": "i,ij->j",
    "Row scaling": "ij,i->ij",
    "Column scaling": "ij,j->ij",
    "Matrix product": "ij,jk->ik",
    "Matrix product with a transpose": "ij,kj->ik ji,jk->ik",
    "Transposed matrix product": "ij,jk->ki",
    "Trace of a matrix product": "ij,ji->",
    "Diagonal of a matrix product": "ij,ji->i",
    "Linear map on the last axis": "bti,io->bto bti,oi->bto bhti,io->bhto bhti,oi->bhto",
    "Bilinear form": "i,ij,j-> bi,ij,bj->b bi,oij,bj->bo bi,ijo,bj->bo",
    "Change of basis": "pi,ij,qj->pq ip,ij,jq->pq",
    "Attention scores": "bhqd,bhkd->bhqk bqhd,bkhd->bhqk",
    "Attention output": "bhqk,bkhd->bqhd bhqk,bhkd->bqhd",
    "Mode-n product": "ijk,aj->iak ijk,ai->ajk",
    "Khatri-Rao product": "ir,jr->ijr",
    "CP reconstruction": "ir,jr,kr->ijk r,ir,jr,kr->ijk",
    "Tucker reconstruction": "abc,ia,jb,kc->ijk",
    "Matricised tensor times Khatri-Rao product": "ijk,jr,kr->ir ijk,ir,kr->jr ijk,ir,jr->kr",
}
REDUCED = {"sum": "Sum", "max": "Maximum", "min": "Minimum", "mean": "Mean", "prod": "Product"}
LONGEST_TITLE = 200  # characters
MOST_OPERANDS = 4  # in any of those


def title(operation: Operation) -> str | None:
    """The usual name, such as "Batched matrix product", or the comment above a program."""
    nest, *others = operation.program.stages
    above = operation.typed.text[: operation.typed.lines[0].span[0]] if operation.typed else ""
    comment = next((x for line in above.splitlines() if (x := line.strip("#;. \t"))), "")
    return operation.name or comment[:LONGEST_TITLE] or (None if others else stage_title(nest))


def stage_title(nest: Nest) -> str | None:
    form, accesses = as_einsum(nest), (*nest.reads, nest.result)
    if form is None or not _has_whole_axes(nest):
        return None
    nest, combine = replace(nest, reducer=Reducer(form.reduce)), form.combine
    ordinary = form.reduce == "sum" and combine == "multiply"
    if any(not axis.plain and axis.terms for axis in nest.indices):
        return _with_arithmetic(nest, ordinary)
    patterns = [[axis.plain for axis in access.axes if axis.plain] for access in accesses]
    fixed = [any(n > 1 and not axis.terms for axis, n in edges(x)) for x in accesses]
    if any(fixed):
        return "Slice" if fixed == [True, False] and patterns[0] == patterns[1] else None
    if len(nest.reads) == 1:
        return _of_one_operand(nest, patterns)
    name = _looked_up(patterns) or _family(nest, patterns)
    if ordinary:
        if len(nest.buffers) == 2 and name == "Matrix product with a transpose":
            return "Gram matrix"
        return name
    if not nest.summed:
        return name if combine == "multiply" else "Broadcast sum"
    if (
        nest.reducer.name in ("max", "min")
        and name
        and "product" in name
        and not name.startswith("Trace")
    ):
        ring = f"{nest.reducer.name}-{'plus' if combine == 'add' else 'times'}"
        return f"{ring.capitalize()} {name[0].lower()}{name[1:]}"
    return None


def _has_whole_axes(nest: Nest) -> bool:
    """Whether each loop runs along an axis, a plain label along all of it, and none is masked."""
    axes = set(edges(*nest.reads, nest.result))
    used = {label for axis, _ in axes for label in axis.labels}
    return (
        all(label in used or size == 1 for label, size in nest.loops)
        and all(nest.sizes[axis.plain] == size for axis, size in axes if axis.plain)
        and axes.issuperset(nest.guards)
    )


def structure(patterns: Iterable[Iterable[str]]) -> tuple[tuple[int, ...], ...]:
    """The patterns with each label replaced by its place in the order of first appearance."""
    places: dict[str, int] = {}
    return tuple(tuple(places.setdefault(x, len(places)) for x in labels) for labels in patterns)


_BY_STRUCTURE = {
    structure(spec.replace("->", ",").split(",")): name
    for name, specs in NAMED.items()
    for spec in specs.split()
}


def _looked_up(patterns: Patterns) -> str | None:
    """From the table, with the operands in any order, and with or without leading batch axes."""
    if len(patterns) - 1 > MOST_OPERANDS:
        return None
    for depth in range(len(patterns[-1]) + 1):
        *operands, result = rest = [labels[depth:] for labels in patterns]
        batch = patterns[-1][:depth]
        if any(labels[:depth] != batch for labels in patterns):
            break
        if any(label in labels for label in batch for labels in rest):
            break
        for order in permutations(operands):
            if name := _BY_STRUCTURE.get(structure([*order, result])):
                return f"Batched {name[0].lower()}{name[1:]}" if depth else name
    return None


def _of_one_operand(nest: Nest, patterns: Patterns) -> str | None:
    (read,), (source, result) = nest.reads, patterns
    if (nest.reducer.name == "sum" or not nest.summed) and (name := _looked_up(patterns)):
        return name
    if has_diagonal(read) or has_diagonal(nest.result):
        return None
    if set(result) - set(source):
        return None if nest.summed else "Broadcast"
    if nest.summed:
        what = REDUCED[nest.reducer.name]
        where = "over axes" if nest.summed[1:] else "over an axis"
        return f"{what} {where if result else 'of all cells'}"
    if source != result:
        return "Permutation of axes"
    return "Identity" if read.buffer.shape == nest.result.buffer.shape else "Reshape"


def _family(nest: Nest, patterns: Patterns) -> str | None:
    *operands, result = patterns
    read = [label for labels in operands for label in labels]
    if any(map(has_diagonal, (*nest.reads, nest.result))) or set(result) - set(read):
        return None
    if not nest.summed:
        if all(labels == result for labels in operands):
            return "Elementwise product"
        if sum(map(bool, operands)) == 1:
            return "Scalar multiple"
        return "Outer product" if len(read) == len(result) else "Broadcast product"
    if all(labels == operands[0] for labels in operands) and not result:
        return "Inner product"
    chain = [(n, n + 1) for n in range(len(operands))]
    if structure(patterns) == (*chain, (0, len(operands))):
        return "Chain of matrix products"
    if len(operands) > 2:
        return None
    shared = set(operands[0]) & set(operands[1])
    if not shared.issuperset(loop.label for loop in nest.summed):
        return None
    return "Batched tensor contraction" if shared & set(result) else "Tensor contraction"


def _with_arithmetic(nest: Nest, ordinary: bool) -> str | None:
    """Groups, windows and strides."""
    one, sliding = len(nest.reads) == 1, windows(nest)
    if not nest.one_to_one:
        vectors = all(len(read.axes) == 1 for read in nest.reads)
        if not ordinary or len(nest.reads) > 2:
            return None
        written = {label for x in nest.result.axes if x.terms[1:] for label in x.labels}
        if not one and any(written <= set(read.labels) for read in nest.reads):
            return None  # one operand has a value of its own for every position and offset
        return "Overlap-add" if one else "Full convolution" if vectors else "Transposed convolution"
    if one and len(nest.reads[0].labels) < sum(len(axis.terms) for axis in nest.reads[0].axes):
        return None  # a label is on two axes, so this reads along a diagonal
    if sliding and one:
        return f"{nest.reducer.name.replace('prod', 'product').capitalize()} pooling"
    if sliding:
        weights = {axis.plain for read in nest.reads for axis in read.axes} & set(dict(nest.summed))
        weighted = all(weights.intersection(axis.labels) for axis in sliding)
        # A convolution has the same weights at every position of its window.
        moving = {label for axis in sliding for label in axis.labels} - weights
        fixed = [x for x in nest.reads if not moving.intersection(x.labels)]
        if ordinary and weighted and fixed and len(nest.reads) == 2:
            return f"{len(sliding)}-D convolution (cross-correlation)"
        return None
    if nest.summed:
        return None
    accesses = (*nest.reads, nest.result)
    odd = [(x, n) for a in accesses for x, n in edges(a) if x.terms and not x.plain]
    if not all(is_group(nest, *axis) for axis in odd):
        if not one or not all(axis.plain for axis in nest.result.axes):
            return None
        return "Sliding windows" if any(axis.terms[1:] for axis, _ in odd) else "Strided slice"
    if any(map(has_diagonal, accesses)):
        return None
    if one:
        source, result = nest.reads[0].labels, nest.result.labels
        if len(source) < len(result):
            return "Repeat"
        return "Reshape" if source == result else "Reshape and permutation of axes"
    pairs = list(zip(*(read.labels for read in nest.reads), strict=False))
    whole = len(nest.loops) == 2 * len(pairs)
    if ordinary and whole and pairs == [axis.labels for axis in nest.result.axes]:
        return "Kronecker product"
    return None
