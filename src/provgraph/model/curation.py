"""What people add to the graph, as questions return it. The attributes are the fields of the JSON."""

from dataclasses import dataclass, field

from provgraph.model.results import Object


@dataclass(frozen=True, slots=True)
class ManualLink:
    id: str  # the job that holds it; links that were made together share one
    source_namespace: str
    source_dataset: str
    source_column: str | None
    target_namespace: str
    target_dataset: str
    target_column: str | None
    kind: str
    reason: str
    owner: str
    evidence: str
    time: str
    withdrawn: str | None  # when
    withdrawal_reason: str | None


@dataclass(frozen=True, slots=True)
class ColumnPair:
    source: str
    target: str
    how: str  # name; spelling, if they differ in more than case; or override


@dataclass(frozen=True, slots=True)
class ColumnMatch:
    """Two datasets, linked by the names of their columns."""

    id: str | None  # none in a preview
    source: str
    target: str
    pairs: list[ColumnPair]
    unmatched_source: list[str]
    unmatched_target: list[str]


@dataclass(frozen=True, slots=True)
class Term:
    name: str
    definition: str = ""
    broader: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Meaning:
    name: str | None  # a term's; none for a description that came with the column
    definition: str
    inferred_from: str | None  # the documented column, if it is another
    path: list[str]  # from that column to this one


@dataclass(frozen=True, slots=True)
class Tagged(Object):
    tag: str
    inherited_from: str | None  # the object that was given the tag, if it is another
    dataset_level: bool  # reached only across a job whose columns are not known, so it may not hold
    assumed: bool = False  # reached only over an assumed edge


@dataclass(frozen=True, slots=True)
class Description:
    origin: str
    namespace: str
    meanings: list[Meaning]
    tags: list[Tagged]
    owners: list[str] = field(default_factory=list)
