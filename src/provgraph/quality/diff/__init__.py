"""The parts of `diff`: the two sides of a change, what it breaks, and what cannot be checked."""
