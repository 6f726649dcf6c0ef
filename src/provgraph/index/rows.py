"""The index graph: the details of the current graph, packed as JSON.

Joining details to each edge costs several times what finding the edge does, so they are kept by dataset.
"""

import json
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, NotRequired, TypedDict

from provgraph.lineage.templates import pairs
from provgraph.model.lineage import Companions, Definition, Settings
from provgraph.model.names import Name
from provgraph.records.definitions import definition_from
from provgraph.records.provo import term
from provgraph.records.terms import CURRENT_GRAPH, INDEX, INDEX_GRAPH
from provgraph.storage.oxigraph import Graphs

# How far a mention is trusted for a dataset's type and spelling, the best first.
PARSED, CONNECTED, SYMLINKED, MANUAL = range(4)

MARKS: tuple[Literal["tags", "owners"], ...] = ("tags", "owners")  # what mentions and cards list by IRI

_TYPED_IN = ("link", "term")  # readers
_MANY = 500  # subjects, from which it is worth asking whether they are most of those that there are
_SEEK = 3  # entries that Oxigraph reads in a row, in the time that it takes to find one


class Origin(TypedDict):
    """How a dataset was written, before mappings and symlinks renamed it."""

    namespace: str
    key: list[str]
    parts: list[str]
    shown_in: str  # its namespace under the mappings alone
    spellings: list[list[str]]
    iris: dict[str, str]  # its own and its columns', from the written to the current


class Mention(TypedDict):
    """A dataset as one job names it. A job that names it in two ways has two."""

    job: str
    claim: str  # nothing, for a file's revision
    rank: int
    namespace: str
    key: list[str]
    parts: list[str]
    path: str | None  # the name of a result where its short one is taken
    type: str
    aliases: list[str]
    columns: dict[str, str]
    keys: dict[str, str]  # of the columns whose key is not their name in lower case
    descriptions: dict[str, str]  # by IRI
    references: list[tuple[str, int]]
    referrers: NotRequired[list[str]]  # for each reference, its statement's name if that writes nothing
    tags: NotRequired[dict[str, list[str]]]  # by IRI
    owners: NotRequired[dict[str, list[str]]]
    origin: NotRequired[Origin]
    hidden: NotRequired[bool]


class Cover(NamedTuple):
    """The columns, at both ends, that one statement's opaque edge does not stand for."""

    certain: list[str]
    assumed: list[str]
    read: list[str] | None  # if this is known, all other columns of the source are covered too
    read_assumed: bool
    placed: list[str]  # source columns that are only assumed to land where they do
    named: list[str]  # target columns that the same assumption explains without an edge, such as constants


class PackedEdge(NamedTuple):
    """An edge of one job. Read back from JSON it is a plain list."""

    source: str
    target: str
    kind: str
    opaque: bool
    basis: str
    by_model: bool
    line: int
    places: list[int]  # in the texts of its writing
    effect: str
    assumed: bool
    source_field: str
    target_field: str
    covers: list[Cover] | None  # of an opaque edge, for the statements that give it


class Writing(TypedDict):
    """One job's edges into one dataset."""

    job: str
    claim: str
    job_name: str
    texts: list[str]
    edges: list[PackedEdge]
    run_state: NotRequired[str]
    job_namespace: NotRequired[str]


@dataclass(frozen=True, slots=True)
class JobState:
    """A job's current revision, without its processes."""

    name: str
    revision: str
    number: int
    time: str
    content: str
    reader: str
    edition: str
    settings: Settings
    status: str
    dialect: str | None
    fingerprint: str
    edges: int
    definitions: list[Definition]
    consulted: list[Name]
    datasets: list[str]  # these three are IRIs of the current graph
    reads: list[str]
    writes: list[str]
    companions: Companions = ()
    task: str | None = None


def typed_in(graphs: Graphs, jobs: Iterable[tuple[str, str]]) -> set[str]:
    """Return the links and terms among jobs, given by IRI and name. They have revisions like files, but no lines."""
    suspects = {job for job, name in jobs if name.startswith(("link:", "term:"))}  # a file may be named so too
    return {job for job, packed in entries(graphs, "state", suspects) if json.loads(packed)["reader"] in _TYPED_IN}


def search_key(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold())


def current_quad(subject: str, predicate: str, value: str) -> str:
    return f"<{subject}> <{predicate}> {value} <{CURRENT_GRAPH}> .\n"


def index_quad(subject: str, kind: str, text: str) -> str:
    """Always a literal. A job's IRI is an `Iri` in a fresh record, and plain text in one read back from the log."""
    return f"<{subject}> <{INDEX}{kind}> {term(str(text))} <{INDEX_GRAPH}> .\n"


def pack(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), check_circular=False)


def state_from(packed: str) -> JobState:
    fields = json.loads(packed)
    fields["settings"] = Settings.from_mapping(fields["settings"])
    fields["consulted"] = [_name(name) for name in fields["consulted"]]
    fields["definitions"] = list(map(definition_from, fields["definitions"]))
    fields["companions"] = tuple((pattern, tuple(map(tuple, files))) for pattern, files in fields["companions"])
    return JobState(**fields)


def _name(packed: list[Any]) -> Name:
    return Name(packed[0], tuple(packed[1]))


def entries(graphs: Graphs, kind: str, subjects: Iterable[str] | None = None) -> list[tuple[str, str]]:
    """Each subject with its packed `card`, `mention`, `state` or the like: for some subjects, or for all."""
    if subjects is None:
        return pairs(graphs, f"index/{kind}")
    wanted = dict.fromkeys(subjects)
    if len(wanted) >= _MANY and not _has_more(graphs, kind, _SEEK * len(wanted)):
        return [pair for pair in entries(graphs, kind) if pair[0] in wanted]
    return pairs(graphs, f"index/{kind}", "subject", wanted)


def _has_more(graphs: Graphs, kind: str, count: int) -> bool:
    """Entries that are skipped are not decoded, so this costs little."""
    pattern = f"GRAPH <{INDEX_GRAPH}> {{ ?subject <{INDEX}{kind}> ?packed }}"
    return bool(graphs.select(f"SELECT ?subject WHERE {{ {pattern} }} OFFSET {count} LIMIT 1"))


def job_states(graphs: Graphs, jobs: Iterable[str] | None = None) -> dict[str, JobState]:
    return {job: state_from(packed) for job, packed in entries(graphs, "state", jobs)}


def failures(graphs: Graphs) -> dict[str, JobState]:
    """The jobs whose latest attempt could not be read at all, each with that attempt."""
    return {job: state_from(packed) for job, packed in entries(graphs, "failure")}


def writings(graphs: Graphs, datasets: Iterable[str] | None = None) -> list[Writing]:
    return [json.loads(packed) for _, packed in entries(graphs, "writing", datasets)]


def mentions(graphs: Graphs, datasets: Iterable[str] | None = None) -> list[tuple[str, Mention]]:
    """Each with its dataset. Those of dropped datasets are left out."""
    found = ((iri, json.loads(packed)) for iri, packed in entries(graphs, "mention", datasets))
    return [(iri, mention) for iri, mention in found if "hidden" not in mention]


def column_key(mention: Mention, iri: str) -> str:
    return mention["keys"].get(iri, mention["columns"][iri].lower())


def precedence(mention: Mention) -> tuple[Any, ...]:
    """A definition wins, then the fullest spelling. The order of arrival plays no part."""
    rank, untyped, origin = mention["rank"], mention["type"] == "dataset", mention.get("origin")
    written = (origin["namespace"], origin["key"]) if origin else ("", [])
    spelling = (-len(mention["parts"]), mention["parts"])
    return (rank if rank >= SYMLINKED else 0, untyped, rank, *spelling, mention["job"], mention["claim"], written)
