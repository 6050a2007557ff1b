"""A nest as NumPy or PyTorch code."""
