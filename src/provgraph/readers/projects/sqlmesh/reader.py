"""The reader for SQLMesh's files."""

import re
from collections.abc import Set
from dataclasses import replace

from provgraph.model.lineage import Reading, Settings
from provgraph.model.schemas import Catalog
from provgraph.readers.files.text import ascii_head, decode
from provgraph.readers.projects.sqlmesh.blocks import HEADER
from provgraph.readers.projects.sqlmesh.external import lists_external_models
from provgraph.readers.registry import Source
from provgraph.readers.sql.preprocess import reader as scripts

EDITION = f"1+{scripts.EDITION}"
_SNIFFED_BYTES = 2**14
_NAME = re.compile(rb"""\bname:?\s+['"]?(?:\S*\.)?["`]?(\w+)""", re.IGNORECASE)


def check(settings: Settings) -> None:
    """Do nothing: the SQL reader checks all the settings that this one uses."""


def recognises(source: Source) -> bool:
    if not source.job.lower().endswith(".sql"):
        return lists_external_models(source)
    return bool(HEADER.match(ascii_head(source.content, _SNIFFED_BYTES).replace("\r", "\n")))


def survey(source: Source) -> tuple[Set[str], Set[str]]:
    defined, used = scripts.survey(source)
    return {*defined, *(name.decode().lower() for name in _NAME.findall(source.content))}, used


def read(source: Source, catalog: Catalog) -> Reading:
    from provgraph.readers.projects.sqlmesh.models import ProjectFile

    text = decode(source.content, source.settings.encoding)
    reading = ProjectFile(text, source, catalog).reading()
    return scripts.with_masked_problems(replace(reading, processes=tuple(dict.fromkeys(reading.processes))))
