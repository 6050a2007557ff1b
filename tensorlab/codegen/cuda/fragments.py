"""A warp's matrix instructions, as NVIDIA's PTX manual describes them.

`mma.sync` adds the product of a 16 × 16 and a 16 × 8 matrix to a 16 × 8 one. No thread has any of
the three. Each of the warp's 32 lanes holds a few cells in its registers, called its fragment.
A register takes two halves or one TF32 number, so with TF32 the product is 8 deep and not 16.

The lanes come in eight groups of four. A group shares a row of the left factor and of the totals,
and a column of the right factor. Arrays here have a row for each lane.
"""

import numpy as np

from tensorlab.codegen.cuda.geometry import WARP

Cells = tuple[np.ndarray, np.ndarray]  # the row and the column of each value that each lane holds
ROWS, COLUMNS = 16, 8
PER_REGISTER = {"float16": 2, "bfloat16": 2, "tf32": 1}
_GROUP, _IN_GROUP = divmod(np.arange(WARP)[:, None], 4)
_TF32 = np.uint32(0xFFFF_E000)  # the bits of a float32 that it keeps


def left_cells(packed: int) -> Cells:
    """Four registers with `packed` values each: upper, lower, then the same further along."""
    register, place = divmod(np.arange(4 * packed), packed)
    return _GROUP + register % 2 * 8, (_IN_GROUP + register // 2 * 4) * packed + place


def right_cells(packed: int) -> Cells:
    register, place = divmod(np.arange(2 * packed), packed)
    return (_IN_GROUP + register * 4) * packed + place, _GROUP.repeat(2 * packed, 1)


def total_cells() -> Cells:
    lower, place = divmod(np.arange(4), 2)
    return _GROUP + lower * 8, _IN_GROUP * 2 + place


def mma(kind: str, left: np.ndarray, right: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """The new totals. Products are exact. How a GPU rounds their sum is not published."""
    packed = PER_REGISTER[kind]
    a, b = np.empty((ROWS, 8 * packed)), np.empty((8 * packed, COLUMNS))
    a[left_cells(packed)], b[right_cells(packed)] = _values(kind, left), _values(kind, right)
    return (totals + np.einsum("ij,jk->ik", a, b)[total_cells()]).astype(np.float32)


def ldmatrix(pieces: np.ndarray, transposed: bool) -> np.ndarray:
    """Four registers for each lane, from the 16 bytes that each lane points at.

    Eight lanes give the rows of one 8 × 8 matrix of 16-bit cells. Of each of the four matrices,
    a group of lanes gets one row, or one column if `transposed`, and each lane two cells of that.
    """
    matrices = pieces.view(np.uint16).reshape(4, 8, 8)
    matrices = matrices.swapaxes(1, 2) if transposed else matrices
    return np.ascontiguousarray(matrices).view(np.uint32).reshape(4, WARP).T


def swap_lanes(values: np.ndarray) -> np.ndarray:
    """`shfl.bfly`: each lane gets the value of the one whose number differs in the lowest bit."""
    return values[np.arange(WARP) ^ 1]


def round_tf32(bits: np.uint32) -> np.uint32:
    """`cvt.rna`: to 10 bits of fraction, with ties away from zero."""
    return np.uint32(0x7FFF_FFFF if np.isnan(bits.view(np.float32)) else (bits + 0x1000) & _TF32)


def _values(kind: str, registers: np.ndarray) -> np.ndarray:
    if kind == "bfloat16":
        return (registers.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return registers.view(np.float16) if kind == "float16" else (registers & _TF32).view(np.float32)
