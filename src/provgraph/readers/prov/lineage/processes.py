"""Edges grouped as processes, with the activity, agents, plan and times that `explain` shows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from provgraph.model.lineage import DATA, Process, ProcessEdge, ProcessStep
from provgraph.model.prov import ROLE, Statement, text_of
from provgraph.readers.prov.lineage.entities import Entities
from provgraph.readers.prov.lineage.flows import Flow

BASIS = "imported"


def processes(statements: Sequence[Statement], flows: Sequence[Flow], entities: Entities) -> list[Process]:
    """One for each activity, and one for each entity that has edges outside any activity."""
    facts = _Facts(statements, entities)
    groups: defaultdict[tuple[str | None, str], dict[str, list[Flow]]] = defaultdict(dict)  # by target
    for one in statements:
        if one.kind == "wasGeneratedBy" and (target := one.arguments[0]) and (activity := one.arguments[1]):
            groups[activity, ""].setdefault(target, [])
    for flow in flows:
        groups[flow.activity, "" if flow.activity else flow.target].setdefault(flow.target, []).append(flow)
    written = {target for targets in groups.values() for target in targets}
    for kind, subject in facts.subjects:
        if kind in ("wasAttributedTo", "wasGeneratedBy") and subject not in written:
            groups[None, subject][subject] = []
    return [_process(activity, targets, facts, entities) for (activity, _), targets in groups.items()]


def _process(activity: str | None, targets: dict[str, list[Flow]], facts: "_Facts", entities: Entities) -> Process:
    steps = list(dict.fromkeys(facts.of_activity(activity))) if activity else []
    shared = tuple(range(len(steps)))
    links: dict[ProcessEdge, None] = {}
    for target, flows in targets.items():
        name = entities.name(target)
        own = list(dict.fromkeys(facts.of_entity(target, activity)))
        before = shared + tuple(range(len(steps), len(steps) + len(own)))
        steps += own
        by_text: defaultdict[tuple[str, str], list[Flow]] = defaultdict(list)
        for flow in flows:
            by_text[flow.text, flow.kind].append(flow)
        for (text, kind), alike in by_text.items():
            assumed = all(flow.assumed for flow in alike)
            sources = tuple(dict.fromkeys(entities.name(flow.source) for flow in alike))
            links.update(
                (ProcessEdge(source, name, kind, (len(steps),), opaque=True, assumed=assumed), None)
                for source in sources
            )
            role = "expression" if kind == DATA else "influence"
            steps.append(ProcessStep(role, text, alike[0].line, reads=sources, after=before, writes=(name,)))
        if not flows and before:
            steps.append(
                ProcessStep("expression", "no source is stated", steps[before[-1]].line, after=before, writes=(name,))
            )
    first = next((flow for flows in targets.values() for flow in flows), None)
    operation = "activity" if activity else first.text.partition(" ")[0] if first else "entity"
    line = steps[0].line if steps else 1
    return Process(operation, line, tuple(map(entities.name, targets)), tuple(steps), tuple(links), basis=BASIS)


class _Facts:
    def __init__(self, statements: Sequence[Statement], entities: Entities) -> None:
        self._titled = entities.titled
        self.subjects: defaultdict[tuple[str, str], list[Statement]] = defaultdict(list)
        for one in statements:
            if subject := one.id if one.kind == "activity" else next(iter(one.arguments), None):
                self.subjects[one.kind, subject].append(one)
        self._lines = {one.arguments[1]: one.line for one in reversed(statements) if one.kind == "wasGeneratedBy"}

    def _about(self, kind: str, subject: str) -> list[Statement]:
        return self.subjects.get((kind, subject), [])

    def of_activity(self, activity: str) -> Iterator[ProcessStep]:
        declared = self._about("activity", activity)
        yield ProcessStep(
            "activity", self._titled(activity), declared[0].line if declared else self._lines.get(activity, 1)
        )
        for role, kind, place in (("started", "wasStartedBy", 0), ("ended", "wasEndedBy", 1)):
            yield from (ProcessStep(role, time, one.line) for one in declared if (time := one.arguments[place]))
            for one in self._about(kind, activity):
                _, trigger, other, time = one.arguments
                causes = [f"by {self._titled(cause)}" for cause in (trigger, other) if cause]
                if text := " ".join(filter(None, (time, *causes))):
                    yield ProcessStep(role, text, one.line)
        for one in self._about("wasAssociatedWith", activity):
            _, agent, plan = one.arguments
            yield from [ProcessStep("agent", self._agent(agent, one), one.line)] if agent else []
            yield from [ProcessStep("plan", self._titled(plan), one.line)] if plan else []

    def of_entity(self, entity: str, activity: str | None) -> Iterator[ProcessStep]:
        for one in self._about("wasGeneratedBy", entity):
            if one.arguments[1] in (None, activity) and (time := one.arguments[2]):
                yield ProcessStep("time", f"generated at {time}", one.line)
        for one in self._about("wasInvalidatedBy", entity):
            if time := one.arguments[2]:
                yield ProcessStep("time", f"invalidated at {time}", one.line)
        for one in self._about("wasAttributedTo", entity):
            if agent := one.arguments[1]:
                yield ProcessStep("agent", f"attributed to {self._agent(agent, one)}", one.line)

    def _agent(self, agent: str, relation: Statement) -> str:
        roles = [self._titled(role) if isinstance(role, str) else text_of(role) for role in relation.values(ROLE)]
        delegations = self._about("actedOnBehalfOf", agent)[:5]
        principals = dict.fromkeys(self._titled(other) for one in delegations if (other := one.arguments[1]))
        return ", ".join((self._titled(agent), *(f"as {one}" for one in roles), *(f"for {one}" for one in principals)))
