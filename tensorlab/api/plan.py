"""A Plan: an Operation made ready to run on any operands that look like its own."""

import contextlib
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tensorlab.backends.arrays import as_array
from tensorlab.backends.runner import Runner
from tensorlab.core.errors import TensorlabError, TensorlabWarning
from tensorlab.core.layout import sliced
from tensorlab.core.views import axis_moves
from tensorlab.explain.notes import likely_mistakes
from tensorlab.explain.operation import Operation
from tensorlab.tensor.nests import Nests
from tensorlab.tensor.tensor import Tensor, record

Viewer = Callable[[Any], Any]


class Plan:
    """It holds no operand, so a cache of plans keeps no array alive."""

    def __init__(self, operation: Operation, backend: str, rung: str | None = None) -> None:
        self.warnings, self.program = complaints(operation), operation.program
        self.shape = operation.program.result.shape
        self.row_ranks = operation.shapes[-1].row_ranks
        self.tensors = operation.tensors
        self.view = _viewer(operation)
        self.runner = Runner(replace(operation.job, rung=rung), "python" if self.view else backend)
        self.rule = _rule(operation, backend, bool(self.view)) if self.tensors else None

    def in_graph(self, operands: Sequence[Any]) -> Tensor:
        """The result for operands of which some are Tensors, as the next step of their graph."""
        assert self.rule is not None
        tensors = [x if isinstance(x, Tensor) else Tensor(as_array(x)) for x in operands]
        arrays = [x.array for x in tensors]
        data = as_array(self.view(arrays[0]) if self.view else self.runner.run(*arrays))
        made = record(self.rule, tensors, data, self.shape, data.dtype)
        made.step.row_ranks = self.row_ranks
        return made

    def __call__(self, arrays: Sequence[Any]) -> Any:
        result = self.view(arrays[0]) if self.view else self.runner.run(*arrays)
        if self.tensors:
            return Tensor(as_array(result), self.row_ranks)
        return result[()] if not self.shape and type(result) is np.ndarray else result


def complaints(operation: Operation) -> list[str]:
    """The texts of the warnings for a call. Under `strict`, the first is raised instead."""
    spec, texts = operation.binding.spec.text if operation.binding else "", []
    for note in likely_mistakes(operation):
        error = TensorlabError(note.message, spec, note.spans)
        error.suggestions = [note.fix] if note.fix else []
        if operation.options.strict:
            raise error
        texts.append(str(error))
    return texts


def warn(texts: Iterable[str], strict: bool = False) -> None:
    """At the line that called tensorlab."""
    for text in texts:
        if strict:
            raise TensorlabError(text)
        depth = 1
        while sys._getframe(depth).f_globals.get("__name__", "").startswith("tensorlab.api."):
            depth += 1
        warnings.warn(text, TensorlabWarning, stacklevel=depth + 1)


def rearranger(operation: Operation) -> Viewer | None:
    """For a view that only takes diagonals and swaps axes, as NumPy and PyTorch both can."""
    if operation.view is None or (moves := axis_moves(operation.nest)) is None:
        return None
    diagonals, swaps = moves

    def rearrange(array: Any) -> Any:
        array = array[...]
        for pair in diagonals:
            array = array.diagonal(0, *pair)
        for pair in swaps:
            array = array.swapaxes(*pair)
        return array

    return rearrange


def _rule(operation: Operation, backend: str, view: bool) -> Nests:
    """What the graph needs to differentiate the operation, and to explain it later."""
    rule = Nests("einsum", operation.program, view, backend)
    if operation.binding:
        rule.einsum = operation.binding.spec.text, operation.options.changed()
    return rule


def _viewer(operation: Operation) -> Viewer | None:
    """As in NumPy, one operand that is only rearranged gives a view of itself."""
    if operation.view is None:
        return None
    if (rearrange := rearranger(operation)) is None:
        first, strides = operation.view
        corner, shape = [slice(n, None) for n in first], operation.program.result.shape
        return lambda array: np.lib.stride_tricks.as_strided(sliced(array, corner), shape, strides)

    def writable_diagonal(array: np.ndarray) -> np.ndarray:
        view = rearrange(array)
        with contextlib.suppress(ValueError):  # the memory's owner has since been made read-only
            view.flags.writeable = array.flags.writeable
        return view

    diagonal = len(operation.program.result.shape) < len(operation.program.inputs[0].shape)
    return writable_diagonal if diagonal else rearrange
