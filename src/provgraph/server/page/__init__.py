"""The web page: its static files, and the routes that only it uses. They are not public API, and may change."""
