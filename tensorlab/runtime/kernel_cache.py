"""The kernel cache on disk: one file per kernel, which is safe to delete at any time."""

import contextlib
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from tensorlab.common.errors import TensorlabError
from tensorlab.common.files import atomic_write

MAX_KERNELS = 2_000


def cache_folder() -> Path:
    if chosen := os.environ.get("TENSORLAB_CACHE"):
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("tensorlab")


def from_disk(key: str, compile_code: Callable[[], bytes]) -> bytes:
    """What `compile_code` gives, or gave before. `key` is everything that the code depends on.

    A file starts with a checksum of the key and the code, because damaged machine code would crash
    the process.
    """
    path = cache_folder() / "kernels" / f"{_checksum(key).decode()}.kernel"
    with contextlib.suppress(OSError):
        checksum, _, code = path.read_bytes().partition(b"\n")
        if checksum == _checksum(key, code):
            with contextlib.suppress(OSError):
                os.utime(path)  # so that it is not the next to be evicted
            return code
    code = compile_code()
    with contextlib.suppress(OSError, TensorlabError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(_checksum(key, code) + b"\n" + code)
        _evict(path.parent)
    return code


def texts_of(*modules: str) -> list[bytes]:
    """The files of the helpers that kernels call, for a key: editing one changes every kernel."""
    return [(Path(__file__).parents[1] / f"{module}.py").read_bytes() for module in modules]


def _checksum(key: str, code: bytes = b"") -> bytes:
    return hashlib.sha256(key.encode() + code).hexdigest().encode()


def _evict(folder: Path) -> None:
    """Past the limit, keep the three quarters that were used last."""
    files = list(folder.glob("*.kernel"))
    if len(files) > MAX_KERNELS:
        for path in sorted(files, key=os.path.getmtime)[: -MAX_KERNELS * 3 // 4]:
            path.unlink(missing_ok=True)
