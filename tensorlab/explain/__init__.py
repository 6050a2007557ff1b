"""Facts about an operation, as plain data."""
