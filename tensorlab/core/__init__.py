"""The nest, and everything that can be worked out from one without running it."""
