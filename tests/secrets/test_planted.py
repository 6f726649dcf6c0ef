"""Nothing that a reader can call, and nothing that is printed, logged or exported, shows a planted secret."""

import gzip
import json

import pytest

import provgraph
from provgraph.exports.formats import FORMATS
from tests.secrets.planted import EVENT, FILES, RULES, SCRIPTS, VARIABLES, leaks
from tests.server.serving import Server
from tests.server.test_roles import ON_A_SPACE, rows
from tests.support import write


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    write(folder / "files", FILES)
    write(folder / "scripts", {name: text for name, text in SCRIPTS.items() if name in ("rules.sql", "broken.sql")})
    with provgraph.open(folder / ".provgraph") as space:
        report = space.load(folder / "files", variables=VARIABLES, rules=RULES)
        task = space.add_task("nightly", folder / "scripts", variables=VARIABLES, rules=RULES)
        answers = [report, task, space.try_task("nightly"), space.run_task("nightly").files]
        grounds = {"owner": "me", "evidence": "https://host/?sig=zq9Evidence", "reason": "It ran with pwd=zq9Reason"}
        space.link("sales.orders.id", "mart.c", expression="hmac(id, 'zq9Link')", **grounds)
        space.add_term("Login", "Use password=zq9Term")
    return folder / ".provgraph", answers


def test_every_format_is_read_and_no_report_shows_a_secret(store):
    report = store[1][0]
    unread = {file.path.rpartition("/")[2] for file in report.files if not file.job and file.status != "success"}
    assert unread <= {"profiles.yml", "config.yaml", "workflow_settings.yaml", "dbt_project.yml", "schema.yml"}
    assert [file.path.rpartition("/")[2] for file in report.files if file.status.endswith("error")] == ["broken.sql"]
    assert leaks(repr(store[1])) == set()


def test_no_graph_shows_a_secret_and_the_originals_keep_theirs(store):
    with provgraph.open(store[0]) as space:
        assert leaks(space.query("SELECT DISTINCT ?o { GRAPH ?g { ?s ?p ?o } FILTER isLiteral(?o) }").render()) == set()
        assert "zq9Hmac" in space.original("mart.sql").decode()
        assert space.verify().ok


@pytest.mark.parametrize("format", FORMATS)
def test_no_export_shows_a_secret(store, format, tmp_path):
    with provgraph.open(store[0]) as space:
        space.export(tmp_path / "out", format=format)
    written = [path.read_bytes() for path in (tmp_path / "out", *(tmp_path / "out").glob("**/*")) if path.is_file()]
    text = "".join((gzip.decompress(one) if one[:2] == b"\x1f\x8b" else one).decode() for one in written)
    assert "mart" in text and leaks(text) == set()


COMMANDS = """edges; report; jobs; records; check; lineage mart --control complete; impact sales.orders; explain mart
explain jin; describe mart; describe built; history mart; revisions mart.sql; search zq9; task list; task runs
task try nightly; link list; term list; namespace list; verify"""


@pytest.mark.parametrize("format", [[], ["--format", "json"]])
def test_no_command_prints_a_secret(store, run, format):
    for command in COMMANDS.replace("\n", ";").split(";"):
        ran = run("--store", store[0], *command.split(), *format)
        assert ran.code != 2, ran.err
        assert leaks(ran.out + ran.err) <= {"zq9"}, command
    exported = run("--store", store[0], "space", "export").out
    assert "nightly" in exported and leaks(exported) == set()


def test_a_load_prints_no_secret(run, tmp_path):
    options = [f"--var={name}={value}" for name, value in VARIABLES.items()]
    ran = run("load", write(tmp_path / "files", SCRIPTS), *options)
    assert "broken.sql" in ran.out + ran.err and leaks(ran.out + ran.err) == set()
    assert leaks(run("load", "files", "--var", "zq9Typo").err) == set()


def test_no_route_of_a_reader_and_no_log_shows_a_secret(store):
    routes = [path for role, verb, path in rows(ON_A_SPACE) if (role, verb) == ("reader", "GET")]
    with Server(store[0]) as server:
        assert server.post("/api/v1/lineage", EVENT | {"eventType": "FAIL"}, "writer").is_success
        refused = server.post("/api/v1/lineage", EVENT | {"eventTime": "never"}, "writer")
        answers = [server.get(route.replace("=orders", "=sales.orders"), "reader") for route in routes]
        records = server.get("/api/v1/records", "reader").json()
        answers += (server.get("/api/v1/record", "reader", key=key + 1) for key in range(len(records)))
        for call in ("run", "try", "set"):
            answers.append(server.post(f"/api/v1/tasks/{call}", {"name": "nightly"}))
        assert sum(answer.is_success for answer in answers) > len(routes)
        assert leaks("".join(answer.text for answer in (*answers, refused))) == set()
        assert server.get("/api/v1/original?job=mart.sql", "reader").status_code == 403
        assert leaks(server.said() + json.dumps(server.get("/metrics").text)) == set()
