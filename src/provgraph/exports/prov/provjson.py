"""Statements as PROV-JSON. It is written here because the `prov` library has no dictionaries."""

from typing import Any

from provgraph.model.prov import KINDS, TIMES, Statement, Value
from provgraph.readers.prov.provjson import JSON_ARGUMENTS
from provgraph.records.imported.qnames import Names


class JsonWriter:
    def __init__(self, names: Names) -> None:
        self.names = names

    def name(self, iri: str) -> str:
        return self.names.qualified(*(self.names.as_written(iri) or (iri, "")))

    def body(self, one: Statement) -> dict[str, Any]:
        values: dict[str, list[Any]] = {}
        for name, argument in zip(KINDS[one.kind].arguments, one.arguments, strict=True):
            if argument is not None:
                values[f"prov:{JSON_ARGUMENTS.get(name, name)}"] = [argument if name in TIMES else self.name(argument)]
        for name, value in one.attributes:
            values.setdefault(self.name(name), []).append(self._value(value))
        body = _unwrapped(values)
        for key, entity in one.entries:
            if entity is None:
                body.setdefault("prov:key-set", []).append(self._value(key))
            else:
                body.setdefault("prov:key-entity-set", []).append({"key": self._value(key), "$": self.name(entity)})
        return body

    def _value(self, value: Value) -> str | dict[str, str]:
        if isinstance(value, str):
            return {"$": self.name(value), "type": "prov:QUALIFIED_NAME"}
        if value.language:
            return {"$": value.text, "lang": value.language}
        return {"$": value.text, "type": self.name(value.datatype)} if value.datatype else value.text


def _unwrapped(values: dict[str, list[Any]]) -> dict[str, Any]:
    return {key: several[0] if len(several) == 1 else several for key, several in values.items()}
