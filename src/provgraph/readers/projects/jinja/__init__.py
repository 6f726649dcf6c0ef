"""Runs Jinja templates without their caller, and reads the SQL of every branch that may be taken."""
