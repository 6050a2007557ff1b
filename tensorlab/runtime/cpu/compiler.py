"""Turn a kernel's source into a function: from memory, from the cache on disk, or by compiling."""

import functools
from collections.abc import Callable

import numpy as np

from tensorlab.runtime.kernel_cache import from_disk
from tensorlab.runtime.templates import MAX_LOADED
from tensorlab.runtime.threads import compile_aside


@functools.lru_cache(maxsize=MAX_LOADED)
def compile_kernel(
    source: str,
    dtypes: tuple[np.dtype, ...],
    extras: tuple[bool, int, int],
    reassociate: bool,
    blocks: bool = False,
) -> Callable[..., None]:
    """`extras` says whether the kernel takes scratch memory, and how many numbers and tables."""

    def load() -> Callable[..., None]:
        from tensorlab.runtime.cpu import jit  # here, so that Ctrl-C cannot leave half a Numba

        key = repr((source, dtypes, extras, reassociate, blocks, jit.TOOLCHAIN))
        return jit.load(
            from_disk(key, lambda: jit.machine_code(source, dtypes, extras, reassociate, blocks))
        )

    return compile_aside(load)
