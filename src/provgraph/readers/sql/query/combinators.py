"""ClickHouse's aggregates with suffixes, such as `argMaxIf(value, key, condition)`."""

import re

from sqlglot import exp

_SUFFIX = re.compile(
    r"(?<=\w)(If|ArgM(?:in|ax)|Resample|Array|Map|SimpleState|State|Merge|ForEach|Distinct|Or(?:Default|Null))\Z"
)
_ADDS_A_KEY = ("If", "ArgMin", "ArgMax", "Resample")  # each takes one more argument, which chooses the rows
_NOT_AGGREGATES = {"multiIf", "nullIf", "throwIf"}


def is_combined(name: str) -> bool:
    return name not in _NOT_AGGREGATES and bool(_SUFFIX.search(name))


def arguments(call: exp.Expr) -> list[tuple[exp.Expr, bool]]:
    """Return each argument with whether it is control."""
    name, keys = call.name, 0
    while suffix := _SUFFIX.search(name):
        name, keys = name[: suffix.start()], keys + (suffix[1] in _ADDS_A_KEY)
    parts = call.args.get("params") or call.expressions  # in `quantileIf(0.5)(x, c)`, the second brackets
    values = 1 if name in ("argMin", "argMax") else max(len(parts) - keys, 1)
    return [(part, index >= values) for index, part in enumerate(parts)]
