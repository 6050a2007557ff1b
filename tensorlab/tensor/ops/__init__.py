"""The operators, by family. `tl.ops` gathers them."""
