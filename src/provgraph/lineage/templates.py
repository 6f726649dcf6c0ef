"""SPARQL templates: files that run as they stand, and whose `VALUES ?name { UNDEF }` lines take parameters."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from provgraph.model.bundled import bundled
from provgraph.model.current_user import authenticated_user
from provgraph.model.errors import InputError, QueryError
from provgraph.readers.files.text import decode
from provgraph.records.attributes import Term
from provgraph.records.provo import term
from provgraph.records.terms import Iri
from provgraph.storage.oxigraph import Graphs

PARAMETER_TYPES = ("object", "document", "job", "iri", "integer", "text")
_CHUNK = 2000  # some engines refuse a longer VALUES
_DECLARATION = re.compile(r"param\s+[?$]?(\w+)\s*(?:\((\w+)\))?\s*(?::\s*(.*))?", re.IGNORECASE)
_SLOT = re.compile(r"(\bVALUES\s+[?$](\w+)\s*\{)\s*UNDEF\s*\}", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    type: str
    description: str


@dataclass(frozen=True, slots=True)
class Template:
    name: str
    question: str
    parameters: list[Parameter]
    path: str
    text: str = field(repr=False)


def parse_template(text: str, name: str = "", path: str = "the query") -> Template:
    question = []
    declared = {}
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            break
        comment = line.strip().lstrip("#").strip()
        if match := _DECLARATION.fullmatch(comment):
            kind = (match.group(2) or "text").lower()
            if kind not in PARAMETER_TYPES:
                raise QueryError(f'{path}:{number}: "{kind}" is no parameter type. Use {", ".join(PARAMETER_TYPES)}.')
            declared[match.group(1)] = Parameter(match.group(1), kind, match.group(3) or "")
        elif comment:
            question.append(comment)
    slots = dict.fromkeys(match.group(2) for match in _SLOT.finditer(text))
    if missing := next((name for name in declared if name not in slots), None):
        raise QueryError(f'{path}: the parameter "{missing}" needs a line `VALUES ?{missing} {{ UNDEF }}`.')
    parameters = [declared.get(slot) or Parameter(slot, "text", "") for slot in slots]
    return Template(name, " ".join(question), parameters, path, text)


def read_template(path: Path) -> Template:
    shown = path.name if authenticated_user.get() else str(path)  # a server's folders are not its users' business
    try:
        return parse_template(decode(path.read_bytes()), path.stem, shown)
    except OSError as error:
        raise QueryError(f"{shown}: {error.strerror}.") from None
    except InputError as error:
        raise QueryError(f"{shown}:{error.line}: {error}") from None


def template_files(folders: Iterable[Path]) -> dict[str, Path]:
    """The bundled templates and the user's. A later folder wins."""
    paths = (path for folder in (bundled("queries"), *folders) if folder.is_dir() for path in sorted(folder.iterdir()))
    return dict(sorted({path.stem: path for path in paths if path.suffix.lower() in (".rq", ".sparql")}.items()))


def bind(text: str, values: Mapping[str, Sequence[Term]]) -> str:
    """Values enter as RDF terms, so no text in them can become part of the query."""

    def filled(match: re.Match[str]) -> str:
        if match.group(2) not in values:
            return match.group()
        return f"{match.group(1)} {' '.join(map(term, values[match.group(2)]))} }}"

    return _SLOT.sub(filled, text)


@cache
def _bundled_text(name: str) -> str:
    return (bundled("queries") / f"{name}.rq").read_text(encoding="utf-8")


def pairs(graphs: Graphs, name: str, slot: str = "", values: Iterable[str] = ()) -> list[tuple[str, str]]:
    """`run`, for a template of two variables."""
    return [(first, second) for first, second in run(graphs, name, slot, values)]


def run(
    graphs: Graphs, name: str, slot: str = "", values: Iterable[str] = (), text: bool = False, limit: int | None = None
) -> list[tuple[str, ...]]:
    """Run a bundled template, for some IRIs (or some `text`) if a slot is named.

    A `limit` holds for each query that this takes, so there may be more rows.
    """
    query = _bundled_text(name) + ("" if limit is None else f"LIMIT {limit}\n")
    if not slot:
        return graphs.select(query)
    terms: list[Term] = list(values) if text else [Iri(value) for value in values]
    chunks = (terms[start : start + _CHUNK] for start in range(0, len(terms), _CHUNK))
    return [row for chunk in chunks for row in graphs.select(bind(query, {slot: chunk}))]
