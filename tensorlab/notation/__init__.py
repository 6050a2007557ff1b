"""Text to Spec, and a Nest back to text."""
