"""Fixed-point numbers, and contractions of them that give the same bits on every backend."""
