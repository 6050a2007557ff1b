"""The kinds of exercise. Each reads an answer and gives a verdict on it."""
