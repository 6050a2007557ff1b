"""Matrix products, and the BLAS forms that add one to a matrix."""

from dataclasses import replace
from typing import Any

from tensorlab.call.options import DEFAULTS
from tensorlab.common.errors import TensorlabError
from tensorlab.ir.expression import Access, Buffer, op
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Loop, Nest
from tensorlab.ir.program import Program
from tensorlab.tensor.building import (
    about,
    along,
    axes_in,
    broadcast_shape,
    check_broadcasts,
    each_cell,
    loops_over,
    need_axes,
    one_nest,
    promoted,
    same_size,
    stretched,
    whole_number,
)
from tensorlab.tensor.creation import TensorLike, as_tensor, as_tensors
from tensorlab.tensor.ops.catalogue import listed
from tensorlab.tensor.ops.composites import in_floats
from tensorlab.tensor.ops.inplace import replace_values
from tensorlab.tensor.ops.reductions import summing
from tensorlab.tensor.ops.viewing import diagonal_cells, reshape
from tensorlab.tensor.planned import apply, contract
from tensorlab.tensor.tensor import Tensor

FAMILY = "Products"
COMPOSE = "...|..inner..->...; ...|...->..inner.. => ...|...->..."
BLAS_FORMS = {
    "addmm": "ij,jk->ik",
    "addmv": "ij,j->i",
    "addr": "i,j->ij",
    "addbmm": "bij,bjk->ik",
    "baddbmm": "bij,bjk->bik",
}


@listed(FAMILY)
def matmul(a: TensorLike, b: TensorLike) -> Tensor:
    """`a @ b`, as in NumPy: a vector is a row or a column, and leading axes broadcast."""
    return apply("matmul", _matmul, [as_tensor(a), as_tensor(b)])


def _matmul(a: Buffer, b: Buffer) -> Program:
    a, b = promoted(a, b)
    if not a.shape or not b.shape:
        raise TensorlabError("each operand needs an axis. To scale by a number, use *.")
    rows = [Loop("i", size) for size in a.shape[-2:-1]]
    columns = [Loop("k", b.shape[-1])] * (len(b.shape) > 1)
    depth = Loop("j", same_size(a, -1, b, -1 - len(columns)))
    batch = loops_over(broadcast_shape([a, b], skip=2), "bcdefgh")
    left, right = along([*rows, depth]), along([depth, *columns])
    body = op("multiply", stretched(a, batch, *left), stretched(b, batch, *right))
    kept = (*batch, *rows, *columns)
    return one_nest([a, b], (*kept, depth), each_cell(kept, a.dtype), body)


@listed(FAMILY)
def dot(a: TensorLike, b: TensorLike) -> Tensor:
    """The sum of the products of two tensors with equally many cells, in C order."""
    a, b = as_tensor(a), as_tensor(b)
    if a.sizes != b.sizes:
        if isinstance(a.size, int) and isinstance(b.size, int) and a.size != b.size:
            raise TensorlabError(
                f"dot of {about(a)} and {about(b, 'B')}: one has "
                f"{a.size} cells and the other {b.size}. For a matrix product, use matmul."
            )
        a, b = reshape(a, -1), reshape(b, -1)
    return apply("dot", _dot, [a, b])


def _dot(a: Buffer, b: Buffer) -> Program:
    a, b = promoted(a, b)
    loops = loops_over([same_size(a, n, b, n) for n in range(len(a.shape))])
    body = op("multiply", Access(a, along(loops)), Access(b, along(loops)))
    return one_nest([a, b], loops, each_cell((), a.dtype), body)


@listed(FAMILY)
def trace(x: TensorLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """The sum along a diagonal."""
    x = as_tensor(x)
    axes = axes_in(x, (axis1, axis2), "trace")
    return apply("trace", _trace, [x], whole_number(offset, "offset"), axes)


def _trace(x: Buffer, offset: int, axes: tuple[int, int]) -> Program:
    (x,) = promoted(x, at_least=summing(x.dtype))
    return diagonal_cells(x, offset, axes, summed=True)


def _blas(m: Buffer, a: Buffer, b: Buffer, *more: Any) -> Program:
    """The product, and then a nest that adds M. A factor of 1 is left out, and so is 0 times M."""
    *scales, spec, roles = more
    m, a, b, *scales = inputs = promoted(m, a, b, *scales)
    left, right, kept = spec.replace("->", ",").split(",")
    need_axes(a, len(left))
    need_axes(b, len(right))
    sizes = dict(zip(left + right, a.shape + b.shape, strict=True))
    for label in sorted(set(left) & set(right)):
        sizes[label] = same_size(a, left.index(label), b, right.index(label))
    loops = tuple(Loop(label, sizes[label]) for label in dict.fromkeys((*kept, *sizes)))
    cell = each_cell(loops[: len(kept)], m.dtype)
    check_broadcasts(m, cell.buffer.shape)
    for scale in scales:
        need_axes(scale, 0)
    by = {role: [Access(scale, ())] for role, scale in zip(roles, scales, strict=False)}
    reads = (Access(x, tuple(map(Index.of, labels))) for x, labels in ((a, left), (b, right)))
    nests = [Nest(loops, cell, op("multiply", *reads, *by.get("alpha", [])))]
    if "unread" not in roles:
        start = op("multiply", *by.get("beta", []), stretched(m, loops[: len(kept)]))
        nests.append(replace(nests[0], loops=loops[: len(kept)], body=start, accumulate=True))
    return Program(tuple(inputs), tuple(nests))


def _list_form(name: str, spec: str) -> None:
    def form(
        M: TensorLike, a: TensorLike, b: TensorLike, *, beta: TensorLike = 1, alpha: TensorLike = 1
    ) -> Tensor:
        unread = not isinstance(beta, Tensor) and beta == 0
        given = {"alpha": alpha} | ({} if unread else {"beta": beta})
        scales = {role: x for role, x in given.items() if isinstance(x, Tensor) or x != 1}

        def steps(*operands: Tensor) -> Tensor:
            return apply(name, _blas, operands, spec, (*scales, *["unread"] * unread))

        tensors = list(map(as_tensor, (M, a, b)))
        values = [*tensors, *scales.values()]
        if any(x.dtype == "float16" for x in tensors):  # which may not hold alpha or beta
            return in_floats(steps, *values)
        return steps(*as_tensors(*values))

    def in_place(
        M: Tensor, a: TensorLike, b: TensorLike, *, beta: TensorLike = 1, alpha: TensorLike = 1
    ) -> Tensor:
        if not isinstance(M, Tensor):
            raise TensorlabError(f"{name}_ writes to a Tensor, not to {type(M).__name__}.")
        return replace_values(M, form(M, a, b, beta=beta, alpha=alpha))

    form.__doc__ = f"beta * M + alpha * einsum('{spec}', a, b). With beta=0, M is never read."
    in_place.__doc__ = f"{name}, written into M, which may overlap a or b."
    listed("BLAS forms", name)(form)
    listed("BLAS forms", f"{name}_")(in_place)


for _form in BLAS_FORMS.items():
    _list_form(*_form)


@listed(FAMILY)
def compose(a: TensorLike, b: TensorLike) -> Tensor:
    """a after b: a's input row is summed against b's output row, and batch rows broadcast."""
    operands = [as_tensor(a), as_tensor(b)]
    ranks = [x.row_ranks or (0, x.ndim, 0) for x in operands]
    if ranks[0][2] != ranks[1][1]:
        raise TensorlabError(
            f"compose sums the input row of {operands[0].name or 'A'}, {operands[0].rows[1]}, "
            f"against the output row of {operands[1].name or 'B'}, {operands[1].rows[2]}."
        )
    return contract("compose", COMPOSE, operands, DEFAULTS, ranks)
