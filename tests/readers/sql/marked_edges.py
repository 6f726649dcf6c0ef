"""Edges as short text, with their fields and their `assumed` mark."""

from dataclasses import replace

from tests.support import arrows


def marked_arrows(edges):
    """`a.x/field -> b.y/field data assumed`. The paths and the last word are there only where they apply."""
    return {line + " assumed" * edge.assumed for edge in edges for line in arrows([_with_fields(edge)])}


def _with_fields(edge):
    source = "/".join(filter(None, (edge.source_column, edge.source_field)))
    target = "/".join(filter(None, (edge.target_column, edge.target_field)))
    return replace(edge, source_column=source, target_column=target)
