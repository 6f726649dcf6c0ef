"""Resolves a query: where each of its columns comes from, and what decides its rows."""
