"""The columns of every dataset, worked out from the definitions that jobs state. Loads and diffs both ask it."""
