"""Brings files, events and pipeline records into a space."""
