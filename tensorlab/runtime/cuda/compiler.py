"""Compile a kernel to machine code for a GPU. This needs the toolkit, but no GPU and no driver."""

import pickle
import re
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np

from tensorlab.codegen.cuda.kernel_printer import cell_dtype
from tensorlab.codegen.cuda.kernels import Kernel
from tensorlab.codegen.source import define
from tensorlab.runtime.kernel_cache import from_disk, texts_of
from tensorlab.runtime.threads import compile_aside

# Per thread. Fewer let more blocks share a multiprocessor, so take the first that does not spill.
REGISTER_LIMITS = (128, 168, 255)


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


def compile_kernel(kernel: Kernel, capability: tuple[int, int]) -> Binary:
    dtypes = [buffer.in_memory.name for buffer in kernel.buffers]
    helpers = texts_of(
        *(f"runtime/cuda/{x}" for x in ("intrinsics", "compiler", "maths")), "codegen/scalars"
    )
    key = repr((kernel.source, dtypes, capability, helpers, version("numba-cuda")))
    code = compile_aside(lambda: from_disk(key, lambda: pickle.dumps(_compile(kernel, capability))))
    return pickle.loads(code)


def _compile(kernel: Kernel, capability: tuple[int, int]) -> Binary:
    # numba-cuda 0.30 looks this name up while it starts, and NumPy 2.5 has removed it.
    np.__dict__.setdefault("row_stack", np.vstack)
    from numba import cuda, types
    from numba.cuda.np.numpy_support import from_dtype

    from tensorlab.runtime.cuda.intrinsics import copy4, divmod32, unroll
    from tensorlab.runtime.cuda.maths import MATHS

    helpers = {"at": np.uint64, "copy4": copy4, "divmod32": divmod32, "unroll": unroll}
    function = define(kernel.source, "kernel", cuda=cuda, **MATHS, **helpers)
    # Numba miscompiles a read through a pointer to bool, so those are pointers to bytes.
    dtypes = map(cell_dtype, kernel.buffers)
    cells = (types.uint8 if dtype == np.bool_ else from_dtype(dtype) for dtype in dtypes)
    ptx, _ = cuda.compile_ptx(
        function.py_func,  # type: ignore[attr-defined]
        types.void(*map(types.CPointer, cells)),
        cc=capability,
    )
    (name,) = re.findall(r"\.entry (\w+)", ptx)
    for registers in REGISTER_LIMITS:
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
