"""Operations that can be asked for by name, such as `matmul` or `dot product`."""

import re

from tensorlab.explain.gallery import GALLERY, Entry
from tensorlab.explain.titles import NAMED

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
