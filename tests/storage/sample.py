"""A small space with every kind of record, and all its answers in a form that can be compared."""

import json
import re
import sqlite3
import zlib
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

from provgraph.exports.text.plain import as_plain
from tests.support import run_pipeline, write

FILES = {
    "tables.sql": "CREATE TABLE orders (id int, total int, paid boolean, \"naïve 'é😀' #\" text)",
    "paid.sql": "CREATE TABLE paid AS SELECT * FROM orders WHERE paid AND 'a\\b\n\"c\"' <> '<urn:provgraph:id:x>'",
    "takings.sql": "CREATE VIEW takings AS SELECT sum(CASE WHEN id > 1 THEN total END) AS amount FROM paid",
    "broken.sql": "SELECT (",
    "chart.provn": "document prefix rdf <http://www.w3.org/1999/02/22-rdf-syntax-ns#>"
    " prefix ex <http://example.org/> entity(ex:totals) entity(ex:chart,"
    ' [ex:big="123456789012345678901234567890" %% xsd:integer, ex:shown="true" %% xsd:boolean, ex:title="x"@en,'
    ' ex:note="<a><b/></a>" %% rdf:XMLLiteral, ex:year="2012" %% xsd:gYear])'
    " wasDerivedFrom(ex:chart, ex:totals) endDocument",
}


def event(number, job="copy", source="raw", target="clean", time=None, **more):
    column = {"inputFields": [{"namespace": "lake", "name": source, "field": "x"}]}
    return {
        "eventType": "COMPLETE",
        "eventTime": time or f"2024-01-01T00:{number // 60 % 60:02}:{number % 60:02}.12345Z",
        "producer": "https://example.org/producer",
        "schemaURL": "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent",
        "run": {"runId": f"00000000-0000-4000-8000-{number:012}"},
        "job": {"namespace": "jobs", "name": job},
        "inputs": [{"namespace": "lake", "name": source}],
        "outputs": [{"namespace": "lake", "name": target, "facets": {"columnLineage": {"fields": {"x": column}}}}],
        **more,
    }


def fill(space, folder):
    write(folder, FILES | {"takings.sql": "CREATE VIEW takings AS SELECT id AS amount FROM orders"})
    space.load([folder / name for name in FILES], dialect="postgres")
    write(folder, FILES)
    space.load([folder / "takings.sql"], dialect="postgres")
    run_pipeline(space)
    space.emit([event(1), event(2)])
    return space


def rows(space, *arguments, **options):
    found = json.loads(space.query(*arguments, **options).render("json"))
    return found["head"], Counter(json.dumps(row, sort_keys=True) for row in found["results"]["bindings"])


def lineage(space):
    """What pruning leaves as it is."""
    return {
        "edges": as_plain(space.edges()),
        "up": space.lineage("takings.amount", control="complete").render("json"),
        "down": space.impact("orders", control="complete").render("json"),
        "document": space.lineage("/master/c1.json.name").render("json"),
        "explain": [as_plain(space.explain(name)) for name in ("takings.amount", "/master/c1.json")],
        "search": as_plain(space.search("a")),
        "report": as_plain(space.report("broken.sql")),
    }


def answers(space):
    return lineage(space) | {
        "records": as_plain(list(space.records())),
        "jobs": as_plain(space.jobs()),
        "history": [as_plain(space.history(name)) for name in ("takings", "/master/c1.json")],
    }


def tamper(space, *statements):
    space.close()
    with closing(sqlite3.connect(space.folder / "store.sqlite")) as db, db:
        for statement in statements:
            db.execute(*([statement] if isinstance(statement, str) else statement))


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def on_disk(folder, text):
    """The files that hold a text, plainly or in any stream that zlib made, also in one that has been cut off."""

    def holds(content):
        streams = (content[found.start() : found.start() + 100_000] for found in re.finditer(b"\x78\x01", content))
        return text.encode() in content or any(text.encode() in _inflated(stream) for stream in streams)

    return [path.name for path, content in files_in(folder).items() if holds(content)]


def _inflated(stream):
    inflater, text = zlib.decompressobj(), b""
    with suppress(zlib.error):
        for start in range(0, len(stream), 64):
            text += inflater.decompress(stream[start : start + 64])
            if inflater.eof:
                break
    return text
