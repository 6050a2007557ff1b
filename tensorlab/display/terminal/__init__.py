"""The views of the terminal. Each is a function that takes a Pen and yields blocks of lines."""
