"""What facets and SQL give as edges."""

import pytest

from provgraph import ProvgraphError
from tests.events import NAMESPACE, about, columns, dataset, event, field, schema, shown, symlinks


@pytest.fixture
def edges(space):
    def edges(flow="", *details, **more):
        space.emit(event("COMPLETE", 5, flow, **more))
        return shown(space.edges(), *details)

    return edges


def writing(**facets):
    return [dataset("b", **facets)]


def sql(query, **more):
    return {"sql": {"query": query, **more}}


def table(name, **more):
    return {"type": "DATASET", "namespace": NAMESPACE, "name": name, **more}


@pytest.mark.parametrize(
    ("transformations", "expected"),
    [
        ([], "a.x -> b.y"),
        (["DIRECT"], "a.x -> b.y"),
        (["DIRECT/IDENTITY"], "a.x -> b.y copy"),
        (["DIRECT/IDENTITY", "DIRECT/AGGREGATION"], "a.x -> b.y"),
        (["NEW/IDENTITY"], "a.x -> b.y"),
        (["INDIRECT/CONDITIONAL"], "a.x -> b.y column-control"),
        (["indirect/window"], "a.x -> b.y column-control"),
        *(([f"INDIRECT/{kind}"], "a.x -> b row-control") for kind in ("JOIN", "FILTER", "GROUP_BY", "SORT", "NEW")),
    ],
)
def test_a_transformation_gives_its_kind(transformations, expected, edges):
    found = edges("a ->", "effect", outputs=writing(columnLineage=columns(y=[field("a.x", *transformations)])))
    assert found == {expected} | ({"a -> b"} if "control" not in expected else set())


def test_both_forms_of_indirect_inputs_give_one_edge(edges):
    keeps = field("a.f", "INDIRECT/FILTER", description="f > 0")
    expected = {"a.x -> b.x", "a.y -> b.y", "a -> b", "a.f -> b row-control f > 0"}
    assert (
        edges("", "expression", outputs=writing(columnLineage=columns(x=["a.x", keeps], y=["a.y", keeps]))) == expected
    )
    newer = columns(x=["a.x"], y=["a.y"]) | {"dataset": [keeps]}
    assert edges("", "expression", run="r2", outputs=writing(columnLineage=newer)) == expected


def test_masking_and_the_older_fields_give_effects(edges):
    facet = columns(x=[field("a.x", "DIRECT/IDENTITY", masking=True)], y=["a.y"], z=["a.z"])
    facet["fields"]["y"] |= {"transformationType": "IDENTITY"}
    facet["fields"]["z"] |= {"transformationType": "MASKED", "transformationDescription": "md5"}
    found = edges("", "effect", "expression", outputs=writing(columnLineage=facet))
    assert found == {"a -> b", "a.x -> b.x masked", "a.y -> b.y copy", "a.z -> b.z masked md5"}


def test_an_input_that_column_lineage_does_not_place_feeds_the_whole(edges):
    outputs = [dataset("x", columnLineage=columns(v=["a.v"])), dataset("y", columnLineage=columns(v=["b.v"]))]
    found = {one for one in edges("a, b, c ->", "opaque", outputs=outputs) if "." not in one}
    assert found == {"a -> x", "b -> y", "c -> x opaque", "c -> y opaque"}


def test_the_lineage_facet_wins_and_infers_nothing(edges):
    entries = [
        table("b", inputs=[table("a"), table("c", field="f")], fields={"y": {"inputs": [table("a", field="x")]}}),
        table("made", inputs=[]),
    ]
    outputs = [dataset("b", columnLineage=columns(y=["c.x"])), dataset("made"), dataset("other")]
    found = edges("a, c, d ->", "opaque", outputs=outputs, facets={"lineage": {"entries": entries}})
    assert found == {"a -> b", "a.x -> b.y", "c.f -> b row-control"}


def test_a_job_in_the_lineage_facet_is_passed_through(edges):
    other = {"type": "JOB", "namespace": "jobs", "name": "other"}
    entries = [
        other | {"inputs": [table("a"), {"type": "JOB"}]},
        {"type": "JOB", "inputs": [other]},
        table("b", inputs=[{"type": "JOB"}]),
    ]
    assert edges("", "opaque", facets={"lineage": {"entries": entries}}) == {"a -> b opaque"}


def test_a_dataset_event_has_lineage_without_a_run(space):
    space.emit([about(0, "v", lineage={"inputs": [table("old")]}), about(1, "v", lineage={"inputs": [table("a")]})])
    space.emit(about(2, "v", documentation={"description": "A view."}))
    assert shown(space.edges(), "basis") == {"a -> v imported"}


EXACT = [
    table("a", field="x", targetField="y", basis="manual", expression="x + 1"),
    table("a", field="f", kind="row-control", basis="parsed"),
    table("c", opaque=True, basis="observed"),
]


@pytest.mark.parametrize(("run", "basis"), [("r1", "observed"), (None, "imported")])
def test_provgraph_facet_keeps_each_basis_and_only_a_run_is_observed(run, basis, edges):
    found = edges(
        "a, c, d ->", "basis", "opaque", "expression", run=run, outputs=writing(provgraph_edges={"edges": EXACT})
    )
    assert found == {"a.x -> b.y manual x + 1", "a.f -> b row-control parsed", f"c -> b {basis} opaque"}


@pytest.mark.parametrize("wrong", [{"kind": "some"}, {"field": "x"}, {"kind": "row-control", "targetField": "y"}])
def test_provgraph_facet_refuses_an_invalid_edge(wrong, edges):
    with pytest.raises(ProvgraphError, match=r"outputs\[0\].facets.provgraph_edges.edges\[0\]"):
        edges(outputs=writing(provgraph_edges={"edges": [table("a", **wrong)]}))


def test_sql_adds_only_what_column_lineage_lacks(edges, space):
    query = sql("select upper(X) as y from a join c using (k) where c.f = 1")
    found = edges("a, c ->", "basis", "effect", facets=query, outputs=writing(columnLineage=columns(y=["a.x"])))
    assert found == {"a -> b observed", "a.x -> b.y observed"} | {
        f"{column} -> b row-control parsed" for column in ("a.k", "c.k", "c.f")
    }
    steps = {(one.basis, step.expression) for one in space.explain("b.y").processes for step in one.steps}
    assert {("observed", "UPPER(X)"), ("parsed", "c.f = 1")} <= steps


def test_sql_tells_which_input_feeds_which_output(edges):
    query = sql("INSERT INTO x (v) SELECT v FROM a; INSERT INTO y (v) SELECT v FROM b")
    found = edges("a, b -> x, y", "basis", "opaque", facets=query)
    assert found == {"a -> x observed", "b -> y observed", "a.v -> x.v parsed", "b.v -> y.v parsed"}


@pytest.mark.parametrize(
    ("written", "known", "source"),
    [
        ("T", ["db.s.t", "db.other.t"], "db.s.t"),
        ("other.t", ["db.s.t", "db.other.t"], "db.other.t"),
        ("t", ["db.other.t"], None),
        ("public.t", ["db.s.t"], None),
        ("elsewhere.s.t", ["db.s.t"], None),
    ],
)
def test_a_name_in_sql_means_one_known_dataset_or_none(written, known, source, edges, space):
    space.emit([about(0, "db.s.t", "postgres://another:5432"), *(about(0, name) for name in known)])
    found = edges("-> db.s.b", facets=sql(f"SELECT x FROM {written}"))
    assert found == ({f"{source}.x -> db.s.b.x", f"{source} -> db.s.b"} if source else set())
    assert bool(space.jobs()[0].notes) == (source is None)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM o",
        "INSERT INTO o SELECT * FROM public.o",
        "INSERT INTO mart.o SELECT * FROM public.o",
        "INSERT INTO mart.o SELECT * FROM o",
    ],
)
def test_an_input_and_an_output_of_one_name_are_told_apart_by_their_use(query, edges, space):
    inputs, outputs = ([dataset(f"db.{home}.o", schema=schema("x"))] for home in ("public", "mart"))
    found = edges(inputs=inputs, outputs=outputs, facets=sql(query))
    if query == "INSERT INTO o SELECT * FROM public.o":  # to the SQL reader these are one table
        assert found == {"db.public.o -> db.mart.o"} and space.jobs()[0].notes
    else:
        assert found == {"db.public.o -> db.mart.o", "db.public.o.x -> db.mart.o.x"}


def test_a_name_that_may_be_either_side_stays_unresolved(edges, space):
    query = sql("SELECT x FROM raw.o WHERE t > (SELECT max(t) FROM o)")
    assert "db.raw.o.x -> db.mart.o.x" in edges("db.raw.o -> db.mart.o", facets=query)
    assert space.jobs()[0].notes == ["Its SQL names o, which does not match exactly one dataset of the events."]


def test_tables_that_differ_only_in_case_stay_apart_in_sql(edges):
    query = sql('SELECT u.x, l.y FROM "Orders" u, ORDERS l')
    found = edges("db.s.Orders, db.s.orders -> db.s.b", facets=query)
    assert {one for one in found if "-> db.s.b." in one} == {"db.s.Orders.x -> db.s.b.x", "db.s.orders.y -> db.s.b.y"}


def test_a_write_that_the_run_does_not_list_is_noted(edges, space):
    space.emit(about(0, "c"))
    edges("a -> b", facets=sql("INSERT INTO b (x) SELECT x FROM a; INSERT INTO c (x) SELECT x FROM a"))
    assert space.jobs()[0].notes == ["Its SQL writes c, which the run does not list as an output."]


def test_sql_names_paths_by_their_tables(edges):
    def path(name):
        return dataset(
            f"/w/{name}", "s3://lake", schema=schema("Id"), symlinks=symlinks(f"default.{name}", namespace="hive://h")
        )

    found = edges(inputs=[path("a")], outputs=[path("b")], facets=sql("INSERT INTO b SELECT * FROM a WHERE ID > 0"))
    assert {one.lower() for one in found} == {
        "default.a -> default.b",
        "default.a.id -> default.b.id",
        "default.a.id -> default.b row-control",
    }


def test_a_schema_that_lacks_a_column_loses_no_edge(edges):
    found = edges("-> b", inputs=[dataset("a", schema=schema("x"))], facets=sql("SELECT x FROM a WHERE f"))
    assert "a.f -> b row-control" in found


@pytest.mark.parametrize(
    "query",
    ["SELEC x FROM", "SELECT " + "(" * 3000 + "x" + ")" * 3000 + " FROM a", "SELECT x" * 70_000],
    ids=["typo", "deep", "long"],
)
def test_unreadable_sql_is_noted_and_stated_edges_are_kept(query, edges, space):
    assert edges("a -> b", "opaque", facets=sql(query, dialect="no such")) == {"a -> b opaque"}
    assert "SQL" in space.jobs()[0].notes[0]


def test_names_fold_only_where_their_database_does(space):
    for namespace in ("snowflake://x", NAMESPACE):
        space.emit([about(0, name, namespace) for name in ("S.T", "s.t")])
    assert sorted(one.namespace for one in space.search("s.t")) == [NAMESPACE, NAMESPACE, "snowflake://x"]


def test_an_explanation_says_what_is_not_stated(edges, space):
    assert edges(
        "", "expression", outputs=writing(columnLineage=columns(y=["a.x", field("a.k", "INDIRECT/JOIN")]))
    ) == {"a -> b", "a.x -> b.y", "a.k -> b row-control"}
    steps = [(step.expression, step.columns) for step in space.explain("b.y").processes[0].steps]
    assert steps == [("<expression not stated>", ["a.x"]), ("<join>", ["a.k"])]


def test_tokens_among_a_producers_settings_are_masked_and_columns_so_named_are_not(edges, space):
    names = ("spark.openlineage.transport.headers.Authorization", "GITHUB_TOKEN", "private_key", "X-Api-Key")
    for minute, settings in enumerate(
        [*({name: "c0ffee"} for name in names), {"x": f"pg_{'0' * 16}_{'c0ffee00' * 8}"}]
    ):
        space.emit(event("RUNNING", minute, run_facets={"spark_properties": {"properties": settings}}))
    assert "a.token -> b.token" in edges("a ->", outputs=writing(columnLineage=columns(token=["a.token"])))
    assert ["c0ffee" in record.xml for record in space.records()] == [False] * 6
