"""PROV-O as PROV-DM statements. A named graph is a bundle, and every triple finds a place."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

from provgraph.model.errors import InputError
from provgraph.model.prov import (
    DERIVATIONS,
    ELEMENTS,
    KINDS,
    PROV,
    RDF,
    RDF_ATTRIBUTES,
    SUBCLASSES,
    TIMES,
    TYPE,
    XSD,
    Attribute,
    Bundle,
    Document,
    Entry,
    Literal,
    Statement,
    Value,
    date_time,
    parties,
    statement,
)
from provgraph.readers.prov.names import Scope, check_count
from provgraph.readers.prov.triples import Graphs, Triple

MAX_COMBINATIONS = 10_000  # of the subjects and objects that one qualified relation has
_A = RDF + "type"
_ATTRIBUTES = {predicate: name for name, predicate in RDF_ATTRIBUTES.items()}
_QUALIFIED_KINDS = [kind for kind in KINDS if KINDS[kind].rdf_class and kind not in ELEMENTS]
_Typed = tuple[str, str | None]  # a kind, and perhaps a subclass of it
_PLAIN: dict[str, _Typed] = {
    **{PROV + kind: (kind, None) for kind in KINDS if KINDS[kind].required and kind != "hadDictionaryMember"},
    **{PROV + predicate: ("wasDerivedFrom", PROV + name) for name, predicate in DERIVATIONS.items()},
}
_QUALIFYING: dict[str, _Typed] = {
    **{PROV + KINDS[kind].properties[0]: (kind, None) for kind in _QUALIFIED_KINDS},
    **{f"{PROV}qualified{name}": ("wasDerivedFrom", PROV + name) for name in DERIVATIONS},
}
_RELATION_CLASSES = {PROV + KINDS[kind].rdf_class: kind for kind in _QUALIFIED_KINDS} | {
    PROV + name: "wasDerivedFrom" for name in DERIVATIONS
}
# The first three are PROV-O's own, and the rest are the names that it reserves for inverses.
_INVERSES = {
    PROV + inverse: PROV + name
    for inverse, name in {
        "generated": "wasGeneratedBy",
        "invalidated": "wasInvalidatedBy",
        "influenced": "wasInfluencedBy",
        "wasUsedBy": "used",
        "hadDerivation": "wasDerivedFrom",
        "hadRevision": "wasRevisionOf",
        "quotedAs": "wasQuotedFrom",
        "informed": "wasInformedBy",
        "wasPrimarySourceOf": "hadPrimarySource",
        "wasMemberOf": "hadMember",
        "generalizationOf": "specializationOf",
        "contributed": "wasAttributedTo",
        "wasAssociateFor": "wasAssociatedWith",
        "hadDelegate": "actedOnBehalfOf",
        "started": "wasStartedBy",
        "ended": "wasEndedBy",
    }.items()
}
_TIMED = {PROV + "generatedAtTime": "wasGeneratedBy", PROV + "invalidatedAtTime": "wasInvalidatedBy"}
_PARTIES = ("influencer", "entity", "activity", "agent")


def read_graphs(graphs: Graphs, scope: Scope) -> Document:
    found = {name: _Graph(triples, scope).statements() for name, triples in graphs.triples.items()}
    bundles = tuple(Bundle(name, statements) for name, statements in found.items() if name is not None)
    return Document(found[None], bundles, tuple(graphs.prefixes.items()))


def _time(value: Value) -> str | None:
    """Some producers write times as plain text. One of another type, such as a date, stays an attribute."""
    return date_time(value.text) if isinstance(value, Literal) and value.datatype in ("", XSD + "dateTime") else None


class _Graph:
    """Triples are taken out as statements use them. What is left describes elements."""

    def __init__(self, triples: list[Triple], scope: Scope) -> None:
        self._scope = scope
        self._left: defaultdict[str, dict[str, dict[Value, int]]] = defaultdict(dict)  # lines, by subject and predicate
        self._lines: dict[str, int] = {}
        self._owners: defaultdict[str, dict[_Typed, list[str]]] = defaultdict(dict)
        self._mentioned: set[Value] = set()
        self._pairs: set[Value] = set()
        for subject, predicate, value, line in triples:
            if predicate in _INVERSES and isinstance(value, str):
                subject, predicate, value = value, _INVERSES[predicate], subject
            self._lines.setdefault(subject, line)
            if predicate in _QUALIFYING and isinstance(value, str):
                self._owners[value].setdefault(_QUALIFYING[predicate], []).append(subject)
                self._lines.setdefault(value, line)
            else:
                self._left[subject].setdefault(predicate, {}).setdefault(value, line)
                self._mentioned.add(value)

    def statements(self) -> tuple[Statement, ...]:
        plain = [one for subject in self._lines for one in self._plain(subject)]
        qualified: list[Statement] = []
        for node, line in self._lines.items():
            qualified += self._qualified(node)
            check_count(len(qualified), line)
        relations = qualified + list(_unsaid(plain, qualified))
        roles = dict(party for one in reversed(relations) for party in parties(one))
        elements = [one for node in self._lines for one in self._elements(node, roles.get(node))]
        return tuple(sorted(elements + relations, key=lambda one: one.line))

    def _take(self, subject: str, predicate: str, time: bool = False) -> dict[str, int]:
        """The names or times that a property has, with their lines."""
        values = self._left[subject].get(predicate, {})
        taken = {}
        for value in list(values):
            if usable := _time(value) if time else isinstance(value, str) and value:
                taken[usable] = values.pop(value)
        return taken

    def _plain(self, subject: str) -> Iterator[Statement]:
        for predicate in list(self._left[subject]):
            if predicate in _PLAIN:
                kind, subclass = _PLAIN[predicate]
                attributes = ((TYPE, subclass),) if subclass else ()
                others = self._take(subject, predicate)
                if others and kind == "mentionOf":
                    line, bundles = self._lines[subject], self._take(subject, PROV + "asInBundle")
                    pairs = _combinations([[*others], [*bundles]], line)
                    yield from (statement(kind, subject, *pair, line=line) for pair in pairs)
                else:
                    yield from (
                        statement(kind, subject, one, attributes=attributes, line=at) for one, at in others.items()
                    )
            elif predicate in _TIMED:
                for time, line in self._take(subject, predicate, time=True).items():
                    yield statement(_TIMED[predicate], subject, None, time, line=line)
            elif predicate == PROV + "hadDictionaryMember" and (entries := self._entries(subject, predicate)):
                yield Statement("hadDictionaryMember", None, (subject,), (), entries, self._lines[subject])

    def _entries(self, subject: str, predicate: str) -> tuple[Entry, ...]:
        entries = []
        for pair in list(self._left[subject].get(predicate, ())):
            said = self._left[pair] if isinstance(pair, str) else {}
            keys, entities = (list(said.get(PROV + name, ())) for name in ("pairKey", "pairEntity"))
            if len(keys) == len(entities) == 1 and isinstance(entities[0], str):
                entries.append(Entry(keys[0], entities[0]))
                del self._left[subject][predicate][pair]
                self._pairs.add(pair)
        return tuple(entries)

    def _qualified(self, node: str) -> Iterator[Statement]:
        owners, types = self._owners.get(node, {}), self._left[node].get(_A, {})
        classes = [_RELATION_CLASSES[one] for one in types if isinstance(one, str) and one in _RELATION_CLASSES]
        kinds = [*(kind for kind, _ in owners), *classes]
        if not kinds:
            return
        kind = min(kinds, key=lambda kind: kind == "wasInfluencedBy")  # which is the least that can be said
        types.pop(PROV + KINDS[kind].rdf_class, None)
        columns: list[list[str | None]] = [[*dict.fromkeys(owner for own in owners.values() for owner in own)]]
        for name, predicate in zip(KINDS[kind].arguments[1:], KINDS[kind].properties[1:], strict=True):
            columns.append([*self._take(node, PROV + predicate, name in TIMES)])
        for predicate in _PARTIES if kind == "wasInfluencedBy" else _PARTIES[:1]:
            columns[1] = columns[1] or [*self._take(node, PROV + predicate)]
        if kind in ("wasGeneratedBy", "wasInvalidatedBy", "wasInformedBy"):  # a common slip for prov:activity
            columns[1] = columns[1] or [*self._take(node, PROV + "hadActivity")]
        entries = self._entries(node, PROV + "insertedKeyEntityPair") if kind == "derivedByInsertionFrom" else ()
        if kind == "derivedByRemovalFrom":
            entries = tuple(map(Entry, self._left[node].pop(PROV + "removedKey", ())))
        subclasses = [(TYPE, subclass) for _, subclass in owners if subclass]
        attributes = tuple(dict.fromkeys([*subclasses, *self._attributes(node)]))
        identifier = None if self._scope.is_blank(node) and node not in self._mentioned else node
        for arguments in _combinations(columns, self._lines[node]):
            yield Statement(kind, identifier, arguments, attributes, entries, self._lines[node])

    def _attributes(self, node: str) -> tuple[Attribute, ...]:
        said = self._left[node]
        found = tuple((_ATTRIBUTES.get(name, name), value) for name, values in said.items() for value in values)
        said.clear()
        return found

    def _elements(self, node: str, role: str | None) -> Iterator[Statement]:
        said, line = self._left[node], self._lines[node]
        types = said.get(_A, {})
        if said.get(PROV + "pairKey") and node in self._pairs:
            del said[PROV + "pairKey"], said[PROV + "pairEntity"]  # they are an entry of a dictionary now
            types.pop(PROV + "KeyEntityPair", None)
        if not any(said.values()):
            return
        kinds = [kind for kind in ELEMENTS if types.pop(PROV + KINDS[kind].rdf_class, None)]
        implied = (SUBCLASSES.get(one.removeprefix(PROV)) for one in types if isinstance(one, str))
        timed = "activity" if PROV + "startedAtTime" in said or PROV + "endedAtTime" in said else None
        kinds = kinds or [next(filter(None, (*implied, role, timed)), "description")]
        times: list[list[str | None]] = []
        if "activity" in kinds:
            times = [[*self._take(node, PROV + name, time=True)] for name in KINDS["activity"].properties]
        attributes = self._attributes(node)
        for kind in kinds:
            for arguments in _combinations(times, line) if kind == "activity" else [()]:
                yield Statement(kind, node, arguments, attributes, (), line)


def _combinations(columns: list[list[str | None]], line: int) -> Iterator[tuple[str | None, ...]]:
    """A property with several values makes several statements: each pair of the first two, and each of the rest."""
    filled = [column or [None] for column in columns]
    if len(filled[0]) * len(filled[1]) > MAX_COMBINATIONS:
        raise InputError(f"one relation joins more than {MAX_COMBINATIONS:,} pairs, which is the limit.", line)
    pairs = list(product(*filled[:2]))
    for place in range(max([len(pairs), *map(len, filled[2:])])):
        yield (*pairs[min(place, len(pairs) - 1)], *(column[min(place, len(column) - 1)] for column in filled[2:]))


def _unsaid(plain: list[Statement], qualified: list[Statement]) -> Iterator[Statement]:
    """The plain relations that no qualified one repeats. A revision also says that it is a derivation."""
    said: set[tuple[object, ...]] = set()
    for one in qualified:
        said |= {(one.kind, *one.arguments[:2], subclass) for subclass in (None, *one.values(TYPE))}
        if one.kind in _TIMED.values():
            said.add((one.kind, one.arguments[0], one.arguments[2]))
    said |= {(one.kind, *one.arguments[:2], None) for one in plain if one.attributes}
    for one in plain:
        if one.kind in _TIMED.values() and one.arguments[1] is None:
            if (one.kind, one.arguments[0], one.arguments[2]) not in said:
                yield one
        elif one.entries or (one.kind, *one.arguments[:2], one.text(TYPE) or None) not in said:
            yield one
