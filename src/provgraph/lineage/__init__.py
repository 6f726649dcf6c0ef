"""The current graph, and the questions asked of it."""
