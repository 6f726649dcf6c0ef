import pytest

import provgraph
from provgraph.ingest.hidden_variables import WithheldValues
from provgraph.ingest.tasks import variables
from tests.support import arrows, write

VIEW = "CREATE VIEW v AS SELECT * FROM ${db}.s WHERE {% if mode == 'strict' %}a{% else %}b{% endif %} = '{{ code }}'"
VIEW = VIEW.replace("${db}", "{{ db }}")
GIVEN = {"db": "sales", "mode": "strict", "code": "k8Zq41xw"}
EDGES = {"sales.s.a -> v.a data", "sales.s.b -> v.b data", "sales.s.a -> v row-control"}


def expressions(space):
    return {edge.expression for edge in space.edges()} - {None}


def recorded(space):
    return "".join(record.xml for record in space.records())


@pytest.mark.parametrize(
    ("written", "value", "shown"),
    [
        ("a = '${x}'", "2025-01-31", "a = '${x}'"),
        ("a = 'p${x}s'", "k8Zq41xw", "a = 'p${x}s'"),
        ("a = :'x'", "it's mine", "a = '${x}'"),
        ("a = '{{ x | replace('-', '') }}'", "2025-01-31", "a = '${x}'"),
        ("a = '{{ x[2:9] }}'", "k8Zq41xw77", "a = '***'"),
        ("a > ${x} AND b < 100", "10", "a > ${x} AND b < 100"),
        ("a > ${x} AND b < 10", "10", "a > *** AND b < 10"),
        ("b < 10", "10", "b < 10"),
        ("${x}", "a='EU' and b is not null", "a = '***' AND b IS NOT NULL"),
        ("${x} > 0", "a", "a > 0"),
        ("${x} > 0", "amount", "amount > 0"),
    ],
)
def test_a_value_is_shown_only_as_part_of_a_name(load, space, written, value, shown):
    assert load(f"CREATE VIEW v AS SELECT id FROM s WHERE {written}", variables={"x": value}).ok
    assert expressions(space) - {"id"} == set(shown.split(" AND "))


@pytest.mark.parametrize("key", [":pw", "${pw}", '"${pw}"', "{{ pw }}", "decode(${pw}, 'hex')"])
@pytest.mark.parametrize("value", ["k8Zq41xw", "8kZq+41/xw=="])
def test_a_key_without_quotes_is_not_a_column(load, space, key, value):
    assert load(f"CREATE VIEW v AS SELECT hmac(a, {key}) AS a FROM s", dialect="postgres", variables={"pw": value}).ok
    assert arrows(space.edges()) == {"s.a -> v.a data"}
    assert "zq" not in recorded(space).lower()


@pytest.mark.parametrize(("name", "column"), [("key", "salt2"), ("token", "session_token_v2"), ("x", "sha256key")])
def test_a_variable_may_name_the_column_that_holds_a_key(load, space, name, column):
    load(f"CREATE VIEW v AS SELECT hmac(a, :{name}) AS a FROM s", dialect="postgres", variables={name: column})
    assert arrows(space.edges()) == {"s.a -> v.a data", f"s.{column} -> v.a data"}


@pytest.mark.parametrize("setting", ["{% set pw = 'k8Zq41xw' %}", "{% set pw -%}\n  k8Zq41xw\n{%- endset %}"])
def test_a_secret_in_a_files_own_variable_is_masked_where_it_is_used(load, space, setting):
    assert load(f"{setting}CREATE VIEW v AS SELECT id FROM s WHERE a = '{{{{ pw }}}}'").ok
    assert expressions(space) - {"id"} == {"a = '***'"}


def test_a_value_that_a_fragment_cuts_is_not_shown(load):
    for padding in range(150, 175, 6):
        report = load(f"SELECT (( {'a' * padding}, '${{x}}'", variables={"x": "k8Zq41xw" * 8})
        assert "k8zq" not in repr(report).lower()


def test_a_stored_file_is_read_again_with_its_values(load, space, tmp_path):
    load({"v.sql": VIEW}, variables=GIVEN)
    (tmp_path / "v.sql").rename(tmp_path / "v.txt")
    load({"s.sql": "CREATE TABLE sales.s (a int, b int)"})
    assert arrows(space.edges()) == EDGES
    assert [value for value in GIVEN.values() if value in recorded(space)] == ["sales"]


def test_the_same_values_make_no_revision_and_others_do(load):
    given = [GIVEN, GIVEN, GIVEN | {"mode": "loose"}]
    files = {"v.sql": VIEW, "s.sql": "CREATE TABLE sales.s (a int, b int)"}
    statuses = [next(one for one in load(files, variables=own).files if one.path == "v.sql").status for own in given]
    assert statuses == ["success", "unchanged", "success"]


def test_typing_a_reference_fetches_nothing(load, space):
    load({"v.sql": VIEW}, variables=GIVEN)
    references = {one[:64] for one in recorded(space).split("withheld:")[1:]}
    assert len(references) == 2
    for reference in references:
        load({"w.sql": 'CREATE VIEW w AS SELECT * FROM "${x}", t'}, variables={"x": f"withheld:{reference}"})
        load({"t.sql": f"CREATE TABLE t (c{reference[:8]} int)"})
    assert "k8Zq41xw" not in recorded(space) and "strict" not in recorded(space)


@pytest.fixture
def task(disk, tmp_path):
    source = write(tmp_path / "sql", {"v.sql": VIEW, "s.sql": "CREATE TABLE sales.s (a int, b int)"})
    return disk.add_task("t", source, variables=GIVEN)


def test_a_task_lists_a_value_once_it_is_known_to_be_a_name(disk, task, tmp_path):
    assert task.variables == {"db": "sales", "mode": "***", "code": "***"}
    (tmp_path / "sql").rename(tmp_path / "later")
    assert set(disk.set_task("t", folder="other").variables.values()) == {"***"}
    (tmp_path / "later").rename(tmp_path / "sql")
    assert disk.run_task("t").ok and arrows(disk.edges()) == EDGES
    assert disk.task("t").variables == {"db": "sales", "mode": "***", "code": "***"}


def test_a_task_from_before_values_were_withheld_lists_masks(disk, tmp_path, monkeypatch):
    source = write(tmp_path / "sql", {"v.sql": VIEW, "s.sql": "CREATE TABLE sales.s (a int, b int)"})
    with monkeypatch.context() as older:
        older.setattr(variables, "recorded", lambda value, *_: value)
        older.setattr(WithheldValues, "settings", lambda _, outcome: outcome.input.source.settings)
        assert set(disk.add_task("t", source, variables=GIVEN | {"pw": "Zq8x41Kw"}).variables.values()) == {"***"}
        disk.run_task("t")
    listed = {"db": "sales", "mode": "***", "code": "***", "pw": "***"}
    assert disk.run_task("t").ok and arrows(disk.edges()) == EDGES
    assert disk.task("t").variables == listed and "Zq8x41Kw" not in disk.setup()
    assert disk.set_task("t", folder="other").variables == listed


def test_a_listing_that_comes_back_keeps_the_values(disk, task, tmp_path):
    before = len(list(disk.records()))
    disk.set_task("t", variables=task.variables)
    assert disk.apply_setup(write(tmp_path, {"a.toml": disk.setup()}) / "a.toml") == []
    assert len(list(disk.records())) == before
    assert disk.run_task("t").ok and arrows(disk.edges()) == EDGES
    with pytest.raises(provgraph.ProvgraphError, match="Give its true value"):
        disk.set_task("t", variables={"other": "***"})


def test_another_store_says_which_values_a_setup_lacks(disk, task, space, tmp_path):
    disk.run_task("t")
    changes = space.apply_setup(write(tmp_path, {"a.toml": disk.setup()}) / "a.toml")
    assert {one.name for one in changes if one.change == "missing"} == {"t.mode", "t.code"}
    assert space.task("t").variables.keys() == {"db"}


def test_values_outlive_a_backup_and_go_with_their_records(load, disk, tmp_path):
    load({"v.sql": VIEW}, into=disk, variables=GIVEN)
    disk.backup(tmp_path / "backup")
    with provgraph.open(tmp_path / "other") as other:
        other.restore(tmp_path / "backup")
        load({"s.sql": "CREATE TABLE sales.s (a int, b int)"}, into=other)
        assert arrows(other.edges()) == EDGES
    disk.prune(job="v.sql", force=True)
    assert disk._store.log().originals(disk._store.space_id()) == set()
