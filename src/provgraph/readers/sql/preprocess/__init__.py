"""What is done to a file before it is parsed as SQL."""
