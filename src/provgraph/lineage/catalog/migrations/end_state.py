"""Works out what a replay leaves of each migration's statements, and which names are gone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from provgraph.lineage.catalog.migrations.objects import Object, Removal, Statement, surviving
from provgraph.lineage.catalog.migrations.replay import Replay
from provgraph.model import migrations
from provgraph.model.lineage import COPY, ROW_CONTROL, Definition, ProcessEdge, frozen
from provgraph.model.migrations import Answer, EndState, Journal, Label
from provgraph.model.names import Column, Name, fact_name, routine_name
from provgraph.model.routines import TriggerBinding
from provgraph.model.schemas import FILTER, BaseColumn


def end_states(journals: Mapping[str, tuple[str, Journal]]) -> Iterator[Definition]:
    """Yield the end states of each job's events, the triggers in force, and a `gone` for all that is removed."""
    replays: defaultdict[tuple[str, str], Replay] = defaultdict(Replay)
    for job in sorted(journals, key=lambda job: (journals[job][1].position, job)):
        namespace, journal = journals[job]
        replays[namespace, journal.position.series].run(job, journal)
    for (namespace, _), replay in replays.items():
        by_job = defaultdict(list)
        for statement in replay.statements:
            if end_state := _end_state(statement, replay):
                by_job[statement.job].append(
                    Answer(statement.key.statement if end_state.void else statement.key.content, end_state)
                )
                if statement.event.action == migrations.VIEW and end_state.names:
                    yield _base(statement.targets[statement.event.names[0]].name, end_state)
        for job, answers in replay.answers.items():
            by_job[job] += (Answer(key, frozen(answer)) for key, answer in answers.items())
        for old, new in replay.renamed_routines.items():
            keys = tuple(Column(key, key) for key in new.routine)
            yield Definition(routine_name(namespace, old.routine, migrations.RENAMED), "create", keys)
        for job, replies in by_job.items():
            yield Definition(fact_name(namespace, migrations.END_STATES, job), "add", (), facts=tuple(replies))
        yield from _removals(replay)
    yield from _triggers(replays.values())


def _base(view: Name, end_state: EndState) -> Definition:
    """Return the base columns of a view whose tables or columns have been renamed."""
    labels = dict(end_state.labels)
    keyed = [(edge.target.column, edge) for _, edge in end_state.edges if edge.effect == COPY and not edge.source_field]
    keyed += ((FILTER, edge) for _, edge in end_state.edges if edge.kind == ROW_CONTROL)
    bases = (
        BaseColumn(key, source.dataset, labels[source].parts, Column(source.column, labels[source].column))
        for key, edge in keyed
        if key is not None and (source := edge.source).column
    )
    return Definition(view, "base", (), facts=tuple(bases))


def _triggers(replays: Iterable[Replay]) -> Iterator[Definition]:
    """Yield the bindings of each trigger function that are left in the end."""
    bound: defaultdict[Name, dict[TriggerBinding, None]] = defaultdict(dict)
    for _, function, table, rows, when in (binding for replay in replays for binding in replay.bindings):
        if not table.gone:
            bound[function][TriggerBinding(table.name.dataset, table.label.parts, tuple(rows.items()), when)] = None
    return (Definition(function, "create", (), facts=tuple(bindings)) for function, bindings in bound.items())


def _removals(replay: Replay) -> Iterator[Definition]:
    """Yield a definition for each removed object. Each column has the cause as its name, and the job as its type."""

    def gone(name: Name, removals: Iterable[tuple[str, Removal]], action: str = "gone") -> Definition:
        return Definition(name, action, tuple(Column(key, why, job) for key, (job, why) in removals))

    yield from (gone(name, [("", removal)], "remove") for name, removal in replay.swept)
    yield from (gone(name, [("", removal)]) for name, removal in replay.dropped_routines.items())
    for name, table in replay.tables.items():
        if table.removal:
            yield gone(name, [("", table.removal)])
        elif lost := [(key, column.removal) for key, column in table.columns.items() if column.removal]:
            yield gone(name, lost)


def _end_state(statement: Statement, replay: Replay) -> EndState | None:
    """Return a statement's end state, or None if it holds unchanged."""
    action, routine = statement.event.action, statement.routine
    if statement.ended is not None or _lost_its_table(statement):
        return EndState(void=True)
    if action == migrations.TRIGGERED and routine:
        return _in_trigger(statement, routine)
    if routine and routine.ended is None:
        return None  # it is still the routine's, and was read against the end state
    if action == migrations.NEED and statement in replay.too_late:
        return EndState(missing=tuple((name, removal.why) for name, removal in replay.too_late[statement].items()))
    if action == migrations.VIEW:
        return _of_view(statement, replay)
    if action in (migrations.TABLE, migrations.MOVE, migrations.KEEP):
        return _of_move(statement, {} if routine else replay.too_late.get(statement, {}))
    return None


def _lost_its_table(statement: Statement) -> bool:
    return statement.event.action == migrations.ROUTINE and any(object_.gone for object_ in statement.sources.values())


def _of_move(statement: Statement, too_late: Mapping[Name, Removal]) -> EndState | None:
    """Return the end state of a statement that ran once. Its edges pass through the tables that are gone."""
    event = statement.event
    written = [object_ for name, object_ in statement.targets.items() if name.column is None]
    if written and all(object_.gone for object_ in written) and not too_late:
        return EndState(void=True)
    edges = [
        (position, *survivor)
        for position, edge in enumerate(event.edges)
        if not statement.targets[edge.target].gone
        for survivor in surviving(statement.sources[edge.source], statement.targets[edge.target], edge, statement.time)
    ]
    if event.edges and not edges and not too_late and event.action == migrations.MOVE:
        return EndState(void=True)
    sources = {name: None if object_.gone else object_ for name, object_ in statement.sources.items()}
    return _changed(statement, sources, edges, too_late)


def _of_view(statement: Statement, replay: Replay) -> EndState | None:
    """Return the end state of a view. If what it reads is gone, and nothing has taken that name, it is broken."""
    follows = migrations.FOLLOWS in statement.event.detail.split()
    sources: dict[Name, Object | None] = {}
    missing: dict[Name, Removal] = {}
    for name, original in statement.sources.items():
        wanted = original.name if follows else name
        current = original if follows and not original.gone else replay.find(wanted)
        sources[name] = None if current.gone else current
        if current.gone:
            missing[name.whole() if current.whole.gone else name] = current.gone
    edges = [
        (position, source, statement.targets[edge.target], edge)
        for position, edge in enumerate(statement.event.edges)
        if (source := sources[edge.source]) and not statement.targets[edge.target].gone
    ]
    return _changed(statement, sources, edges, missing)


def _in_trigger(statement: Statement, trigger: Statement) -> EndState | None:
    """Return the end state of a statement in a trigger, which follows its table through renames."""
    ((name, table),) = trigger.sources.items()
    if table.name == name:
        return None

    def moved(before: Name) -> Name:
        return table.name._replace(column=before.column) if before.whole() == name else before

    event = statement.event
    used = (*event.names, *event.uses, *(end for edge in event.edges for end in (edge.source, edge.target)))
    names = tuple((before, moved(before)) for before in dict.fromkeys((name, *used)) if before.whole() == name)
    edges = tuple(
        enumerate(edge._replace(source=moved(edge.source), target=moved(edge.target)) for edge in event.edges)
    )
    known = {key: column.label.column for key, column in table.columns.items()}
    labels = tuple((new, Label(table.label.parts, known.get(new.column or "", new.column or ""))) for _, new in names)
    return EndState(False, names, names, edges, labels)


def _changed(
    statement: Statement,
    sources: Mapping[Name, Object | None],
    edges: list[tuple[int, Object, Object, ProcessEdge]],
    missing: Mapping[Name, Removal],
) -> EndState | None:
    """Return the end state for these objects and edges, or None if nothing has changed."""
    targets = {name: None if object_.gone else object_ for name, object_ in statement.targets.items()}
    names, written = (
        tuple(
            (name, object_.name if object_ else None)
            for name, object_ in objects.items()
            if object_ is None or object_.name != name
        )
        for objects in (sources, targets)
    )
    if not (names or written or missing or statement.routine):
        return None
    named = (*sources.values(), *targets.values(), *(end for _, source, target, _ in edges for end in (source, target)))
    return EndState(
        names=names,
        targets=written,
        edges=tuple((at, edge._replace(source=source.name, target=target.name)) for at, source, target, edge in edges),
        labels=tuple({object_.name: object_.shown for end in named if end for object_ in (end.whole, end)}.items()),
        missing=tuple((name, removal.why) for name, removal in missing.items()),
    )
