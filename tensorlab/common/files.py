"""Writing a file so that it is whole or absent, whatever stops the write."""

import os
import shutil
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

from tensorlab.common.errors import TensorlabError

Result = TypeVar("Result")


def patiently(action: Callable[[], Result]) -> Result:
    """Windows refuses to replace a file that is being read, and the reverse. That soon passes."""
    for _ in range(200 if sys.platform == "win32" else 0):
        with suppress(PermissionError):
            return action()
        time.sleep(0.01)
    return action()


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """A draft beside `path`, which takes its place only if the block ends without an error.

    A link is followed, and an old file's permissions are kept. An OSError becomes a TensorlabError.
    """
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
            with path.open("wb") as device:
                yield device
            return
        target = Path(os.path.realpath(path))
        if target.exists():
            target.open("r+b").close()  # a read-only file is refused, as a plain write would be
        draft = target.with_name(f".{uuid.uuid4().hex}.part{target.suffix}")
        try:
            with draft.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            patiently(lambda: draft.replace(target))
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise TensorlabError(f"Cannot write {path}: {error.strerror or error}.") from None
