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
_LEVEL_CHUNK = 400  # smaller, so that a wide level is several queries that can run at once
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
    """Read a template's question and parameters from the comment lines at its top."""
    question = []
    declared = {}
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            break
        comment = line.strip().lstrip("#").strip()
        if match := _DECLARATION.fullmatch(comment):
            kind = (match.group(2) or "text").lower()
            if kind not in PARAMETER_TYPES:
                choices = ", ".join(PARAMETER_TYPES)
                raise QueryError(f'{path}:{number}: "{kind}" is not a parameter type. Use one of {choices}.')
            declared[match.group(1)] = Parameter(match.group(1), kind, match.group(3) or "")
        elif comment:
            question.append(comment)
    slots = dict.fromkeys(match.group(2) for match in _SLOT.finditer(text))
    if missing := next((name for name in declared if name not in slots), None):
        raise QueryError(f'{path}: the parameter "{missing}" needs a line `VALUES ?{missing} {{ UNDEF }}`.')
    parameters = [declared.get(slot) or Parameter(slot, "text", "") for slot in slots]
    return Template(name, " ".join(question), parameters, path, text)


def read_template(path: Path) -> Template:
    shown = path.name if authenticated_user.get() else str(path)  # do not show a server's folders to its users
    try:
        return parse_template(decode(path.read_bytes()), path.stem, shown)
    except OSError as error:
        raise QueryError(f"{shown}: {error.strerror}.") from None
    except InputError as error:
        raise QueryError(f"{shown}:{error.line}: {error}") from None


def template_files(folders: Iterable[Path]) -> dict[str, Path]:
    """Return the bundled templates and those in `folders`, by name. A later folder overrides an earlier one."""
    paths = (path for folder in (bundled("queries"), *folders) if folder.is_dir() for path in sorted(folder.iterdir()))
    return dict(sorted({path.stem: path for path in paths if path.suffix.lower() in (".rq", ".sparql")}.items()))


def bind(text: str, values: Mapping[str, Sequence[Term]]) -> str:
    """Fill a template's parameters. Values are written as RDF terms, so their text cannot change the query."""

    def filled(match: re.Match[str]) -> str:
        if match.group(2) not in values:
            return match.group()
        return f"{match.group(1)} {' '.join(map(term, values[match.group(2)]))} }}"

    return _SLOT.sub(filled, text)


@cache
def bundled_text(name: str) -> str:
    return (bundled("queries") / f"{name}.rq").read_text(encoding="utf-8")


def pairs(graphs: Graphs, name: str, slot: str = "", values: Iterable[str] = ()) -> list[tuple[str, str]]:
    """Run a bundled template that selects two variables."""
    return [(first, second) for first, second in run(graphs, name, slot, values)]


def run(
    graphs: Graphs, name: str, slot: str = "", values: Iterable[str] = (), text: bool = False, limit: int | None = None
) -> list[tuple[str, ...]]:
    """Run a bundled template. The parameter `slot` takes the `values`, which are IRIs unless `text` is set.

    Many values take several queries, and `limit` applies to each of them.
    """
    query = bundled_text(name) + ("" if limit is None else f"LIMIT {limit}\n")
    if not slot:
        return graphs.select(query)
    terms: list[Term] = list(values) if text else [Iri(value) for value in values]
    return [row for bound in _bound_in_chunks(query, slot, terms, _CHUNK) for row in graphs.select(bound)]


def run_level(graphs: Graphs, name: str, nodes: Iterable[str]) -> tuple[list[str], list[str], list[str]]:
    """Run the template for one level of a trace, and return its three columns: node, predicate and other end."""
    cells = graphs.select_iris(_bound_in_chunks(bundled_text(name), "node", list(map(Iri, nodes)), _LEVEL_CHUNK))
    return cells[0::3], cells[1::3], cells[2::3]


def _bound_in_chunks(query: str, slot: str, values: Sequence[Term], size: int) -> list[str]:
    return [bind(query, {slot: values[start : start + size]}) for start in range(0, len(values), size)]
