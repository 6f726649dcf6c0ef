"""How much of what real dbt compiles a bare checkout gives.

    python benchmarks/bench_dbt.py CHECKOUT MANIFEST [DIALECT]

The manifest, with a catalog.json beside it, should come from `dbt build` and `dbt docs generate` in another copy of
the checkout. Edges are compared from column to column, or from column to table for row control, by the table's own
name and its schema. The target's database and schema are left out, as the checkout may not know them.
"""

import json
import sys
import time
from pathlib import Path

import provgraph


def column_edges(space, target_schema):
    """Each edge that starts at a column, and whether it is certain."""

    def short(dataset, column):
        *above, table = dataset.lower().split(".")
        schema = above[-1].removeprefix(target_schema).lstrip("_") if above else ""
        return ".".join(filter(None, (schema, table, (column or "").lower())))

    found = {}
    for edge in (edge for edge in space.edges() if edge.source_column):
        key = short(edge.source_dataset, edge.source_column), short(edge.target_dataset, edge.target_column), edge.kind
        found[key] = found.get(key, False) or not edge.assumed
    return found


def compare(checkout, manifest, dialect=None):
    """The manifest's edges, those of them that the checkout misses, and the checkout's certain edges that it lacks."""
    nodes = json.loads(Path(manifest).read_text(encoding="utf-8"))["nodes"].values()
    plain = (node["schema"] for node in nodes if node["resource_type"] == "model" and not node["config"].get("schema"))
    target_schema = next(plain, "main").lower()
    found = []
    for path in (manifest, checkout):
        with provgraph.open(":memory:") as space:
            start = time.perf_counter()
            space.load(path, dialect=dialect)
            print(f"{path}: loaded in {time.perf_counter() - start:.1f} s")
            found.append(column_edges(space, target_schema))
    judge, own = found
    return set(judge), judge.keys() - own.keys(), {edge for edge, certain in own.items() if certain} - judge.keys()


def main():
    if len(sys.argv) < 3:
        print(__doc__)
        return
    wanted, missing, wrong = compare(*sys.argv[1:4])
    print(f"{len(wanted):,} edges in the manifest; the checkout gives {1 - len(missing) / len(wanted):.2%} of them")
    for title, edges in (("missing", missing), ("certain, and not in the manifest", wrong)):
        print(f"{len(edges):,} {title}")
        for source, target, kind in sorted(edges, key=lambda edge: edge[1])[:: max(len(edges) // 25, 1)]:
            print(f"  {source} -> {target} {kind}")


if __name__ == "__main__":
    main()
