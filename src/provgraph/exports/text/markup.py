"""Escapes users' text for HTML and SVG."""

from collections.abc import Iterable, Sequence
from html import escape
from itertools import islice

from provgraph.exports.text.plain import counted, printable


def safe(text: str) -> str:
    """Return text escaped for HTML or SVG, with control characters made visible."""
    return escape(printable(text).encode(errors="backslashreplace").decode())


def html_table(header: Sequence[str], rows: Iterable[Sequence[object]], total: int, limit: int) -> str:
    """Return a table of the first `limit` of `total` rows, followed by their count.

    Its classes stop Jupyter from reading `$` as a formula.
    """
    head = "".join(f"<th>{safe(name)}</th>" for name in header)
    body = "".join(
        "<tr>" + "".join(f"<td>{safe(' '.join(_text(value).split()))}</td>" for value in row) + "</tr>\n"
        for row in islice(rows, limit)
    )
    count = counted(total, "row") if total <= limit else f"The first {limit:,} of {total:,} rows"
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><thead><tr>{head}</tr></thead>\n'
        f"<tbody>{body}</tbody></table><p>{count}</p>"
    )


def _text(value: object) -> str:
    return "" if value is None else str(value)
