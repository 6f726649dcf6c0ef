"""Times one tool from SQL text to edges, in whichever environment has it. bench_sql.py runs this.

It reads corpora as JSON, and writes each script's processor seconds and edges. No edges means that the tool failed.
Each function takes the tables' columns, which is not timed, and gives the function that is.
"""

import gc
import json
import logging
import os
import resource
import signal
import sys
import time
from functools import partial

LIMIT = 10  # seconds for one script
MEMORY_LIMIT = 2 << 30  # bytes, for a tool in COMPILED
COMPILED = ("openlineage", "polyglot")  # a signal handler cannot interrupt these


def provgraph(tables):
    from provgraph.ingest.read_file import Input, read_input
    from provgraph.lineage.catalog.space_catalog import SpaceCatalog
    from provgraph.model.lineage import Definition, Settings
    from provgraph.model.names import DEFAULT_NAMESPACE, Column, Name
    from provgraph.readers.registry import Source

    def definition(table):
        columns = tuple(Column(name, name, kind) for name, kind in tables[table].items())
        return Definition(Name(DEFAULT_NAMESPACE, tuple(table.split("."))), "create", columns, True)

    catalog = SpaceCatalog({table: [definition(table)] for table in tables})

    def edges(name, text):
        reading = read_input(Input("sql", Source(name, text.encode(), Settings(dialect="postgres"))), catalog).reading
        return sum(len(process.edges) for process in reading.processes) if reading.status == "success" else 0

    return edges


def sqlglot(tables, **options):
    """With one schema object for all scripts, and all of a query's columns in one call."""
    from sqlglot import exp, parse_one
    from sqlglot.lineage import lineage
    from sqlglot.schema import MappingSchema

    schema = MappingSchema(dialect="postgres")
    for table, columns in tables.items():
        schema.add_table(table, columns)

    def edges(_, text):
        found = lineage(None, parse_one(text, read="postgres").expression, schema, dialect="postgres", **options)
        return sum(
            len({node.name for node in column.walk() if isinstance(node.expression, exp.Table)})
            for column in found.values()
        )

    return edges


def datahub(tables):
    os.environ["DATAHUB_TELEMETRY_ENABLED"] = "false"
    from datahub.emitter.mce_builder import make_dataset_urn
    from datahub.sql_parsing.schema_resolver import SchemaResolver
    from datahub.sql_parsing.sqlglot_lineage import sqlglot_lineage

    resolver = SchemaResolver(platform="postgres")
    for table, columns in tables.items():
        resolver.add_raw_schema_info(make_dataset_urn("postgres", f"db.{_qualified(table)}"), columns)

    def edges(_, text):
        found = sqlglot_lineage(text, resolver, default_db="db", default_schema="public")
        return sum(len(column.upstreams) for column in found.column_lineage or ())

    return edges


def sqllineage(tables):
    os.environ["SQLLINEAGE_DEFAULT_SCHEMA"] = "public"
    from sqllineage.core.metadata.dummy import DummyMetaDataProvider
    from sqllineage.runner import LineageRunner

    known = DummyMetaDataProvider({_qualified(table): list(columns) for table, columns in tables.items()})
    return lambda _, text: len(
        {(way[0], way[-1]) for way in LineageRunner(text, "postgres", known).get_column_lineage()}
    )


def openlineage(_):
    """It takes no schemas, so it cannot expand `*` or place a bare column among several tables."""
    from openlineage_sql import parse

    return lambda _, text: sum(len(column.lineage) for column in parse([text], dialect="postgres").column_lineage)


def polyglot(tables):
    """With all of a statement's columns in one call, and only the tables that it names, as it reads them each time."""
    from polyglot_sql import openlineage_column_lineage

    schemas = [
        {
            **dict(zip(("name", "schema"), reversed(table.split(".")), strict=False)),
            "columns": [{"name": name, "type": kind} for name, kind in columns.items()],
        }
        for table, columns in tables.items()
    ]

    def edges(_, text):
        lowered = text.lower()
        schema = {"tables": [table for table in schemas if table["name"] in lowered]}
        options = {"dialect": "postgres", "producer": "benchmark", "datasetNamespace": "db", "schema": schema}
        facet = openlineage_column_lineage(text, options)["facet"]
        return sum(len(column["inputFields"]) for column in facet["fields"].values())

    return edges


def _qualified(table):
    return table if "." in table else f"public.{table}"


TOOLS = {
    "provgraph": provgraph,
    "sqlglot-quickest": partial(sqlglot, copy=False, trim_selects=False),
    "sqlglot": sqlglot,
    "datahub": datahub,
    "sqllineage": sqllineage,
    "openlineage": openlineage,
    "polyglot": polyglot,
}


class TooSlow(BaseException):
    """No tool catches it."""


def too_slow(*_):
    raise TooSlow


def finishes(edges, name, text):
    """Whether a compiled tool stays within the limits on a script. It is tried in a process of its own."""
    if not (child := os.fork()):
        try:
            os.close(2)  # it says so when it runs out of memory
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_CPU, (LIMIT, LIMIT))
            resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT, MEMORY_LIMIT))
            edges(name, text)
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def timed(edges, name, text):
    start = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, LIMIT)
    try:
        count = edges(name, text)
    except (Exception, TooSlow):
        count = 0
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    gc.collect(0)  # each script pays for its own garbage
    return time.process_time() - start, count


if __name__ == "__main__":
    logging.disable()
    signal.signal(signal.SIGPROF, too_slow)
    gc.set_threshold(200_000)  # as in a load, for every tool
    results = {}
    for corpus, (tables, scripts) in json.load(sys.stdin).items():
        edges = TOOLS[sys.argv[1]](tables)
        failed = {name for name, text in scripts.items() if sys.argv[1] in COMPILED and not finishes(edges, name, text)}
        table, columns = min(tables.items())
        assert edges("first", f"CREATE TABLE warm AS SELECT {next(iter(columns))} FROM {table}")  # pays for imports
        gc.collect()
        results[corpus] = {
            name: (0, 0) if name in failed else timed(edges, name, text) for name, text in scripts.items()
        }
    json.dump(results, sys.stdout)
