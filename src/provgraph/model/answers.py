"""What questions return. The attributes are the fields of the JSON."""

from dataclasses import dataclass, field


def _full_name(dataset: str, column: str | None) -> str:
    return dataset if column is None else f"{dataset}.{column}"


@dataclass(frozen=True, slots=True)
class Object:
    """A dataset or a column."""

    id: str
    namespace: str
    dataset: str
    column: str | None
    type: str  # column or dataset

    @property
    def name(self) -> str:
        return _full_name(self.dataset, self.column)


@dataclass(frozen=True, slots=True)
class Node(Object):
    """An object in a trace."""

    depth: int
    via: str  # data, if data edges alone reach it; else control
    dataset_level: bool  # reached only across a job whose columns are not known


@dataclass(frozen=True, slots=True)
class Edge:
    source_namespace: str
    source_dataset: str
    source_column: str | None
    target_namespace: str
    target_dataset: str
    target_column: str | None
    kind: str
    job: str
    basis: str
    expression: str | None
    file: str | None
    line: int | None
    opaque: bool  # between datasets, and standing for column edges that are not known
    model_derived: bool  # read from what a language model made of the file
    source_id: str
    target_id: str


@dataclass(frozen=True, slots=True)
class Reference:
    """A column that a statement names and then discards. Dropping the column still breaks the statement."""

    namespace: str
    dataset: str
    column: str
    job: str
    file: str
    line: int


@dataclass(frozen=True, slots=True)
class Stop:
    """Where a trace ends although there is more."""

    id: str
    reason: str  # depth; or column-control or row-control, if it has only such edges left


@dataclass(frozen=True, slots=True)
class TraceData:
    origin: str
    direction: str  # upstream or downstream
    control: str
    control_kind: str | None
    truncated: bool
    nodes: list[Node]  # the origin first
    edges: list[Edge]
    references: list[Reference]
    stops: list[Stop]
    # From a column to its dataset, or back: how one leads to the other without an edge.
    _hops: list[tuple[str, str]] = field(repr=False)


@dataclass(frozen=True, slots=True)
class Step:
    """An expression or a condition of a process."""

    role: str
    decides: str  # value: what the column holds; rows: which rows its dataset has
    expression: str
    name: str | None
    scope: str | None
    line: int
    columns: list[str]  # the lasting columns that it reads directly


@dataclass(frozen=True, slots=True)
class Process:
    """A statement that writes an object."""

    job: str
    file: str
    line: int
    operation: str
    basis: str
    steps: list[Step]


@dataclass(frozen=True, slots=True)
class Explanation:
    origin: str
    processes: list[Process]


@dataclass(frozen=True, slots=True)
class Job:
    name: str
    type: str
    status: str
    revisions: int
    updated: str
    dialect: str | None
    edges: int
    id: str


@dataclass(frozen=True, slots=True)
class Record:
    """One stored event."""

    sequence: int
    type: str
    job: str
    time: str
    id: str
    digest: str  # SHA-256 of the XML
    chain: str  # SHA-256 of the previous chain and this digest, as hex text
    xml: str = field(repr=False)
