"""The one cache of plans, and of what runs them.

`cached(build, *arguments)` builds once for equal arguments, which are shapes and options and never
arrays. When the cache is full, the entry that was used least recently goes.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Protocol, TypeVar

MAX_CACHED = 4096
Made = TypeVar("Made")


class Cache(Protocol):
    def __call__(self, build: Callable[..., Made], /, *arguments: object) -> Made: ...


def _built(build: Callable[..., Any], *arguments: object) -> Any:
    return build(*arguments)


cached: Cache = lru_cache(MAX_CACHED)(_built)
