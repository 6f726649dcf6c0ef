"""Turns the signature of a space's method into a model that FastAPI validates and describes."""

import json
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model

from provgraph.api.client import wire
from provgraph.api.space import Space


def arguments_model(method: str, in_query: bool, open_ended: bool = False) -> type[BaseModel]:
    """Return the model of a method's arguments.

    An unknown argument is refused, because ignoring a misspelt one would answer a different question.
    """
    fields: dict[str, Any] = {}
    for name, (kind, default) in wire.remote_arguments(getattr(Space, method), open_ended).items():
        field = name + "_" * hasattr(BaseModel, name)  # pydantic reserves names such as `schema`
        fields[field] = (_in_query(kind) if in_query else kind, Field(default, alias=name))
    config = ConfigDict(extra="allow" if open_ended else "forbid")
    return create_model(method.title().replace("_", "") + "Arguments", __config__=config, **fields)


def _in_query(kind: Any) -> Any:
    """Adapt a type to a query string, where one value may be a list, a mapping is JSON, and digits are a number."""
    members = get_args(kind) if get_origin(kind) in (Union, UnionType) else ()
    if listed := next((member for member in members if get_origin(member) is list), None):
        return listed
    if any(get_origin(member) is dict for member in (kind, *members)):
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
