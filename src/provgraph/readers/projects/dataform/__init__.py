"""Reads Dataform's `.sqlx` files, and the JavaScript files that define actions."""
