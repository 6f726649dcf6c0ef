"""Traces scripts and procedural SQL: each dialect's block syntax, one model of blocks, and one interpreter.

`syntax/` parses code into `blocks`. `activation` holds a running routine's state, `interpreter` traces one statement in
it, and `dispatch` sends each step to the module for its kind.
"""
