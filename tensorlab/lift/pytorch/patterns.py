"""The axis names in an einops pattern become labels."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from types import FrameType

from tensorlab.lift.terms import Array


class Patterns:
    """A call of einops is a few steps. Until one is known to be the last, each is taken to be."""

    def __init__(self) -> None:
        self.call: FrameType | None = None
        self.guess: tuple[Array, tuple[str, ...], bool] | None = None  # with what it had before

    def label(
        self, frames: Sequence[FrameType], held: Callable[[object], Array | None], result: object
    ) -> None:
        """After each step. `frames` are those of libraries that are running."""
        ours = (x for x in reversed(frames) if x.f_globals.get("__name__") == "einops.einops")
        call = next((x for x in ours if "pattern" in x.f_locals), None)
        if call is None or (made := held(result)) is None:
            return
        left, _, right = call.f_locals["pattern"].partition("->")
        given = call.f_locals.get("tensors") or [call.f_locals.get("tensor")]
        if call is not self.call:
            for array, side in zip(map(held, given), left.split(","), strict=False):
                _label(array, side)
            if "(" in left and made.kind == "reshape":  # which splits the groups
                _label(made, re.sub("[()]", " ", left))
        elif self.guess:
            self.guess[0].labels, self.guess[0].typed = self.guess[1:]
        self.call, self.guess = call, (made, made.labels, made.typed)
        made.typed = made.typed and "tensors" not in call.f_locals  # einsum's letters are not typed
        _label(made, right)


def _label(array: Array | None, side: str) -> None:
    axes = re.findall(r"\([^)]*\)|[^\s()]+", side)
    if array and "..." in axes:
        axes[axes.index("...") : axes.index("...") + 1] = [""] * (array.ndim - len(axes) + 1)
    if array and len(axes) == array.ndim and not array.typed:
        array.labels, array.typed = tuple(x * x.isidentifier() for x in axes), True
