"""Reads one file of PROV."""

from collections.abc import Set

from provgraph.model.lineage import Reading, Settings
from provgraph.model.schemas import Catalog
from provgraph.readers.prov.detection import syntax_of
from provgraph.readers.registry import Source

EDITION = "4"


def check(settings: Settings) -> None:
    """No setting can be wrong for PROV."""


def recognises(source: Source) -> bool:
    return syntax_of(source.content) is not None


def survey(source: Source) -> tuple[Set[str], Set[str]]:
    return set(), set()


def read(source: Source, catalog: Catalog) -> Reading:
    from provgraph.readers.prov.reading import reading_of  # a load of SQL alone need not wait for lxml

    return reading_of(source, catalog)
