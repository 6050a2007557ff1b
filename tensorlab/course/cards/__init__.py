"""An exercise, its verdict and its hints, for a notebook and for a terminal."""
