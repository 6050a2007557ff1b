"""Choose a schedule for each nest on a CPU, and write its source for Numba."""
