"""Reads Data Hub's XML: classic records, coarse and fine, the newer format, and mastering's audit documents.

In a classic record, the added run of the step generates the record and takes its associations, and the job starts that
run. Ingestion's derivation from itself is dropped. In the newer format, what a job `used` gives no edge.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from provgraph.model.errors import InputError
from provgraph.model.prov import (
    KINDS,
    LABEL,
    LOCATION,
    PROV,
    ROLE,
    TIMES,
    TYPE,
    Attribute,
    Document,
    Literal,
    Statement,
    make_relation,
    text_of,
)
from provgraph.readers.files.safe_xml import Element, inner_xml, line_of
from provgraph.readers.marklogic.terms import DHF, ML, PREFIXES, iri
from provgraph.readers.prov.names import Scope
from provgraph.readers.prov.provxml import XmlReader

_VENDOR = "http://marklogic.com/"
_AUDITING = _VENDOR + "smart-mastering/"
_RAW = "\0"  # marks an id whose meaning depends on where it is used
_TAGGED = re.compile(r"(job|step|user):(.+)", re.DOTALL)
_NEWER_ID = re.compile(r"external:|[^/:]+:.*#\d{4}-\d\d-\d\dT")
_STEP_TYPE = re.compile(rf"{DHF}(\w+?)(?:Step|StepEntity|AlteredEntity|Entity)")
_ASSOCIATES = ("flow", "step", "definition")  # in the order that a record lists them
_AGENTS, _ACTIVITIES = ("agent", "delegate", "responsible"), ("activity", "informed", "informant", "starter", "ender")


def is_marklogic(root: Element) -> bool:
    ids = (child.get(f"{{{PROV}}}id") or child.findtext(f"{{{PROV}}}id") or "" for child in islice(root, 10))
    return any(name.strip().startswith(_VENDOR) for name in (*root.nsmap.values(), *ids))


def read_record(root: Element, scope: Scope) -> Document:
    reader = _Reader(scope)
    document = reader.document(root)
    prefixes = ((prefix, _with_hash(namespace)) for prefix, namespace in document.prefixes)
    return replace(
        document,
        statements=_Repair(document.statements, reader.audited).statements(),
        bundles=tuple(
            bundle._replace(
                id=iri("bundle", bundle.id[1:]) if bundle.id.startswith(_RAW) else bundle.id,
                statements=_Repair(bundle.statements, reader.audited).statements(),
            )
            for bundle in document.bundles
        ),
        prefixes=(*PREFIXES, *prefixes),
    )


def _with_hash(namespace: str) -> str:
    """Add a # to a MarkLogic namespace that ends in a letter or a digit, as Data Hub's own triples do."""
    return namespace + "#" if namespace.startswith(_VENDOR) and namespace[-1].isalnum() else namespace


class _Reader(XmlReader):
    """Reads Data Hub's dialect of PROV-XML, in which an id is opaque text and not a QName."""

    repeatable = ("hadMember", "wasDerivedFrom", "used", "wasInfluencedBy")

    def __init__(self, scope: Scope) -> None:
        super().__init__(scope)
        self.audited: dict[str, list[str]] = {"new-uri": [], "previous-uri": []}

    def name(self, text: str, element: Element) -> str:
        prefix, colon, local = text.strip().partition(":")
        if colon and prefix in element.nsmap and element.nsmap[prefix].startswith(_VENDOR):
            return _with_hash(element.nsmap[prefix]) + local
        return super().name(text, element)

    def identifier(self, text: str, element: Element) -> str:
        prefix, colon, _ = (text := text.strip()).partition(":")
        if not text:
            raise InputError("a name is empty.", line_of(element))
        return (
            self.name(text, element) if colon and prefix in element.nsmap and not _TAGGED.match(text) else _RAW + text
        )

    def attribute_name(self, tag: str) -> str:
        namespace, _, local = tag.lstrip("{").rpartition("}")
        if not namespace:
            return LOCATION if local == "location" else ML + local
        return _with_hash(namespace) + local if namespace.startswith(_VENDOR) else super().attribute_name(tag)

    def attribute(self, element: Element) -> Attribute:
        self._collect_audited_uri(element)
        text = (element.text or "").strip()
        if element.tag == f"{{{PROV}}}type" and text.partition(":")[0] not in {*element.nsmap} - {text}:
            return TYPE, Literal(inner_xml(element) if len(element) else text)  # a property's name, typed as a QName
        name, value = super().attribute(element)
        return name, Literal(value[1:]) if isinstance(value, str) and value.startswith(_RAW) else value

    def foreign(self, element: Element) -> Statement:
        self._collect_audited_uri(element)
        return super().foreign(element)

    def _collect_audited_uri(self, element: Element) -> None:
        if (local := element.tag.rpartition("}")[2]) in self.audited and element.text:
            self.audited[local].append(element.text.strip())


class _Repair:
    """Gives each id an IRI by what it names, and adds the step's run that a record confuses with its entity."""

    def __init__(self, statements: tuple[Statement, ...], audited: dict[str, list[str]]) -> None:
        self._statements = statements
        self._declared = {statement.id: statement for statement in statements if statement.id}
        self._about: defaultdict[tuple[str, str | None], list[Statement]] = defaultdict(list)
        for statement in statements:
            self._about[
                statement.kind, statement.arguments[0] if KINDS[statement.kind].required else statement.id
            ].append(statement)
        self._records = {name for kind, name in self._about if kind in ("entity", "wasGeneratedBy", "wasDerivedFrom")}
        self._jobs = tuple(
            {job for statement in statements if statement.kind == "wasGeneratedBy" and (job := statement.arguments[1])}
        )
        self._new, self._previous = audited["new-uri"], audited["previous-uri"]
        self._added: dict[tuple[object, ...], Statement] = {}

    def statements(self) -> tuple[Statement, ...]:
        repaired = [fixed for statement in self._statements for fixed in self._repaired(statement)]
        if not any(statement.kind == "wasDerivedFrom" for statement in self._statements):
            made = [
                statement
                for statement in repaired
                if statement.kind == "entity" and statement.text(LOCATION) in self._new
            ]
            repaired += (
                make_relation("wasDerivedFrom", statement.id, self._document(uri, statement.line), line=statement.line)
                for statement in made
                for uri in self._previous
                if statement.id != iri("document", uri)
            )
        declared = {(statement.kind, statement.id) for statement in repaired if statement.id}
        return (
            *repaired,
            *(statement for statement in self._added.values() if (statement.kind, statement.id) not in declared),
        )

    def _repaired(self, statement: Statement) -> Iterator[Statement]:
        names = KINDS[statement.kind].arguments
        arguments = [self._iri_for(raw, slot, statement) for slot, raw in zip(names, statement.arguments, strict=True)]
        subject, attributes = statement.arguments[0] if names else None, statement.attributes
        if statement.kind == "wasAssociatedWith" and subject in self._records:
            arguments[0] = self._run(subject, statement.line)
            position = self._about[statement.kind, subject].index(statement)
            if (agent := statement.arguments[1]) and agent.startswith(_RAW) and not _TAGGED.match(agent[1:]):
                role = _ASSOCIATES[position] if position < len(_ASSOCIATES) else "agent"
                arguments[1] = self._element("agent", role, agent[1:], statement.line)
                attributes += ((ROLE, Literal(role)),)
        elif statement.kind == "wasGeneratedBy" and self._about.get(("wasAssociatedWith", subject)):
            arguments[1] = self._run(subject, statement.line)
        elif statement.kind == "wasDerivedFrom":
            record = self._declared.get(subject or "")
            if (
                record
                and self._step_type(record) == "ingestion"
                and statement.arguments[1] == _RAW + record.text(LOCATION)
            ):
                return  # the source is really the input file, whose name is lost
            if arguments[2] is None and self._about.get(("wasAssociatedWith", subject)):
                arguments[2] = self._run(subject, statement.line)
        elif statement.kind == "entity" and statement.id and statement.id.startswith(_RAW):
            attributes += self._id_and_location(statement)
        elif statement.id and statement.id.startswith(_RAW) and not statement.values(LABEL):
            attributes += ((LABEL, Literal(_TAGGED.sub(r"\2", statement.id[1:]))),)
        identifier = self._iri_for(statement.id, statement.kind, statement)
        yield statement._replace(id=identifier, arguments=tuple(arguments), attributes=attributes)

    def _id_and_location(self, record: Statement) -> tuple[Attribute, ...]:
        """Return attributes for a record's id as Data Hub wrote it, and for its document's URI as the location."""
        attributes: tuple[Attribute, ...] = ((ML + "id", Literal(str(record.id)[1:])),)
        uri = record.text(ML + "documentURI") or self._audited_uri(str(record.id))
        return (*attributes, (LOCATION, Literal(uri))) if uri and not record.values(LOCATION) else attributes

    def _audited_uri(self, raw: str) -> str:
        """Return the URI of the document that an audit's id names, or an empty string."""
        declared = self._declared.get(raw)
        if not raw[1:].startswith(_AUDITING) or (declared and PROV + "Collection" not in declared.values(TYPE)):
            return ""
        label = declared.text(LABEL) if declared else ""
        listed = sorted((uri for uri in self._new + self._previous if raw.endswith(uri) or uri == label), key=len)
        return listed[-1] if listed else label if raw.endswith(label) or label.startswith("/") else ""

    def _iri_for(self, raw: str | None, slot: str, statement: Statement) -> str | None:
        """Return the IRI for an id, which depends on the argument or kind of statement (`slot`) that it is used as."""
        if raw is None or slot in TIMES or not raw.startswith(_RAW):
            return raw
        text = raw[1:]
        if tagged := _TAGGED.match(text):
            kind = "activity" if tagged.group(1) == "job" else "agent"
            known = slot in (*_AGENTS, *_ACTIVITIES, "influencer")
            return self._element(kind, tagged[1], tagged[2], statement.line) if known else iri(*tagged.groups())
        if text.startswith(_AUDITING):
            uri = self._audited_uri(raw) if slot not in (*_AGENTS, *_ACTIVITIES) else ""
            made = uri in self._new or any(
                self._about.get((kind, raw)) for kind in ("wasGeneratedBy", "wasDerivedFrom")
            )
            if uri and not made:
                return self._document(uri, statement.line)
            # Each audit of a document is a version of its own.
            times = [str(event.arguments[2]) for event in self._about.get(("wasGeneratedBy", raw), ())]
            return iri("record", text, *times[:1]) if uri else iri("audit", text.removeprefix(_AUDITING))
        if slot in _AGENTS or slot == "influencer":
            kind = "step" if slot == "influencer" else "agent" if statement.kind == "wasAssociatedWith" else "user"
            named = statement.kind == "wasAssociatedWith" and statement.arguments[0] in self._records
            return iri(kind, text) if named else self._element("agent", kind, text, statement.line)
        if slot in _ACTIVITIES and raw not in self._records:
            return self._element("activity", "job", text, statement.line)
        is_record = raw in self._records or raw.startswith(self._jobs) or _NEWER_ID.match(text)
        if slot == "usedEntity" and not is_record and not self._is_fine(statement.arguments[0]):
            return self._document(text, statement.line, self._declared.get(statement.arguments[0] or ""))
        return iri("record", text)

    def _is_fine(self, raw: str | None) -> bool:
        record = self._declared.get(raw or "")
        return record is not None and any(text_of(value).startswith(DHF + "Altered") for value in record.values(TYPE))

    def _document(self, uri: str, line: int, reader: Statement | None = None) -> str:
        name = iri("document", uri)
        if not (reader and self._step_type(reader) == "ingestion" and reader.text(LOCATION) == uri):
            self._add(Statement("entity", name, (), ((LOCATION, Literal(uri)),), (), line))
        return name

    def _element(self, element: str, kind: str, name: str, line: int) -> str:
        attributes = ((LABEL, Literal(name)), (TYPE, ML + kind.title()))
        self._add(Statement(element, iri(kind, name), (None,) * len(KINDS[element].arguments), attributes, (), line))
        return iri(kind, name)

    def _add(self, statement: Statement) -> None:
        self._added.setdefault(statement[:3], statement)

    def _step_type(self, record: Statement) -> str:
        types = (_STEP_TYPE.fullmatch(text_of(value)) for value in record.values(TYPE))
        return next((match.group(1).lower() for match in types if match and match.group(1) != "Altered"), "")

    def _run(self, record: str | None, line: int) -> str:
        """Add the step's run, which a classic record leaves out, and return its IRI. A job document has the same."""

        def objects(kind: str) -> list[str]:
            names = (statement.arguments[1] for statement in self._about.get((kind, record), ()))
            return [_TAGGED.sub(r"\2", name.removeprefix(_RAW)) for name in names if name]

        declared = self._declared.get(record or "")
        step_type = self._step_type(declared) if declared else ""
        step_names = [declared.text(ML + "stepName")] if declared else []
        step = next(
            filter(None, (*step_names, *objects("wasInfluencedBy"), *objects("wasAssociatedWith")[1:])), step_type
        )
        job = next(iter(objects("wasGeneratedBy")), None)
        name = iri("run", job or str(record), step)
        attributes: list[Attribute] = [(LABEL, Literal(step)), (TYPE, ML + "StepRun")]
        attributes += [(ML + "stepType", Literal(step_type))] if step_type else []
        self._add(Statement("activity", name, (None, None), tuple(attributes), (), line))
        if job:
            self._add(make_relation("wasStartedBy", name, None, self._element("activity", "job", job, line), line=line))
        return name
