"""The instructions of a whole warp, with the rows and columns that the PTX manual gives each lane.

Registers come and go as arrays of (warp, lane, register). Nothing here uses tensorlab's model.
"""

import numpy as np

GROUP, MEMBER = np.divmod(np.arange(32)[:, None], 4)  # the manual's groupID and threadID_in_group

# The row and the column of a lane's element i, in A and then in B.
FACTORS = {
    ("m16n8k16", 2): (
        lambda i: (GROUP + 8 * np.isin(i, (2, 3, 6, 7)), 2 * MEMBER + (i & 1) + 8 * (i >= 4)),
        lambda i: (2 * MEMBER + (i & 1) + 8 * (i >= 2), GROUP),
    ),
    ("m16n8k8", 2): (
        lambda i: (GROUP + 8 * (i >= 2), 2 * MEMBER + (i & 1)),
        lambda i: (2 * MEMBER + i, GROUP),
    ),
    ("m16n8k8", 4): (
        lambda i: (GROUP + 8 * np.isin(i, (1, 3)), MEMBER + 4 * (i >= 2)),
        lambda i: (MEMBER + 4 * i, GROUP),
    ),
}
TOTALS = GROUP + 8 * (np.arange(4) >= 2), 2 * MEMBER + (np.arange(4) & 1)
ELEMENTS = {
    "f16": lambda words: words.view("f2"),
    "bf16": lambda words: (words.view("u2").astype("u4") << 16).view("f4"),
    "tf32": lambda words: (words & 0xFFFFE000).view("f4"),
}


def matrix(elements, places):
    rows, columns = places(np.arange(elements.shape[-1]))
    whole = np.full((len(elements), rows.max() + 1, columns.max() + 1), np.nan)
    whole[:, rows, columns] = elements
    return whole


def mma(shape, kind, a, b, c):
    """The manual leaves the order and the rounding of the sum open. Here it is rounded once."""
    in_a, in_b = FACTORS[shape, 4 if kind == "tf32" else 2]
    product = matrix(ELEMENTS[kind](a), in_a) @ matrix(ELEMENTS[kind](b), in_b)
    return (product[:, *TOTALS] + c.view("f4")).astype("f4")


def ldmatrix(rows, transposed):
    """Lane 8m + r has read row r of matrix m. Each group of four lanes receives one row of each."""
    matrices = rows.view("u2").reshape(-1, 4, 8, 8)
    matrices = matrices.swapaxes(2, 3) if transposed else matrices
    return np.ascontiguousarray(matrices).view("u4").reshape(-1, 4, 32).swapaxes(1, 2)
