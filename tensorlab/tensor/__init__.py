"""Tensors, the graph of steps that made them, their gradients and their operators."""
