"""Specs from real work, small enough to read every cell, and the names that ask for them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from tensorlab.explain.titles import NAMED


@dataclass(frozen=True)
class Entry:
    """`tl.explain(entry.spec, *entry.shapes, **entry.options)` explains it."""

    title: str
    spec: str
    shapes: tuple[tuple[int, ...], ...]
    options: Mapping[str, object] = field(default_factory=dict)


GALLERY = (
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
