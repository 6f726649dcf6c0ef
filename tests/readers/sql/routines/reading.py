"""Reads SQL without a store, for tests of what a reading holds besides edges."""

from provgraph.lineage.catalog.space_catalog import RecordingCatalog, SpaceCatalog
from provgraph.model.lineage import Settings
from provgraph.readers.registry import Source
from provgraph.readers.sql.reader import read_text


def read(text, dialect, job="script.sql", catalog=None):
    source = Source(job, b"", Settings(dialect=dialect))
    return read_text(text, source, RecordingCatalog(catalog or SpaceCatalog({}), job))


def read_together(texts, dialect):
    """Each text by its name, read until all have seen the others' definitions."""
    catalog, changed, readings = SpaceCatalog({}), True, {}
    while changed:
        changed = False
        for job, text in texts.items():
            readings[job] = read(text, dialect, job, catalog)
            changed |= bool(catalog.replace(job, readings[job].definitions))
    return readings
