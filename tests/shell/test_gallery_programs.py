"""Each program of the gallery computes what its title says, by NumPy code of its own."""

import itertools

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.explore.gallery import PROGRAMS


def attend(Q, K, V, causal=True):
    S = Q @ K.T / np.sqrt(Q.shape[1])
    E = np.tril(np.exp(S)) if causal else np.exp(S)
    return E / E.sum(1, keepdims=True) @ V


def grouped(Q, K, V):
    heads = zip(Q, K.repeat(2, 0), V.repeat(2, 0), strict=True)
    return np.hstack([attend(*head, causal=False) for head in heads])


def rotary(X, w):
    angles = np.outer(np.arange(len(X)), w)
    return (X.view(complex) * np.exp(1j * angles)).view(float)


def layer_norm(X, gain, bias):
    return ((X.T - X.mean(1)) / np.sqrt(X.var(1) + 1e-5)).T * gain + bias


def cross_entropy(X, W, y):
    E = np.exp(X @ W.T)
    return -np.log(E[np.arange(len(y)), y] / E.sum(1)).mean()


def transformer(X, Wq, Wk, Wv, Wo, W1, W2):
    def norm(X):
        return X / np.sqrt((X**2).mean(1, keepdims=True) + 1e-5)

    heads = zip(norm(X) @ Wq, norm(X) @ Wk, norm(X) @ Wv, strict=True)
    R = X + np.hstack([attend(*head) for head in heads]) @ np.vstack(Wo)
    return R + np.maximum(norm(R) @ W1, 0) @ W2


def cnn(X, K, bias, W):
    windows = np.lib.stride_tricks.sliding_window_view(X, K.shape[1:])
    A = np.maximum(np.tensordot(K, windows, ((1, 2), (2, 3))) + bias[:, None, None], 0)
    return W.reshape(len(W), -1) @ A.reshape(2, 2, 2, 2, 2).max((2, 4)).ravel()


def kernel_sum(X, Z, w):
    return np.exp(-(np.linalg.norm(X[:, None] - Z, axis=2) ** 2) / 2) @ w


def messages(X, src, W, dst, U):
    edges = np.zeros((len(X), len(X)))
    np.add.at(edges, (dst, src), 1)
    return np.maximum(edges @ X @ W + X @ U, 0)


def heat(U):
    return U + np.pad(np.diff(U, 2, 0)[:, 1:-1] + np.diff(U, 2, 1)[1:-1], 1) / 8


def assembly(w, G, node):
    K = np.zeros((4, 4))
    for e, q in np.ndindex(w.shape):
        np.add.at(K, np.ix_(node[e], node[e]), w[e, q] * G[e, q] @ G[e, q].T)
    return K


def ring(V, T):
    R = np.zeros_like(T)
    for (i, j, a, b), (k, m, c, d) in itertools.product(np.ndindex(T.shape), repeat=2):
        pairs = T[i, k, a, c] * T[j, m, b, d] - T[j, k, a, c] * T[i, m, b, d]
        R[i, j, a, b] += V[k, m, c, d] * pairs
    return R


CODE = {
    "Causal attention": attend,
    "Grouped-query attention": grouped,
    "Rotary positions": rotary,
    "Layer norm": layer_norm,
    "Cross entropy": cross_entropy,
    "Transformer block": transformer,
    "Small CNN": cnn,
    "Kernel sum": kernel_sum,
    "Message passing": messages,
    "Heat stencil": heat,
    "Finite-element assembly": assembly,
    "Coupled-cluster term": ring,
}


@pytest.mark.parametrize("entry", PROGRAMS, ids=lambda entry: entry.title)
def test_it_agrees_with_numpy(entry):
    rng, shown = np.random.default_rng(0), tl.explain(entry.spec, *entry.shapes)
    made_up = shown.operation.arrays()
    arrays = [rng.normal(size=x.shape) if x.dtype.kind == "f" else x for x in made_up]
    np.testing.assert_allclose(shown.run(), CODE[entry.title](*made_up), atol=1e-9)
    np.testing.assert_allclose(
        tl.einsum(entry.spec, *arrays), CODE[entry.title](*arrays), atol=1e-9
    )
    assert tl.explain(entry.title).spec == entry.spec
