"""The graph of a Tensor, in a terminal and on a page."""
