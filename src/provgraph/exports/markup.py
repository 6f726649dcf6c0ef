"""Users' text in HTML and SVG, where it stays text."""

from collections.abc import Iterable, Sequence
from html import escape
from itertools import islice

from provgraph.exports.text.plain import counted, printable


def safe(text: str) -> str:
    return escape(printable(text).encode(errors="backslashreplace").decode())


def html_table(header: Sequence[str], rows: Iterable[Sequence[object]], total: int, most: int) -> str:
    """The first `most` of `total` rows, and their count. Its classes keep Jupyter from reading `$` as a formula."""
    head = "".join(f"<th>{safe(name)}</th>" for name in header)
    body = "".join(
        "<tr>" + "".join(f"<td>{safe(' '.join(_text(value).split()))}</td>" for value in row) + "</tr>\n"
        for row in islice(rows, most)
    )
    count = counted(total, "row") if total <= most else f"The first {most:,} of {total:,} rows"
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><thead><tr>{head}</tr></thead>\n'
        f"<tbody>{body}</tbody></table><p>{count}</p>"
    )


def _text(value: object) -> str:
    return "" if value is None else str(value)
