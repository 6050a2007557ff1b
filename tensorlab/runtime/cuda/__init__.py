"""Compile the CUDA kernels, and run them on a GPU or on the simulator."""
