"""Traces statements that define or change tables."""
