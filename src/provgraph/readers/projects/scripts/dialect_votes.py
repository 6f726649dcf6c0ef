"""Gives a file whose words do not tell its dialect the one that most files near it have."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

from provgraph.model.lineage import Definition
from provgraph.model.names import Column, Name, fact_name
from provgraph.model.schemas import Catalog
from provgraph.readers.projects.scripts.paths import folders_of

_NAMED_ALIKE = (
    "bigquery clickhouse databricks duckdb hive mysql oracle postgres redshift snowflake sqlite teradata trino"
)
_DATABASES = {name: name for name in _NAMED_ALIKE.split()} | {
    "postgresql": "postgres",
    "mssql": "tsql",
    "sqlserver": "tsql",
}
_UNSURE = "unsure"  # marks the vote of a file whose words fit several dialects alike


def _circles(namespace: str, job: str) -> list[Name]:
    """Return the facts of the file's folder, and of the folders beside that."""
    folders = folders_of(job)
    own = fact_name(namespace, "dialect-in", "/".join(folders) or ".")
    return [own, fact_name(namespace, "dialect-below", "/".join(folders[:-1]))] if folders[1:] else [own]


def folders_dialect(job: str) -> str | None:
    """Return the dialect that the nearest folder with a database's name says, as in `Snowflake_CSV/orders.sql`."""
    for folder in reversed(folders_of(job)):
        if named := {_DATABASES[word] for word in re.split(r"[\W_]+", folder.lower()) if word in _DATABASES}:
            return named.pop() if len(named) == 1 else None
    return None


def dialect_facts(namespace: str, job: str, dialect: str, sure: bool) -> list[Definition]:
    vote = Column(job, dialect, "" if sure else _UNSURE)
    return [Definition(fact, "add", (vote,)) for fact in _circles(namespace, job)]


def neighbours_dialect(namespace: str, job: str, catalog: Catalog, possible: Collection[str]) -> str | None:
    """Return the commonest dialect in the nearest circle that has one, unless two are as common.

    If the file's own words leave some dialects `possible`, only sure votes for those count.
    """
    circles = _circles(namespace, job)
    for mark in ("",) if possible else ("", _UNSURE):
        for fact in circles:
            if votes := [vote.name for vote in catalog.shape(fact).columns if vote.type == mark]:
                dialect = commonest(votes)
                return dialect if dialect in possible or not possible else None
    return None


def commonest(votes: Iterable[str]) -> str | None:
    """Return what has more votes than anything else."""
    ranked = Counter(votes).most_common(2)
    return ranked[0][0] if ranked and all(count < ranked[0][1] for _, count in ranked[1:]) else None
