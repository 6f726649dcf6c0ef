"""Orders files so that most are read once, and many can be read at the same time. No order changes the result."""

from collections import defaultdict
from collections.abc import Mapping, Set

from provgraph.readers.sql.migrations.placement import placement_of

Survey = tuple[Set[object], Set[object]]  # the names that a file defines, and those that it uses


def in_order(surveys: Mapping[str, Survey]) -> dict[str, int]:
    """Return the jobs in reading order, each with how many jobs from the start must be read before it."""
    surveys = _in_sequence(surveys)
    levels = _waits(_definers_first(surveys), surveys, by_level=True)
    return _waits(sorted(levels, key=lambda job: (levels[job], job)), surveys, by_level=False)


def _in_sequence(surveys: Mapping[str, Survey]) -> dict[str, Survey]:
    """Make each migration wait for the last earlier one that defines what it names, and for no later one."""
    result = dict(surveys)
    series = defaultdict(list)
    for job, (defined, _) in surveys.items():
        if defined and (migration := placement_of(job)):
            series[migration.place.series].append((migration.place, job))
    for members in series.values():
        in_series = {name for _, job in members for name in surveys[job][0]}
        latest: dict[object, str] = {}
        for _, job in sorted(members):
            defined, used = surveys[job]
            earlier = {("after", latest[name]) for name in (*defined, *used) if name in latest}
            result[job] = {*defined, ("after", job)}, (used - in_series) | earlier
            latest |= dict.fromkeys(defined, job)
    return result


def _waits(jobs: list[str], surveys: Mapping[str, Survey], by_level: bool) -> dict[str, int]:
    """Return for each job one more than the level, or position, of the last earlier job that defines what it uses."""
    ready: dict[object, int] = {}
    waits = {}
    for position, job in enumerate(jobs):
        defined, used = surveys[job]
        waits[job] = max((ready.get(name, 0) for name in used if name not in defined), default=0)
        for name in defined:
            ready[name] = max(ready.get(name, 0), (waits[job] if by_level else position) + 1)
    return waits


def _definers_first(surveys: Mapping[str, Survey]) -> list[str]:
    """Sort jobs so that definitions come before their uses, as far as cycles allow."""
    definers = defaultdict(list)
    for job, (defined, _) in surveys.items():
        for name in defined:
            definers[name].append(job)
    ordered = []
    entered = set()
    pending = [(job, False) for job in sorted(surveys, reverse=True)]
    while pending:
        job, finished = pending.pop()
        if finished:
            ordered.append(job)
        elif job not in entered:
            entered.add(job)
            pending.append((job, True))
            defined, used = surveys[job]
            needed = {other for name in used if name not in defined for other in definers.get(name, ())} - entered
            pending += ((other, False) for other in sorted(needed, reverse=True))
    return ordered
