"""Replays the journals of migrations, to find the end state of each series."""
