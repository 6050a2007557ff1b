"""A job's kernels as source."""

from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from tensorlab.codegen.cuda import (
    cells,
    contraction,
    cublas,
    fused_printer,
    reduction,
    tensor_cores,
    transpose,
)
from tensorlab.codegen.cuda.fused import Fused
from tensorlab.codegen.cuda.geometry import (
    Cells,
    Contraction,
    Geometry,
    Reduction,
    TensorCores,
    Transpose,
)
from tensorlab.codegen.cuda.launches import launches
from tensorlab.codegen.halves import from_bfloat16, to_bfloat16
from tensorlab.codegen.job import Job
from tensorlab.codegen.source import define, with_glossary
from tensorlab.ir.expression import Buffer
from tensorlab.ir.nest import Nest

_WRITERS: dict[type, ModuleType] = {
    Cells: cells,
    Reduction: reduction,
    Transpose: transpose,
    Contraction: contraction,
    TensorCores: tensor_cores,
    cublas.MatrixProduct: cublas,
    Fused: fused_printer,
}
_GLOSSARY = {
    "cuda.": "Numba CUDA. Every array is a flat buffer.",
    "at(": "at() is np.uint64: an unsigned index needs no check for being negative.",
    "divmod32(": "divmod32 is divmod on unsigned 32-bit numbers, which a GPU does faster.",
    "copy4(": "copy4(a, i, b, j) is a[i:i+4] = b[j:j+4] in one instruction.",
    "copy2(": "copy2(a, i, b, j) is a[i:i+2] = b[j:j+2] in one instruction.",
    "cp_async": "cp_async16(a, i, b, j, inside) starts to copy 16 bytes from b[j:] to a[i:],\n"
    "#   or zeros if not inside. commit_group() ends a group of copies, and wait_group(n)\n"
    "#   waits for all but the last n groups. sm_75 has no cp.async, and copies at once.",
    "ldmatrix": "ldmatrix(a, i, tile, j) takes 16 bytes at tile[j:] from each lane, and fills\n"
    "#   a[i:i+4] with the lane's fragment. Each ^ is the swizzle, against bank conflicts.",
    "mma_": "mma(c, i, a, j, b, k) is c += a @ b, for the matrices of which each lane holds\n"
    "#   c[i:i+4], a[j:j+4] and b[k:k+2]. The warp's 32 lanes run it together.",
    "swap_lanes(": "swap_lanes(a, i) trades a[i] between each even lane and the one after it.",
    "keep(": "keep(x) is x, kept in a register. The compiler would work it out again at each use.",
    "round_tf32(": "round_tf32 rounds the bits of a float32 to 10 bits of fraction.",
    "_bfloat16(": "A bfloat16 is the upper 16 bits of a float32, and lies in memory as a uint16.",
    "checked(": "checked(i, low, n) is i if low <= i < n. If not, it is 0, and an error follows.",
    "float32_sums(": "float32_sums() keeps cuBLAS from rounding the parts of a sum to halves.",
    "minus(": "minus(a, b) is a - b. It cannot merge with a multiplication, so minus(a, a) is 0.",
    "unroll(": "unroll() asks the compiler to write out every turn of the loop around it.",
}


@dataclass(frozen=True)
class Kernel:
    source: str
    summary: str
    plan: Geometry | cublas.MatrixProduct | Fused
    buffers: tuple[Buffer, ...]  # its arguments

    @property
    def nests(self) -> tuple[Nest, ...]:
        return (
            self.plan.schedule.group.stages if isinstance(self.plan, Fused) else (self.plan.nest,)
        )

    @property
    def terms(self) -> int:
        return sum(nest.terms for nest in self.nests)

    @property
    def writes(self) -> int:
        """How many of them, which are the last."""
        return len(self.plan.schedule.group.outputs) if isinstance(self.plan, Fused) else 1


def kernels(job: Job) -> list[Kernel]:
    job.require_compilable("cuda")
    written = []
    for launch in launches(job):
        writer = _WRITERS[type(launch.plan)]
        source, summary = writer.write(launch.plan), writer.summary(launch.plan)
        written.append(Kernel(source, summary, launch.plan, launch.buffers))
    return written


def all_source(written: list[Kernel]) -> str:
    return with_glossary([kernel.source for kernel in written], _GLOSSARY)


def interpreted(
    kernel: Kernel, cuda: object, copy4: Callable[..., None], **more: object
) -> Callable[..., Any]:
    """The kernel as a plain Python function, with stand-ins for `cuda` and for the intrinsics."""
    plain = {"at": int, "divmod32": divmod, "unroll": lambda: None, "keep": int}
    plain |= {"minus": np.subtract}
    plain |= {"checked": lambda position, lowest, size: position}  # the host has seen to that
    plain |= {"from_bfloat16": from_bfloat16, "to_bfloat16": to_bfloat16}
    return define(kernel.source, "kernel", cuda=cuda, copy4=copy4, **plain, **more)
