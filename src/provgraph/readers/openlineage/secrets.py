"""Keeps passwords out of events, which every reader of a space can see."""

import re
from typing import Any

from provgraph.readers.preprocessing.passwords import MASK, masked_sql, masked_text, names_a_secret

_HINTS = ("passw", "pwd", "secret", "credential", "identified", "_token", "apikey", "api_key", "api.key", "sskey")
_HINTS_BEFORE_KEY = ("access", "account", "master")
_LOGIN = re.compile(r"://[^\s/:@\"]*:[^\s/\"]+@|jdbc:oracle")


def may_hold_secrets(text: str) -> bool:
    lowered = text.lower()
    return (
        any(hint in lowered for hint in _HINTS)
        or ("key" in lowered and any(hint in lowered for hint in _HINTS_BEFORE_KEY))
        or ("@" in text and _LOGIN.search(text) is not None)
    )


def masked(value: Any, key: str = "") -> Any:
    """The same JSON, with a mask for each password.

    >>> masked({"uri": "postgres://ann:pw@db", "variables": [{"name": "DB_PASSWORD", "value": "pw"}]})
    {'uri': 'postgres://ann:***@db', 'variables': [{'name': 'DB_PASSWORD', 'value': '***'}]}
    """
    if isinstance(value, dict):
        variable = str(value.get("name") or value.get("key") or "")
        return {name: masked(part, variable if name == "value" else name) for name, part in value.items()}
    if isinstance(value, list):
        return [masked(part) for part in value]
    if not isinstance(value, str) or not value:
        return value
    if names_a_secret(key):
        return MASK
    if not may_hold_secrets(value):
        return value
    return masked_sql(value, "") if key in ("query", "description", "expression") else masked_text(value)
