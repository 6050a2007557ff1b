"""Compile a kernel to machine code for a GPU. This needs the toolkit, but no GPU and no driver."""

import functools
import pickle
import re
from dataclasses import dataclass

import numpy as np

from tensorlab.codegen.cuda.geometry import TensorCores
from tensorlab.codegen.cuda.kernel_printer import cell_dtype
from tensorlab.codegen.cuda.kernels import Kernel
from tensorlab.codegen.source import define
from tensorlab.common.errors import TensorlabError
from tensorlab.runtime.cuda.parameters import parameters
from tensorlab.runtime.kernel_cache import from_disk, texts_of
from tensorlab.runtime.templates import MAX_LOADED, Place
from tensorlab.runtime.threads import compile_aside
from tensorlab.runtime.toolchain import version

# Per thread. Fewer let more blocks share a multiprocessor, so take the first that does not spill.
REGISTER_LIMITS = (128, 168, 255)
OLDEST = 7, 5  # that CUDA 13 compiles for
Names = tuple[str, ...]


@dataclass(frozen=True)
class Binary:
    name: str
    ptx: str
    report: str  # the assembler's: registers, shared memory and spills
    cubin: bytes

    @property
    def spills(self) -> bool:
        """Whether anything meant for a register went to slow local memory."""
        return any(map(int, re.findall(r"(\d+) bytes (?:stack frame|spill)", self.report)))


def too_old(capability: tuple[int, int]) -> str | None:
    if capability >= OLDEST:
        return None
    return "this GPU is sm_{}{}, and the kernels need sm_{}{} (a T4 or an RTX 20) or newer".format(
        *capability, *OLDEST
    )


def compile_kernel(
    kernel: Kernel, capability: tuple[int, int], opened: frozenset[Place] = frozenset()
) -> Binary:
    """The numbers at the `opened` places become arguments, so other sizes can use the code."""
    if reason := too_old(capability):
        raise TensorlabError(f"The cuda backend cannot run: {reason}.")
    plan = kernel.plan
    if isinstance(plan, TensorCores) and plan.multiplied_in != "float16" and capability < (8, 0):
        raise TensorlabError(f"This GPU's tensor cores take float16, and not {plan.multiplied_in}.")
    taken = parameters(kernel.source, opened)
    cells = tuple(cell_dtype(buffer).name for buffer in kernel.buffers)
    return binary(taken.source, cells, tuple(taken.dtypes), len(taken.checks), capability)


@functools.lru_cache(maxsize=MAX_LOADED)
def binary(
    source: str, cells: Names, numbers: Names, reports: int, capability: tuple[int, int]
) -> Binary:
    """For a kernel that takes buffers and then numbers of these dtypes, and then its reports."""
    own = ("intrinsics", "compiler", "maths", "parameters", "ptx")
    helpers = texts_of(*(f"runtime/cuda/{x}" for x in own), "codegen/scalars")
    kernel = source, cells, numbers, reports, capability
    key = repr((kernel, helpers, compile_aside(_toolkit)))
    code = compile_aside(lambda: from_disk(key, lambda: pickle.dumps(_compile(*kernel))))
    return pickle.loads(code)


@functools.cache
def _toolkit() -> tuple[object, ...]:
    """Code from CUDA 13 does not load on a driver for 12. The linker knows which one is in use."""
    from cuda.bindings import nvjitlink

    return nvjitlink.version(), *map(version, ("cuda-toolkit", "numba-cuda", "numba"))


def _compile(
    source: str, cells: Names, numbers: Names, reports: int, capability: tuple[int, int]
) -> Binary:
    # numba-cuda 0.30 looks this name up while it starts, and NumPy 2.5 has removed it.
    np.__dict__.setdefault("row_stack", np.vstack)
    from numba import cuda, types
    from numba.cuda.np.numpy_support import from_dtype

    from tensorlab.runtime.cuda.intrinsics import copy2, copy4, divmod32, unroll
    from tensorlab.runtime.cuda.maths import MATHS
    from tensorlab.runtime.cuda.ptx import instructions

    helpers = {"at": np.uint64, "copy4": copy4, "divmod32": divmod32, "unroll": unroll}
    helpers |= {"copy2": copy2, **instructions(capability)}
    function = define(source, "kernel", cuda=cuda, **MATHS, **helpers)
    # Numba miscompiles a read through a pointer to bool, so those are pointers to bytes.
    pointers = (types.CPointer(from_dtype(np.dtype("uint8" if x == "bool" else x))) for x in cells)
    scalars = (getattr(types, dtype) for dtype in numbers)
    ptx, _ = cuda.compile_ptx(
        function.py_func,  # type: ignore[attr-defined]
        types.void(*pointers, *scalars, *[types.CPointer(types.int64)] * reports),
        cc=capability,
    )
    (name,) = re.findall(r"\.entry (\w+)", ptx)
    # Tensor cores are kept busy by loading fragments ahead, for which they need all the registers.
    for registers in REGISTER_LIMITS[-1:] if "mma.sync" in ptx else REGISTER_LIMITS:
        compiled = Binary(name, ptx, *_assemble(ptx, capability, registers))
        if not compiled.spills:
            break
    return compiled


def _assemble(ptx: str, capability: tuple[int, int], registers: int) -> tuple[str, bytes]:
    from cuda.bindings import nvjitlink

    options = [
        "-arch=sm_{}{}".format(*capability),
        f"-maxrregcount={registers}",
        "-verbose",
        "-no-cache",
    ]
    linker = nvjitlink.create(len(options), options)
    try:
        code = ptx.encode()
        nvjitlink.add_data(linker, nvjitlink.InputType.PTX, code, len(code), "kernel")
        nvjitlink.complete(linker)
        cubin = bytearray(nvjitlink.get_linked_cubin_size(linker))
        nvjitlink.get_linked_cubin(linker, cubin)
        report = bytearray(nvjitlink.get_info_log_size(linker))
        nvjitlink.get_info_log(linker, report)
    finally:
        nvjitlink.destroy(linker)
    return report.decode(), bytes(cubin)
