"""Specs and programs from real work, small enough to read, and the names that ask for them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from inspect import cleandoc

from tensorlab.explain.titles import NAMED


@dataclass(frozen=True)
class Entry:
    """`tl.explain(entry.spec, *entry.shapes, **entry.options)` explains it."""

    title: str
    spec: str
    shapes: tuple[tuple[int, ...], ...]
    options: Mapping[str, object] = field(default_factory=dict)


def _program(title: str, text: str, **inputs: tuple[int, ...]) -> Entry:
    """The inputs' shapes are in the order in which the text names them."""
    return Entry(title, cleandoc(text), tuple(inputs.values()))


SPECS = (
    Entry("Matrix product", "ij,jk->ik", ((2, 3), (3, 4))),
    Entry("Dot product", "i,i->", ((4,), (4,))),
    Entry("Outer product", "i,j->ij", ((3,), (4,))),
    Entry("Matrix times vector", "ij,j->i", ((3, 4), (4,))),
    Entry("Transpose", "ij->ji", ((3, 4),)),
    Entry("Row sums", "ij->i", ((3, 4),)),
    Entry("Trace", "ii->", ((4, 4),)),
    Entry("Diagonal matrix from a vector", "i->ii", ((4,),)),
    Entry("Scale each row", "ij,i->ij", ((3, 4), (3,))),
    Entry("Batched matrix product", "bij,bjk->bik", ((2, 2, 3), (2, 3, 4))),
    Entry("Linear layer", "batch input, output input -> batch output", ((2, 4), (3, 4))),
    Entry("Gram matrix", "G[i,j] = X[n,i] * X[n,j]", ((4, 3),)),
    Entry("Bilinear form", "bi,oij,bj->bo", ((2, 3), (2, 3, 4), (2, 4))),
    Entry("Attention scores", "bhqd,bhkd->bhqk", ((2, 2, 3, 2), (2, 2, 4, 2))),
    Entry("Attention output", "bhqk,bhkd->bqhd", ((1, 2, 3, 4), (1, 2, 4, 2))),
    Entry("Split into heads", "t (head d) -> head t d", ((3, 6),), {"sizes": {"head": 2}}),
    Entry("Low-rank adapter", "bi,ir,ro->bo", ((3, 5), (5, 2), (2, 4))),
    Entry("Sliding window", "i+k,k->i", ((8,), (3,))),
    Entry("Polynomial product", "i,k->i+k", ((4,), (3,))),
    Entry("Image convolution", "Y[y,x] = X[y+r,x+c] * K[r,c]", ((5, 6), (3, 3))),
    Entry("Padded convolution", "y=+r, x=+c; r, c => y, x", ((4, 5), (3, 3))),
    Entry(
        "Max pooling",
        "(y r) (x c) -> y x",
        ((4, 6),),
        {"sizes": {"r": 2, "c": 2}, "reduce": "max"},
    ),
    Entry("Shortest paths", "ij,jk->ik", ((3, 3), (3, 3)), {"reduce": "min", "combine": "add"}),
    Entry("Kronecker product", "i j, k l -> (i k) (j l)", ((2, 2), (2, 3))),
    Entry("Layers composed, in rows", "b|h->o; b|i->h => b|i->o", ((2, 3, 4), (2, 4, 2))),
    Entry("CP decomposition", "ir,jr,kr->ijk", ((2, 2), (3, 2), (4, 2))),
    Entry(
        "Change of basis on four indices",
        "pi,qj,ijkl,rk,sl->pqrs",
        ((2, 3), (2, 3), (3, 3, 3, 3), (2, 3), (2, 3)),
    ),
)

# fmt: off
PROGRAMS = (
    _program("Causal attention", """
        S[q,k] = Q[q,d] * K[k,d] / sqrt(size(d))
        P[q,k] = softmax[k](where(k <= q, S[q,k], -inf))
        O[q,e] = P[q,k] * V[k,e]
        """, Q=(4, 2), K=(4, 2), V=(4, 3)),
    _program("Grouped-query attention", """
        # Two heads of queries share each head of keys and values.
        S[h,q,k] = Q[h,q,d] * K[h // 2,k,d] / sqrt(size(d))
        P[h,q,k] = softmax[k](S[h,q,k])
        O[q,(h e)] = P[h,q,k] * V[h // 2,k,e]
        """, Q=(4, 2, 2), K=(2, 3, 2), V=(2, 3, 2)),
    _program("Rotary positions", """
        # Each pair of features turns by w[f] from one position to the next.
        U[t,f] = X[t,2*f] * cos(t * w[f]) - X[t,2*f+1] * sin(t * w[f])
        V[t,f] = X[t,2*f] * sin(t * w[f]) + X[t,2*f+1] * cos(t * w[f])
        Y[t,(f s)] = where(s == 0, U[t,f], V[t,f])  for s < 2
        """, X=(4, 6), w=(3,)),
    _program("Layer norm", """
        mu[t] = mean[d](X[t,d])
        var[t] = mean[d]((X[t,d] - mu[t])**2)
        Y[t,d] = (X[t,d] - mu[t]) / sqrt(var[t] + 1e-5) * gain[d] + bias[d]
        """, X=(3, 4), gain=(4,), bias=(4,)),
    _program("Cross entropy", """
        Z[n,c] = X[n,d] * W[c,d]
        L[n] = logsumexp[c](Z[n,c]) - Z[n,y[n]]  # y[n] is the right class
        loss = mean[n](L[n])
        """, X=(4, 2), W=(3, 2), y=(4,)),
    _program("Transformer block", """
        N[t,m] = X[t,m] / sqrt(mean[m](X[t,m]**2) + 1e-5)
        Q[h,t,d] = N[t,m] * Wq[h,m,d]
        K[h,s,d] = N[s,m] * Wk[h,m,d]
        V[h,s,d] = N[s,m] * Wv[h,m,d]
        S[h,t,s] = Q[h,t,d] * K[h,s,d] / sqrt(size(d))
        P[h,t,s] = softmax[s](where(s <= t, S[h,t,s], -inf))
        O[h,t,d] = P[h,t,s] * V[h,s,d]
        R[t,m] = X[t,m] + O[h,t,d] * Wo[h,d,m]
        M[t,m] = R[t,m] / sqrt(mean[m](R[t,m]**2) + 1e-5)
        U[t,f] = M[t,m] * W1[m,f]
        H[t,f] = relu(U[t,f])
        Y[t,m] = R[t,m] + H[t,f] * W2[f,m]
        """, X=(3, 4), Wq=(2, 4, 2), Wk=(2, 4, 2), Wv=(2, 4, 2), Wo=(2, 2, 4), W1=(4, 5),
        W2=(5, 4)),
    _program("Small CNN", """
        C[o,y,x] = X[y+r,x+c] * K[o,r,c] + bias[o]
        A[o,y,x] = relu(C[o,y,x])
        P[o,i,j] = max[u,v](A[o,2*i+u,2*j+v])  for u < 2, v < 2
        score[n] = W[n,o,i,j] * P[o,i,j]
        """, X=(5, 5), K=(2, 2, 2), bias=(2,), W=(3, 2, 2, 2)),
    _program("Kernel sum", """
        D[i,j] = sum[d]((X[i,d] - Z[j,d])**2)
        y[i] = w[j] * exp(-D[i,j] / 2)
        """, X=(3, 2), Z=(4, 2), w=(4,)),
    _program("Message passing", """
        # Edge e carries a message from node src[e] to node dst[e].
        M[e,f] = X[src[e],d] * W[d,f]
        A[dst[e],f] = M[e,f]  for dst < 4
        Y[n,f] = relu(A[n,f] + sum[d](X[n,d] * U[d,f]))
        """, X=(4, 2), src=(5,), W=(2, 3), dst=(5,), U=(2, 3)),
    _program("Heat stencil", """
        L[i,j] = U[i,j+1] + U[i+2,j+1] + U[i+1,j] + U[i+1,j+2] - 4 * U[i+1,j+1]
        V[i,j] = U[i,j]
        V[i+1,j+1] += L[i,j] / 8  # the border stays as it was
        """, U=(5, 6)),
    _program("Finite-element assembly", """
        # G holds the gradients of the shape functions, and w the quadrature weights.
        E[e,a,b] = w[e,q] * G[e,q,a,c] * G[e,q,b,c]
        K[node[e,a],node[e,b]] = E[e,a,b]  for node < 4
        """, w=(2, 2), G=(2, 2, 3, 2), node=(2, 3)),
    _program("Coupled-cluster term", """
        # A ring term of the doubles: i, j, k, l are occupied, and a, b, c, d virtual.
        W[k,b,c,j] = V[k,l,c,d] * T[j,l,b,d]
        Z[i,j,a,b] = T[i,k,a,c] * W[k,b,c,j]
        R[i,j,a,b] = Z[i,j,a,b] - Z[j,i,a,b]
        """, V=(2, 2, 3, 3), T=(2, 2, 3, 3)),
)
# fmt: on
GALLERY = (*SPECS, *PROGRAMS)

# The names that NumPy, PyTorch and everyday speech have for a title.
ALIASES = {
    "Matrix product": "matmul, mm, gemm, matrix multiply, matrix multiplication",
    "Batched matrix product": "bmm, batch matmul, batched matmul, batched matrix multiplication",
    "Dot product": "dot, inner, inner product, scalar product",
    "Outer product": "outer",
    "Matrix-vector product": "matvec, mv, gemv",
    "Vector-matrix product": "vecmat",
    "Elementwise product": "hadamard, hadamard product, elementwise",
    "Diagonal": "diag",
    "Kronecker product": "kron, kronecker",
    "Linear layer": "linear",
    "Bilinear form": "bilinear",
    "Gram matrix": "gram",
    "Attention scores": "attention",
    "Sliding window": "convolution, conv, conv1d, correlate",
    "Image convolution": "conv2d",
    "Max pooling": "maxpool, max pool, pooling",
    "Grouped-query attention": "gqa",
    "Rotary positions": "rope, rotary",
    "Transformer block": "transformer",
    "Small CNN": "cnn",
    "Heat stencil": "stencil",
}
LONGEST = 7  # words in a name


def _key(name: str) -> str:
    return re.sub(r"[-_ ]", "", name.lower())


_ENTRIES = {_key(name): Entry(name, specs.split()[0], ()) for name, specs in NAMED.items()}
_ENTRIES |= {_key(x.title): x for x in (*GALLERY, Entry("Elementwise product", "ij,ij->ij", ()))}
_ENTRIES |= {_key(x): _ENTRIES[_key(name)] for name in ALIASES for x in ALIASES[name].split(",")}


def named_operation(line: str) -> tuple[Entry, str] | None:
    """The operation whose name the line begins with, and the rest of the line."""
    words = line.split(maxsplit=LONGEST)
    if re.search(r"[-=]>|→|^\w+\s+[-+*/@%<>=,.:]", line):  # a spec, or Python
        return None
    for length in range(min(len(words), LONGEST), 0, -1):
        entry = _ENTRIES.get(_key("".join(words[:length])))
        if entry and len(words[0]) > 1:  # `d o t` is three labels
            return entry, " ".join(words[length:])
    return None
