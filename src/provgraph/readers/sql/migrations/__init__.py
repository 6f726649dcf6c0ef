"""Migrations: files that run once and in order, so that only their end state counts."""
