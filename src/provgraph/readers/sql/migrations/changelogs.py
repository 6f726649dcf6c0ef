"""Finds a file's place in the Liquibase changelog that includes it. Names alone do not give Liquibase's order."""

import posixpath
import re
from collections.abc import Iterator

from provgraph.model.migrations import Place
from provgraph.readers.nearby import Nearby
from provgraph.readers.sql.migrations.places import natural

_FOLDER = re.compile(r"changelog|changeset|liquibase", re.IGNORECASE)
_FORMATTED = re.compile(r"--\s*liquibase formatted sql", re.IGNORECASE)
_ENDINGS = (".xml", ".yaml", ".yml", ".json")
_ROOTS = [
    f"{'../' * up}*{word}*{ending}" for up in (2, 1, 0) for word in ("master", "changelog") for ending in _ENDINGS
]
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)|^[ \t]*#[^\n]*", re.DOTALL | re.MULTILINE)
_XML_ROLLBACK = re.compile(r"<rollback\b[^>]*(?<!/)>.*?(?:</rollback>|\Z)", re.DOTALL)
_INCLUDED = re.compile(r"""\b(?:file|path)["']?\s*[=:]\s*["']?(?:classpath\*?:)?/?([^\s"',}*?\[]+)""")
_MAX_DEPTH = 5


def place_in_changelog(job: str, text: str, nearby: Nearby) -> Place | None:
    """Return the file's place in the outermost changelog that leads to it."""
    folder, name = posixpath.split(job)
    if not (_FORMATTED.search(text, 0, 1000) or _FOLDER.search(folder)):
        return None
    for pattern in _ROOTS:
        for path, content in nearby(pattern).items():
            root = posixpath.normpath(posixpath.join(folder, path))
            seen = {root}
            if order := next(_positions(root, content, posixpath.normpath(job), nearby, seen, 0), None):
                return Place(posixpath.dirname(root) or ".", f"1{natural(order)} {name}")
    return None


def _positions(changelog: str, content: bytes, job: str, nearby: Nearby, seen: set[str], depth: int) -> Iterator[str]:
    text = _XML_ROLLBACK.sub("", _COMMENT.sub("", content.decode("utf-8", "replace")))
    for position, written in enumerate(_INCLUDED.findall(text) if "databaseChangeLog" in text else ()):
        parts = written.replace("\\", "/").rstrip("/").split("/")
        # A path starts at the changelog, or at some folder above it.
        paths = (
            posixpath.normpath(posixpath.join(posixpath.dirname(changelog), *parts[n:])) for n in range(len(parts))
        )
        for path in paths:
            if job == path or job.startswith(path + "/"):
                yield f"{position}.{job[len(path) :]}"
            elif path.endswith(_ENDINGS) and path not in seen and depth < _MAX_DEPTH:
                seen.add(path)
                for inner in nearby(posixpath.relpath(path, posixpath.dirname(job) or ".")).values():
                    yield from (f"{position}.{one}" for one in _positions(path, inner, job, nearby, seen, depth + 1))
