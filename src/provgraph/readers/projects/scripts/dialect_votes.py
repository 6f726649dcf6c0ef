"""Chooses a dialect for a file whose text does not show one, from the files near it."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

from provgraph.model.lineage import Definition
from provgraph.model.names import Column, Name, fact_name
from provgraph.model.schemas import Catalog
from provgraph.readers.projects.scripts.paths import folders_of

_DIALECT_NAMES = (
    "bigquery clickhouse databricks duckdb hive mysql oracle postgres redshift snowflake sqlite teradata trino"
)
_DATABASES = {name: name for name in _DIALECT_NAMES.split()} | {
    "postgresql": "postgres",
    "mssql": "tsql",
    "sqlserver": "tsql",
}
_UNSURE = "unsure"  # marks the vote of a file whose words fit several dialects alike


def _vote_facts(namespace: str, job: str) -> list[Name]:
    """Return the facts that hold the votes of the file's folder, and then of its sibling folders."""
    folders = folders_of(job)
    folder_fact = fact_name(namespace, "dialect-in", "/".join(folders) or ".")
    return (
        [folder_fact, fact_name(namespace, "dialect-below", "/".join(folders[:-1]))] if folders[1:] else [folder_fact]
    )


def dialect_of_folder(job: str) -> str | None:
    """Return the dialect of the nearest folder that is named after a database, as in `Snowflake_CSV/orders.sql`."""
    for folder in reversed(folders_of(job)):
        if named := {_DATABASES[word] for word in re.split(r"[\W_]+", folder.lower()) if word in _DATABASES}:
            return named.pop() if len(named) == 1 else None
    return None


def dialect_facts(namespace: str, job: str, dialect: str, sure: bool) -> list[Definition]:
    """Return the facts by which a file votes for its dialect."""
    vote = Column(job, dialect, "" if sure else _UNSURE)
    return [Definition(fact, "add", (vote,)) for fact in _vote_facts(namespace, job)]


def dialect_of_neighbours(namespace: str, job: str, catalog: Catalog, possible: Collection[str]) -> str | None:
    """Return the commonest dialect in the file's folder, or else in its sibling folders. A tie gives None.

    If the file's text leaves only some dialects `possible`, only sure votes count, and the winner must be one of those.
    """
    vote_facts = _vote_facts(namespace, job)
    for mark in ("",) if possible else ("", _UNSURE):
        for fact in vote_facts:
            if votes := [vote.name for vote in catalog.shape(fact).columns if vote.type == mark]:
                dialect = commonest(votes)
                return dialect if dialect in possible or not possible else None
    return None


def commonest(votes: Iterable[str]) -> str | None:
    """Return the value with the most votes, or None if there is a tie."""
    ranked = Counter(votes).most_common(2)
    return ranked[0][0] if ranked and all(count < ranked[0][1] for _, count in ranked[1:]) else None
