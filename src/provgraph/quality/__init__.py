"""Quality checks, and the comparison of two versions of a project."""
