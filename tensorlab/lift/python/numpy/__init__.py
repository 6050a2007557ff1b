"""A rule for each of NumPy's functions, with NumPy's own parameters. An import lists them."""
