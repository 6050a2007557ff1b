"""The kernel cache on disk: one folder per kernel, which is safe to delete at any time."""

import contextlib
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

MAX_KERNELS = 2_000
Kernel = TypeVar("Kernel")


def cache_folder() -> Path:
    if chosen := os.environ.get("TENSORLAB_CACHE"):
        return Path(chosen)
    import platformdirs

    return platformdirs.user_cache_path("tensorlab")


def cached(key: str, load: Callable[[Path | None], Kernel]) -> Kernel:
    """Call `load` with the key's folder, which it fills if it is empty and reads if it is not.

    `key` is everything that the machine code depends on. A folder is trusted only if it is sealed
    with the checksum of its files, because damaged machine code would crash the process. If the
    cache cannot be used, `load` gets None.
    """
    folder = cache_folder() / "kernels" / hashlib.sha256(key.encode()).hexdigest()[:32]
    seal = folder / "checksum"
    try:
        if seal.exists() and seal.read_bytes() == _checksum(folder):
            with contextlib.suppress(OSError):
                os.utime(folder)
            return load(folder)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        kernel = load(folder)
    except OSError:
        return load(None)
    with contextlib.suppress(OSError):
        write_whole(seal, _checksum(folder))
        _evict(folder.parent)
    return kernel


def texts_of(*modules: str) -> list[bytes]:
    """The files of the helpers that kernels call, for a key: editing one changes every kernel."""
    return [(Path(__file__).parent / f"{module}.py").read_bytes() for module in modules]


def write_whole(path: Path, content: bytes) -> None:
    """Write so that no other process ever sees half of the file."""
    with tempfile.NamedTemporaryFile(dir=path.parent, suffix=".part", delete=False) as file:
        file.write(content)
    os.replace(file.name, path)


def _checksum(folder: Path) -> bytes:
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        if path.is_file() and path.name != "checksum" and path.suffix != ".part":
            digest.update(path.read_bytes())
    return digest.digest()


def _evict(kernels: Path) -> None:
    folders = list(kernels.iterdir())
    if len(folders) > MAX_KERNELS:
        for folder in sorted(folders, key=os.path.getmtime)[: MAX_KERNELS // 4]:
            shutil.rmtree(folder, ignore_errors=True)
