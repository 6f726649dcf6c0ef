"""Data Hub's XML: classic records, coarse and fine, the newer format, and the audit documents of mastering."""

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
    statement,
    text_of,
)
from provgraph.readers.marklogic.terms import DHF, ML, PREFIXES, iri
from provgraph.readers.prov.names import Scope
from provgraph.readers.prov.provxml import XmlReader
from provgraph.readers.prov.safe_xml import Element, inner_xml, line_of

_VENDOR = "http://marklogic.com/"
_AUDITING = _VENDOR + "smart-mastering/"
_RAW = "\0"  # before an id whose meaning depends on where it stands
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
    prefixes = ((prefix, _closed(namespace)) for prefix, namespace in document.prefixes)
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


def _closed(namespace: str) -> str:
    """Data Hub's own triples put a # after a namespace that ends in a letter."""
    return namespace + "#" if namespace.startswith(_VENDOR) and namespace[-1].isalnum() else namespace


class _Reader(XmlReader):
    repeatable = ("hadMember", "wasDerivedFrom", "used", "wasInfluencedBy")

    def __init__(self, scope: Scope) -> None:
        super().__init__(scope)
        self.audited: dict[str, list[str]] = {"new-uri": [], "previous-uri": []}

    def name(self, text: str, element: Element) -> str:
        prefix, colon, local = text.strip().partition(":")
        if colon and prefix in element.nsmap and element.nsmap[prefix].startswith(_VENDOR):
            return _closed(element.nsmap[prefix]) + local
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
        return _closed(namespace) + local if namespace.startswith(_VENDOR) else super().attribute_name(tag)

    def attribute(self, element: Element) -> Attribute:
        self._note(element)
        text = (element.text or "").strip()
        if element.tag == f"{{{PROV}}}type" and text.partition(":")[0] not in {*element.nsmap} - {text}:
            return TYPE, Literal(inner_xml(element) if len(element) else text)  # a property's name, typed as a QName
        name, value = super().attribute(element)
        return name, Literal(value[1:]) if isinstance(value, str) and value.startswith(_RAW) else value

    def foreign(self, element: Element) -> Statement:
        self._note(element)
        return super().foreign(element)

    def _note(self, element: Element) -> None:
        if (local := element.tag.rpartition("}")[2]) in self.audited and element.text:
            self.audited[local].append(element.text.strip())


class _Repair:
    """Gives each id an IRI by what it stands for, and puts a step's run where a record put its entity."""

    def __init__(self, said: tuple[Statement, ...], audited: dict[str, list[str]]) -> None:
        self._said = said
        self._declared = {one.id: one for one in said if one.id}
        self._about: defaultdict[tuple[str, str | None], list[Statement]] = defaultdict(list)
        for one in said:
            self._about[one.kind, one.arguments[0] if KINDS[one.kind].required else one.id].append(one)
        self._records = {name for kind, name in self._about if kind in ("entity", "wasGeneratedBy", "wasDerivedFrom")}
        self._jobs = tuple({job for one in said if one.kind == "wasGeneratedBy" and (job := one.arguments[1])})
        self._new, self._previous = audited["new-uri"], audited["previous-uri"]
        self._added: dict[tuple[object, ...], Statement] = {}

    def statements(self) -> tuple[Statement, ...]:
        repaired = [fixed for one in self._said for fixed in self._repaired(one)]
        if not any(one.kind == "wasDerivedFrom" for one in self._said):
            made = [one for one in repaired if one.kind == "entity" and one.text(LOCATION) in self._new]
            repaired += (
                statement("wasDerivedFrom", one.id, self._document(uri, one.line), line=one.line)
                for one in made
                for uri in self._previous
                if one.id != iri("document", uri)
            )
        declared = {(one.kind, one.id) for one in repaired if one.id}
        return (*repaired, *(one for one in self._added.values() if (one.kind, one.id) not in declared))

    def _repaired(self, one: Statement) -> Iterator[Statement]:
        names = KINDS[one.kind].arguments
        arguments = [self._named(raw, slot, one) for slot, raw in zip(names, one.arguments, strict=True)]
        subject, attributes = one.arguments[0] if names else None, one.attributes
        if one.kind == "wasAssociatedWith" and subject in self._records:
            arguments[0] = self._run(subject, one.line)
            place = self._about[one.kind, subject].index(one)
            if (agent := one.arguments[1]) and agent.startswith(_RAW) and not _TAGGED.match(agent[1:]):
                role = _ASSOCIATES[place] if place < len(_ASSOCIATES) else "agent"
                arguments[1] = self._element("agent", role, agent[1:], one.line)
                attributes += ((ROLE, Literal(role)),)
        elif one.kind == "wasGeneratedBy" and self._about.get(("wasAssociatedWith", subject)):
            arguments[1] = self._run(subject, one.line)
        elif one.kind == "wasDerivedFrom":
            record = self._declared.get(subject or "")
            if record and self._step_type(record) == "ingestion" and one.arguments[1] == _RAW + record.text(LOCATION):
                return  # it stands for the input file, whose name is lost
            if arguments[2] is None and self._about.get(("wasAssociatedWith", subject)):
                arguments[2] = self._run(subject, one.line)
        elif one.kind == "entity" and one.id and one.id.startswith(_RAW):
            attributes += self._placed(one)
        elif one.id and one.id.startswith(_RAW) and not one.values(LABEL):
            attributes += ((LABEL, Literal(_TAGGED.sub(r"\2", one.id[1:]))),)
        identifier = self._named(one.id, one.kind, one)
        yield one._replace(id=identifier, arguments=tuple(arguments), attributes=attributes)

    def _placed(self, record: Statement) -> tuple[Attribute, ...]:
        """Its id as Data Hub wrote it, and its document's URI as the location."""
        found: tuple[Attribute, ...] = ((ML + "id", Literal(str(record.id)[1:])),)
        uri = record.text(ML + "documentURI") or self._audited_uri(str(record.id))
        return (*found, (LOCATION, Literal(uri))) if uri and not record.values(LOCATION) else found

    def _audited_uri(self, raw: str) -> str:
        declared = self._declared.get(raw)
        if not raw[1:].startswith(_AUDITING) or (declared and PROV + "Collection" not in declared.values(TYPE)):
            return ""
        label = declared.text(LABEL) if declared else ""
        listed = sorted((uri for uri in self._new + self._previous if raw.endswith(uri) or uri == label), key=len)
        return listed[-1] if listed else label if raw.endswith(label) or label.startswith("/") else ""

    def _named(self, raw: str | None, slot: str, one: Statement) -> str | None:
        if raw is None or slot in TIMES or not raw.startswith(_RAW):
            return raw
        text = raw[1:]
        if tagged := _TAGGED.match(text):
            kind = "activity" if tagged.group(1) == "job" else "agent"
            known = slot in (*_AGENTS, *_ACTIVITIES, "influencer")
            return self._element(kind, tagged[1], tagged[2], one.line) if known else iri(*tagged.groups())
        if text.startswith(_AUDITING):
            uri = self._audited_uri(raw) if slot not in (*_AGENTS, *_ACTIVITIES) else ""
            made = uri in self._new or any(
                self._about.get((kind, raw)) for kind in ("wasGeneratedBy", "wasDerivedFrom")
            )
            if uri and not made:
                return self._document(uri, one.line)
            # Each audit of a document is a version of its own.
            times = [str(event.arguments[2]) for event in self._about.get(("wasGeneratedBy", raw), ())]
            return iri("record", text, *times[:1]) if uri else iri("audit", text.removeprefix(_AUDITING))
        if slot in _AGENTS or slot == "influencer":
            kind = "step" if slot == "influencer" else "agent" if one.kind == "wasAssociatedWith" else "user"
            named = one.kind == "wasAssociatedWith" and one.arguments[0] in self._records
            return iri(kind, text) if named else self._element("agent", kind, text, one.line)
        if slot in _ACTIVITIES and raw not in self._records:
            return self._element("activity", "job", text, one.line)
        is_record = raw in self._records or raw.startswith(self._jobs) or _NEWER_ID.match(text)
        if slot == "usedEntity" and not is_record and not self._is_fine(one.arguments[0]):
            return self._document(text, one.line, self._declared.get(one.arguments[0] or ""))
        return iri("record", text)

    def _is_fine(self, raw: str | None) -> bool:
        record = self._declared.get(raw or "")
        return record is not None and any(text_of(one).startswith(DHF + "Altered") for one in record.values(TYPE))

    def _document(self, uri: str, line: int, reader: Statement | None = None) -> str:
        name = iri("document", uri)
        if not (reader and self._step_type(reader) == "ingestion" and reader.text(LOCATION) == uri):
            self._add(Statement("entity", name, (), ((LOCATION, Literal(uri)),), (), line))
        return name

    def _element(self, element: str, kind: str, name: str, line: int) -> str:
        attributes = ((LABEL, Literal(name)), (TYPE, ML + kind.title()))
        self._add(statement(element, attributes=attributes, line=line)._replace(id=iri(kind, name)))
        return iri(kind, name)

    def _add(self, one: Statement) -> None:
        self._added.setdefault(one[:3], one)

    def _step_type(self, record: Statement) -> str:
        types = (_STEP_TYPE.fullmatch(text_of(one)) for one in record.values(TYPE))
        return next((match.group(1).lower() for match in types if match and match.group(1) != "Altered"), "")

    def _run(self, record: str | None, line: int) -> str:
        """The activity that a classic record leaves out. A job document names the same one."""

        def objects(kind: str) -> list[str]:
            found = (one.arguments[1] for one in self._about.get((kind, record), ()))
            return [_TAGGED.sub(r"\2", name.removeprefix(_RAW)) for name in found if name]

        declared = self._declared.get(record or "")
        step_type = self._step_type(declared) if declared else ""
        own = [declared.text(ML + "stepName")] if declared else []
        step = next(filter(None, (*own, *objects("wasInfluencedBy"), *objects("wasAssociatedWith")[1:])), step_type)
        job = next(iter(objects("wasGeneratedBy")), None)
        name = iri("run", job or str(record), step)
        attributes: list[Attribute] = [(LABEL, Literal(step)), (TYPE, ML + "StepRun")]
        attributes += [(ML + "stepType", Literal(step_type))] if step_type else []
        self._add(Statement("activity", name, (None, None), tuple(attributes), (), line))
        if job:
            self._add(statement("wasStartedBy", name, None, self._element("activity", "job", job, line), line=line))
        return name
