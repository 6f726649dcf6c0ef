import sys

import pytest

import provgraph
from provgraph.readers.sql.preprocess.lines import aligned
from tests.support import arrows, write

RULES = """
[[rule]]
type = "regex"
pattern = '(?s)^#header.*?#end\\n'
replacement = ""

[[rule]]
type = "regex"
files = ["legacy/*.tpl"]
pattern = '@(\\w+)@'
replacement = '${\\1}'

[[rule]]
type = "variables"
values = { "库" = "销售" }
"""
TEMPLATE = "#header\nowner: me\n#end\nCREATE VIEW v AS\nSELECT *\nFROM @库@.s;\n"


def javascript(body, **options):
    return [{"type": "javascript", "code": f"function transform(text, path, variables) {{ {body} }}", **options}]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_rules_apply_in_order_and_outlive_their_file(load, space, tmp_path, encoding):
    write(tmp_path, {"rules.toml": RULES.replace("\n", "\r\n").encode(encoding)})
    load({"etl/Legacy/v.TPL": TEMPLATE}, rules="rules.toml")
    (tmp_path / "rules.toml").unlink()
    (tmp_path / "etl/Legacy/v.TPL").unlink()
    assert load({"ddl.sql": "CREATE TABLE 销售.s (id int);"}).ok
    assert arrows(space.edges()) == {"销售.s.id -> v.id data"}
    assert {edge.line for edge in space.edges()} <= {4, 5}


def test_a_rule_touches_only_its_own_files(load, space):
    files = {"a.sql": "CREATE VIEW a AS SELECT id FROM old;", "b.sql": "CREATE VIEW b AS SELECT id FROM old;"}
    load(files)
    report = load(files, rules=[{"type": "regex", "files": ["b.*"], "pattern": "old", "replacement": "fresh"}])
    assert [file.status for file in report.files] == ["unchanged", "success"]
    assert arrows(space.edges()) == {"old.id -> a.id data", "fresh.id -> b.id data"}


def test_a_given_value_wins_over_a_rules(load, space):
    rules = [{"type": "variables", "values": {"a": "ruled", "b": "ruled"}}]
    load("CREATE VIEW v AS SELECT id FROM ${a}.${b};", rules=rules, variables={"b": "given"})
    assert arrows(space.edges()) == {"ruled.given.id -> v.id data"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[rule]\n", "line 1"),
        ('[[rule]]\npattern = "\\w"', "single quotes"),
        ('[[rules]]\ntype = "shell"', "[[rule]]"),
        ('[rule]\ntype = "shell"', "[[rule]]"),
        ("", "empty"),
        ('[[rule]]\ntype = "shell"\n[[rule]]\ntype = "perl"', "rule 2: its type must be"),
        ('[[rule]]\ntype = "shell"\nfile = "a"', 'Did you mean "files"'),
        ('[[rule]]\ntype = "shell"\nfiles = 3', "list of strings"),
        ('[[rule]]\ntype = "regex"\npattern = "a"', 'needs "replacement"'),
        ('[[rule]]\ntype = "regex"\npattern = "("\nreplacement = ""', "not valid"),
        ("[[rule]]\ntype = 'regex'\npattern = 'a'\nreplacement = '\\1'", "not valid"),
        ('[[rule]]\ntype = "variables"\nvalues = { a.b = "c" }', "quote a name"),
        ('[[rule]]\ntype = "javascript"', '"code" or "script"'),
        ('[[rule]]\ntype = "javascript"\nscript = "absent.js"', "absent.js"),
        ('[[rule]]\ntype = "javascript"\ncode = "function ("', "SyntaxError"),
        ('[[rule]]\ntype = "javascript"\ncode = "let a"', "must define a function"),
        ('[[rule]]\ntype = "javascript"\ncode = ""\nseconds = 0', "above 0"),
        ('[[rule]]\ntype = "model"\nmodel = "m"\nurl = "model.txt"', "http or https"),
        ('[[rule]]\ntype = "model"\nmodel = "m"\nurl = "http://me:hunter2@127.0.0.1"', "must hold no key"),
        ('[[rule]]\ntype = "model"\nmodel = "m"\nurl = "http://127.0.0.1"\nkey_variable = "sk-hunter2"', "not the key"),
    ],
)
def test_a_wrong_rules_file_stops_the_load_before_anything_is_stored(run, tmp_path, text, cause):
    write(tmp_path, {"rules.toml": text})
    ran = run("load", "absent.txt", "--rules", "rules.toml")
    assert ran.code == 2
    assert cause in ran.err
    assert "hunter2" not in ran.err
    assert not (tmp_path / ".provgraph").exists()


def test_javascript_rewrites_a_file_and_lines_follow(load, space, tmp_path):
    script = """const transform = (text, path, variables) => text.split("\\n").filter(line => line[0] != "%")
        .join("\\n").replace("SELF", path.split(".")[0]).replace("SOURCE", variables.source);"""
    write(tmp_path, {"conf/fix.js": script, "conf/rules.toml": '[[rule]]\ntype = "javascript"\nscript = "fix.js"'})
    files = {"v.sql": "%one\n%two\nCREATE VIEW SELF AS\n%three\nSELECT id FROM SOURCE;"}
    assert load(files, rules=tmp_path / "conf/rules.toml", variables={"source": "表"}).ok
    assert [(edge.source_dataset, edge.line) for edge in space.edges() if edge.source_column] == [("表", 5)]


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        (javascript("for (;;) { try { for (;;); } catch {} }", seconds=0.05), "more than 0.05 s"),
        (javascript("return String(/(a+)+b/.test('a'.repeat(60)))", seconds=0.05), "more than 0.05 s"),
        (javascript("const all = []; for (;;) all.push('x'.repeat(1e5) + all.length)", megabytes=4), "more than 4 MB"),
        (javascript("const all = []; for (;;) all.push({})", megabytes=4), "more than 4 MB"),
        (javascript("return transform(text)"), "stack size"),
        (javascript("throw new Error('no good')"), "no good"),
        (javascript(""), "returned undefined"),
    ],
)
def test_javascript_that_fails_affects_only_its_file(load, rules, cause):
    report = load({"a.sql": "SELECT 1;", "b.sql": "SELECT 1;"}, rules=[{**rules[0], "files": "a.sql"}])
    assert [file.status for file in report.files] == ["other-error", "success"]
    assert cause in report.files[0].problems[0].message


def test_javascript_cannot_reach_files_or_the_network(load):
    names = ["require", "std", "os", "fetch", "XMLHttpRequest", "process", "print", "scriptArgs"]
    body = f"const found = {names}.filter(name => name in globalThis); if (found.length) throw found; return text"
    assert load("SELECT 1;", rules=javascript(body)).ok


def test_a_missing_extra_gives_the_line_that_installs_it(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "quickjs", None)
    with pytest.raises(provgraph.UsageError, match=r"pip install '\.\[javascript\]'"):
        load("SELECT 1;", rules=javascript("return text"))


@pytest.mark.parametrize("size", [10, 5000])
def test_a_rewrite_is_aligned_with_its_source(size):
    old = [f"select column_{n} from table_{n}" for n in range(size)]
    new = [*old[2:5], "SELECT column_6", "FROM table_6 AS t", *old[7:]]
    assert list(aligned("\n".join(old), "\n".join(new)).lines) == [3, 4, 5, 7, 7, *range(8, size + 1)]
