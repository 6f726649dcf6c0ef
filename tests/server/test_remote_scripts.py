import provgraph
from tests.readers.projects.test_named_queries import SCHEMA, data
from tests.support import write


def test_schemas_defaults_and_targets_reach_a_server(server, fresh, tmp_path):
    files = {
        "mart/fares/query.sql": "select * from ${db}.rides",
        "mart/fares/schema.yaml": SCHEMA,
        "v.sql": "create view v as select * from mart.fares",
        "config.yml": "db: raw\npassword: hunter2x",
    }
    with provgraph.open(server.url, fresh, token=server.tokens["admin"]) as space:
        space.load(write(tmp_path / "p", files), dialect="bigquery", target="{grandparent}.{parent}")
        assert "mart.fares.fare v.fare" in data(space)
        assert "raw.rides" in {edge.source_dataset for edge in space.edges()}
