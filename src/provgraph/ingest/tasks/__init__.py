"""Tasks: sources that are imported again and again, and the set-up of the space that holds them."""
