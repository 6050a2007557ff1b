"""Compile a kernel with Numba, or load it from the cache."""

import ast
import functools
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import numba
import numpy as np
from llvmlite import binding

from tensorlab.backends.cache import cached, texts_of, write_whole
from tensorlab.backends.cpu import intrinsics
from tensorlab.backends.cpu.kernel import INTRINSICS
from tensorlab.backends.scalars import KNOWN
from tensorlab.backends.threads import compile_aside

HELPERS = {"np": np, "at": np.uintp, **{name: getattr(intrinsics, name) for name in INTRINSICS}}
HELPERS |= {name: numba.njit(function, error_model="numpy") for name, function in KNOWN.items()}
NOT_VARIABLES = {"kernel", *HELPERS, "range", "len", "min", "max", "abs", "divmod"}
_alive: list[object] = []  # an entry point does not keep its own machine code loaded


def anonymous(source: str) -> str:
    """The source with its variables numbered, so that `ij->i` and `ab->a` share machine code."""
    numbers: dict[str, int] = {}
    tree = ast.parse(source)
    for node in ast.walk(tree):
        field = "id" if isinstance(node, ast.Name) else "arg" if isinstance(node, ast.arg) else ""
        if field and (name := getattr(node, field)) not in NOT_VARIABLES:
            setattr(node, field, f"v{numbers.setdefault(name, len(numbers))}")
    return ast.unparse(tree)


@functools.cache
def compile_kernel(
    source: str, dtypes: tuple[np.dtype, ...], extras: tuple[bool, int, int], reassociate: bool
) -> Callable[..., None]:
    """`extras` says whether the kernel takes scratch memory, and how many numbers and tables."""
    *read, written = map(numba.from_dtype, dtypes)
    scratch, numbers, tables = extras
    signature = numba.void(
        *[numba.types.Array(dtype, 1, "C", readonly=True) for dtype in read],
        *[written[::1], numba.int64, numba.int64],
        *[written[::1]] * scratch + [numba.int64] * numbers + [numba.int64[:, ::1]] * tables,
    )
    # With any more of LLVM's fast-math flags, NaN and infinity would be lost.
    fastmath = {"reassoc", "contract"} if reassociate else False

    def load(folder: Path | None) -> Callable[..., None]:
        path = folder / "kernel.py" if folder else Path("<tensorlab>")
        if folder and not path.exists():
            write_whole(path, source.encode())
        module = sys.modules.setdefault("tensorlab_kernel", ModuleType("tensorlab_kernel"))
        namespace = {"__name__": module.__name__, **HELPERS}
        exec(compile(source, path, "exec"), namespace)
        options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        jit = numba.njit(signature, cache=bool(folder), fastmath=fastmath, **options)
        # The plan has fixed every type, so calls can skip the dispatcher that would check them.
        dispatcher = jit(namespace["kernel"])
        (compiled,) = dispatcher.overloads.values()
        _alive.append(compiled)
        return compiled.entry_point

    machine = numba.config.CPU_NAME or binding.get_host_cpu_name(), numba.config.CPU_FEATURES
    helpers = texts_of("cpu/intrinsics", "cpu/compiler", "scalars")
    versions = sys.version, numba.__version__, machine, helpers
    key = repr((source, str(signature), reassociate, versions))
    return compile_aside(lambda: cached(key, load))
