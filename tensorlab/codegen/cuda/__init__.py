"""Choose a kernel for each nest on a GPU, and write its source for Numba CUDA."""
