"""Glossary terms. Each is a job, whose edges lead from its broader terms to it, and from it to its columns."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path

from provgraph.curation.links import mention
from provgraph.index.canonical_names import naming
from provgraph.index.jobs import job_states
from provgraph.index.revisions import revision_records
from provgraph.index.rows import search_key
from provgraph.lineage import lookup
from provgraph.lineage.manual_links import revision_in_force
from provgraph.lineage.objects import Objects
from provgraph.model.curation import Term
from provgraph.model.errors import AmbiguousNameError, InputError, UnknownNameError, UsageError
from provgraph.model.lineage import RETIRED, SEMANTIC, Problem, Process, ProcessEdge, Reading
from provgraph.model.load_report import FileReport, LoadReport
from provgraph.model.manual_links import MANUAL, Mentioned
from provgraph.model.names import Dataset, Name
from provgraph.readers.secrets import masked_text
from provgraph.records.terms import script_iri
from provgraph.storage.store import Snapshot, Store

NAMESPACE = "glossary"
MAX_FILE_BYTES = 64 * 2**20
_TERM = ("", "term")


@dataclass(slots=True)
class _Entry:
    name: str
    definition: str = ""
    broader: dict[str, str] = field(default_factory=dict)  # by key
    columns: dict[Name, str] = field(default_factory=dict)  # each with the file that states it, or nothing
    file: str = ""  # that it came from
    mentioned: Mentioned = field(default_factory=Mentioned)


def _key(name: str) -> str:
    if not isinstance(name, str) or not name.strip():
        raise UsageError("A term needs a name.")
    return search_key(" ".join(name.split()))


def _name(key: str) -> Name:
    return Name(NAMESPACE, (*_TERM, key))


def _stored(snapshot: Snapshot, keys: Iterable[str] | None = None) -> dict[str, _Entry]:
    jobs = None if keys is None else [script_iri(f"term:{key}") for key in keys]
    found = {}
    for state in job_states(snapshot.index, jobs).values():
        if state.reader == "term" and state.status != RETIRED:
            said = json.loads(snapshot.log.original(snapshot.space, state.content))
            entry = found[_key(said["name"])] = _Entry(
                said["name"], said["definition"], said["broader"], {}, said["file"]
            )
            entry.columns = {Name(own, tuple(parts), column): by for (own, parts, column), by in said["columns"]}
            for dataset in revision_in_force(snapshot, state).reading.datasets if entry.columns else ():
                for column in (None, *dataset.columns) if dataset.name.dataset[:2] != _TERM else ():
                    entry.mentioned.add(dataset.name, dataset.parts, column)
    return found


def _reading(key: str, entry: _Entry | None) -> tuple[Reading, bytes]:
    if entry is None:
        return Reading(RETIRED), b""
    own = _name(key)
    links = [ProcessEdge(own, column, SEMANTIC) for column in sorted(entry.columns, key=repr)]
    named = sorted(entry.mentioned.datasets([Process("", 1, links=tuple(links))]), key=lambda one: one.name)
    columns = [replace(one, columns=tuple(sorted(one.columns))) for one in named]
    links += (ProcessEdge(_name(other), own, SEMANTIC) for other in entry.broader)
    term = Dataset(
        own, (entry.name,), "term", descriptions=(("", masked_text(entry.definition)),) if entry.definition else ()
    )
    broader = tuple(Dataset(_name(other), (name,)) for other, name in entry.broader.items())
    # It has no targets, as it writes nothing.
    processes = (Process("define", 1, links=tuple(links), basis=MANUAL),) if links else ()
    said = {"name": entry.name, "definition": entry.definition, "broader": entry.broader, "file": entry.file}
    original = json.dumps(
        said | {"columns": sorted(entry.columns.items(), key=repr)}, ensure_ascii=False, indent=1
    ).encode()
    return Reading("success", datasets=(term, *broader, *columns), processes=processes), original


def _save(store: Store, snapshot: Snapshot, entries: dict[str, _Entry | None]) -> bool:
    readings = {f"term:{key}": _reading(key, entry) for key, entry in entries.items()}
    records, originals = revision_records(snapshot, readings, "term")
    store.append(snapshot, records, originals)
    return bool(records)


def _column(objects: Objects, entry: _Entry, name: str, namespace: str | None) -> Name:
    found = mention(objects, entry.mentioned, lookup.find(objects, name, namespace))
    if found.dataset[:2] == _TERM:
        raise UsageError(f'"{name}" is a term, not a column. Give the wider of two terms as --broader.')
    return found


def _loops(entries: dict[str, _Entry], key: str, broader: str) -> bool:
    seen, pending = set(), [broader]
    while pending and key not in seen:
        if (one := pending.pop()) not in seen:
            seen.add(one)
            pending += entries[one].broader if one in entries else ()
    return key in seen


def _unknown(name: str, entries: dict[str, _Entry]) -> UnknownNameError:
    near = [entries[key].name for key in get_close_matches(_key(name), entries, 3)]
    advice = f"Did you mean {' or '.join(near)}?" if near else "`provgraph term list` shows the terms."
    return UnknownNameError(f'No term is named "{name}". {advice}', near)


def _broaden(entries: dict[str, _Entry], key: str, name: str) -> None:
    if _key(name) not in entries:
        raise _unknown(name, entries)
    if _loops(entries, key, _key(name)):
        raise UsageError(f'"{name}" cannot be broader than "{entries[key].name}": it is that term, or narrower.')
    entries[key].broader[_key(name)] = entries[_key(name)].name


def add(
    store: Store, name: str, definition: str | None, broader: Sequence[str], columns: Sequence[str], within: str | None
) -> Term:
    key = _key(name)
    with store.writing() as snapshot:
        entries, objects = _stored(snapshot, None if broader else [key]), Objects(snapshot)
        entry = entries.setdefault(key, _Entry(" ".join(name.split())))
        entry.definition = entry.definition if definition is None else definition.strip()
        for other in broader:
            _broaden(entries, key, other)
        entry.columns |= {_column(objects, entry, column, within): "" for column in columns}
        _save(store, snapshot, {key: entry})
        return next(_shown(snapshot, [entry]))


def remove(store: Store, name: str, columns: Sequence[str], namespace: str | None) -> None:
    """The term, or only its definition of some columns."""
    key = _key(name)
    store.space_id()
    with store.writing() as snapshot:
        entries, objects = _stored(snapshot), Objects(snapshot)
        if key not in entries:
            raise _unknown(name, entries)
        entry, names = entries[key], naming(snapshot.index)
        for column in columns:
            iri = lookup.find(objects, column, namespace).id
            kept = {one: by for one, by in entry.columns.items() if names.iri(one, entry.mentioned.parts(one)) != iri}
            if kept == entry.columns:
                raise UsageError(f'"{entry.name}" does not define {objects[iri].name}.')
            entry.columns = kept
        _save(store, snapshot, {key: entry} if columns else _without(entries, {key}))


def _without(entries: dict[str, _Entry], keys: set[str]) -> dict[str, _Entry | None]:
    """What changes when some terms go."""
    narrower = {key: entry for key, entry in entries.items() if keys & entry.broader.keys()}
    for entry in narrower.values():
        entry.broader = {other: name for other, name in entry.broader.items() if other not in keys}
    return {**narrower, **dict.fromkeys(keys)}


def import_file(store: Store, path: Path, job: str, namespace: str | None, encoding: str | None) -> LoadReport:
    """The file replaces what it said before. Columns that were added by hand stay."""
    from provgraph.readers.glossary import read_terms

    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"the file is larger than {MAX_FILE_BYTES // 2**20} MiB, which is the limit.")
        rows = read_terms(path.name, path.read_bytes(), encoding)
    except (InputError, OSError) as error:
        problem = Problem(error.line, str(error)) if isinstance(error, InputError) else Problem(1, f"{error.strerror}.")
        return LoadReport([FileReport(str(path), "other-error", [problem])])
    problems = []
    with store.writing() as snapshot:
        entries, objects = _stored(snapshot), Objects(snapshot)
        named = {_key(term.name): term.name for term, *_ in reversed(rows)}
        for key, name in named.items():
            old = entries.get(key) or _Entry(name)
            kept = {column: by for column, by in old.columns.items() if by != job}
            own = old.file == job
            entries[key] = _Entry(
                name, "" if own else old.definition, {} if own else old.broader, kept, job, old.mentioned
            )
        gone = {key for key, entry in entries.items() if entry.file == job and key not in named}
        changes = _without(entries, gone)
        entries = {key: entry for key, entry in entries.items() if key not in gone}
        for term, line, place in rows:
            entry = changes[_key(term.name)] = entries[_key(term.name)]
            entry.definition = term.definition or entry.definition
            for is_column, text in (*((False, one) for one in term.broader), *((True, one) for one in term.columns)):
                try:
                    if is_column:
                        entry.columns.setdefault(_column(objects, entry, text, namespace), job)
                    else:
                        _broaden(entries, _key(term.name), text)
                except (UnknownNameError, AmbiguousNameError, UsageError) as error:
                    problems.append(Problem(line, f"{place}: {' '.join(str(error).split())}", text, "missing-metadata"))
        changed = _save(store, snapshot, changes)
    status = "missing-metadata" if problems else "success" if changed else "unchanged"
    return LoadReport([FileReport(str(path), status, problems)])


def listed(snapshot: Snapshot) -> list[Term]:
    return list(_shown(snapshot, (entry for _, entry in sorted(_stored(snapshot).items()))))


def _shown(snapshot: Snapshot, entries: Iterable[_Entry]) -> Iterator[Term]:
    objects, names = Objects(snapshot), naming(snapshot.index)
    for entry in entries:
        iris = [names.iri(name, entry.mentioned.parts(name)) for name in entry.columns]
        objects.fetch(iris)
        columns = sorted({objects[iri].name for iri in iris if objects.has(iri)})
        yield Term(entry.name, masked_text(entry.definition), sorted(entry.broader.values()), columns)
