"""Spells out the derivations that provgraph's records of documents state briefly."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from provgraph.model.prov import ID, LABEL, PG, TYPE, Attribute, Literal, Statement

_STEM = len(ID) + 1  # where an IRI's digest starts


def spelled_out(statements: Iterable[Statement], by_id: Mapping[str, Statement]) -> Iterator[Statement]:
    """Yield the properties and derivations that mappings imply.

    Each has an id. `by_id` has the statements that do already.
    """
    paths = defaultdict(list)  # by mapping and source number
    for path in by_id.values():
        if written := by_id.get(path.text(PG + "feeds")):
            paths[written.text(PG + "inMapping"), path.text(PG + "sourceNumber")].append((written, path))
    derivations: dict[tuple[str, str], Statement] = {}
    for statement in statements:
        if statement.kind == "wasDerivedFrom":
            target, source = (argument or "" for argument in statement.arguments[:2])
            is_version = target in by_id and PG + "DocumentVersion" in by_id[target].values(TYPE)
            if source and is_version and statement.id:
                derivations[target, source] = by_id.get(statement.id, statement)
    for (target, source), derivation in derivations.items():
        number = derivation.text(PG + "sourceNumber") or "1"
        for written, path in paths.get((by_id[target].text(PG + "mapping"), number), ()):
            yield (fed := _property(target, written, (LABEL, Literal(written.text(LABEL)))))
            yield (read := _property(source, path))
            yield derivation._replace(
                id=f"{target} {path.id}",
                arguments=(fed.id, read.id, *derivation.arguments[2:]),
                attributes=((PG + "path", Literal(path.text(PG + "path"))),),
            )


def _property(version: str, entry: Statement, *attributes: Attribute) -> Statement:
    iri = f"{ID}w{version[_STEM:]}{entry.text(PG + 'propertyKey')}"
    return Statement("entity", iri, (), (*attributes, (TYPE, PG + "Property"), (PG + "propertyOf", version)))
