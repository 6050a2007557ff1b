"""Fixed-point arrays and tensor-train layers, in a terminal and on a page."""
