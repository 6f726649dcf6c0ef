"""The nodes of a manifest, in one form for all its versions."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from provgraph.model.errors import InputError
from provgraph.readers.loose_json import Object, object_at, parse_object, text_at, texts_at

BUILT = ("model", "snapshot")
_SECTIONS = ("sources", "nodes", "semantic_models", "metrics", "saved_queries", "exposures")
_KEY = re.compile(r'"((?:model|snapshot|seed|source|exposure|operation)\.[^"\n]+)"\s*:\s*\{')
# The adapters whose SQL goes by another name.
_DIALECTS = {
    **dict.fromkeys(("sqlserver", "synapse"), "tsql"),
    **dict.fromkeys(("greenplum", "alloydb", "timescaledb", "yellowbrick", "vertica", "netezza"), "postgres"),
    **dict.fromkeys(("glue", "fabricspark", "synapsespark", "spark_livy"), "spark"),
    **dict.fromkeys(("mariadb", "mysql5", "tidb"), "mysql"),
    "impala": "hive",
}


@dataclass(frozen=True, slots=True)
class Node:
    id: str
    line: int
    fields: Object

    def text(self, *path: str) -> str:
        return text_at(self.fields, *path)

    @property
    def kind(self) -> str:
        return self.text("resource_type") or self.id.partition(".")[0]

    @property
    def name(self) -> str:
        return self.text("name") or self.id.rpartition(".")[2]

    @property
    def materialized(self) -> str:
        return self.text("config", "materialized")

    @property
    def has_table(self) -> bool:
        return self.kind in (*BUILT, "seed", "source") and self.materialized != "ephemeral"

    @property
    def parents(self) -> list[str]:
        return list(dict.fromkeys(texts_at(self.fields, "depends_on", "nodes")))

    @property
    def raw(self) -> str:
        return self.text("raw_code") or self.text("raw_sql")

    @property
    def compiled(self) -> str:
        """Before dbt 0.19, the text with the ephemeral models in it had a field of its own."""
        return self.text("injected_sql") or self.text("compiled_code") or self.text("compiled_sql")


@dataclass(frozen=True, slots=True)
class Manifest:
    adapter: str
    nodes: dict[str, Node]

    @property
    def dialect(self) -> str:
        return _DIALECTS.get(self.adapter, self.adapter)

    def in_order(self) -> Iterator[Node]:
        """Each after those that it depends on."""
        seen = set()
        pending = [(key, False) for key in reversed(self.nodes)]
        while pending:
            key, ready = pending.pop()
            if ready:
                yield self.nodes[key]
            elif key in self.nodes and key not in seen:
                seen.add(key)
                pending += [(key, True), *((parent, False) for parent in reversed(self.nodes[key].parents))]

    def behind(self, keys: Iterable[str]) -> list[str]:
        """What the nodes stand for, past ephemeral models and metrics. A node that is missing stands for itself."""
        pending, found = list(keys), []
        seen = set(pending)
        for key in pending:
            if key not in self.nodes or self.nodes[key].has_table:
                found.append(key)
            else:
                pending += (parent for parent in self.nodes[key].parents if parent not in seen)
                seen.update(self.nodes[key].parents)
        return found


def parse_manifest(text: str) -> Manifest:
    whole = parse_object(text)
    if not isinstance(whole.get("nodes"), dict):
        raise InputError('the manifest has no "nodes". Write it again with `dbt compile`.')
    lines: dict[str, int] = {}
    line, place = 1, 0
    for key in _KEY.finditer(text):
        line, place = line + text.count("\n", place, key.start()), key.start()
        lines.setdefault(key[1], line)
    nodes = {}
    for section in _SECTIONS:
        for name, fields in sorted(object_at(whole, section).items()):
            if not isinstance(fields, dict):
                raise InputError(f'{name[:80]!a} in "{section}" is not an object.', lines.get(name, 1))
            if object_at(fields, "config").get("enabled") is not False:
                name = name.encode("utf-8", "replace").decode()
                nodes[name] = Node(name, lines.get(name, 1), fields)
    return Manifest(text_at(whole, "metadata", "adapter_type").lower(), nodes)
