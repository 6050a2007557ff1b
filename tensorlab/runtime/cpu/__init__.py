"""Compile the cpu kernels, and run them on threads."""
