"""Finds the names of tables in text that no reader could parse."""
