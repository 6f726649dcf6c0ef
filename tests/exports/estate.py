"""A sample space with every kind of lineage, and helpers for the tests of exports."""

import io
import uuid

from tests.support import write

ADDRESS = "postgres://db:5432"
SQL = """
CREATE TABLE sales.orders (id int, amount numeric, status text, "Odd, (name)" text);
CREATE TABLE sales.paid AS
SELECT id, CASE WHEN status = 'vip' THEN amount END AS due, "Odd, (name)" FROM sales.orders WHERE status <> 'void';
CREATE VIEW sales.total AS SELECT count(*) AS n, sum(due) AS due FROM sales.paid;
"""
FOREIGN = (
    "@prefix prov: <http://www.w3.org/ns/prov#> . <http://example.org/b> prov:wasDerivedFrom <http://example.org/{}> ."
)


def run(job, minute, source, target, state="COMPLETE", **facets):
    column = {"inputFields": [{**source, "field": "due"}]}
    return {
        "eventType": state,
        "eventTime": f"2025-01-01T00:{minute:02}:00Z",
        "run": {"runId": str(uuid.uuid5(uuid.NAMESPACE_OID, f"{job}{minute}"))},
        "job": {"namespace": "spark", "name": job},
        "inputs": [source],
        "outputs": [{**target, "facets": {"columnLineage": {"fields": {"due": column}}, **facets}}],
    }


def fill(space, folder):
    """Each kind of source also leaves something behind that no longer stands."""
    space.set_namespace("dw", type="postgres", database="shop", connections=[ADDRESS])
    for sql, source in (("CREATE TABLE sales.paid AS SELECT gone FROM sales.old", "old"), (SQL, "a")):
        write(folder, {"sales.sql": sql, "foreign.ttl": FOREIGN.format(source)})
        assert space.load([folder / "sales.sql", folder / "foreign.ttl"], dialect="postgres", namespace="dw").ok
    paid, path = {"namespace": ADDRESS, "name": "shop.sales.paid"}, {"namespace": "s3://lake", "name": "dues/v1"}
    table = {"identifiers": [{"namespace": "hive://hms", "name": "lake.dues", "type": "TABLE"}]}
    space.emit(run("copy", 1, {"namespace": ADDRESS, "name": "shop.sales.earlier"}, path))
    space.emit(run("copy", 2, paid, path, symlinks=table))
    space.emit(run("broken", 3, path, {"namespace": "s3://lake", "name": "out/dues.csv"}, "FAIL"))
    why = {"reason": "typed in", "owner": "finance", "evidence": "mail"}
    space.link("sales.total.due", "sales.orders.amount", **why)
    space.withdraw_link(space.links()[0].id, "wrong")
    space.link("sales.orders.id", "sales.total.n", **why)
    space.add_term("Money")
    space.add_term("Due", "What is owed.", broader="Money", columns="sales.paid.due")
    with space.job("customers", granularity="fine") as job, job.step("map", type="mapping") as step:
        step.record("/final/c.json", sources=["/staging/old.json"])
        step.record("/final/c.json", sources=["/staging/c.json"], properties={"name": "/c/fullName"})


def exported(what, format, **options):
    what.export(file := io.BytesIO(), format, **options)
    return file.getvalue().decode()


def identity(edge):
    source = edge.source_namespace, edge.source_dataset, edge.source_column
    return *source, edge.target_namespace, edge.target_dataset, edge.target_column, edge.kind, edge.opaque


def identities(edges):
    return set(map(identity, edges))
