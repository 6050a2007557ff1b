"""Check gradients without calculus: nudge each cell, and see how the result moves."""

from collections.abc import Callable

import numpy as np

from tensorlab.common.errors import TensorlabError
from tensorlab.tensor import namespace as ops
from tensorlab.tensor.autograd import grad
from tensorlab.tensor.creation import TensorLike, as_tensor, tensor
from tensorlab.tensor.step import recording
from tensorlab.tensor.tensor import Tensor

Function = Callable[..., Tensor]


def gradcheck(
    function: Function,
    *inputs: TensorLike,
    order: int = 1,
    step: float = 1e-6,
    rtol: float = 1e-4,
    atol: float = 1e-6,
) -> bool:
    """True if the gradients of `function(*inputs)` match finite differences, up to `order`.

    Otherwise an error names the first cell that differs. Every input of floats is checked, as a
    copy in double precision.
    """
    given = [as_tensor(x) for x in inputs]
    checked = [n for n, x in enumerate(given) if x.dtype.kind in "fc"]
    if not checked or order < 1:
        raise TensorlabError("gradcheck needs an input of floats, and an order of 1 or more.")
    for n in checked:
        wide = given[n].numpy().astype(np.promote_types(given[n].dtype, float))
        given[n] = tensor(Tensor(wide, given[n].row_ranks), True, given[n].name or f"input {n}")
    with recording(True):
        for nth in range(1, order + 1):
            loss = _weighted(function)
            for n, found in zip(
                checked, grad(loss(*given), [given[n] for n in checked]), strict=True
            ):
                slopes = _slopes(lambda loss=loss: loss(*given).item(), given[n].data, step)  # type: ignore[misc]
                _compare(found.numpy(), slopes, f"order {nth} for {given[n].name}", rtol, atol)
            function = _gradients_of(loss, checked)
    return True


def _weighted(function: Function) -> Function:
    """One real number that depends on every cell of the result, each with a weight of its own."""

    def loss(*inputs: Tensor) -> Tensor:
        result = function(*inputs)
        if not isinstance(result, Tensor):
            raise TensorlabError(f"gradcheck needs a Tensor back, not {type(result).__name__}.")
        real, imaginary = np.random.default_rng(0).uniform(0.5, 1.5, (2, *result.shape))
        weights = real + 1j * imaginary if result.dtype.kind == "c" else real
        return ops.real(result.to("cpu") * weights).sum()

    return loss


def _gradients_of(loss: Function, checked: list[int]) -> Function:
    def gradients(*inputs: Tensor) -> Tensor:
        return ops.concatenate(grad(loss(*inputs), [inputs[n] for n in checked]), axis=None)

    return gradients


def _slopes(loss: Callable[[], float], values: np.ndarray, step: float) -> np.ndarray:
    """For a complex cell, the slope along the imaginary axis is the imaginary part."""
    slopes = np.zeros_like(values)
    for cell in np.ndindex(values.shape):
        kept = values[cell]
        for direction in (1, 1j) if values.dtype.kind == "c" else (1,):
            values[cell] = kept + step * direction
            above = loss()
            values[cell] = kept - step * direction
            slopes[cell] += direction * (above - loss()) / (2 * step)
        values[cell] = kept
    return slopes


def _compare(found: np.ndarray, slopes: np.ndarray, what: str, rtol: float, atol: float) -> None:
    for cell in np.ndindex(slopes.shape):
        if not np.isclose(found[cell], slopes[cell], rtol, atol):
            raise TensorlabError(
                f"The gradient of {what} is {found[cell]:.6g} at cell {cell}, "
                f"but finite differences give {slopes[cell]:.6g}."
            )
