"""Validates the declarations of namespaces, and gives them the form in which they are stored."""

from collections.abc import Mapping
from typing import Any

from provgraph.index.namespaces import binding_key
from provgraph.index.settings import Value
from provgraph.model.connections import database_kind, is_connection
from provgraph.model.errors import UsageError
from provgraph.model.secrets import address_holds_secret

FIELDS = ("type", "database", "schema", "case_sensitive", "connections", "links")
_WITHOUT_DIALECT = ("db2", "hana", "informix", "netezza", "sybase", "vertica")


def namespace_value(name: str, fields: Mapping[str, Any]) -> Value:
    """Validate a declaration, and return it as it is stored, without its empty fields."""
    if _text(name, "its name", name) != name or not name or is_connection(name):
        raise UsageError(f"{name!r} is not a valid namespace name. Use a word such as dw.")
    if unknown := [field for field in fields if field not in (*FIELDS, "aliases")]:
        raise UsageError(f'The namespace "{name}" has no setting "{unknown[0]}". Its settings: {", ".join(FIELDS)}.')
    value: Value = {field: _text(name, field, fields.get(field) or "") for field in ("type", "database", "schema")}
    value["type"] = value["type"] and _type(value["type"])
    value["case_sensitive"] = fields.get("case_sensitive") or False
    if not isinstance(value["case_sensitive"], bool):
        raise UsageError(f'In the namespace "{name}", case_sensitive must be true or false.')
    listed = [
        _text(name, field, connection)
        for field in ("connections", "aliases")
        for connection in _list(fields.get(field))
    ]
    value["connections"] = sorted({binding_key(connection): connection for connection in listed if connection}.values())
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
    """Raise `UsageError` unless every name leads to one namespace. Give all that will be in force."""
    owners: dict[str, str] = {}
    for name in values:
        if (other := owners.setdefault(binding_key(name), name)) != name:
            raise UsageError(f'The namespaces "{other}" and "{name}" would have the same name. Keep one of them.')
    for name, value in values.items():
        for connection in value.get("connections", ()):
            if (other := owners.setdefault(binding_key(connection), name)) != name:
                raise UsageError(f'"{connection}" cannot be bound to "{name}": it stands for the namespace "{other}".')
