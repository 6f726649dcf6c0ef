"""From text to a tree: what sqlglot cannot parse, and what it should not."""
