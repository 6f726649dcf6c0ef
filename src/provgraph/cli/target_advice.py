"""Finds a `--target` pattern that is safe to suggest: it renames no table that other files already meet."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set

from provgraph.model.errors import InputError
from provgraph.model.load_report import FileReport
from provgraph.readers.projects.scripts.paths import target_parts

_MATCHED = re.compile(r"is assumed to fill (.+?), which other files read")
_DISPROVED = re.compile(r"is not taken to fill (.+?), as it lacks")
_BY_FOLDER = ("{grandparent}.{parent}", "{great_grandparent}.{grandparent}.{parent}", "{parent}")
_BY_STEM = ("{parent}.{stem}", "{grandparent}.{parent}.{stem}", "{stem}")


def target_advice(files: Sequence[FileReport]) -> Iterator[tuple[int, str]]:
    """Yield the advice, with the number of files that it would help, unless every pattern would do harm."""
    taken: set[str] = set()
    matched, unnamed, has_tie = {}, [], False
    for file in files:
        text = " ".join([*(problem.message for problem in file.problems), *file.notes])
        taken.update(_DISPROVED.findall(text), file.findings.writes if file.findings else ())
        if found := _MATCHED.search(text):
            matched[file.path] = found[1]
        elif file.findings and file.findings.is_unnamed_query:
            unnamed.append(file.path)
            has_tie = has_tie or "with --target" in text
    if not (matched or has_tie or len(unnamed) > 1):
        return
    paths, taken = [*matched, *unnamed], {name.lower() for name in taken}
    by_folder = 2 * sum(path.endswith("/query.sql") for path in paths) > len(paths)
    usual, *others = _BY_FOLDER if by_folder else _BY_STEM
    schemas = sorted({label.rpartition(".")[0] for label in matched.values() if re.fullmatch(r"[\w.]+\.\w+", label)})
    others += (f"{schema}.{others[-1]}" for schema in schemas[:1])
    for pattern in (usual, *others) if matched else (usual,):
        if _is_safe(pattern, matched, unnamed, taken):
            yield len(paths), f"if bare SELECTs fill tables, name those with a pattern such as --target '{pattern}'."
            return


def _is_safe(pattern: str, matched: Mapping[str, str], unnamed: Sequence[str], taken: Set[str]) -> bool:
    """Return whether the matched files keep their tables, and each of the others gets a table that is free."""
    names = [name for path in unnamed if (name := _name(pattern, path))]
    if names and "." not in pattern:  # `orders.sql` is as likely to read `orders` as to fill it
        return False
    keeps = all(_name(pattern, path) == label.lower() for path, label in matched.items())
    return keeps and bool(matched or names) and len(set(names) - taken) == len(names)


def _name(pattern: str, path: str) -> str | None:
    try:
        return ".".join(text for text, _ in target_parts(pattern, path)).lower()
    except InputError:
        return None
