"""Checks what people declare of namespaces, and lists them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from provgraph.index.datasets import namespace_sizes
from provgraph.index.namespaces import KIND, Mappings, binding_key
from provgraph.index.rows import PARSED, DatasetUse, name_of
from provgraph.index.settings import Value, declared
from provgraph.index.uses import dataset_uses
from provgraph.model.connections import connection_of, database_kind, has_schemas, is_connection
from provgraph.model.errors import UsageError
from provgraph.model.namespaces import Namespace
from provgraph.model.secrets import address_holds_secret
from provgraph.storage.database import Database

__all__ = ["FIELDS", "KIND", "check_namespaces", "namespace_value", "namespaces"]

FIELDS = ("type", "database", "schema", "case_sensitive", "connections", "links")
_WITHOUT_DIALECT = ("db2", "hana", "informix", "netezza", "sybase", "vertica")
_LISTED = 3


def namespace_value(name: str, fields: Mapping[str, Any]) -> Value:
    """A declaration in the form in which it is stored, without its empty fields."""
    if _text(name, "its name", name) != name or not name or is_connection(name):
        raise UsageError(f"{name!r} cannot name a namespace. Use a word such as dw.")
    if unknown := [field for field in fields if field not in (*FIELDS, "aliases")]:
        raise UsageError(f'The namespace "{name}" has no setting "{unknown[0]}". Its settings: {", ".join(FIELDS)}.')
    value: Value = {field: _text(name, field, fields.get(field) or "") for field in ("type", "database", "schema")}
    value["type"] = value["type"] and _type(value["type"])
    value["case_sensitive"] = fields.get("case_sensitive") or False
    if not isinstance(value["case_sensitive"], bool):
        raise UsageError(f'In the namespace "{name}", case_sensitive must be true or false.')
    listed = [_text(name, field, one) for field in ("connections", "aliases") for one in _list(fields.get(field))]
    value["connections"] = sorted({binding_key(one): one for one in listed if one}.values())
    links = fields.get("links") or {}
    if not isinstance(links, Mapping):
        raise UsageError(f'In the namespace "{name}", links must give a namespace for the name of each link.')
    pairs = [(_text(name, "a link", link).lstrip("@"), _text(name, "a link", to)) for link, to in links.items()]
    if not all(link and target for link, target in pairs):
        raise UsageError(f'In the namespace "{name}", a link lacks its name or its namespace.')
    value["links"] = dict(sorted({link.lower(): (link, target) for link, target in pairs}.values()))
    return {field: given for field, given in value.items() if given}


def _list(given: object) -> list[object]:
    return list(given) if isinstance(given, list | tuple) else [given] if given else []


def _text(name: object, what: str, given: object) -> str:
    if isinstance(given, str) and address_holds_secret(given):
        raise UsageError("A namespace never holds a password. Write the address without one, as postgres://host/db.")
    if not isinstance(given, str) or not given.isprintable():
        raise UsageError(f"In the namespace {name!r}, {what} must be text on one line. It is {given!r}.")
    return given.strip()


def _type(word: str) -> str:
    from provgraph.readers.sql.dialects import rules_for

    kind = database_kind(word)
    try:
        return kind if kind in _WITHOUT_DIALECT else rules_for(kind).name
    except UsageError as error:
        raise UsageError(str(error).replace("SQL dialect", "type of database")) from None


def check_namespaces(values: Mapping[str, Value]) -> None:
    """All that are to be in force. A name must lead to one namespace."""
    owners: dict[str, str] = {}
    for name in values:
        if (other := owners.setdefault(binding_key(name), name)) != name:
            raise UsageError(f'The namespaces "{other}" and "{name}" would be one name. Keep one of them.')
    for name, value in values.items():
        for connection in value.get("connections", ()):
            if (other := owners.setdefault(binding_key(connection), name)) != name:
                raise UsageError(f'"{connection}" cannot be bound to "{name}": it stands for the namespace "{other}".')


def namespaces(index: Database) -> list[Namespace]:
    """Those that are declared, and those that datasets are in."""
    values = declared(index, KIND)
    counts = namespace_sizes(index)
    said: defaultdict[str, list[tuple[str, DatasetUse]]] = defaultdict(list)
    for iri, mention in dataset_uses(index) if values else ():
        if name_of(mention).is_table:
            said[mention["namespace"]].append((iri, mention))
    return [
        Namespace(
            name=name,
            declared=name in values,
            type=value.get("type"),
            database=value.get("database"),
            schema=value.get("schema"),
            case_sensitive=value.get("case_sensitive", False),
            connections=value.get("connections", []),
            links=value.get("links", {}),
            datasets=counts[name],
            notes=list(_notes(Mappings(values), name, said[name])) if name in values else [],
        )
        for name in sorted(values.keys() | counts.keys())
        for value in [values.get(name, {})]
    ]


def _notes(mappings: Mappings, name: str, said: list[tuple[str, DatasetUse]]) -> Iterator[str]:
    value = mappings.declared[name]
    levels = 3 if has_schemas(value.get("type", "")) else 2
    short = {one["key"][-1] for _, one in said if len(one["key"]) < levels}
    databases = {one["parts"][0] for _, one in said if len(one["key"]) == levels and one["key"][-1] in short}
    if databases and not value.get("database"):
        yield (
            f"Some tables are named both with the database {min(databases)} and without, and stay apart. "
            "If that is the default database, set it with --database."
        )
    written = (one["origin"]["namespace"] for _, one in said if "origin" in one and len(one["key"]) < levels)
    merged = {connection_of(one).database.lower() for one in written if mappings.bound_to(one) == name} - {""}
    if len(merged) > 1 and not value.get("database"):
        yield (
            f"Its connections name the databases {', '.join(sorted(merged))}, whose tables are taken for the same. "
            "Set --database to keep them apart."
        )
    keys: defaultdict[str, set[str]] = defaultdict(set)
    for iri, one in said:
        if one["rank"] == PARSED and one["type"] != "dataset":
            keys[iri].add((one.get("origin") or one)["key"][-1])
    clashes = sorted(" and ".join(sorted(some)) for some in keys.values() if len({*map(str.lower, some)}) < len(some))
    if clashes:
        yield f"These are taken for one table: {'; '.join(clashes[:_LISTED])}. If they are two, set --case-sensitive."
