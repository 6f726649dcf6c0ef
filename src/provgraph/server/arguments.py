"""The arguments of a space's method, as a model that FastAPI checks and describes."""

import json
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model

from provgraph.api.client import wire
from provgraph.api.space import Space


def arguments_model(method: str, in_query: bool, open_ended: bool = False) -> type[BaseModel]:
    """An argument that is not known is refused: to ignore a misspelt one would give another question's answer."""
    fields: dict[str, Any] = {}
    for name, (kind, default) in wire.remote_arguments(getattr(Space, method), open_ended).items():
        own = name + "_" * hasattr(BaseModel, name)  # such as `schema`
        fields[own] = (_in_query(kind) if in_query else kind, Field(default, alias=name))
    config = ConfigDict(extra="allow" if open_ended else "forbid")
    return create_model(method.title().replace("_", "") + "Arguments", __config__=config, **fields)


def _in_query(kind: Any) -> Any:
    """A query string has no types: one of several is a list of one, a table is JSON, and digits are a number."""
    members = get_args(kind) if get_origin(kind) in (Union, UnionType) else ()
    if listed := next((one for one in members if get_origin(one) is list), None):
        return listed
    if any(get_origin(one) is dict for one in (kind, *members)):
        return Annotated[kind, BeforeValidator(_table)]
    if int in members and str in members:
        return Annotated[kind, BeforeValidator(_number)]
    return kind


def _table(text: Any) -> Any:
    try:
        return json.loads(text) if isinstance(text, str) else text
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _number(text: Any) -> Any:
    return int(text) if isinstance(text, str) and text.isdecimal() and len(text) < 19 else text
