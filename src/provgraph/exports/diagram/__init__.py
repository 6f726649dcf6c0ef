"""The lineage diagram of the command line, notebooks and the web page.

Traces are merged into a sketch, which is folded into boxes, laid out, and drawn as SVG.
"""
