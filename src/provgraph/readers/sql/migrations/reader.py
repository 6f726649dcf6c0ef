"""Reads a SQL file as a migration if it is one, and as a script otherwise."""

from collections.abc import Callable
from dataclasses import replace

from provgraph.model.migrations import SCHEMA_FILE, SERIES, VOTES
from provgraph.model.names import Name, fact_name
from provgraph.model.revisions import Definition, Reading
from provgraph.model.shapes import Catalog, Shape
from provgraph.readers.registry import Source
from provgraph.readers.sql.migrations.changelogs import place_in_changelog
from provgraph.readers.sql.migrations.gone import without_gone
from provgraph.readers.sql.migrations.journals import at_the_end, in_order_of_lines
from provgraph.readers.sql.migrations.places import Standing, standing_of, votes_of
from provgraph.readers.sql.tables import MIGRATION

_DECLARING = ("CREATE TABLE", "CREATE VIEW", "ALTER TABLE")


def read(
    source: Source, catalog: Catalog, told: dict[Name, Shape], read_script: Callable[[Source, Catalog], Reading]
) -> Reading:
    """`told` fills with the catalog's answers while the file is read."""
    job, settings, text = source.job, source.settings, _rough_text(source)
    if settings.harvest:
        return read_script(source, catalog)
    standing, facts = standing_in(source, text), []
    if standing and standing.undoes:
        return Reading("success", notes=("It undoes a migration, so it is not read.",))
    if standing and not standing.certain:
        if votes := votes_of(job, text, standing.place.order):
            facts = [Definition(fact_name(settings.namespace, VOTES, standing.place.series), "add", votes)]
        if not catalog.shape(fact_name(settings.namespace, SERIES, standing.place.series)).columns:
            standing = None
    if standing is None:
        reading = without_gone(read_script(source, catalog), told)
        if _only_declares(reading):
            facts.append(Definition(fact_name(settings.namespace, SCHEMA_FILE, job), "add", ()))
    else:
        own = replace(settings, options=(*settings.options, (MIGRATION, True)), target=None)
        reading = read_script(replace(source, settings=own), catalog)
        if reading.usable:
            reading = without_gone(in_order_of_lines(reading) if "{%" in text else reading, told, migration=True)
            reading = at_the_end(reading, job, settings.namespace, standing.place, catalog)
    return replace(reading, definitions=(*reading.definitions, *facts)) if facts and reading.usable else reading


def _rough_text(source: Source) -> str:
    """Return text in which ASCII words can be found, whatever the encoding."""
    return source.content.decode("latin-1").replace("\0", "").lstrip("\xef\xbb\xbf\xff\xfe")


def standing_in(source: Source, text: str) -> Standing | None:
    """Return where a file stands among migrations. This asks for the changelogs around it."""
    standing = standing_of(source.job, text)
    place = None if standing and standing.undoes else place_in_changelog(source.job, text, source.nearby)
    return Standing(place, certain=True) if place else standing


def _only_declares(reading: Reading) -> bool:
    """Such a file is run once. So a table that a migration drops does not come back through it."""
    creates = any(one.action == "create" and one.dataset.dataset[0] for one in reading.definitions)
    return creates and all(one.routine or not one.links or one.operation in _DECLARING for one in reading.processes)
