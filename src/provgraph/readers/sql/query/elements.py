"""BigQuery's `UNNEST(array) AS alias`. The alias is a value, and the fields of a struct need no qualifier."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlglot import exp

from provgraph.readers.flow.nodes import Field


class Element(NamedTuple):
    alias: Field
    may_be_struct: bool  # of fields that are not known


def holders(elements: Sequence[Element], key: str, query: exp.Expr | None) -> tuple[list[Element], bool]:
    """Those that may have a field of this name, by how the query uses them, and whether it is surely theirs."""
    paths = [[part.name.lower() for part in use.parts] for use in query.find_all(exp.Column)] if query else []
    found, sure = [], False
    counts = query is not None and query.find(exp.Count) is not None  # which needs nothing of an element
    for one in elements:
        uses = [path[1:] for path in paths if path[0] == one.alias.column.key]
        if all(uses):  # one that is used whole is taken for a plain value
            found.append(one)
            sure = sure or not (uses or counts) or any(path[0] == key for path in uses)
    return found, sure
