"""Reads the names in the first line of a seed, and none of its data."""

import csv
import glob
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, unquote

from provgraph.model.errors import InputError
from provgraph.readers.files.companions import Nearby
from provgraph.readers.files.text import decode
from provgraph.readers.projects.summaries import summary

_HEAD_BYTES = 2**16


def seed_columns(nearby: Nearby, path: str, delimiter: str) -> list[str]:
    """Return the columns of the CSV file at this path from the model, or none if it is not there."""
    return list(summary(nearby, "header", quote(path, safe=""), quote(delimiter, safe="")).get("columns", ()))


def summarised(nearby: Nearby, arguments: Sequence[str]) -> dict[str, Any]:
    path, delimiter = map(unquote, arguments)
    if not path.lower().endswith((".csv", ".tsv", ".txt")):
        return {}
    for content in nearby(glob.escape(path)).values():
        head = content if len(content) <= _HEAD_BYTES else content[: content.rfind(b"\n", 0, _HEAD_BYTES) & ~1]
        try:
            rows = csv.reader(decode(head).strip().splitlines(), delimiter="\t" if delimiter == "\\t" else delimiter)
            return {"columns": [name.strip() for name in next(rows, ()) if name.strip()]}
        except (csv.Error, TypeError, InputError) as error:
            raise InputError(f"the seed {path} cannot be read: {str(error).rstrip('.')}.") from None
    return {}
