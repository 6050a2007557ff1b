"""A Plan: an Operation made ready to run on any operands that look like its own."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tensorlab.backends.arrays import GpuArray, as_array
from tensorlab.backends.runner import Runner
from tensorlab.core.errors import Note, TensorlabError
from tensorlab.core.layout import sliced
from tensorlab.explain.notes import likely_mistakes
from tensorlab.explain.operation import Operation
from tensorlab.tensor.nests import Nests
from tensorlab.tensor.tensor import Tensor, record


class Plan:
    """It holds no operand, so a cache of plans keeps no array alive."""

    def __init__(self, operation: Operation, backend: str, rung: str | None = None) -> None:
        self.warnings = [_complaint(operation, note) for note in likely_mistakes(operation)]
        self.shape = operation.program.result.shape
        self.row_ranks = operation.shapes[-1].row_ranks
        self.tensors = operation.tensors
        self.view = _viewer(operation)
        self.runner = Runner(replace(operation.job, rung=rung), "python" if self.view else backend)
        self.rule = _rule(operation, backend, bool(self.view)) if self.tensors else None

    def in_graph(self, operands: Sequence[Any], arrays: Sequence[Any]) -> Tensor:
        """The result for operands of which some are Tensors, as the next step of their graph."""
        assert self.rule is not None
        data = as_array(self.view(arrays[0]) if self.view else self.runner.run(*arrays))
        pairs = zip(operands, arrays, strict=True)
        tensors = [x if isinstance(x, Tensor) else Tensor(array) for x, array in pairs]
        made = record(self.rule, tensors, data, self.shape, data.dtype)
        made.step.row_ranks = self.row_ranks
        return made

    def __call__(self, arrays: Sequence[Any]) -> Any:
        result = self.view(arrays[0]) if self.view else self.runner.run(*arrays)
        if self.tensors:
            return Tensor(as_array(result), self.row_ranks)
        return result[()] if not self.shape and type(result) is np.ndarray else result

    def into(self, out: Any, arrays: Sequence[Any]) -> Any:
        """The result is complete before `out` changes, so `out` may overlap an operand."""
        target = as_array(out)
        if target.shape != self.shape:
            raise TensorlabError(f"out has shape {target.shape}, but the result has {self.shape}.")
        on_gpu = any(isinstance(array, GpuArray) for array in arrays)
        if on_gpu != isinstance(target, GpuArray):
            raise TensorlabError("out must be where the operands are: on the host or on the GPU.")
        if isinstance(target, GpuArray):
            from tensorlab.backends.cuda.backend import copy_into

            copy_into(target, as_array(self.runner.run(*arrays)))
        elif target.flags.writeable:
            np.copyto(target, self.runner.run(*arrays), casting="unsafe")
        else:
            raise TensorlabError("out is read-only.")
        return out


def _rule(operation: Operation, backend: str, view: bool) -> Nests:
    """What the graph needs to differentiate the operation, and to explain it later."""
    rule = Nests("einsum", operation.program, view, backend)
    if operation.binding:
        rule.einsum = operation.binding.spec.text, operation.options.changed()
    return rule


def _complaint(operation: Operation, note: Note) -> str:
    """The text of a warning. Under `strict`, it is raised instead."""
    spec = operation.binding.spec.text if operation.binding else ""
    error = TensorlabError(note.message, spec, note.spans)
    error.suggestions = [note.fix] if note.fix else []
    if operation.options.strict:
        raise error
    return str(error)


def _viewer(operation: Operation) -> Callable[[np.ndarray], np.ndarray] | None:
    """As in NumPy, one operand that is only rearranged gives a view of itself."""
    if operation.view is None:
        return None
    first, strides = operation.view
    corner, shape = [slice(n, None) for n in first], operation.program.result.shape
    return lambda array: np.lib.stride_tricks.as_strided(sliced(array, corner), shape, strides)
