"""Loading files into a space."""
