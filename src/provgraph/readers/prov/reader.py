"""Reads one file of PROV."""

from collections.abc import Set

from provgraph.model.errors import InputError
from provgraph.model.revisions import Reading, Settings
from provgraph.model.shapes import Catalog
from provgraph.readers.registry import Source

EDITION = "1"


def check(settings: Settings) -> None:
    """No setting can be wrong for PROV."""


def recognises(source: Source) -> bool:
    return False


def survey(source: Source) -> tuple[Set[str], Set[str]]:
    return set(), set()


def read(source: Source, catalog: Catalog) -> Reading:
    raise InputError("PROV is not read yet.")
