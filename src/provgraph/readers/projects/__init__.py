"""Turns a checkout into named SQL."""

READERS: dict[str, str] = {}
