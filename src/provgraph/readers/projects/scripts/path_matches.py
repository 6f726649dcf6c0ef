"""Matches a file of one SELECT with a table that other files read and none defines.

`sales/reporting/fares.sql` fits `reporting_sales.fares`, as at least half of the schema's words are folders.
`sql/fares.sql`, or a `fares.sql` beside a file that reads the table, fits `mart.fares`, unless the query itself reads
from `mart`.

A table that a file of its own name reads is that file's source, so only a path that also has its schema fits it. If
other SQL reads a column that the query and its schema lack, there is no match; `queries` checks that.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import NamedTuple

from provgraph.model.lineage import Definition
from provgraph.model.names import Column, Name, fact_name
from provgraph.model.schemas import Catalog
from provgraph.readers.projects.scripts.partial_names import may_be_same_table
from provgraph.readers.projects.scripts.paths import TablePath, folders_of
from provgraph.readers.projects.scripts.usage import PathMatch, TableName, Use, claims, defined_tables, uses
from provgraph.readers.sql.dialects import Rules
from provgraph.readers.sql.preprocess.standins import is_unfilled

# A folder with such a name sorts files by kind, and is not a schema.
_KINDS_OF_FILE = {"sql", "sqls", "src", "query", "queries", "model", "models", "ddl", "ddls", "view", "views", "tables"}
_MIN_NAMED_FILES = 3  # tables of one schema that have a file, before that counts as a convention


class Match(NamedTuple):
    """The result of matching a file's path with tables."""

    claim: PathMatch
    table: TableName | None = None
    ties: tuple[str, ...] = ()  # the labels of several tables that fit equally well
    facts: tuple[Definition, ...] = ()
    spellings: tuple[Name, ...] = ()  # the names by which other files may read the table


def match(job: str, namespace: str, rules: Rules, catalog: Catalog, query_inputs: Collection[Name]) -> Match:
    """Return the table that the path fits best, unless another file fits that table better."""
    path = TablePath.of(job)
    last_name = path.parts[-1]
    by_table: defaultdict[Name, list[Use]] = defaultdict(list)
    for use in uses(catalog, namespace, last_name):
        if rules.table_case != "exact" or use.table.name.dataset[-1] == last_name:
            by_table[use.table.name].append(use)
    defined = defined_tables(catalog, namespace, last_name, by_target=True) if by_table else set()
    undefined = [
        name
        for name, table_uses in by_table.items()
        if not any(use.writes for use in table_uses) and not any(may_be_same_table(name, other) for other in defined)
    ]
    is_copy = any(name.dataset[-1].lower() == last_name.lower() for name in query_inputs)
    if is_copy and path.by_folder and not path.fixes_schema:  # it may add to its own table, or to an unknown one
        undefined, is_copy = [name for name in undefined if name in query_inputs], False
    votes = {name: _vote(name, query_inputs) for name in undefined if not (is_copy or path.fixes_schema)}
    scores = {
        name: score
        for name in undefined
        if (
            score := _score(
                path, folders_of(job), by_table[name], query_inputs, _is_built_by_files(votes.get(name), catalog)
            )
        )
    }
    facts = tuple(votes.values())
    best = [by_table[name][0].table for name, score in scores.items() if score == max(scores.values())]
    if len(best) != 1:
        return Match(PathMatch(job), ties=tuple(table.label for table in best), facts=facts)
    table = _with_project(best[0], path, query_inputs) if rules.has_projects else best[0]
    claim = PathMatch(job, table.name.dataset, scores[best[0].name])
    beaten = table.name in defined or any(_beats(rival, claim) for rival in claims(catalog, namespace, last_name))
    spellings = tuple(dict.fromkeys((best[0].name, table.name)))
    return Match(claim, None if beaten else table, facts=facts, spellings=spellings)


def _reads_schema_of(table: Name, query_inputs: Collection[Name]) -> bool:
    return any(other.dataset[:-1] == table.dataset[:-1] for other in query_inputs)


def _vote(table: Name, query_inputs: Collection[Name]) -> Definition:
    """Return the fact that a file is named like a table of this schema, and whether it reads from that schema."""
    vote = Column(table.dataset[-1], "reads" if _reads_schema_of(table, query_inputs) else "")
    return Definition(fact_name(table.namespace, "named-in", *table.dataset[:-1]), "add", (vote,))


def _is_built_by_files(vote: Definition | None, catalog: Catalog) -> bool:
    """Return whether several files are named like a schema's tables and build on each other, in any folders."""
    votes = {*vote.columns, *catalog.shape(vote.dataset).columns} if vote else set()
    return len({ballot.key for ballot in votes}) >= _MIN_NAMED_FILES and sum(bool(ballot.name) for ballot in votes) > 1


def _score(
    path: TablePath,
    folders: Sequence[str],
    table_uses: Sequence[Use],
    query_inputs: Collection[Name],
    is_built_by_files: bool,
) -> tuple[int, int, int] | None:
    """Return how well a path fits a table, or None if it does not.

    The score is the number of parts that agree, of the schema's words in the path, and of folders shared with a reader.
    """
    name, labels = table_uses[0].table
    keys, parts = [key.lower() for key in name.dataset], [part.lower() for part in path.parts]
    agreeing = _common_start(keys[::-1], parts[::-1])
    words = set(re.findall(r"[^\W_]+", labels[-2].lower())) if len(keys) > 1 else set()
    affinity = len(words) if keys[-2:-1] and keys[-2] in parts[:-1] else len(words.intersection(parts[:-1]))
    nearness = max(_common_start(folders, use.folders) for use in table_uses)
    if name in query_inputs and ((agreeing < 2 and not is_built_by_files) or len(query_inputs) == 1):
        return None  # a query of that table, as in `orders.sql`: SELECT * FROM orders
    if (project := _project_of(path, query_inputs)) and agreeing < 3:
        depth = len(folders) - path.by_folder - (len(keys) > 1)  # the project is only left out by a nearby file
        if agreeing < len(keys) or nearness < depth or project not in folders:
            return None
    if agreeing < 2 and not 0 < affinity == len(words) and any(use.by_same_name for use in table_uses):
        return None  # `raw.orders` is the source of `staging/orders.sql`, and not the table of `mart/orders.sql`
    if agreeing > 1 or len(keys) == 1 or is_unfilled(keys[-2]) or keys[-2] in parts[:-1]:
        return agreeing, affinity, nearness
    if path.fixes_schema:
        return None
    unsorted = nearness == len(folders) or len(parts) == 1 or parts[-2] in _KINDS_OF_FILE
    named_otherwise = len(parts) > len(folders) + 1  # as `staging.orders.sql` is
    fits = not named_otherwise and (
        2 * affinity >= len(words) or is_built_by_files or (unsorted and not _reads_schema_of(name, query_inputs))
    )
    return (agreeing, affinity, nearness) if fits else None


def _common_start(first: Sequence[str], second: Sequence[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, first, second)))


def _project_of(path: TablePath, query_inputs: Collection[Name]) -> str | None:
    """Return the database above the schema's folder, if the query's own names show that it is one."""
    databases = {name.dataset[0] for name in query_inputs if len(name.dataset) == 3}
    return path.parts[-3] if len(path.parts) > 2 and path.parts[-3] in databases else None


def _with_project(table: TableName, path: TablePath, query_inputs: Collection[Name]) -> TableName:
    """Qualify a BigQuery table with the project that the path shows, if any."""
    if len(table.labels) < 3 and _project_of(path, query_inputs):
        return TableName(table.name._replace(dataset=path.parts[-3:]), path.parts[-3:])
    return table


def _beats(rival: PathMatch, claim: PathMatch) -> bool:
    """Return whether a rival file fits the same table better.

    Files that fit equally well are variants, and all write the table. So does a file whose variants are in subfolders.
    """
    if rival.keys != claim.keys:
        return False
    is_below = rival.job.startswith(posixpath.join(posixpath.dirname(claim.job), ""))
    return rival.score[:2] > claim.score[:2] or (rival.score > claim.score and not is_below)
