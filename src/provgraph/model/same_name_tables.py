"""Finds the tables that share a last name. The catalog derives this fact from definitions, so it is never stored."""

from collections.abc import Iterable, Iterator

from provgraph.model.lineage import Definition
from provgraph.model.names import Column, Name, fact_name
from provgraph.model.schemas import Catalog

_SEPARATOR = "\0"


def _fact(namespace: str, last_name: str) -> Name:
    return fact_name(namespace, "namesakes", last_name.lower())


def namesake_facts(job: str, definitions: Iterable[Definition]) -> Iterator[Definition]:
    """Yield a fact for each table or view that the job creates."""
    for name, action, *_ in definitions:
        if action == "create" and name.is_table:
            yield Definition(
                _fact(name.namespace, name.dataset[-1]), "add", (Column(_SEPARATOR.join(name.dataset), job),)
            )


def namesakes(catalog: Catalog, namespace: str, last_name: str) -> list[tuple[Name, str]]:
    """Return the tables of this last name, in any case, that other jobs create, each with its job."""
    columns = catalog.shape(_fact(namespace, last_name)).columns
    return [(Name(namespace, tuple(column.key.split(_SEPARATOR))), column.name) for column in columns]
