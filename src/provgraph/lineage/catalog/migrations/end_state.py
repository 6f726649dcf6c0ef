"""Says what a replay leaves of each migration's statements, and which names are gone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from provgraph.lineage.catalog.migrations.objects import Object, Removal, Statement, surviving
from provgraph.lineage.catalog.migrations.replay import Replay
from provgraph.model import migrations
from provgraph.model.lineage import COPY, ROW_CONTROL, Definition, ProcessEdge, frozen
from provgraph.model.migrations import Answer, Fate, Journal, Label
from provgraph.model.names import Column, Name, fact_name, routine_name
from provgraph.model.routines import TriggerBinding
from provgraph.model.schemas import FILTER, BaseColumn


def end_states(journals: Mapping[str, tuple[str, Journal]]) -> Iterator[Definition]:
    """Yield the fates of each job's events, the triggers in force, and a `gone` for all that is removed."""
    replays: defaultdict[tuple[str, str], Replay] = defaultdict(Replay)
    for job in sorted(journals, key=lambda job: (journals[job][1].position, job)):
        namespace, journal = journals[job]
        replays[namespace, journal.position.series].run(job, journal)
    for (namespace, _), replay in replays.items():
        fates = defaultdict(list)
        for statement in replay.statements:
            if fate := _fate(statement, replay):
                fates[statement.job].append(
                    Answer(statement.key.statement if fate.void else statement.key.content, fate)
                )
                if statement.event.action == migrations.VIEW and fate.names:
                    yield _base(statement.targets[statement.event.names[0]].name, fate)
        for job, answers in replay.answers.items():
            fates[job] += (Answer(key, frozen(answer)) for key, answer in answers.items())
        for old, new in replay.renamed_routines.items():
            keys = tuple(Column(key, key) for key in new.routine)
            yield Definition(routine_name(namespace, old.routine, migrations.RENAMED), "create", keys)
        for job, replies in fates.items():
            yield Definition(fact_name(namespace, migrations.FATES, job), "add", (), facts=tuple(replies))
        yield from _removals(replay)
    yield from _triggers(replays.values())


def _base(view: Name, fate: Fate) -> Definition:
    """Return what stands behind a view whose tables or columns have been renamed."""
    labels = dict(fate.labels)
    keyed = [(link.target.column, link) for _, link in fate.links if link.effect == COPY and not link.source_field]
    keyed += ((FILTER, link) for _, link in fate.links if link.kind == ROW_CONTROL)
    bases = (
        BaseColumn(key, source.dataset, labels[source].parts, Column(source.column, labels[source].column))
        for key, link in keyed
        if key is not None and (source := link.source).column
    )
    return Definition(view, "base", (), facts=tuple(bases))


def _triggers(replays: Iterable[Replay]) -> Iterator[Definition]:
    bound: defaultdict[Name, dict[TriggerBinding, None]] = defaultdict(dict)
    for _, function, table, rows, when in (one for replay in replays for one in replay.bindings):
        if not table.gone:
            bound[function][TriggerBinding(table.name.dataset, table.label.parts, tuple(rows.items()), when)] = None
    return (Definition(function, "create", (), facts=tuple(bindings)) for function, bindings in bound.items())


def _removals(replay: Replay) -> Iterator[Definition]:
    """Each column of a `gone` has the cause as its name, and the job that caused it as its type."""

    def gone(name: Name, removals: Iterable[tuple[str, Removal]], action: str = "gone") -> Definition:
        return Definition(name, action, tuple(Column(key, why, job) for key, (job, why) in removals))

    yield from (gone(name, [("", removal)], "remove") for name, removal in replay.swept)
    yield from (gone(name, [("", removal)]) for name, removal in replay.dropped_routines.items())
    for name, table in replay.tables.items():
        if table.removal:
            yield gone(name, [("", table.removal)])
        elif lost := [(key, column.removal) for key, column in table.columns.items() if column.removal]:
            yield gone(name, lost)


def _fate(statement: Statement, replay: Replay) -> Fate | None:
    action, routine = statement.event.action, statement.routine
    if statement.ended is not None or _lost_its_table(statement):
        return Fate(void=True)
    if action == migrations.TRIGGERED and routine:
        return _in_trigger(statement, routine)
    if routine and routine.ended is None:
        return None  # it is still the routine's, and was read against the end state
    if action == migrations.NEED and statement in replay.too_late:
        return Fate(missing=tuple((name, removal.why) for name, removal in replay.too_late[statement].items()))
    if action == migrations.VIEW:
        return _of_view(statement, replay)
    if action in (migrations.TABLE, migrations.MOVE, migrations.KEEP):
        return _of_move(statement, {} if routine else replay.too_late.get(statement, {}))
    return None


def _lost_its_table(statement: Statement) -> bool:
    return statement.event.action == migrations.ROUTINE and any(one.gone for one in statement.sources.values())


def _of_move(statement: Statement, too_late: Mapping[Name, Removal]) -> Fate | None:
    event = statement.event
    written = [one for name, one in statement.targets.items() if name.column is None]
    if written and all(one.gone for one in written) and not too_late:
        return Fate(void=True)
    links = [
        (position, *found)
        for position, link in enumerate(event.links)
        if not statement.targets[link.target].gone
        for found in surviving(statement.sources[link.source], statement.targets[link.target], link, statement.time)
    ]
    if event.links and not links and not too_late and event.action == migrations.MOVE:
        return Fate(void=True)
    sources = {name: None if one.gone else one for name, one in statement.sources.items()}
    return _changed(statement, sources, links, too_late)


def _of_view(statement: Statement, replay: Replay) -> Fate | None:
    """A view is a standing query. If what it reads is gone, and nothing has taken that name, it is broken."""
    follows = migrations.FOLLOWS in statement.event.detail.split()
    sources: dict[Name, Object | None] = {}
    missing: dict[Name, Removal] = {}
    for name, one in statement.sources.items():
        wanted = one.name if follows else name
        found = one if follows and not one.gone else replay.find(wanted)
        sources[name] = None if found.gone else found
        if found.gone:
            missing[name.whole() if found.whole.gone else name] = found.gone
    links = [
        (position, source, statement.targets[link.target], link)
        for position, link in enumerate(statement.event.links)
        if (source := sources[link.source]) and not statement.targets[link.target].gone
    ]
    return _changed(statement, sources, links, missing)


def _in_trigger(statement: Statement, trigger: Statement) -> Fate | None:
    """A trigger follows its table through renames."""
    ((name, table),) = trigger.sources.items()
    if table.name == name:
        return None

    def moved(one: Name) -> Name:
        return table.name._replace(column=one.column) if one.whole() == name else one

    event = statement.event
    used = (*event.names, *event.uses, *(end for link in event.links for end in (link.source, link.target)))
    names = tuple((one, moved(one)) for one in dict.fromkeys((name, *used)) if one.whole() == name)
    links = tuple(enumerate(one._replace(source=moved(one.source), target=moved(one.target)) for one in event.links))
    known = {key: column.label.column for key, column in table.columns.items()}
    labels = tuple((new, Label(table.label.parts, known.get(new.column or "", new.column or ""))) for _, new in names)
    return Fate(False, names, names, links, labels)


def _changed(
    statement: Statement,
    sources: Mapping[Name, Object | None],
    links: list[tuple[int, Object, Object, ProcessEdge]],
    missing: Mapping[Name, Removal],
) -> Fate | None:
    targets = {name: None if one.gone else one for name, one in statement.targets.items()}
    names, written = (
        tuple((name, one.name if one else None) for name, one in objects.items() if one is None or one.name != name)
        for objects in (sources, targets)
    )
    if not (names or written or missing or statement.routine):
        return None
    named = (*sources.values(), *targets.values(), *(end for _, source, target, _ in links for end in (source, target)))
    return Fate(
        names=names,
        targets=written,
        links=tuple((at, link._replace(source=source.name, target=target.name)) for at, source, target, link in links),
        labels=tuple({one.name: one.shown for found in named if found for one in (found.whole, found)}.items()),
        missing=tuple((name, removal.why) for name, removal in missing.items()),
    )
