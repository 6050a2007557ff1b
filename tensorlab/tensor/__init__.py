"""Tensors that know their batch, input and output rows."""
