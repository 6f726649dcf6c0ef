"""Finds a file's position in the Liquibase changelog that includes it. Names alone do not give Liquibase's order."""

import posixpath
import re
from collections.abc import Iterator

from provgraph.model.migrations import SeriesPosition
from provgraph.readers.files.companions import Nearby
from provgraph.readers.sql.migrations.placement import natural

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

LEFT_OUT = SeriesPosition("", "")  # of a file that does not run


def place_in_changelog(job: str, text: str, nearby: Nearby) -> SeriesPosition | None:
    """Return the file's position in the outermost changelog that leads to it.

    It is `LEFT_OUT` if changelogs list other files of its folder one by one, and nothing in them can mean this one.
    """
    folder, name = posixpath.split(job)
    if not (_FORMATTED.search(text, 0, 1000) or _FOLDER.search(folder)):
        return None
    listed: list[tuple[str, str]] = []
    for pattern in _ROOTS:
        for path, content in nearby(pattern).items():
            root = posixpath.normpath(posixpath.join(folder, path))
            seen = {root}
            if order := next(_positions(root, content, posixpath.normpath(job), nearby, seen, 0, listed), None):
                return SeriesPosition(posixpath.dirname(root) or ".", f"1{natural(order)} {name}")
    return LEFT_OUT if _is_left_out(posixpath.normpath(job), listed) else None


def _is_left_out(job: str, listed: list[tuple[str, str]]) -> bool:
    """Return whether changelogs list the file's siblings but not the file. `listed` pairs each with a path in it."""
    folder, name = posixpath.split(job)
    ending = posixpath.splitext(name)[1].lower()
    has_sibling = False
    for changelog, written in listed:
        parent, last = posixpath.split(written.replace("\\", "/").rstrip("/"))
        if "$" in written or last.lower() == name.lower() or last in folder.split("/"):
            return False
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(changelog), parent)) == (folder or ".")
        has_sibling |= last.lower().endswith(ending) and (beside or f"/{folder}".endswith(f"/{parent}"))
    return has_sibling


def _positions(
    changelog: str, content: bytes, job: str, nearby: Nearby, seen: set[str], depth: int, listed: list[tuple[str, str]]
) -> Iterator[str]:
    """Yield the job's positions in a changelog and in those that it includes. Each path is added to `listed`."""
    text = _XML_ROLLBACK.sub("", _COMMENT.sub("", content.decode("utf-8", "replace")))
    for position, written in enumerate(_INCLUDED.findall(text) if "databaseChangeLog" in text else ()):
        listed.append((changelog, written))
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
                    yield from (
                        f"{position}.{rest}" for rest in _positions(path, inner, job, nearby, seen, depth + 1, listed)
                    )
