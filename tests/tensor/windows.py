"""Convolution and pooling from their definitions, one window at a time."""

import math

import numpy as np


def _windows(x, window, stride, padding, dilation=None):
    """The result's spatial shape, and for each of its places the real cells under the window."""
    dilation, shape, fronts = dilation or (1,) * len(window), [], []
    for n, k, s, d in zip(x.shape[1:-1], window, stride, dilation, strict=True):
        span = d * (k - 1) + 1
        shape.append(math.ceil((n if padding == "same" else n - span + 1) / s))
        fronts.append(max((shape[-1] - 1) * s + span - n, 0) // 2 if padding == "same" else 0)

    def cells(place):
        for tap in np.ndindex(*window):
            at = np.multiply(place, stride) + np.multiply(tap, dilation) - fronts
            if (at >= 0).all() and (at < x.shape[1:-1]).all():
                yield tap, x[:, *at]

    return shape, {place: list(cells(place)) for place in np.ndindex(*shape)}


def conv(x, w, stride, padding="same", dilation=None):
    shape, windows = _windows(x, w.shape[:-2], stride, padding, dilation)
    y = np.zeros((len(x), *shape, w.shape[-1]), x.dtype)
    for place, cells in windows.items():
        y[:, *place] = sum(cell @ w[tap] for tap, cell in cells)
    return y


def pool(reduce, x, window, stride, padding="valid"):
    shape, windows = _windows(x, window, stride, padding)
    y = np.zeros((len(x), *shape, x.shape[-1]), x.dtype)
    for place, cells in windows.items():
        y[:, *place] = reduce([cell for _, cell in cells], axis=0)
    return y


def transposed(x, w, stride, padding="same"):
    over = np.maximum(np.subtract(w.shape[:-2], stride), 0)
    shape = np.multiply(x.shape[1:-1], stride) + over * (padding == "valid")
    y = np.zeros((len(x), *shape, w.shape[-1]), x.dtype)
    for place in np.ndindex(*x.shape[1:-1]):
        for tap in np.ndindex(*w.shape[:-2]):
            at = np.multiply(place, stride) + tap - over // 2 * (padding == "same")
            if (at >= 0).all() and (at < shape).all():
                y[:, *at] += x[:, *place] @ w[tap]
    return y
