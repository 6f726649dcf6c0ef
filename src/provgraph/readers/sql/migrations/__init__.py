"""Reads migrations: files that run once and in order, so that only their end state counts.

`model/migrations.py` has the journal that each one states, and `ingest/migrations/` replays the journals.
"""
