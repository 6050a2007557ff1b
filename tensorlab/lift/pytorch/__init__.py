"""The PyTorch front end. The code runs on fake tensors, and each operator becomes primitives."""
