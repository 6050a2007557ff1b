"""From a matrix to cores, and back.

Rows are counted by the output modes m and columns by the input modes n, in C order. Core k has the
shape (r[k], m[k], n[k], r[k+1]), and a cell of the matrix is a product of one slice of each.
"""

import math
import numbers
from collections.abc import Sequence

import numpy as np

from tensorlab.call.options import DEFAULTS
from tensorlab.common.errors import TensorlabError, count
from tensorlab.ir.dtypes import widest
from tensorlab.tensor.building import Counts, whole_numbers
from tensorlab.tensor.creation import TensorLike, as_tensor
from tensorlab.tensor.planned import contract
from tensorlab.tensor.tensor import Tensor

Modes = tuple[int, ...]


def decompose(
    matrix: TensorLike,
    inputs: Counts,
    outputs: Counts,
    rank: Counts | None = None,
    tolerance: float | None = None,
) -> list[np.ndarray]:
    """Cores for a matrix with a row for each output, by one truncated SVD for each bond.

    `rank` is the most that a bond may have: one number, or one for each. With `tolerance`, the
    error is at most that fraction of the matrix, in the Frobenius norm. With neither, the cores
    are exact. With both, `rank` wins.
    """
    inputs, outputs = checked_modes(inputs, outputs)
    values, modes = _checked_matrix(matrix, inputs, outputs), len(inputs)
    limits = [values.size] * (modes - 1) if rank is None else bond_ranks(rank, modes)[1:-1]
    if tolerance is not None and not (isinstance(tolerance, numbers.Real) and 0 <= tolerance < 1):
        raise TensorlabError(f"tolerance is a fraction, from 0 to below 1, not {tolerance!r}.")
    # The bonds' errors are orthogonal, so their squares add up. Rounding noise is never kept.
    noise = 4 * max(float(np.finfo(values.dtype).eps), np.finfo(float).eps * max(values.shape))
    share = max(tolerance or 0, noise) ** 2 / max(modes - 1, 1)

    paired = [axis for k in range(modes) for axis in (k, modes + k)]
    rest = values.astype(widest(values.dtype)).reshape(*outputs, *inputs).transpose(paired)[None]
    cores = []
    for limit in limits:
        u, s, vt = np.linalg.svd(rest.reshape(math.prod(rest.shape[:3]), -1), full_matrices=False)
        tails = np.cumsum((s[::-1] / (s[0] or 1)) ** 2)  # what is lost with the last 1, 2, ... gone
        kept = min(limit, max(1, int((tails > share * tails[-1]).sum())))
        cores.append(u[:, :kept].reshape(*rest.shape[:3], kept))
        rest = (s[:kept, None] * vt[:kept]).reshape(kept, *rest.shape[3:])
    return [core.astype(values.dtype, "C") for core in (*cores, rest[..., None])]


def rebuild(cores: Sequence[TensorLike]) -> Tensor | np.ndarray:
    """The matrix that the cores stand for. Tensors give a Tensor, with their gradients."""
    first, *others = checked_cores(cores)
    whole = first[0]
    for core in others:
        whole = contract("rebuild", "M N r, r m n s -> (M m) (N n) s", [whole, core], DEFAULTS)
    matrix = whole[:, :, 0].copy()
    return matrix if any(isinstance(core, Tensor) for core in cores) else matrix.numpy()


def checked_modes(inputs: Counts, outputs: Counts) -> tuple[Modes, Modes]:
    inputs, outputs = whole_numbers(inputs, "inputs"), whole_numbers(outputs, "outputs")
    if len(inputs) != len(outputs) or not inputs:
        raise TensorlabError(
            f"Each core has one input mode and one output mode, but inputs has {len(inputs)} and "
            f"outputs has {len(outputs)}. A mode can be 1."
        )
    if min(inputs + outputs) < 1:
        raise TensorlabError(f"A mode is at least 1, and these are {inputs} and {outputs}.")
    return inputs, outputs


def bond_ranks(rank: Counts, modes: int) -> list[int]:
    """The ranks between the cores, with the 1 at each end."""
    given = whole_numbers(rank, "rank")
    with_ends = len(given) == modes + 1 and given[0] == given[-1] == 1
    ranks = given[1:-1] if with_ends else given * (modes - 1) if np.ndim(rank) == 0 else given
    if len(ranks) != modes - 1 or min(given, default=1) < 1:
        raise TensorlabError(
            f"rank is a positive number, or one for each of the {count(modes - 1, 'bond')} "
            f"between {count(modes, 'core')}, not {rank!r}."
        )
    return [1, *ranks, 1]


def checked_cores(cores: Sequence[TensorLike]) -> list[Tensor]:
    if not isinstance(cores, list | tuple) or not cores:
        raise TensorlabError("cores is a list with at least one array of four axes.")
    tensors, bond = list(map(as_tensor, cores)), 1
    for k, core in enumerate(tensors, 1):
        if core.ndim != 4:
            raise TensorlabError(f"A core is (rank, out, in, rank), and core {k} is {core.shape}.")
        if core.shape[0] != bond:
            before = f"core {k - 1} ends with" if k > 1 else "a train starts with"
            raise TensorlabError(f"Core {k} starts with rank {core.shape[0]}, but {before} {bond}.")
        bond = core.shape[-1]
    if bond != 1:
        raise TensorlabError(f"A train ends with rank 1, and the last core ends with {bond}.")
    return tensors


def _checked_matrix(matrix: TensorLike, inputs: Modes, outputs: Modes) -> np.ndarray:
    values, shape = as_tensor(matrix).numpy(), (math.prod(outputs), math.prod(inputs))
    if values.shape != shape:
        hint = " Pass its transpose." * (values.shape == shape[::-1])
        raise TensorlabError(
            f"outputs {outputs} and inputs {inputs} make a matrix of shape {shape}, with a row for "
            f"each output, but this one has shape {values.shape}.{hint}"
        )
    if values.dtype.char not in "fdFD":  # which are all that LAPACK has
        values = values.astype(complex if values.dtype.kind == "c" else float)
    if not np.isfinite(values).all():
        raise TensorlabError("A matrix with NaN or infinity in it has no decomposition.")
    return values
