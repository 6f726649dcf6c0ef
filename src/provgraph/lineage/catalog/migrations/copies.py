"""Makes other definitions of a table follow what migrations do to it: schema files, fixtures and twin series."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import reduce

from provgraph.model.lineage import Definition
from provgraph.model.migrations import SeriesPosition
from provgraph.model.names import Column
from provgraph.model.schemas import UNKNOWN, Shape, altered
from provgraph.readers.sql.migrations.placement import are_twins

History = Sequence[tuple[str, Definition]]  # what one series says of a table, each with its job


def following(
    by_job: Mapping[str, list[Definition]],
    declaring: Collection[str],
    series: Mapping[str, History],
    gone: Sequence[Column],
    places: Mapping[str, SeriesPosition],
) -> dict[str, list[Definition]]:
    """Return the definitions of a table, with each copy brought up to date or left out.

    In `by_job`, one job represents each series. `declaring` are the files of plain DDL.
    """
    shapes = {job: reduce(altered, changes, UNKNOWN) for job, changes in by_job.items() if _creates(changes)}
    migrated = [shape for job, shape in shapes.items() if job in places]
    known = {column.key: column for shape in migrated for column in shape.columns}
    result = dict(by_job)
    for job, shape in shapes.items():
        if job in places:
            leaders = {name for name, history in series.items() if _is_copy(places[job].series, shape, name, history)}
        elif job in declaring:
            leaders = set(series)
        else:
            continue
        lost = {removal.key: removal for removal in gone if places[removal.type].series in leaders}
        adds_nothing = all(column.key in known or column.key in lost for column in shape.columns)
        if "" in lost or (job not in places and adds_nothing and any(other.complete for other in migrated)):
            del result[job]
            continue
        retyped = sorted(pair for name in leaders for pair in _new_types(series[name], places))
        name = by_job[job][0].dataset
        result[job] = [
            *by_job[job],
            Definition(name, "drop", tuple(lost.values())),
            Definition(name, "retype", tuple(column for _, _, column in retyped)),
        ]
    return result


def _creates(changes: Sequence[Definition]) -> bool:
    return any(change.action == "create" for change in changes)


def _is_copy(series: str, shape: Shape, other: str, history: History) -> bool:
    """Return whether a series has the same table as another. One with columns of its own only shares the name."""
    keys = {column.key for _, change in history for column in change.columns}
    only_alters = not _creates([change for _, change in history])
    return only_alters or are_twins(series, other) or all(column.key in keys for column in shape.columns)


def _new_types(history: History, places: Mapping[str, SeriesPosition]) -> Iterator[tuple[str, int, Column]]:
    """Yield each column whose type a series has changed, after the order and position of the last change."""
    shape = UNKNOWN
    types: dict[str, str] = {}
    changed: dict[str, tuple[str, int]] = {}
    for position, (job, change) in enumerate(history):
        shape = altered(shape, change)
        for key, _, kind in shape.columns:
            if types.get(key, kind) != kind:
                changed[key] = places[job].order, position
            types[key] = kind
    yield from ((*changed[column.key], column) for column in shape.columns if column.key in changed and column.type)
