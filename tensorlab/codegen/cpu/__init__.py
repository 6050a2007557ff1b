"""The cpu backend: choose a schedule, write its source, compile it with Numba."""
