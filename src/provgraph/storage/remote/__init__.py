"""Graphs in a SPARQL 1.1 engine that runs elsewhere."""
