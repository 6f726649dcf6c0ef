"""The HTTP server: a thin front over the API. A module or package here lists its routes as `ROUTES`."""
