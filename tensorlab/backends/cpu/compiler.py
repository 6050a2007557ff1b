"""Compile a kernel with Numba, or load it from the cache."""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import numba
import numpy as np
from llvmlite import binding

from tensorlab.backends.cache import cached, write_whole
from tensorlab.backends.threads import compile_aside


@functools.lru_cache(maxsize=512)
def compile_kernel(
    source: str, dtypes: tuple[np.dtype, ...], numbers: int, reassociate: bool
) -> Callable[..., None]:
    *read, written = map(numba.from_dtype, dtypes)
    arrays = [numba.types.Array(dtype, 1, "C", readonly=True) for dtype in read]
    signature = numba.void(*arrays, written[::1], *[numba.int64] * (2 + numbers))
    # With any more of LLVM's fast-math flags, NaN and infinity would be lost.
    fastmath = {"reassoc", "contract"} if reassociate else False

    def load(folder: Path | None) -> Callable[..., None]:
        path = folder / "kernel.py" if folder else Path("<tensorlab>")
        if folder and not path.exists():
            write_whole(path, source.encode())
        module = sys.modules.setdefault("tensorlab_kernel", ModuleType("tensorlab_kernel"))
        namespace = {"__name__": module.__name__, "np": np, "at": np.uintp}
        exec(compile(source, path, "exec"), namespace)
        options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        jit = numba.njit(signature, cache=bool(folder), fastmath=fastmath, **options)
        return jit(namespace["kernel"])

    machine = numba.config.CPU_NAME or binding.get_host_cpu_name(), numba.config.CPU_FEATURES
    key = repr((source, str(signature), reassociate, sys.version, numba.__version__, machine))
    return compile_aside(lambda: cached(key, load))
