"""Reads a SQL file as a migration if it is one, and as a script otherwise."""

from collections.abc import Callable
from dataclasses import replace

from provgraph.model.lineage import Definition, Reading
from provgraph.model.migrations import SCHEMA_FILE, SERIES, VOTES, Declaration
from provgraph.model.names import Name, fact_name
from provgraph.model.schemas import Catalog, Shape
from provgraph.readers.registry import Source
from provgraph.readers.sql.migrations.changelogs import LEFT_OUT, place_in_changelog
from provgraph.readers.sql.migrations.journals import at_the_end, in_order_of_lines
from provgraph.readers.sql.migrations.placement import Placement, placement_of, votes_of
from provgraph.readers.sql.migrations.removed_objects import without_gone
from provgraph.readers.sql.tables import MIGRATION

_DECLARING = ("CREATE TABLE", "CREATE VIEW", "ALTER TABLE")


def read(
    source: Source, catalog: Catalog, answers: dict[Name, Shape], read_script: Callable[[Source, Catalog], Reading]
) -> Reading:
    """Read a file with `read_script`, as a migration if it is one.

    `answers` fills with the catalog's answers meanwhile.
    """
    job, settings, text = source.job, source.settings, _rough_text(source)
    if settings.harvest:
        return read_script(source, catalog)
    placement, facts = placement_in(source, text), []
    if placement and placement.undoes:
        return Reading("success", notes=("It undoes a migration, so it is not read.",))
    if placement and placement.place == LEFT_OUT:
        return Reading(
            "success", notes=("The changelog that lists its folder's files leaves it out, so it is not read.",)
        )
    if placement and not placement.certain:
        if votes := votes_of(job, text, placement.place.order):
            facts = [Definition(fact_name(settings.namespace, VOTES, placement.place.series), "add", votes)]
        if not catalog.shape(fact_name(settings.namespace, SERIES, placement.place.series)).columns:
            placement = None
    if placement is None:
        reading = read_script(source, catalog)
        if declared := _declared(reading):
            keys = tuple(Declaration(name.dataset) for name in declared)
            facts.append(Definition(fact_name(settings.namespace, SCHEMA_FILE, job), "add", (), facts=keys))
            reading = _without_dropped_views(reading, declared, catalog)
        reading = without_gone(reading, answers)
    else:
        migrating = replace(settings, options=(*settings.options, (MIGRATION, True)), target=None)
        reading = read_script(replace(source, settings=migrating), catalog)
        if reading.usable:
            reading = without_gone(in_order_of_lines(reading) if "{%" in text else reading, answers, migration=True)
            reading = at_the_end(reading, job, settings.namespace, placement.place, catalog)
    return replace(reading, definitions=(*reading.definitions, *facts)) if facts and reading.usable else reading


def _rough_text(source: Source) -> str:
    """Return text in which ASCII words can be found, whatever the encoding."""
    return source.content.decode("latin-1").replace("\0", "").lstrip("\xef\xbb\xbf\xff\xfe")


def placement_in(source: Source, text: str) -> Placement | None:
    """Return a file's placement among migrations. This reads the changelogs around it."""
    placement = placement_of(source.job, text, source.nearby)
    position = None if placement and placement.undoes else place_in_changelog(source.job, text, source.nearby)
    return Placement(position, certain=True) if position else placement


def _declared(reading: Reading) -> list[Name]:
    """Return what the file only declares. It runs once, so it does not restore what a migration removes.

    A script that fills tables from others runs repeatedly. It rebuilds those tables, and its views and routines too.
    """
    created = [definition.dataset for definition in reading.definitions if definition.action == "create"]
    moves = (
        process
        for process in reading.processes
        if process.edges and not process.routine and process.operation not in _DECLARING
    )
    filled = {name for process in moves for name in process.targets if name.is_table}
    if filled or not any(name.is_table for name in created):
        tables = {dataset.name for dataset in reading.datasets if dataset.type == "table"} - filled
        created = [name for name in created if name in tables]
    return [name for name in dict.fromkeys(created) if name.is_table or name.kind == "routine"]


def _without_dropped_views(reading: Reading, declared: list[Name], catalog: Catalog) -> Reading:
    """Drop the processes of views that a migration has dropped, and that a dump of the schema still has."""
    views = {dataset.name for dataset in reading.datasets if dataset.type == "view"}
    gone = {name for name in declared if name in views and catalog.shape(name).is_gone}
    kept = (
        process
        for process in reading.processes
        if process.operation != "CREATE VIEW" or gone.isdisjoint(process.targets)
    )
    return replace(reading, processes=tuple(kept)) if gone else reading
