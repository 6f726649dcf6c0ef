"""The HTTP routes. A module lists its routes in `ROUTES`, and `server.app` mounts them."""
