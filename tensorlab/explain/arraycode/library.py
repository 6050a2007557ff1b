"""What NumPy and PyTorch each call the same thing."""

from dataclasses import dataclass

import numpy as np

# Names that the code itself uses.
RESERVED = ("np", "torch", "scipy", "cell", "total", "term", "inside", "sliding_window_view")


@dataclass(frozen=True)
class Library:
    """Apart from the first four, the fields are format strings."""

    module: str
    axis: str  # the keyword of a reduction
    axes: str  # the keyword of tensordot
    permute: str
    convert: str
    extreme: str  # the method for a max or a min
    points: str

    def dtype(self, dtype: np.dtype) -> str:
        return "object" if dtype.kind == "O" else f"{self.module}.{dtype.name}"

    def cast(self, code: str, dtype: np.dtype) -> str:
        return self.convert.format(code, self.dtype(dtype))


NUMPY = Library(
    module="np",
    axis="axis",
    axes="axes",
    permute="transpose",
    convert="{}.astype({})",
    extreme="{}",
    points="np.indices({shape}).reshape({loops}, {terms})",
)
TORCH = Library(
    module="torch",
    axis="dim",
    axes="dims",
    permute="permute",
    convert="{}.to({})",
    extreme="a{}",
    points="torch.ones({shape}).nonzero().T",
)
