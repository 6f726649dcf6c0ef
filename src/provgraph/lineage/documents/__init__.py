"""Documents and their properties, which are traced by version."""
