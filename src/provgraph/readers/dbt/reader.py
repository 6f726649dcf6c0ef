"""The reader of dbt manifests."""

import re
from collections.abc import Set
from dataclasses import replace

from provgraph.model.errors import InputError, UsageError
from provgraph.model.revisions import Problem, Reading, Settings
from provgraph.model.shapes import Catalog
from provgraph.readers.dbt.manifest import Manifest, parse_manifest
from provgraph.readers.dbt.project import Project
from provgraph.readers.dbt.relations import Relations
from provgraph.readers.loose_json import parse_object
from provgraph.readers.registry import Source
from provgraph.readers.sniffing import head
from provgraph.readers.sql import reader as sql
from provgraph.readers.sql.dialects import GENERIC, Rules, rules_for
from provgraph.readers.text import decode, decode_noting

EDITION = f"1+sql-{sql.EDITION}"
KIND = "scripts"

_SCHEMA = re.compile(r'"dbt_schema_version"\s*:\s*"[^"]*?/dbt\\?/([\w-]+)\\?/')
_TABLE = re.compile(r'"(alias|identifier)"\s*:\s*"([^"]+)"')


def check(settings: Settings) -> None:
    """The SQL reader checks all that is used here."""


def _artifact(content: bytes) -> str | None:
    """Which of dbt's files it is. Before dbt 0.19 they did not say."""
    if not head(content, 200).startswith("{"):
        return None
    if found := _SCHEMA.search(head(content)):
        return found[1]
    whole = head(content, len(content))
    if found := _SCHEMA.search(whole):  # its keys have been sorted
        return found[1]
    return "manifest" if all(f'"{key}"' in whole for key in ("nodes", "parent_map", "child_map", "macros")) else None


def recognises(source: Source) -> bool:
    return _artifact(source.content) == "manifest"


def companion(source: Source) -> str | None:
    artifact = _artifact(source.content)
    if artifact == "catalog":
        return "It is read with the dbt manifest beside it."
    return None if artifact in (None, "manifest") else "Of dbt's files, only the manifest and the catalog are read."


def survey(source: Source) -> tuple[Set[str], Set[str]]:
    found = _TABLE.findall(head(source.content, len(source.content)).lower())
    return {name for key, name in found if key == "alias"}, {name for key, name in found if key != "alias"}


def read(source: Source, catalog: Catalog) -> Reading:
    text, notes = decode_noting(source.content, source.settings.encoding)
    manifest = parse_manifest(text)
    rules = _rules(manifest, source.settings, notes)
    catalogs, problems = [], []
    for path, content in source.nearby("*catalog*.json").items():
        try:
            catalogs += [parse_object(decode(content))] if _artifact(content) == "catalog" else []
        except InputError as error:
            message = f"the catalog {path} is left out: line {error.line}: {error}"
            problems.append(Problem(1, message, status="missing-metadata"))
    source = replace(source, settings=replace(source.settings, dialect=rules.name))
    reading = Project(manifest, source, Relations(source.job, rules, source.settings, catalog, catalogs)).read()
    status = "missing-metadata" if problems and reading.status == "success" else reading.status
    return replace(reading, status=status, problems=(*problems, *reading.problems), notes=(*notes, *reading.notes))


def _rules(manifest: Manifest, settings: Settings, notes: list[str]) -> Rules:
    """The manifest knows its database better than an option that is given for a whole folder."""
    try:
        return rules_for(manifest.dialect)
    except UsageError:
        if not settings.dialect:
            notes.append(f'Its adapter "{manifest.adapter}" is not known. Name the nearest dialect with --dialect.')
        return rules_for(settings.dialect or GENERIC)
