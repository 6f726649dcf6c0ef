"""The HTTP routes. Each module lists its own as `ROUTES`."""
