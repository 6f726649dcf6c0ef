"""Normalises property names, XPaths and JSON paths, so that what one step writes matches what the next reads."""

import re
from functools import lru_cache

_PREDICATE = r"""\[(?:'[^']*'|"[^"]*"|[^\]])*\]"""
_XPATH_STEP = re.compile(rf"{_PREDICATE}|//|[^/\[]+")
_JSON_STEP = re.compile(rf"{_PREDICATE}|\.\.|[^.\[]+")


@lru_cache(maxsize=4096)
def segments(path: str) -> tuple[str, ...]:
    """Return the steps of a path. Positions count from 0, and "all elements" is not a step.

    >>> {segments(path) for path in ("/order/line[1]/sku", "$.order.line[0].sku", "order['line'][0].sku")}
    {('order', 'line', '[0]', 'sku')}
    """
    json_path = re.match(r"\$(?=[.\[]|$)", path)
    xpath = not json_path and "/" in re.sub(_PREDICATE, "", path)
    steps = []
    for step in _XPATH_STEP.findall(path) if xpath else _JSON_STEP.findall(path[bool(json_path) :]):
        if position := re.fullmatch(r"\[\s*([0-9]{1,9})\s*\]", step):
            steps.append(f"[{int(position.group(1)) - xpath}]")
        elif quoted := re.fullmatch(r"""\[\s*(?:'([^']*)'|"([^"]*)")\s*\]""", step):
            steps.append(quoted.group(1) or quoted.group(2) or "")
        elif step not in ("[*]", "[]", ".", "text()"):
            steps.append(step)
    return tuple(steps)


def overlap(path: str, other: str) -> bool:
    """Return whether one path is the other, or lies inside it. A path without positions matches every position."""
    first, second = list(segments(path)), list(segments(other))
    while first and second:
        indexed = first[0].startswith("["), second[0].startswith("[")
        if indexed[0] != indexed[1]:
            (first if indexed[0] else second).pop(0)
        elif (pair := {first.pop(0), second.pop(0)}) and len(pair) > 1 and "*" not in pair:
            return False
    return True


def end_alike(path: str, other: str) -> bool:
    """Return whether two paths end in the same name, ignoring XML namespaces."""
    names = ([step.rpartition(":")[2] for step in segments(text) if not step.startswith("[")] for text in (path, other))
    first, second = names
    return first[-1:] == second[-1:]
