"""PROV statements: the one form from which both PROV-XML and PROV-O are written."""

from typing import NamedTuple

from provgraph.records.terms import PROV, Iri, mint

TYPE = PROV + "type"
LABEL = PROV + "label"
VALUE = PROV + "value"
TIMES = frozenset({"time", "startTime", "endTime"})


class Typed(NamedTuple):
    text: str
    datatype: str  # its local name in XML Schema


Value = Iri | str | int | Typed
Attributes = list[tuple[str, Value]]


class Statement(NamedTuple):
    kind: str  # a key of KINDS
    id: str  # empty for the relations that cannot have one
    arguments: tuple[str | None, ...]  # IRIs and times, in the order of its kind; trailing ones may be left out
    attributes: Attributes  # in the order of the schema: label, location, role, type, value, then others


class Kind(NamedTuple):
    rdf_class: str
    arguments: tuple[str, ...] = ()  # their PROV-XML elements
    properties: tuple[str, ...] = ()  # their PROV-O properties; a relation's first is the one that leads to it
    relation: bool = True


KINDS = {
    "entity": Kind("Entity", relation=False),
    "agent": Kind("Agent", relation=False),
    "activity": Kind("Activity", ("startTime", "endTime"), ("startedAtTime", "endedAtTime"), relation=False),
    "used": Kind("Usage", ("activity", "entity", "time"), ("qualifiedUsage", "entity", "atTime")),
    "wasGeneratedBy": Kind("Generation", ("entity", "activity", "time"), ("qualifiedGeneration", "activity", "atTime")),
    "wasInvalidatedBy": Kind(
        "Invalidation", ("entity", "activity", "time"), ("qualifiedInvalidation", "activity", "atTime")
    ),
    "specializationOf": Kind("", ("specificEntity", "generalEntity")),
    "wasInformedBy": Kind("Communication", ("informed", "informant"), ("qualifiedCommunication", "activity")),
    "wasAssociatedWith": Kind(
        "Association", ("activity", "agent", "plan"), ("qualifiedAssociation", "agent", "hadPlan")
    ),
    "wasInfluencedBy": Kind("Influence", ("influencee", "influencer"), ("qualifiedInfluence", "influencer")),
    "wasDerivedFrom": Kind(
        "Derivation", ("generatedEntity", "usedEntity", "activity"), ("qualifiedDerivation", "entity", "hadActivity")
    ),
}


def relation(kind: str, *arguments: str) -> Statement:
    return Statement(kind, mint("q", kind, arguments), arguments, [])
