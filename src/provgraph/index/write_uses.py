"""Writes assertions into the index, and renames their rows when mappings or symlinks change."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from hashlib import sha256
from itertools import count
from typing import Any, NamedTuple

from provgraph.index.assertions import Assertion, UseRows, rows_of
from provgraph.index.canonical_names import Naming
from provgraph.index.current_graph import Projection
from provgraph.index.renaming import Renaming
from provgraph.index.rows import FILE, AssertionKey, DatasetUse, EdgeRow
from provgraph.index.schema import ANY_NUMBER, from_json, insert, listed, next_id, select, to_json
from provgraph.index.uses import edge_rows
from provgraph.records.terms import dataset_iri, object_iri
from provgraph.storage.database import Database

_EDGE_TABLES = ("edge", "edge_traits")
_CHILD_TABLES = (*_EDGE_TABLES, "expression", "reference")
_Values = tuple[object, ...]  # a row, in the order of its table's columns


class _NewUse(NamedTuple):
    id: int
    since: int
    digest: str
    rows: UseRows
    renaming: Renaming


def replace_assertions(
    index: Database,
    projection: Projection,
    naming: Naming,
    assertions: Mapping[AssertionKey, tuple[int, Assertion | None]],
) -> None:
    """Replace each assertion as of a log position, or retire it with None. Rows that are the same stay as they are."""
    jobs = {job for job, _ in assertions}
    current: defaultdict[AssertionKey, dict[str, tuple[int, str]]] = defaultdict(dict)
    query = "SELECT job, assertion, digest, id, dataset FROM dataset_use WHERE until IS NULL"
    for job, key, digest, use_id, dataset in select(index, query, "job", jobs):
        current[job, key][digest] = use_id, dataset
    ids, new, touched = count(next_id(index, "dataset_use")), list[_NewUse](), set[str]()
    ended, deleted = list[tuple[int, int]](), list[int]()
    for key, (sequence, assertion) in assertions.items():
        uses = _by_digest(rows_of(key, assertion)) if assertion else {}
        renaming = Renaming(((rows.dataset, rows.use) for rows in uses.values()), naming)
        for digest, (use_id, dataset) in current[key].items():
            if uses.pop(digest, None) is None:
                touched.add(dataset)
                ended.append((sequence, use_id)) if key[1] == FILE else deleted.append(use_id)
        new += (_NewUse(next(ids), sequence, digest, rows, renaming) for digest, rows in uses.items())
    projection.touch(touched | {use.renaming.iri(use.rows.dataset) for use in new}, jobs)
    index.many("UPDATE dataset_use SET until = ? WHERE id = ?", ended)
    delete_uses(index, deleted)
    _insert_uses(index, new)
    _replace_assertion_rows(index, assertions)


def _replace_assertion_rows(index: Database, assertions: Mapping[AssertionKey, tuple[int, Assertion | None]]) -> None:
    files = [(sequence, *key) for key, (sequence, _) in assertions.items() if key[1] == FILE]
    index.many("UPDATE assertion SET until = ? WHERE job = ? AND key = ? AND until IS NULL", files)
    index.many("DELETE FROM assertion WHERE job = ? AND key = ?", [key for key in assertions if key[1] != FILE])
    rows = ((*key, since, None, new.job_name, new.job_namespace) for key, (since, new) in assertions.items() if new)
    insert(index, "assertion", rows)


def _by_digest(uses: Sequence[UseRows]) -> dict[str, UseRows]:
    """A digest also covers what the canonical names of a use's sources depend on, so one renaming fits its span."""
    from msgspec.json import encode  # several times as quick as `to_json`, but a lookup need not wait for it

    by_iri = {rows.dataset: rows.use for rows in uses}
    by_digest = {}
    for rows in uses:
        has_covers = any(edge[5].covers for edge in rows.edges)
        sources = (by_iri[iri] for iri in sorted({dataset_iri(edge[0]) for edge in rows.edges} & by_iri.keys()))
        names = [(source["parts"], source["columns"] if has_covers else None) for source in sources]
        by_digest[sha256(encode([rows, names], enc_hook=str)).hexdigest()[:32]] = rows
    return by_digest


def delete_uses(index: Database, ids: Collection[int]) -> None:
    if ids:
        index.rows(f"DELETE FROM dataset_use WHERE id {ANY_NUMBER}", listed(ids))
        for table in _CHILD_TABLES:
            index.rows(f"DELETE FROM {table} WHERE use_id {ANY_NUMBER}", listed(ids))


def _insert_uses(index: Database, new: Sequence[_NewUse]) -> None:
    tables: defaultdict[str, list[_Values]] = defaultdict(list)
    for use_id, since, digest, rows, renaming in new:
        edges, traits = _edge_values(use_id, rows.edges, renaming)
        dataset, hidden, edges_renamed, renamed = _canonical(rows.dataset, edges, renaming)
        key = (use_id, rows.use["job"], rows.use["assertion"], since, None, digest, rows.dataset, dataset, hidden)
        access = (int(rows.reads), int(rows.writes), rows.run_state)
        tables["dataset_use"].append((*key, *access, len(edges), edges_renamed, to_json(rows.use), renamed))
        tables["edge"] += edges
        tables["edge_traits"] += traits
        tables["expression"] += ((use_id, position, text) for position, text in enumerate(rows.texts))
        tables["reference"] += (
            (use_id, position, renaming.iri(iri), line, statement, iri)
            for position, (iri, line, statement) in enumerate(rows.references)
        )
    for table, values in tables.items():
        insert(index, table, values)


def _canonical(written: str, edges: Sequence[_Values], renaming: Renaming) -> tuple[str, int, int, str | None]:
    """Return a use's columns `dataset`, `hidden`, `edges_renamed` and `renamed`."""
    dataset, renamed = renaming.iri(written), renaming.uses.get(written)
    edges_renamed = bool(renaming.uses) and any(any(values[-3:]) for values in edges)
    return dataset, int(dataset in renaming.hidden), int(edges_renamed), renamed and to_json(renamed)


def _edge_values(use_id: int, edges: Sequence[EdgeRow], renaming: Renaming) -> tuple[list[_Values], list[_Values]]:
    """Return a use's rows of `edge` and of `edge_traits`."""
    rows: list[_Values] = []
    numbers: dict[_Values, int] = {}
    for position, (source, target, kind, line, expressions, traits) in enumerate(edges):
        shared: _Values = (*traits, None)
        if traits.covers:
            written, covers = to_json(traits.covers), to_json(list(map(renaming.cover, traits.covers)))
            shared = (*traits[:-1], covers, None if written == covers else written)
        details = (kind, line, " ".join(map(str, expressions)), numbers.setdefault(shared, len(numbers)))
        if renaming.uses:
            ends = (str(renaming.iri(source)), str(renaming.iri(target)))
            old_ends = (None if old == new else old for old, new in zip((source, target), ends, strict=True))
            rows.append((use_id, position, *ends, *details, int(dataset_iri(ends[0]) in renaming.hidden), *old_ends))
        else:
            rows.append((use_id, position, str(source), str(target), *details, 0, None, None))
    return rows, [
        (use_id, number, *(int(value) if isinstance(value, bool) else value for value in shared))
        for shared, number in numbers.items()
    ]


class _StoredUse(NamedTuple):
    id: int
    since: int
    until: int | None
    written_dataset: str
    written: DatasetUse
    canonical: tuple[Any, ...]  # as `_canonical` gives it


def rename(index: Database, projection: Projection, old: Naming, new: Naming) -> None:
    """Update the canonical names of the rows that a change of naming reaches. The past gets the new names too."""
    uses = _uses_to_rename(index, old, new)
    renamings = {use.id: renaming for stored in uses.values() for use, renaming in _renamings(stored, new)}
    edges = edge_rows(index, list(renamings), written=True)
    query = f"WHERE use_id {ANY_NUMBER}"
    stored = {table: set(index.rows(f"SELECT * FROM {table} {query}", listed(renamings))) for table in _EDGE_TABLES}
    changed: defaultdict[str, list[_Values]] = defaultdict(list)
    changed_uses, datasets, jobs = [], set(), set()
    for (job, _), use in ((key, use) for key, group in uses.items() for use in group):
        values = _edge_values(use.id, edges[use.id], renamings[use.id])
        canonical = _canonical(use.written_dataset, values[0], renamings[use.id])
        is_changed = canonical != use.canonical
        for table, rows in zip(_EDGE_TABLES, values, strict=True):
            changed[table] += (different := [row for row in rows if row not in stored[table]])
            is_changed |= bool(different)
        if is_changed:
            changed_uses.append((*canonical, use.id))
            datasets |= {canonical[0], use.canonical[0]}
            jobs.add(job)
    projection.touch(datasets, jobs)
    query = "UPDATE dataset_use SET dataset = ?, hidden = ?, edges_renamed = ?, renamed = ? WHERE id = ?"
    index.many(query, changed_uses)
    for table, rows in changed.items():
        index.many(f"DELETE FROM {table} WHERE use_id = ? AND position = ?", [row[:2] for row in rows])
        insert(index, table, rows)
    query = f"SELECT use_id, position, written_object FROM reference WHERE use_id {ANY_NUMBER}"
    references = index.rows(query, listed([use[-1] for use in changed_uses]))
    index.many(
        "UPDATE reference SET object = ? WHERE use_id = ? AND position = ?",
        [(renamings[use_id].iri(written), use_id, position) for use_id, position, written in references],
    )


def _uses_to_rename(index: Database, old: Naming, new: Naming) -> dict[AssertionKey, list[_StoredUse]]:
    """Return all uses of the assertions that may be renamed. A symlink reaches only those that name its datasets."""
    keys = jobs = None
    if old.mappings.declared == new.mappings.declared:
        moved = {name for name in old.groups.keys() | new.groups.keys() if old.groups.get(name) != new.groups.get(name)}
        names = {old.groups[name].name if name in old.groups else name for name in moved} | (old.hidden ^ new.hidden)
        query = "SELECT DISTINCT job, assertion FROM dataset_use WHERE 1 = 1"
        keys = set(select(index, query, "dataset", map(object_iri, names)))
        jobs = {job for job, _ in keys}
    uses = defaultdict(list)
    query = (
        "SELECT job, assertion, id, since, until, written_dataset, written, dataset, hidden, edges_renamed, renamed"
        " FROM dataset_use WHERE 1 = 1"
    )
    for job, key, use_id, since, until, dataset, written, *canonical in select(index, query, "job", jobs):
        if keys is None or (job, key) in keys:
            uses[job, key].append(_StoredUse(use_id, since, until, dataset, from_json(written), tuple(canonical)))
    return uses


def _renamings(uses: Sequence[_StoredUse], naming: Naming) -> Iterator[tuple[_StoredUse, Renaming]]:
    """Yield each use of an assertion with the renaming of the revision that added it."""
    for since in {use.since for use in uses}:
        holding = [use for use in uses if use.since <= since and (use.until is None or use.until > since)]
        renaming = Renaming(((use.written_dataset, use.written) for use in holding), naming)
        yield from ((use, renaming) for use in holding if use.since == since)
