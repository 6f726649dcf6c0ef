"""Parses the times that users give."""

import re
from datetime import UTC, date, datetime, time

from provgraph.model.errors import UsageError

_DAY = re.compile(r"\d{4}-\d\d-\d\d|\d{8}")


def parse_time(given: str | date) -> datetime:
    """Return a time in UTC. A day means its end, and a zone's name such as Europe/Paris may follow a time.

    A `datetime` without a zone is local, as everywhere in Python.

    >>> parse_time("2026-03-01").isoformat(), parse_time("2026-03-01 14:30 +02:00").isoformat()
    ('2026-03-01T23:59:59.999999+00:00', '2026-03-01T12:30:00+00:00')
    """
    try:
        if isinstance(given, datetime):
            return given.astimezone(UTC)
        if isinstance(given, date):
            return datetime.combine(given, time.max, UTC)
        if isinstance(given, str):
            return _parsed(given.strip()).astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    raise UsageError(
        f"{given!r} is not a time. Write it as 2026-03-01, 2026-03-01T14:30, 2026-03-01T14:30:00+02:00 "
        'or "2026-03-01 14:30 Europe/Paris". Without a zone it is UTC.'
    )


def _parsed(text: str) -> datetime:
    if text.lower() == "now":
        return datetime.now(UTC)
    named = re.fullmatch(r"(.+?)\s+([A-Za-z]{3}[\w/+-]*)", text)
    text = re.sub(r"\s+(?=[+-]|Z$)", "", (named[1] if named else text).upper())
    parsed = datetime.fromisoformat(text)
    if _DAY.fullmatch(text):
        parsed = datetime.combine(parsed, time.max)
    if not named or named[2].upper() == "UTC":
        return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)
    from zoneinfo import ZoneInfo

    if parsed.tzinfo:
        raise ValueError("two zones")
    try:
        return parsed.replace(tzinfo=ZoneInfo(named[2]))
    except (KeyError, OSError):
        raise ValueError("no such zone") from None
