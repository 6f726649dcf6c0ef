"""What it costs that a query's default graph is a set, against the engine's own union, which repeats triples.

python benchmarks/bench_union.py [SCRIPTS]
"""

import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from measuring import arguments

import provgraph

QUERIES = {
    "Count the columns": "SELECT (COUNT(*) AS ?n) { ?c a pg:Column }",
    "One column's sources": "SELECT ?name { VALUES ?t { <%s> } ?t pg:dataFrom ?s OPTIONAL { ?s rdfs:label ?name } }",
    "The first 10 triples": "SELECT * { ?s ?p ?o } LIMIT 10",
    "Edges by table": "SELECT ?d (COUNT(*) AS ?n) { ?t pg:dataFrom [] ; pg:columnOf/rdfs:label ?d } GROUP BY ?d",
    "Count all triples": "SELECT (COUNT(*) AS ?n) { ?s ?p ?o }",
}


def measured(space, query):
    """The least CPU time of three runs, and the first row."""
    seconds = []
    for _ in range(3):
        start = time.process_time()
        rows = space.query(query)
        seconds.append(time.process_time() - start)
    return f"{min(seconds) * 1000:,.0f} ms ({rows[0].get('n', len(rows)):,})"


def main(scripts):
    columns = ", ".join(f"c{n}" for n in range(10))
    with tempfile.TemporaryDirectory() as folder, provgraph.open(Path(folder, ".provgraph")) as space:
        for n in range(scripts):
            Path(folder, f"{n}.sql").write_text(f"CREATE TABLE t{n} AS SELECT {columns} FROM s{n // 10}")
        space.load(folder, dialect="postgres", workers=1)
        for name, text in QUERIES.items():
            query = text.replace("%s", space.iri("t0.c0"))
            with patch("provgraph.storage.oxigraph.over_merged_graphs", str):
                repeating = measured(space, query)
            print(f"{name}: {measured(space, query)} as a set, {repeating} with repeats")


if __name__ == "__main__":
    main(*arguments(1000))
