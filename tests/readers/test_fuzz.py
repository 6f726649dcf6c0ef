"""Whatever is given to a parser, the outcome is a result or a clear error, and the store is sound afterwards."""

import json
import socket
import tomllib
from contextlib import suppress
from pathlib import Path

import pytest
import tomli_w

from provgraph.admin.prune import cutoff
from provgraph.model.connections import connection_of
from provgraph.model.errors import InputError, UsageError
from provgraph.model.times import parse_time
from provgraph.readers.database.addresses import check_address
from provgraph.readers.etl.connection_strings import parse_connection_string
from provgraph.readers.secrets import masked_text
from provgraph.readers.sql.preprocess.rules import read_rules
from provgraph.storage.config import configuration_from
from tests import events
from tests.damage import CRASH, VALUES, damaged_text, damaged_value, fuzz
from tests.readers.etl.test_damaged_files import damaged as damaged_xml
from tests.readers.marklogic import test_records as marklogic
from tests.readers.prov.samples import by_prov, turtle
from tests.readers.prov.test_syntaxes import FORMS
from tests.support import write

PROV_N = """document prefix ex <http://example.org/> default <http://example.org/0/>
activity(ex:run, 2024-01-01T10:00:00Z, 2024-01-01T11:00:00+02:00, [prov:type='ex:Copy', ex:n=2])
agent(ex:ann) used(ex:u; ex:run, ex:a, 2024-01-01T10:10:00Z, [prov:role="in"]) wasGeneratedBy(ex:b, ex:run, -)
wasAssociatedWith(ex:run, ex:ann, ex:plan) hadMember(ex:b, ex:c) wasDerivedFrom(ex:b, ex:a, ex:run, -, ex:u)
bundle ex:more entity(ex:d, [prov:label="d"@en]) specializationOf(ex:d, ex:b) endBundle endDocument"""
PROV = FORMS | {
    "run.provn": PROV_N,
    "run.json": by_prov(PROV_N.encode(), "provn").serialize(format="json"),
    "run.xml": by_prov(PROV_N.encode(), "provn").serialize(format="xml"),
    "run.ttl": turtle(
        'ex:run prov:qualifiedUsage [ prov:entity ex:a ; prov:atTime "2024-01-01T10:00:00Z"^^xsd:dateTime ] .'
        " ex:b prov:qualifiedGeneration [ prov:activity ex:run ] ; prov:hadMember ex:c ; ex:list (1 2.5) ."
    ),
    "marklogic-classic": marklogic.CHAIN["3.xml"],
    "marklogic-newer": marklogic.newer("FINAL", "2022-01-01T11:00:00Z", "STAGING:/c.json#2022-01-01T10:00:00Z"),
}
PROGRAMS = {
    "a.sh": """#!/bin/bash
DB=${1:-sales}; T="$DB.t_$(date +%F)"
run() { psql -v a=1 -c "$1"; }
for x in a b; do echo "INSERT INTO $x SELECT c FROM `cat f`" | psql; done
case $DB in s*) run $'DELETE FROM u\\n';; esac
psql <<-EOF 2>&1
\tINSERT INTO ${T} SELECT a, $((1 + 2)) FROM s WHERE b = '\\$x';
\tEOF
""",
    "a.py": '''import textwrap
T, N = "t", 2
class Job:
    def run(self, c, day):
        self.s = "s" + "1"
        c.execute(f"INSERT INTO {T!s:>{N}} SELECT a FROM {self.s} WHERE d = %(d)s", {"d": day})
        c.execute("INSERT INTO %s SELECT %d, %s FROM s" % (T, N, ", ".join(["a", "b"])))
        spark.sql(textwrap.dedent("""CREATE TABLE {0} AS
            SELECT {x} FROM s""").format(T, x="a").replace("s", "u"))
''',
    "a.xml": """<mapper><sql id="c">a, ${b}</sql><insert id="i">INSERT INTO t SELECT <include refid="c"/> FROM s
<where><if test="x">AND a &lt; #{x}</if><foreach open="AND b IN (" close=")" separator=",">#{y}</foreach></where>
<trim prefix="ORDER BY" suffixOverrides=","><![CDATA[a,]]></trim></insert></mapper>""",
    "a.sql": "\\set v 1\nCREATE USER u PASSWORD 'p';\nINSERT INTO ${db}.t SELECT :v, &w, {{ x }} FROM $(s) /* c */;",
}
RULES = """[[rule]]
type = "regex"
files = ["legacy/*.tpl"]
pattern = '@(\\w+)@{1,2}'
replacement = '${\\1}\\g<1>'
[[rule]]
type = "variables"
values = { db = "sales", n = 1 }
[[rule]]
type = "xml"
elements = ["query", "@sql"]
[[rule]]
type = "javascript"
code = "function transform(text) { return text }"
seconds = 2
[[rule]]
type = "model"
url = "http://[::1]:1/v1"
model = "m"
on_failure = true
"""
SETUP = """[space]
environment = "production"
dialect = "postgres"
[namespaces.dw]
type = "postgres"
database = "warehouse"
connections = ["DW", "postgres://db:5432/warehouse"]
[tasks.catalog]
source = "postgresql://reader@db:5432/warehouse"
password_variable = "DW_PASSWORD"
[tasks.nightly]
source = "sql"
exclude = ["tests/[a-z]*"]
namespace = "dw"
forced_binding = true
variables = { stage = "staging" }
rules = [{ type = "regex", pattern = "a", replacement = "b" }]
"""
GLOSSARIES = {
    "terms.csv": 'Term,Definition,Broader,Table,Column\nParty,"Anyone, at all",,,\nBuyer,Who buys,Party,b,"x;y"\n',
    "terms.ttl": turtle(
        "@prefix skos: <http://www.w3.org/2004/02/skos/core#> . ex:p a skos:Concept ; skos:narrower ex:q ."
        ' ex:q skos:prefLabel "Buyer"@en ; skos:broader ex:p ; <urn:provgraph:ns#defines> "b.x" .'
    ),
}
_LINEAGE = events.columns(x=[events.field("a.x", "DIRECT/IDENTITY", description="x", masking=False)])
EVENTS = {
    "run": events.event(
        "COMPLETE",
        1,
        facets={"sql": {"query": "INSERT INTO c SELECT x FROM a", "dialect": "postgres"}} | events.STREAMING,
        run_facets=events.parent("dag", "r0") | {"errorMessage": {"message": "m"}},
        inputs=[events.dataset("a", schema=events.schema("x"), symlinks=events.symlinks("d.a"))],
        outputs=[
            events.dataset("b", columnLineage=_LINEAGE | {"dataset": [events.field("a.x", "INDIRECT/FILTER")]}),
            events.dataset("c"),
        ],
    ),
    "job": events.event(None, 1, "a -> b", run=None),
    "dataset": events.about(
        1,
        "b",
        schema={"fields": [{"name": "s", "type": "struct", "fields": [{"name": "x"}]}]},
        lifecycleStateChange=events.change("RENAME", previousIdentifier={"namespace": "s3://lake", "name": "/a"}),
    ),
}
CONNECTIONS = [
    "Provider=SQLNCLI11.1;Data Source=\"tcp:db\\one,1433\";Initial Catalog={Sales};Password='a;b';",
    "jdbc:sqlserver://db:1433;databaseName=Sales;password=x",
    "jdbc:oracle:thin:ann/x@(DESCRIPTION=(ADDRESS=(HOST=db)(PORT=1521))(CONNECT_DATA=(SERVICE_NAME=erp)))",
    "postgresql://ann@[::1]:5432/sales?sslmode=require",
]


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    for name in ("getaddrinfo", "create_connection"):
        monkeypatch.setattr(socket, name, lambda *given, **_: pytest.fail(f"A parser tried to reach {given}"))


def saved(name, text):
    return write(Path.cwd(), {name: text.encode(errors="replace")}) / name


def damaged_json(text, chance):
    return damaged_text(text, chance) if chance.random() < 0.3 else json.dumps(damaged_value(json.loads(text), chance))


def damaged_markup(text, chance):
    return damaged_text(text, chance) if chance.random() < 0.3 else damaged_xml(text.encode(), chance).decode()


def damaged_toml(text, chance):
    if chance.random() < 0.7:
        with suppress(TypeError):  # TOML has no null
            return tomli_w.dumps(damaged_value(tomllib.loads(text), chance, VALUES[1:]))
    return damaged_text(text, chance)


def check_report(report):
    for problem in (problem for file in report.files for problem in file.problems):
        assert problem.line >= 1
        assert not CRASH.search(problem.message), problem.message


@pytest.mark.parametrize("name", PROV | PROGRAMS)
def test_files(name, space, rounds):
    sound = (PROV | PROGRAMS)[name]

    def work(text):
        check_report(space.load(saved(name, text), dialect="postgres"))
        assert text is not sound or space.edges()

    damage = damaged_json if sound[0] in "[{" else damaged_markup if "</" in sound else damaged_text
    fuzz(work, sound, 6 * rounds, damage)
    assert space.verify().faults == []


@pytest.mark.parametrize("name", GLOSSARIES)
def test_glossaries(name, space, load, rounds):
    load("CREATE TABLE b AS SELECT x, y FROM a")
    fuzz(lambda text: check_report(space.import_terms(saved(name, text))), GLOSSARIES[name], 15 * rounds)
    assert space.terms()
    assert space.verify().faults == []


@pytest.mark.parametrize("name", EVENTS)
def test_events(name, space, rounds):
    def work(event):
        space.emit(event)
        space.jobs()

    fuzz(work, EVENTS[name], 15 * rounds, damaged_value)
    assert space.verify().faults == []


def test_files_of_events(space, rounds):
    lines = "".join(f"{json.dumps(EVENTS[name])}\n" for name in ("job", "dataset"))
    fuzz(lambda text: check_report(space.load(saved("events.jsonl", text))), lines, 15 * rounds)
    assert space.verify().faults == []


def test_rules(rounds):
    fuzz(lambda text: read_rules(saved("rules.toml", text)), RULES, 100 * rounds, damaged_toml)


@pytest.mark.parametrize(("value", "said"), [("9" * 5000, "digits"), ("[" * 5000, "nested")], ids=["long", "deep"])
def test_toml_past_pythons_limits(value, said, space):
    for read in (read_rules, space.apply_setup):
        with pytest.raises(UsageError, match=said):
            read(saved("a.toml", f"a = {value}"))


def test_the_set_up(space, rounds):
    def work(text):
        space.apply_setup(saved("setup.toml", text), prune=True)
        space.apply_setup(saved("again.toml", space.setup()), dry_run=True)

    fuzz(work, SETUP, 40 * rounds, damaged_toml)
    assert space.verify().faults == []


def test_the_stores_configuration(rounds):
    def work(tables):
        try:
            configuration_from(tables)
        except ValueError as error:
            raise InputError(str(error)) from None

    graphs = {"url": "http://[::1]:1/sparql", "timeout": 1, "retries": 1}
    fuzz(work, {"log": {"url": CONNECTIONS[-1]}, "graphs": graphs}, 100 * rounds, damaged_value)


@pytest.mark.parametrize("parse", [parse_connection_string, connection_of, masked_text])
@pytest.mark.parametrize("sound", CONNECTIONS, ids=["ole-db", "jdbc", "oracle", "address"])
def test_connection_strings(parse, sound, rounds):
    fuzz(parse, sound, 100 * rounds)


def test_addresses_of_databases(rounds):
    fuzz(check_address, CONNECTIONS[-1], 100 * rounds)


@pytest.mark.parametrize("sound", ['s."b c".[x]', "/final/c1.json.name", "/final/c1.json@1"])
def test_names(sound, space, load, rounds):
    load('CREATE TABLE s."b c" AS SELECT x FROM a')
    with space.job("flow", "fine") as job, job.step("map") as step:
        step.record("/final/c1.json", ["/c7.json"], {"name": "/fullName"})

    def work(name):
        space.search(name)
        space.lineage(name).render("json")

    fuzz(work, sound, 40 * rounds)


@pytest.mark.parametrize(
    ("parse", "sound"),
    [(parse_time, "2026-03-01 14:30 Europe/Paris"), (parse_time, "2026-03-01T14:30:00.5+02:00"), (cutoff, "90 d")],
)
def test_times(parse, sound, rounds):
    fuzz(parse, sound, 200 * rounds)
