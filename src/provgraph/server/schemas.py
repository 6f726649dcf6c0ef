"""The JSON Schema of an answer, as `wire.flattened` writes it. Pydantic's would have its private fields."""

from collections.abc import Iterable, Mapping
from dataclasses import is_dataclass
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from provgraph.api.client.wire import hints
from provgraph.exports.text.plain import field_names

OWNER = "x-owner"  # tells two classes of one name apart while the schemas are made
_SIMPLE = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null"}


def schema_of(hint: Any, named: dict[str, Any]) -> dict[str, Any]:
    """Those of dataclasses are added to `named`."""
    origin, inner = get_origin(hint), get_args(hint)
    if hint in _SIMPLE:
        return {"type": _SIMPLE[hint]}
    if origin in (Union, UnionType):
        return {"anyOf": [schema_of(one, named) for one in inner]}
    if isinstance(hint, type) and is_dataclass(hint):
        name = hint.__name__
        if named.get(name, {}).get(OWNER, hint.__module__) != hint.__module__:
            name = hint.__module__.rpartition(".")[2].title() + name
        if name not in named:
            named[name] = {"type": "object", OWNER: hint.__module__, "required": field_names(hint)}
            named[name]["properties"] = {one: schema_of(hints(hint)[one], named) for one in field_names(hint)}
        return {"$ref": f"#/components/schemas/{name}"}
    if isinstance(origin, type) and issubclass(origin, Mapping):
        return {"type": "object", "additionalProperties": schema_of(inner[1], named)}
    if isinstance(origin, type) and issubclass(origin, Iterable):
        alike = origin is not tuple or ... in inner
        return {"type": "array", "items": schema_of(inner[0], named) if alike else {}}
    return {}
