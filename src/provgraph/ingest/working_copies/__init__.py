"""Loads the two sides of a change into a temporary store, for `diff` to compare."""
