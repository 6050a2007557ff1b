"""Whether the compilers are installed, asked without importing them.

Numba has no wheel for some computers, and none runs in a browser. All else works without it.
"""

import functools
import re

OLDEST = {"numba": (0, 68), "numba-cuda": (0, 30)}


@functools.cache
def version(package: str) -> str | None:
    from importlib import metadata  # slow to import, and the prompt is waiting

    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def lacking(package: str) -> str | None:
    """Why this compiler cannot be used, if it cannot."""
    needed = "it needs {} {}.{}".format(package, *OLDEST[package])
    if (found := version(package)) is None:
        return f"{needed}, which is not installed"
    too_old = tuple(map(int, re.findall(r"\d+", found))) < OLDEST[package]
    return f"{needed}, and {found} is installed" if too_old else None
