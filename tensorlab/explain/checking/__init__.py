"""Whether an answer to an exercise is right and, if it is not, where and why it goes wrong."""
