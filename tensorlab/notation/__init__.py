"""Text to Program and back, with source positions and repairs."""
