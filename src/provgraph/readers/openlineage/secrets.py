"""Masks the secrets in an event, which every reader of a space can see. `model.secrets` decides what they are."""

import json
import re
from contextlib import suppress
from typing import Any

from provgraph.model.secrets import (
    MASK,
    is_flag,
    masked_text,
    may_hold_secrets,
    suggests_a_secret,
)
from provgraph.readers.sql.preprocess.passwords import masked_sql

MAX_LENGTH = 500_000  # of a text that is parsed, or searched for secrets
LEFT_OUT = f"{MASK} (over {MAX_LENGTH:,} characters that may hold secrets)"
_SQL_KEYS = ("query", "expression", "description")  # a transformation's description is its expression
_DOUBLE_QUOTES = re.compile("spark|hive|databricks|bigquery|mysql", re.IGNORECASE)
_PASSED_OVER = re.compile(  # comments, settings, and what is between double quotes; strings are matched to skip them
    r"""'[^']*+'|--[^\n]*+|/\*(?:[^*]|\*(?!/))*+|\bset\s++[\w-]++[.:][\w.:-]++\s*+=[^;\n]*+|"[^"\n]*+\"""",
    re.IGNORECASE,
)


def masked(value: Any, key: str = "", family: str | None = None) -> Any:
    """The same JSON, with a mask for each secret.

    >>> masked({"uri": "postgres://loader:pw@db", "variables": [{"name": "DB_PASSWORD", "value": "pw"}]})
    {'uri': 'postgres://loader:***@db', 'variables': [{'name': 'DB_PASSWORD', 'value': '***'}]}
    """
    if isinstance(value, dict):
        family = _family(value) if family is None else family
        variable = str(value.get("name") or value.get("key") or "")
        return {name: masked(part, variable if name == "value" else name, family) for name, part in value.items()}
    if isinstance(value, list):
        return [masked(part, key, family) for part in _masked_arguments(value)]
    if isinstance(value, str | int) and suggests_a_secret(key) and not is_flag(str(value)):
        return MASK
    if not isinstance(value, str) or not may_hold_secrets(value):
        return value
    if len(value) > MAX_LENGTH:
        return LEFT_OUT
    return _masked_query(value, family or "") if key in _SQL_KEYS else masked_text(value)


def _family(event: Any) -> str:
    """Return a family of dialects that has the event's quotes. In some, double quotes make a string."""
    with suppress(LookupError, TypeError):
        return "hive" if _DOUBLE_QUOTES.search(event["job"]["facets"]["sql"]["dialect"]) else ""
    with suppress(LookupError, TypeError):
        return "hive" if _DOUBLE_QUOTES.search(f"{event.get('producer')} {event['outputs'][0]['namespace']}") else ""
    return ""


def _masked_query(text: str, family: str) -> str:
    """An event is stored whole, so the parts that a parser passes over are masked too."""

    def masked_part(found: re.Match[str]) -> str:
        return found[0] if found[0][0] == "'" else masked_text(found[0])

    return _PASSED_OVER.sub(masked_part, masked_sql(text, family))


def _masked_arguments(items: list[Any]) -> list[Any]:
    """A list of words may be a command, such as `["job", "--password", "x"]`, or a setting and its value."""
    if len(items) < 2 or not all(isinstance(item, str) for item in items):
        return items
    if len(items) == 2 and items[0].startswith(("spark.", "fs.")):
        return [items[0], masked(items[1], items[0])]
    if not any(item.startswith("-") or item == "set" for item in items):
        return items
    words = ["_".join(item.split(" ")).replace("\n", "_") for item in items]  # so that each stays one word
    hidden = masked_text(" ".join(words)).split(" ")
    if len(hidden) != len(words):  # an open quote ran over several
        return [item if item.startswith("-") and "=" not in item else MASK for item in items]
    return [item if word == mask else mask for item, word, mask in zip(items, words, hidden, strict=True)]


def masked_message(text: str) -> str:
    """For what is not a valid event, and perhaps not JSON.

    >>> masked_message('{"Authorization": "Bearer x", "job": ')
    '{"Authorization": "***", "job": '
    >>> masked_message('[{"name": "DB_PASSWORD", "value": "pw"}]')
    '[{"name": "DB_PASSWORD", "value": "***"}]'
    """
    if not may_hold_secrets(text):
        return text
    try:
        value = json.loads(text)
        return text if (hidden := masked(value)) == value else json.dumps(hidden)
    except (ValueError, RecursionError):
        return masked_text(text[:MAX_LENGTH]) + LEFT_OUT * (len(text) > MAX_LENGTH)
