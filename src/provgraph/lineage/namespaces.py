"""Lists the namespaces, with notes on declarations that seem to split or merge tables wrongly."""

from collections import defaultdict
from collections.abc import Iterator

from provgraph.index.datasets import namespace_sizes
from provgraph.index.namespaces import KIND, Mappings
from provgraph.index.rows import PARSED, DatasetUse, name_of
from provgraph.index.settings import declared
from provgraph.index.uses import dataset_uses
from provgraph.model.connections import connection_of, has_schemas
from provgraph.model.namespaces import Namespace
from provgraph.storage.database import Database

_LISTED = 3


def list_namespaces(index: Database) -> list[Namespace]:
    """Those that are declared, and those that datasets are in."""
    values = declared(index, KIND)
    counts = namespace_sizes(index)
    said: defaultdict[str, list[tuple[str, DatasetUse]]] = defaultdict(list)
    for iri, mention in dataset_uses(index) if values else ():
        if name_of(mention).is_table:
            said[mention["namespace"]].append((iri, mention))
    return [
        Namespace(
            name=name,
            declared=name in values,
            type=value.get("type"),
            database=value.get("database"),
            schema=value.get("schema"),
            case_sensitive=value.get("case_sensitive", False),
            connections=value.get("connections", []),
            links=value.get("links", {}),
            datasets=counts[name],
            notes=list(_notes(Mappings(values), name, said[name])) if name in values else [],
        )
        for name in sorted(values.keys() | counts.keys())
        for value in [values.get(name, {})]
    ]


def _notes(mappings: Mappings, name: str, said: list[tuple[str, DatasetUse]]) -> Iterator[str]:
    value = mappings.declared[name]
    levels = 3 if has_schemas(value.get("type", "")) else 2
    short = {one["key"][-1] for _, one in said if len(one["key"]) < levels}
    databases = {one["parts"][0] for _, one in said if len(one["key"]) == levels and one["key"][-1] in short}
    if databases and not value.get("database"):
        yield (
            f"Some tables are named both with the database {min(databases)} and without, and stay apart. "
            "If that is the default database, set it with --database."
        )
    written = (one["origin"]["namespace"] for _, one in said if "origin" in one and len(one["key"]) < levels)
    merged = {connection_of(one).database.lower() for one in written if mappings.bound_to(one) == name} - {""}
    if len(merged) > 1 and not value.get("database"):
        yield (
            f"Its connections name the databases {', '.join(sorted(merged))}, whose tables are taken for the same. "
            "Set --database to keep them apart."
        )
    keys: defaultdict[str, set[str]] = defaultdict(set)
    for iri, one in said:
        if one["rank"] == PARSED and one["type"] != "dataset":
            keys[iri].add((one.get("origin") or one)["key"][-1])
    clashes = sorted(" and ".join(sorted(some)) for some in keys.values() if len({*map(str.lower, some)}) < len(some))
    if clashes:
        yield f"These are taken for one table: {'; '.join(clashes[:_LISTED])}. If they are two, set --case-sensitive."
