"""Which edges PROV's relations give. `docs/reading-prov.md` has the rules, with their reasons."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import NamedTuple

from provgraph.model.lineage import DATA, ROW_CONTROL
from provgraph.model.names import Column
from provgraph.model.prov import DERIVATIONS, ID, PG, PROV, TYPE, Statement, instant, parties
from provgraph.readers.prov.lineage.entities import Entities

MAX_PAIRS = 2500  # of one activity's inputs and outputs; past it, their edges meet in a node
GUESS = PG + "guess"  # on a statement to trace: why its source is not certain


class Flow(NamedTuple):
    source: str
    target: str
    text: str
    line: int
    activity: str | None = None
    kind: str = DATA
    assumed: bool = False  # its source is a guess


class _Event(NamedTuple):
    line: int
    time: str | None = None
    note: str = ""
    guessed: bool = False


@dataclass(slots=True)
class _Activity:
    inputs: dict[str, _Event] = field(default_factory=dict)
    outputs: dict[str, _Event] = field(default_factory=dict)
    informants: dict[str, int] = field(default_factory=dict)
    triggers: dict[str, int] = field(default_factory=dict)


def flows(statements: Sequence[Statement], entities: Entities) -> list[Flow]:
    known = {iri for one in statements for iri, kind in parties(one) if kind == "entity"}
    for iri in sorted(known):
        entities.name(iri)
    found = [flow for one in statements for flow in _stated(one, known) if flow.source != flow.target]
    derived: defaultdict[str, set[str]] = defaultdict(set)
    for one in statements:
        if one.kind == "wasDerivedFrom" and one.arguments[0] and one.arguments[1]:
            derived[one.arguments[0]].add(one.arguments[1])
    activities = _activities(statements)
    _join_files(activities, entities)
    _add_messages(activities, entities)
    for iri, activity in activities.items():
        found += _through(iri, activity, derived, entities)
    # A reasoner states the influence behind every derivation, which says nothing more.
    moved = {(flow.source, flow.target) for flow in found if flow.kind == DATA}
    return [flow for flow in found if flow.kind == DATA or (flow.source, flow.target) not in moved]


def _stated(one: Statement, known: set[str]) -> Iterator[Flow]:
    target, source = (*one.arguments, None, None)[:2]
    if target is None:
        return
    if one.kind in ("hadDictionaryMember", "derivedByInsertionFrom"):
        yield from (Flow(entity, target, one.kind, one.line) for _, entity in one.entries if entity)
    if source is None:
        return
    if one.kind == "wasDerivedFrom":
        text = next((plain for name, plain in DERIVATIONS.items() if PROV + name in one.values(TYPE)), one.kind)
        yield Flow(source, target, text + _doubt(one), one.line, one.argument("activity"), DATA, bool(_doubt(one)))
    elif one.kind in ("hadMember", "derivedByInsertionFrom", "derivedByRemovalFrom"):
        yield Flow(source, target, one.kind, one.line)
    elif one.kind == "wasInfluencedBy" and source in known and target in known:
        yield Flow(source, target, one.kind, one.line, kind=ROW_CONTROL)


def _doubt(one: Statement) -> str:
    return f" ({one.text(GUESS)})" if one.values(GUESS) else ""


def _activities(statements: Sequence[Statement]) -> defaultdict[str, _Activity]:
    found: defaultdict[str, _Activity] = defaultdict(_Activity)
    for one in statements:
        subject, other = (*one.arguments, None, None)[:2]
        if subject is None or other is None:
            continue
        if one.kind == "used":
            _note(found[subject].inputs, other, _Event(one.line, one.argument("time"), _doubt(one), bool(_doubt(one))))
        elif one.kind == "wasGeneratedBy":
            _note(found[other].outputs, subject, _Event(one.line, one.argument("time")))
        elif one.kind == "wasInformedBy" and other != subject:
            found[subject].informants.setdefault(other, one.line)
            found.setdefault(other, _Activity())
        elif one.kind == "wasStartedBy":
            found[subject].triggers.setdefault(other, one.line)
    return found


def _note(events: dict[str, _Event], entity: str, event: _Event) -> None:
    """Where two statements disagree on the time, it rules nothing out."""
    if events.setdefault(entity, event).time != event.time:
        events[entity] = events[entity]._replace(time=None)


def _join_files(activities: dict[str, _Activity], entities: Entities) -> None:
    """A log of events may say in one file what an activity used, and in another what it generated."""
    for iri, activity in activities.items():
        if activity.inputs and not activity.outputs:
            entities.call(iri, f"{entities.label(iri)} (activity)")
            entities.tell(
                iri, [Column(one, entities.label(one), use.time or "") for one, use in activity.inputs.items()]
            )
        elif activity.outputs:
            line = next(iter(activity.outputs.values())).line
            for source, label, time in entities.ask(iri):
                entities.mention(source, label)
                activity.inputs.setdefault(source, _Event(line, time or None))


def _node(*parts: str) -> str:
    return f"{ID}t{sha256(repr(parts).encode()).hexdigest()[:32]}"


def _add_messages(activities: dict[str, _Activity], entities: Entities) -> None:
    """wasInformedBy says that some entity passed between two activities. If none is named, one stands in for it."""
    unnamed = [
        (informant, activity, line)
        for activity in activities.values()
        for informant, line in activity.informants.items()
        if activity.inputs.keys().isdisjoint(activities[informant].outputs.keys())
    ]
    for informant, activity, line in unnamed:
        message = _node("message", informant)
        entities.call(message, f"{entities.label(informant).removesuffix(' (activity)')} (passed on)")
        activities[informant].outputs.setdefault(message, _Event(line))
        activity.inputs[message] = _Event(line, note=" (wasInformedBy)")


def _through(iri: str, activity: _Activity, derived: dict[str, set[str]], entities: Entities) -> Iterator[Flow]:
    """Each input leads to each output, unless derivations already account for both of them."""
    inputs, outputs = activity.inputs, activity.outputs
    name = entities.label(iri).removesuffix(" (activity)")
    explained = {one: found for one in outputs if (found := derived.get(one, set()) & inputs.keys())}
    accounted = set().union(*explained.values())
    blocks = (
        ([one for one in inputs if one not in accounted], list(outputs), DATA),
        ([one for one in inputs if one in accounted], [one for one in outputs if one not in explained], DATA),
        ([one for one in activity.triggers if one not in inputs], list(outputs), ROW_CONTROL),
    )
    for number, (sources, targets, kind) in enumerate(blocks):
        text = f"{'used' if kind == DATA else 'wasStartedBy'} + wasGeneratedBy {name}"
        if len(sources) * len(targets) > MAX_PAIRS and min(len(sources), len(targets)) > 1:
            hub = _node("inputs", iri, str(number))
            entities.call(hub, f"{name} ({('inputs', 'other inputs', 'triggers')[number]})")
            line = outputs[targets[0]].line
            yield from (
                Flow(one, hub, f"{'used by' if kind == DATA else 'started'} {name}", line, iri, kind) for one in sources
            )
            yield from (Flow(hub, one, f"wasGeneratedBy {name}", outputs[one].line, iri) for one in targets)
            continue
        for target in targets:
            for source in sources:
                use = inputs.get(source, _Event(0))
                if source != target and not _later(use.time, outputs[target].time):
                    yield Flow(source, target, text + use.note, outputs[target].line, iri, kind, use.guessed)


def _later(used: str | None, generated: str | None) -> bool:
    """A time with an offset cannot be compared with one that has none."""
    if used is None or generated is None or _has_offset(used) != _has_offset(generated):
        return False
    first, second = instant(used), instant(generated)
    return (first if "." in generated else first.replace(microsecond=0)) > second


def _has_offset(time: str) -> bool:
    return time[-1] == "Z" or time[-6] in "+-"
