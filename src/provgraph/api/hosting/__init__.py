"""What a server needs from a store beyond the public methods of `Space`. None of it is public API."""
