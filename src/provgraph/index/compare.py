"""The index as lines of text, so that `verify` can compare it with one that is built afresh."""

import re
from collections.abc import Iterator

from provgraph.index.document_names import wrong_trigrams
from provgraph.index.schema import SCHEMA
from provgraph.storage.database import Database

_PARENTS = {"use_id": "SELECT id, digest || ' ' || since FROM dataset_use", "dataset_id": "SELECT id, iri FROM dataset"}


def index_lines(index: Database) -> Iterator[tuple[str, set[str]]]:
    """Yield each table's name and rows. Ids depend on how records were batched, so a parent's key stands for its id."""
    parents = {column: dict(index.rows(query)) for column, query in _PARENTS.items()}
    for table, first in re.findall(r"CREATE TABLE (\w+) \(\s*(\w+)", "\n".join(SCHEMA)):
        # Trigrams refer to ids, so each index is held to its own.
        rows = [*wrong_trigrams(index)] if table == "document_trigram" else index.rows(f"SELECT * FROM {table}")
        if first == "id":
            rows = [row[1:] for row in rows]
        elif first in parents:
            rows = [(parents[first].get(row[0]), *row[1:]) for row in rows]
        yield table, set(map(repr, rows))
