"""Backends. Each writes source for a Job, and builds a function that runs exactly that source."""
