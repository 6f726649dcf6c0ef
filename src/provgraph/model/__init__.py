"""Names, events and answers. No I/O."""
