"""The reader of PROV files."""

from collections.abc import Set

from provgraph.model.lineage import Reading, Settings
from provgraph.model.schemas import Catalog
from provgraph.readers.prov.detection import syntax_of
from provgraph.readers.registry import Source

EDITION = "5"


def check(settings: Settings) -> None:
    """Accept any settings, as none of them can be wrong for PROV."""


def recognises(source: Source) -> bool:
    return syntax_of(source.content) is not None


def survey(source: Source) -> tuple[Set[str], Set[str]]:
    return set(), set()


def read(source: Source, catalog: Catalog) -> Reading:
    from provgraph.readers.prov.lineage.extract import extract_reading  # imports lxml, which SQL does not need

    return extract_reading(source, catalog)
