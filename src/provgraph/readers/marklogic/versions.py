"""Chains Data Hub's records, which name a source only by its URI, and names each version of a document."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC

from provgraph.model.names import Column
from provgraph.model.prov import LOCATION, TYPE, Literal, Statement, date_time, instant, parties, statement, text_of
from provgraph.readers.marklogic.terms import DHF, ML, id_of, iri
from provgraph.readers.prov.lineage.entities import Entities
from provgraph.readers.prov.lineage.flows import GUESS

_GUESSED = ((GUESS, Literal("a guess: the latest earlier record at that URI")),)


def chained(statements: Sequence[Statement], entities: Entities) -> list[Statement]:
    """The statements to trace, with a record in place of each URI that has an earlier one."""
    if not any(one.id and one.id.startswith(ML) for one in statements):
        return list(statements)
    return _Versions(statements, entities).statements()


def _role(record: Statement) -> str:
    """Only a document that a step wrote is a version. Fine records also describe properties, and what was read."""
    types = {text_of(one) for one in record.values(TYPE)}
    if DHF + "AlteredEntityProperty" in types:
        return "written property"
    if any(one.endswith("#EntityProperty") for one in types):
        return "read property"
    own = {one.removeprefix(DHF) for one in types if one.startswith(DHF)} - {"Entity"}
    read = own and all(one.endswith("Entity") and not one.endswith(("StepEntity", "AlteredEntity")) for one in own)
    return "read document" if read else "version"


class _Versions:
    def __init__(self, statements: Sequence[Statement], entities: Entities) -> None:
        self._said = statements
        self._entities = entities
        self._records = {
            one.id: one for one in statements if one.kind == "entity" and one.id and id_of(one.id, "record")
        }
        self._times = {
            one.arguments[0]: time
            for one in statements
            if one.kind == "wasGeneratedBy" and (time := one.arguments[2]) is not None
        }
        self._own: defaultdict[str, dict[str, str]] = defaultdict(dict)  # times, by URI and record
        for name, record in self._records.items():
            if record.text(LOCATION).strip() and name in self._times and _role(record) == "version":
                self._own[record.text(LOCATION).strip()][name] = self._times[name]
        self._known: dict[str, list[tuple[str, str]]] = {}

    def statements(self) -> list[Statement]:
        found = []
        for uri, own in self._own.items():
            self._entities.tell(iri("document", uri), [Column(name, time) for name, time in own.items()])
            self._at(uri)
        for name, record in self._records.items():
            uri, role = record.text(LOCATION).strip(), _role(record)
            self._describe(name, record, uri, role)
            if uri and role.startswith("read"):
                read = statement("wasDerivedFrom", name, iri("document", uri), line=record.line)
                found.append(self._linked(read))
        for name in (name for one in self._said for name, _ in parties(one) if name not in self._records):
            if written := id_of(name, "record"):
                self._entities.mention(name, written)
        for one in self._said:
            holder = self._records.get(one.arguments[0] or "") if one.kind == "hadMember" else None
            unrecorded = one.kind == "entity" and id_of(one.id or "", "document")  # named only if an edge needs it
            if not unrecorded and not (holder and _role(holder) == "read document"):
                found.append(self._linked(one) if one.kind in ("wasDerivedFrom", "used") else one)
        # A job "uses" its steps and entity types, and what one step read is no source of what another wrote.
        return [one for one in found if not (one.kind == "used" and id_of(one.arguments[0] or "", "job"))]

    def _at(self, uri: str) -> list[tuple[str, str]]:
        """The records of a document in every file, with their times, oldest first. The last has the plain name."""
        if uri not in self._known:
            told = {one.key: one.name for one in self._entities.ask(iri("document", uri)) if date_time(one.name)}
            times = told | self._own.get(uri, {})
            self._known[uri] = versions = sorted(times.items(), key=lambda item: (instant(item[1]), item[0]))
            self._entities.call(iri("document", uri), f"{uri}@unrecorded" if versions else uri)
            for name, time in versions:
                stamped = f"{uri}@{_utc(time)}"
                self._entities.call(name, uri if name == versions[-1][0] else stamped, stamped)
        return self._known[uri]

    def _describe(self, name: str, record: Statement, uri: str, role: str) -> None:
        written = str(id_of(name, "record"))
        bare = next((one.text for one in record.values(TYPE) if isinstance(one, Literal)), "")
        own = record.text(ML + "destination") or bare
        if role == "written property":
            self._entities.call(name, f"{own}@{written[-8:]}", own)
        elif role == "read property" and uri:
            self._entities.call(name, f"{uri}#{bare}")
        elif role == "read document" and uri:
            self._entities.call(name, f"{uri}@read")
        elif name not in self._own.get(uri, ()):
            self._entities.call(name, uri or record.text(ML + "file") or record.text(ML + "dataSourceName") or written)
        database = record.text(ML + "database")
        self._entities.call(name, None, written, *([f"{database}:{uri}"] if database and uri else []))

    def _linked(self, one: Statement) -> Statement:
        subject, source, *rest = one.arguments
        uri = id_of(source or "", "document")
        if uri is None:
            return one
        if one.kind == "used":
            made = [event for event in self._said if event.kind == "wasGeneratedBy" and event.arguments[1] == subject]
            time = rest[0] or next(filter(None, (event.arguments[2] for event in made)), None)
        else:
            time = self._times.get(subject)
        earlier = [name for name, own in self._at(uri) if time and instant(own) < instant(time)]
        if not earlier:
            return one
        return one._replace(arguments=(subject, earlier[-1], *rest), attributes=one.attributes + _GUESSED)


def _utc(time: str) -> str:
    try:
        return instant(time).astimezone(UTC).isoformat().replace("+00:00", "Z")
    except OverflowError:
        return time
