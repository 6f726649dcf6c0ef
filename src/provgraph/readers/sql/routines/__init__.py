"""Procedural SQL: each dialect's block syntax, one model of blocks, and one interpreter."""
