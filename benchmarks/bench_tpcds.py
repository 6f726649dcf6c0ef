"""Loading TPC-DS into memory, beside the value lineage that sqlglot gives for the same queries."""

from functools import partial

import sqlglot
from measuring import corpus, medians
from sqlglot.lineage import lineage
from sqlglot.schema import MappingSchema

import provgraph
from provgraph.records import terms

FOLDER = corpus("sql/tpcds")


def with_sqlglot(**options):
    """With one schema object for all queries, and all of a query's columns in one call."""
    tables = filter(None, sqlglot.parse((FOLDER / "schema.sql").read_text(), read="postgres"))
    columns = {table.this.this.name: {one.name: one.kind.sql() for one in table.this.expressions} for table in tables}
    schema = MappingSchema(columns, dialect="postgres")
    for path in sorted((FOLDER / "queries").iterdir()):
        query = sqlglot.parse_one(path.read_text(), read="postgres").expression
        assert lineage(None, query, schema, dialect="postgres", **options)


def with_provgraph():
    terms.object_iri.cache_clear()
    with provgraph.open(":memory:") as space:
        assert space.load(FOLDER, dialect="postgres").ok


if __name__ == "__main__":
    works = {
        "provgraph, with control flow, records and graphs": with_provgraph,
        "sqlglot.lineage, values only": with_sqlglot,
        "the same with copy=False and trim_selects=False": partial(with_sqlglot, copy=False, trim_selects=False),
    }
    times = medians(works, rounds=9)
    ours = next(iter(times.values()))
    for name, seconds in times.items():
        print(
            f"{seconds:.2f} s  {name}"
            + (f": provgraph takes {ours / seconds:.2f} times that" if seconds != ours else "")
        )
    print("Target: 1.5 times.")
