"""Loading TPC-DS into memory, beside the value lineage that sqlglot gives for the same queries."""

import sqlglot
from measuring import corpus, medians
from sqlglot.lineage import lineage
from sqlglot.schema import MappingSchema

import provgraph
from provgraph.records import terms

FOLDER = corpus("sql/tpcds")


def with_sqlglot():
    """At its quickest: one schema object, and all of a query's columns in one call."""
    tables = filter(None, sqlglot.parse((FOLDER / "schema.sql").read_text(), read="postgres"))
    columns = {table.this.this.name: {one.name: one.kind.sql() for one in table.this.expressions} for table in tables}
    schema = MappingSchema(columns, dialect="postgres")
    for path in sorted((FOLDER / "queries").iterdir()):
        query = sqlglot.parse_one(path.read_text(), read="postgres").expression
        assert lineage(None, query, schema, dialect="postgres", trim_selects=False, copy=False)


def with_provgraph():
    terms.object_iri.cache_clear()
    with provgraph.open(":memory:") as space:
        assert space.load(FOLDER, dialect="postgres").ok


if __name__ == "__main__":
    theirs, ours = medians({"sqlglot": with_sqlglot, "provgraph": with_provgraph}, rounds=7).values()
    print(f"sqlglot.lineage, values only:                 {theirs:.2f} s")
    print(f"provgraph, with control, records and graphs:  {ours:.2f} s  ({ours / theirs:.2f} times; target 1.5)")
