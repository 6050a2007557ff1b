"""NumPy's steps that index notation cannot say, and whose shape does not depend on the values."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from tensorlab.lift import primitives
from tensorlab.lift.python.protocols import rule
from tensorlab.lift.python.traced import Traced, array_of, holds_traced, is_traced, traced


def _opaque(name: str, function: Callable[..., Any], *args: Any, **named: Any) -> object:
    if any(map(holds_traced, named.values())):
        bound = inspect.signature(function).bind(*args, **named)
        args, named = bound.args, bound.kwargs
    args = tuple(traced(x) if holds_traced(x) else x for x in args)
    places = [n for n, x in enumerate(args) if is_traced(x)]

    def run(*arrays: np.ndarray) -> Any:
        given = dict(zip(places, arrays, strict=True))
        return function(*(given.get(n, x) for n, x in enumerate(args)), **named)

    def part(n: int | None, like: np.ndarray) -> Traced:
        one = run if n is None else lambda *arrays: run(*arrays)[n]
        operands = [args[place].array for place in places]
        return Traced(primitives.opaque(f"np.{name}", operands, like.shape, like.dtype, one))

    trial = run(*(_regular(args[n].shape, args[n].dtype) for n in places))
    if not isinstance(trial, tuple):
        return part(None, trial)
    return type(trial)(*(part(n, x) for n, x in enumerate(trial)))


def _regular(shape: Sequence[int], dtype: np.dtype) -> np.ndarray:
    """Values that every one of those functions takes."""
    return np.broadcast_to(
        np.eye(*shape[-2:], dtype=dtype) if shape[1:] else np.ones((), dtype), shape
    )


_LINALG = ("inv", "pinv", "solve", "det", "slogdet", "cholesky", "eigh", "eigvalsh", "svd", "qr")
_FFT = [f"{kind}fft{axes}" for kind in ("", "i", "r", "ir") for axes in ("", "2", "n")]
for _name in (
    "sort",
    "argsort",
    "median",
    *(f"linalg.{x}" for x in _LINALG),
    *(f"fft.{x}" for x in _FFT),
):
    rule(_name)(partial(_opaque, _name, attrgetter(_name)(np)))
rule(".sort")(lambda a, *args, **named: a.write(array_of(np.sort(a, *args, **named))))
