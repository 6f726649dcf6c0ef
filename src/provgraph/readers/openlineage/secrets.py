"""Keeps passwords out of events, which every reader of a space can see."""

import json
import re
from typing import Any

from provgraph.readers.preprocessing.passwords import MASK, masked_sql, masked_text, names_a_secret

_HINTS = ("passw", "passphrase", "pwd", "secret", "credential", "identified", "token", "authorization")
_KINDS_OF_KEY = ("access", "account", "master", "api", "private")
# It looks back from "key", as a pattern that starts with plain text is found far quicker.
_SECRET_KEY = re.compile(f"key(?:{'|'.join(f'(?<={kind}key)|(?<={kind}.key)' for kind in _KINDS_OF_KEY)})")
# Producers send their settings, headers and environment, where these are surely no columns.
_SETTING = re.compile(r"(?:token|authorization|passphrase|(?:private|api)[-_.]?key)\Z", re.IGNORECASE)
_OWN_TOKEN = re.compile(r"pg_[0-9a-f]{16}_[0-9a-f]{64}")  # with a writer's, a reader could write
_PAIR = re.compile(r'("([\w.-]{1,200})"\s*:\s*")(?:[^"\\]|\\.)++')
_LOGIN = re.compile(r"://[^\s/:@\"]*:[^\s/\"]+@|jdbc:oracle")


def may_hold_secrets(text: str) -> bool:
    lowered = text.lower()
    return (
        any(hint in lowered for hint in _HINTS)
        or _SECRET_KEY.search(lowered) is not None
        or ("@" in text and _LOGIN.search(text) is not None)
        or _OWN_TOKEN.search(text) is not None
    )


def masked(value: Any, key: str = "") -> Any:
    """The same JSON, with a mask for each password.

    >>> masked({"uri": "postgres://loader:pw@db", "variables": [{"name": "DB_PASSWORD", "value": "pw"}]})
    {'uri': 'postgres://loader:***@db', 'variables': [{'name': 'DB_PASSWORD', 'value': '***'}]}
    """
    if isinstance(value, dict):
        variable = str(value.get("name") or value.get("key") or "")
        return {name: masked(part, variable if name == "value" else name) for name, part in value.items()}
    if isinstance(value, list):
        return [masked(part) for part in value]
    if not isinstance(value, str) or not value:
        return value
    if _is_secret(key):
        return MASK
    if not may_hold_secrets(value):
        return value
    value = _OWN_TOKEN.sub(MASK, value)
    return masked_sql(value, "") if key in ("query", "description", "expression") else masked_text(value)


def masked_message(text: str) -> str:
    """For what is no valid event, and perhaps no JSON.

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
        text = _PAIR.sub(lambda pair: pair[1] + MASK if _is_secret(pair[2]) else pair[0], text)
        return masked_text(_OWN_TOKEN.sub(MASK, text))


def _is_secret(key: str) -> bool:
    return names_a_secret(key) or _SETTING.search(key) is not None
