"""Reads a SQL file as a migration if it is one, and as a script otherwise."""

from collections.abc import Callable
from dataclasses import replace

from provgraph.model.lineage import Definition, Reading
from provgraph.model.migrations import SCHEMA_FILE, SERIES, VOTES, Declaration
from provgraph.model.names import Name, fact_name
from provgraph.model.schemas import Catalog, Shape
from provgraph.readers.registry import Source
from provgraph.readers.sql.migrations.changelogs import LEFT_OUT, place_in_changelog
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
    if standing and standing.place == LEFT_OUT:
        return Reading(
            "success", notes=("The changelog that lists its folder's files leaves it out, so it is not read.",)
        )
    if standing and not standing.certain:
        if votes := votes_of(job, text, standing.place.order):
            facts = [Definition(fact_name(settings.namespace, VOTES, standing.place.series), "add", votes)]
        if not catalog.shape(fact_name(settings.namespace, SERIES, standing.place.series)).columns:
            standing = None
    if standing is None:
        reading = read_script(source, catalog)
        if declared := _declared(reading):
            keys = tuple(Declaration(name.dataset) for name in declared)
            facts.append(Definition(fact_name(settings.namespace, SCHEMA_FILE, job), "add", (), facts=keys))
            reading = _without_dropped_views(reading, declared, catalog)
        reading = without_gone(reading, told)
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
    standing = standing_of(source.job, text, source.nearby)
    place = None if standing and standing.undoes else place_in_changelog(source.job, text, source.nearby)
    return Standing(place, certain=True) if place else standing


def _declared(reading: Reading) -> list[Name]:
    """Return what the file only declares. That is run once, so it brings back nothing that a migration removes.

    A script that fills tables from others runs again. It builds those, and its views and routines too.
    """
    created = [one.dataset for one in reading.definitions if one.action == "create"]
    moves = (one for one in reading.processes if one.links and not one.routine and one.operation not in _DECLARING)
    filled = {name for one in moves for name in one.targets if name.is_table}
    if filled or not any(name.is_table for name in created):
        tables = {one.name for one in reading.datasets if one.type == "table"} - filled
        created = [name for name in created if name in tables]
    return [name for name in dict.fromkeys(created) if name.is_table or name.kind == "routine"]


def _without_dropped_views(reading: Reading, declared: list[Name], catalog: Catalog) -> Reading:
    """A view that a migration has dropped needs nothing, though a dump of the schema still has it."""
    views = {one.name for one in reading.datasets if one.type == "view"}
    gone = {name for name in declared if name in views and catalog.shape(name).is_gone}
    kept = (one for one in reading.processes if one.operation != "CREATE VIEW" or gone.isdisjoint(one.targets))
    return replace(reading, processes=tuple(kept)) if gone else reading
