"""The HTTP server, a thin layer over the Python API."""
