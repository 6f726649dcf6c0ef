"""Loads files into a space on a server. They are found here, and read there."""

import gzip
import os
import posixpath
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

from provgraph.api.client import wire
from provgraph.api.client.connection import Connection
from provgraph.ingest.discover import MAX_FILE_BYTES, EventFile, Found, discover, job_of
from provgraph.ingest.kept_options import Asked
from provgraph.ingest.load import SENT, is_empty_folder, with_notes
from provgraph.ingest.projects import git_top, places_of
from provgraph.ingest.uploads import received
from provgraph.model.errors import InputError
from provgraph.model.lineage import RETIRED, Problem, Rule, Settings, options_from
from provgraph.model.load_report import FileReport, LoadReport
from provgraph.model.names import Name
from provgraph.model.schemas import UNKNOWN, Shape
from provgraph.readers.files.companions import Noting
from provgraph.readers.projects.scripts import reader as scripts
from provgraph.readers.projects.summaries import Summarising
from provgraph.readers.registry import readers
from provgraph.readers.sql.preprocess.rules import read_rules, rules_from, variables_from

_ROOM = 0.7  # of a body, as base64 takes a third more


class _Parcel(NamedTuple):
    path: str
    job: str
    content: bytes
    beside: dict[str, bytes]

    @property
    def size(self) -> int:
        return sum(2 * len(name) + len(content) for name, content in [(self.job, self.content), *self.beside.items()])


def upload(
    connection: Connection,
    body_mb: int,
    paths: Sequence[Path],
    *,
    rules: str | os.PathLike[str] | Iterable[Mapping[str, Any]] | None = None,
    variables: Mapping[str, object] | None = None,
    workers: int | None = None,  # the server's own affair
    progress: Callable[[int, int, str], None] | None = None,
    **given: Any,
) -> LoadReport:
    tables, options = rule_tables(rules or ()), options_from(given.get("options") or {})
    values = variables_from(variables or {})
    texts: dict[str, Any] = {name: given.get(name) or None for name in ("default_schema", "encoding", "target")}
    dialect = (given.get("dialect") or "").lower() or None
    settings = Settings(dialect=dialect, variables=values, rules=rules_from(tables), options=options, **texts)
    given |= {"rules": tables, "variables": dict(values)}
    root, room = _root(), int(body_mb * 1e6 * _ROOM)
    places = [asdict(place) for place in places_of(paths, root)]
    scopes, kept = received(connection.json("POST", "load/names", {"places": places}))
    folders = [scope for scope, path in zip(scopes, paths, strict=True) if os.path.isdir(path)]  # noqa: PTH112
    kept.loading, named = [scope.name for scope in folders], {scope.name for scope in scopes}
    asked = Asked(settings, reset=bool(given.get("reset")))
    reports: dict[str, FileReport] = {}
    parcels: list[_Parcel] = []
    others: list[FileReport] = []
    jobs: dict[str, str | None] = {}  # by path
    for entry in discover(paths, root, lambda job: asked.over(kept.settings(job)), [one.name for one in scopes]):
        jobs[entry.path] = job_of(entry)
        if isinstance(entry, FileReport):
            # The server hears only of the files that it has, or that may hide some that it has.
            others += (
                [replace(entry, path=entry.job)] if entry.job and (entry.problems or entry.job in kept.by_job) else []
            )
            reports[entry.path] = replace(entry, job=None) if entry.status == "skipped" else entry
        elif (parcel := _parcel(entry)).size <= room:
            reports[entry.path] = _failed(entry.path, "the server did not report on it.")
            parcels.append(parcel)
        else:
            cause = f"it is too large to send to a server that takes {body_mb} MB at once. Load it on that machine."
            reports[entry.path] = _failed(entry.path, cause)
            others.append(FileReport(parcel.job, SENT, job=parcel.job))
    shown = {job: path for path, job in jobs.items()}
    batches, done = list(_batches(parcels, room)) or [[]], 0
    for batch in batches:
        if progress and batch:
            progress(done, len(parcels), batch[0].path)
        files = {
            "files": {one.job: b64encode(one.content).decode() for one in batch},
            "beside": {name: b64encode(content).decode() for one in batch for name, content in one.beside.items()},
            "named": [one.job for one in batch if one.job in named],
            "folders": folders,
            "others": [asdict(one) for one in others] if batch is batches[-1] else None,
        }
        # A later batch reports again on the earlier files that it helps to resolve.
        for report in wire.revived(LoadReport, connection.json("POST", "load", given | files)).files:
            path = shown.get(report.path, report.path)
            reports[path] = replace(report, path=path)
        others += (FileReport(one.job, SENT, job=one.job) for one in batch)
        done += len(batch)
    left = any(report.status == RETIRED for report in reports.values())
    kept_reports = [one for one in reports.values() if not (left and is_empty_folder(one))]
    return with_notes(LoadReport(kept_reports), [scope.note for scope in scopes])


def _root() -> Path:
    """Jobs are named from the top of the checkout, so that every machine and every folder in it gives the same."""
    return git_top(Path.cwd()) or Path.cwd()


def rule_tables(rules: str | os.PathLike[str] | Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """With the scripts that they name read in."""
    whole = read_rules(Path(rules)) if isinstance(rules, str | os.PathLike) else rules_from(rules)
    return [_table(rule) for rule in whole]


def _table(rule: Rule) -> dict[str, Any]:
    options = {name: dict(value) if name == "values" else value for name, value in rule.options}
    return {"type": rule.type, **({"files": rule.files} if rule.files else {}), **options}


class _NothingKnown:
    def shape(self, dataset: Name) -> Shape:
        return UNKNOWN


def _parcel(entry: Found | EventFile) -> _Parcel:
    if isinstance(entry, EventFile):
        content = entry.content
        if isinstance(content, Path):
            with content.open("rb") as file:
                content = file.read(MAX_FILE_BYTES + 1)
        packed = content.startswith(b"\x1f\x8b") or len(content) > MAX_FILE_BYTES  # and so is refused whole
        return _Parcel(entry.path, entry.job, content if packed else gzip.compress(content, 1), {})
    # Only its reader knows which files around it a file needs, and no others should leave this machine.
    source, nearby = entry.source, Noting(Summarising(entry.source.nearby))
    if entry.reader != "prov":
        read = scripts.ask_companions if entry.reader == "sql" else readers()[entry.reader].read
        with suppress(InputError):  # the server will say so
            read(replace(source, nearby=nearby), _NothingKnown())
    beside = {
        posixpath.normpath(posixpath.join(posixpath.dirname(source.job), path)): content
        for found in nearby.answers.values()
        for path, content in found.items()
    }
    return _Parcel(entry.path, source.job, source.content, beside)


def _batches(parcels: Sequence[_Parcel], room: int) -> Iterator[list[_Parcel]]:
    batch: list[_Parcel] = []
    size = 0
    for parcel in parcels:
        if size + parcel.size > room:
            yield batch
            batch, size = [], 0
        batch.append(parcel)
        size += parcel.size
    if batch:
        yield batch


def _failed(path: str, message: str) -> FileReport:
    return FileReport(path, "other-error", [Problem(1, message)])
