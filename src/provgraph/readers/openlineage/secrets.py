"""Masks the secrets in an event, as every user of a space can read it. `model.secrets` decides what is secret."""

import json
import re
from contextlib import suppress
from typing import Any

from provgraph.model.secrets import (
    MASK,
    is_flag,
    may_hold_secrets,
    suggests_a_secret,
)
from provgraph.readers.openlineage.json_parts import Part
from provgraph.readers.secrets import masked_sql, masked_text
from provgraph.readers.sql.dialect_syntax import STANDARD, Syntax, syntax_for
from provgraph.readers.sql.lexer import COMMENT, LINE_DOUBLE_QUOTED, STRING

MAX_LENGTH = 500_000  # of a text that is parsed, or searched for secrets
LEFT_OUT = f"{MASK} (over {MAX_LENGTH:,} characters that may hold secrets)"
_SQL_KEYS = ("query", "expression", "description")  # a transformation's description is its expression
_DOUBLE_QUOTES = re.compile("spark|hive|databricks|bigquery|mysql", re.IGNORECASE)
_UNPARSED_PARTS = re.compile(  # comments, settings, and what is between double quotes; strings are matched to skip them
    rf"{STRING}|{COMMENT}|\bset\s++[\w-]++[.:][\w.:-]++\s*+=[^;\n]*+|{LINE_DOUBLE_QUOTED}",
    re.IGNORECASE,
)


def masked(value: Any, key: str = "", syntax: Syntax | None = None) -> Any:
    """Return the same JSON with a mask for each secret.

    >>> masked({"uri": "postgres://loader:pw@db", "variables": [{"name": "DB_PASSWORD", "value": "pw"}]})
    {'uri': 'postgres://loader:***@db', 'variables': [{'name': 'DB_PASSWORD', 'value': '***'}]}
    """
    if isinstance(value, dict):
        syntax = _syntax_of(value) if syntax is None else syntax
        variable = str(value.get("name") or value.get("key") or "")
        return {name: masked(part, variable if name == "value" else name, syntax) for name, part in value.items()}
    if isinstance(value, list):
        return [masked(part, key, syntax) for part in _masked_arguments(value)]
    if isinstance(value, str | int) and suggests_a_secret(key) and not is_flag(str(value)):
        return MASK
    if not isinstance(value, str) or not may_hold_secrets(value):
        return value
    if len(value) > MAX_LENGTH:
        return LEFT_OUT
    return _masked_query(value, syntax or STANDARD) if key in _SQL_KEYS else masked_text(value)


def masked_part(part: Part, syntax: Syntax | None = None) -> Part:
    """Return what `masked` gives for an event, or for a part of one. A part that events share is masked once."""
    syntax = _syntax_of(part.value) if syntax is None else syntax
    masks = part.masks = part.masks or {}
    if syntax not in masks:
        # Only a member named "value" is masked by what stands beside it, as the items of split arrays are objects.
        if part.children is None or "value" in part.value:
            masks[syntax] = Part(part.name, masked(part.value, part.name or "", syntax), is_masked=True)
        else:
            masks[syntax] = part.with_children([masked_part(child, syntax) for child in part.children])
    return masks[syntax]


def _syntax_of(event: Any) -> Syntax:
    """Return a syntax that has the quotes of the event's SQL. In some dialects, double quotes make a string."""
    with suppress(LookupError, TypeError):
        return syntax_for("hive") if _DOUBLE_QUOTES.search(event["job"]["facets"]["sql"]["dialect"]) else STANDARD
    with suppress(LookupError, TypeError):
        return (
            syntax_for("hive")
            if _DOUBLE_QUOTES.search(f"{event.get('producer')} {event['outputs'][0]['namespace']}")
            else STANDARD
        )
    return STANDARD


def _masked_query(text: str, syntax: Syntax) -> str:
    """Mask a query, including the parts that a parser skips, as an event is stored whole."""

    def masked_match(match: re.Match[str]) -> str:
        return match[0] if match[0][0] == "'" else masked_text(match[0])

    return _UNPARSED_PARTS.sub(masked_match, masked_sql(text, syntax))


def _masked_arguments(items: list[Any]) -> list[Any]:
    """Mask a list that may be a command, such as `["job", "--password", "x"]`, or a setting and its value."""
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
    """Mask a message that is not a valid event, and perhaps not JSON.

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
