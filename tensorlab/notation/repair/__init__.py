"""Repairs: small edits of a failing spec that fit the real shapes."""
