"""Masks the secrets in an event, which every reader of a space can see. `model.secrets` decides what they are."""

import json
from typing import Any

from provgraph.model.secrets import (
    MASK,
    is_flag,
    masked_text,
    may_hold_secrets,
    secret_spans,
    suggests_a_secret,
    with_masks,
)
from provgraph.readers.preprocessing.passwords import masked_sql

__all__ = ["LEFT_OUT", "MAX_LENGTH", "masked", "masked_message", "may_hold_secrets"]

MAX_LENGTH = 500_000  # of a text that is parsed, or searched for secrets
LEFT_OUT = f"{MASK} (over {MAX_LENGTH:,} characters that may hold secrets)"
_SQL_KEYS = ("query", "expression", "description")  # a transformation's description is its expression


def masked(value: Any, key: str = "") -> Any:
    """The same JSON, with a mask for each secret.

    >>> masked({"uri": "postgres://loader:pw@db", "variables": [{"name": "DB_PASSWORD", "value": "pw"}]})
    {'uri': 'postgres://loader:***@db', 'variables': [{'name': 'DB_PASSWORD', 'value': '***'}]}
    """
    if isinstance(value, dict):
        variable = str(value.get("name") or value.get("key") or "")
        return {name: masked(part, variable if name == "value" else name) for name, part in value.items()}
    if isinstance(value, list):
        return [masked(part, key) for part in _masked_arguments(value)]
    if isinstance(value, str | int) and suggests_a_secret(key) and not is_flag(str(value)):
        return MASK
    if not isinstance(value, str) or not may_hold_secrets(value):
        return value
    if len(value) > MAX_LENGTH:
        return LEFT_OUT
    return _masked_query(value) if key in _SQL_KEYS else masked_text(value)


def _masked_query(text: str) -> str:
    """Its comments are stored too. It must still parse, so there nothing is masked that could be a name."""
    text = masked_sql(text, "")
    return with_masks(text, (span for span in secret_spans(text, in_string=True) if _stands_apart(text, *span)))


def _stands_apart(text: str, start: int, end: int) -> bool:
    """Return whether a span is in a comment or between double quotes, which some dialects take for a string."""
    line = text[max(text.rfind("\n", max(start - 500, 0), start) + 1, start - 500) : start]
    is_comment = "--" in line or line.rfind("/*") > line.rfind("*/")
    is_setting = line.lstrip()[:4].lower() == "set " and "." in line.partition("=")[0]
    return "*/" not in text[start:end] and (is_comment or is_setting or line.count('"') % 2 == 1)


def _masked_arguments(items: list[Any]) -> list[Any]:
    """A list of words may be a command, such as `["job", "--password", "x"]`, or a setting and its value."""
    if len(items) < 2 or not all(isinstance(item, str) for item in items):
        return items
    if len(items) == 2 and items[0].startswith(("spark.", "fs.")):
        return [items[0], masked(items[1], items[0])]
    if not any(item.startswith("-") for item in items):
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
