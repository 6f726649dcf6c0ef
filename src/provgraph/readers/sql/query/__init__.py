"""Resolves a query: where each of its columns comes from, and what decides its rows.

`select.query` is the entry. `sources` reads FROM, `expressions` evaluates values, and `scopes` resolves each name.
"""
