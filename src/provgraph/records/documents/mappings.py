"""A mapping: which paths of a write's sources feed which of its properties, apart from any one document.

A step's writes mostly share one. Each record repeats its statements, so that it is complete by itself and can be pruned
alone. Its IRI is a digest of its content, so a graph holds it once.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from provgraph.model.pipeline_events import Property
from provgraph.model.prov import PG, Statement
from provgraph.records.attributes import Values, attributes_for, entity
from provgraph.records.documents.names import property_key
from provgraph.records.terms import Iri, mint

MAPPINGS_CACHED = 256


class Mapping(NamedTuple):
    id: Iri
    properties: tuple[Property, ...]  # without values and attributes, which belong to one document

    def property_id(self, number: int) -> Iri:
        return Iri(f"{self.id}p{number}")

    def paths(self) -> Iterator[tuple[Iri, int, int, str]]:
        """Yield each path's IRI, the position of the property that it feeds, the position of its source, and itself."""
        for number, prop in enumerate(self.properties):
            for count, (position, path) in enumerate(prop.sources or ()):
                yield Iri(f"{self.property_id(number)}r{count}"), number, position, path


def has_data(prop: Property) -> bool:
    """Return whether a property has a value or attributes."""
    return prop.value is not None or bool(prop.attributes)


def mapping_of(properties: tuple[Property, ...]) -> Mapping:
    """Return the mapping of a write that has these properties."""
    return _mapping(tuple([prop[:3] for prop in properties]))


@lru_cache(maxsize=MAPPINGS_CACHED)
def _mapping(entries: tuple[tuple[str, tuple[tuple[int, str], ...] | None, str | None], ...]) -> Mapping:
    return Mapping(mint("m", "mapping", entries), tuple(Property(*entry) for entry in entries))


def mapping_statements(mapping: Mapping) -> list[Statement]:
    statements = [entity(mapping.id, attributes_for("Mapping"))]
    for number, (name, sources, rule, *_) in enumerate(mapping.properties):
        rdf_class = "MappedConstant" if sources == () else "MappedProperty"
        attributes = attributes_for(rdf_class, name, inMapping=mapping.id, propertyKey=property_key(name), rule=rule)
        statements.append(entity(mapping.property_id(number), attributes))
    for iri, number, position, path in mapping.paths():
        attributes = attributes_for(
            "MappedPath",
            feeds=mapping.property_id(number),
            path=path,
            propertyKey=property_key(path),
            sourceNumber=position + 1,
        )
        statements.append(entity(iri, attributes))
    return statements


def mapped_properties(by_class: defaultdict[str, list[Values]]) -> list[Property]:
    """Return the properties that a record's `mapping_statements` describe."""
    paths = defaultdict(list)  # by what they feed
    for path in by_class["MappedPath"]:
        paths[path.first("feeds")].append((path.first("sourceNumber") - 1, path.first("path")))
    return [
        Property(
            values.first("label"),
            tuple(paths[values.id]) or (() if PG + "MappedConstant" in values["type"] else None),
            values.first("rule", None),
        )
        for values in by_class["entity"]
        if values["inMapping"]
    ]
