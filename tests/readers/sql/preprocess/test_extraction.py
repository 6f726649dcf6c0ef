"""Each program holds statements that copy `sN.id` to `tN.id`. The edge's line is the one that selects `id`."""

import pytest

from provgraph.readers.sql.preprocess.embedded import looks_like_sql
from tests.support import arrows, write

SHELL = r"""#!/bin/bash
# psql -c "insert into no (id) select id from never"; it's a comment
DB=sales
export SOURCE="$DB.s1"
echo "Insert into the table from the source"
echo "insert into no (id) select id from never"
psql -h "$HOST" -c "insert into t1 (id) select id from $SOURCE" || exit 1
psql <<-END | tee log
	insert into t2 (id)
	select id from ${DB}.s2 where 'a' <> '\$DB';
	END
cat <<'SQL' | psql
insert into t3 (id) select id from sales.s3;
SQL
QUERY="insert into t4 (id)
  select id from $DB.s4"
count=$(psql -tAc "$QUERY")
echo 'insert into t5 (id) select id from sales.s5' | psql
run() { psql --command="$1"; }
run "insert into t6 (id) \
select id from sales.s6"
if [ "$1" = full ]; then
  STEP="insert into t7 (id) select id from sales.s7"
else
  STEP="insert into t8 (id) select id from sales.s8"
fi
$PSQL -c "$STEP"
read -r -d '' LAST <<END
insert into t9 (id) select id from ${SCHEMA:-sales}.s9
END
psql -c "$LAST" -f other.sql
"""
PYTHON = '''"""insert into no (id) select id from never"""
import textwrap
DB = "sales"
TEMPLATE = "insert into {target} (id) select id from {db}.{0}"

def run(cursor, statement, day):
    print("insert into no (id) select id from never")
    cursor.execute(statement)
    cursor.execute("insert into t1 (id) select id from sales.s1 where %s = %(day)s", (day,))
    cursor.execute(textwrap.dedent(f"""\\
        insert into t2 (id)
        select id from {DB}.s2
    """))
    cursor.execute(
        "insert into t3 (id) "
        "select id from " + DB + ".s3"
    )
    cursor.execute(TEMPLATE.format("s4", target="t4", db=DB))
    query = "insert into %s (id) " % "t5"
    query += "select id from %(db)s.s5" % {"db": DB}
    run(cursor, query, day)
    if day:
        step = "insert into t6 (id) select id from sales.s6"
    else:
        step = "insert into t7 (id) select id from sales.s7"
    cursor.execute(step)
    raise ValueError("Select one from a list")

Operator(task_id="a", sql="\\n".join([
    "insert into t8 (id)",
    "select id from sales.s8",
]))
STEPS = {"last": "insert into t9 (id) select id from sales.s9", "help": "Select a file from the list"}
'''
XML = """<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE mapper PUBLIC "-//example//DTD Mapper//EN" "absent.dtd">
<mapper xmlns:x="urn:example">
  <!-- <sql>insert into no (id) select id from never</sql> -->
  <description>Select a file from the list</description>
  <sql id="columns">id</sql>
  <insert id="a">insert into t1 (id)
    select id from sales.s1 where 1 &lt; #{limit,jdbcType=INTEGER}</insert>
  <x:task><![CDATA[
    insert into t2 (id)
    select id from sales.s2 where 1 < 2
  ]]></x:task>
  <step query="insert into t3 (id) select id from sales.s3"/>
  <insert id="b">insert into t4 (id)
    select <include refid="columns"/> from sales.s4
    <where><if test="a">AND 1 = 1</if> <if test="b">AND 2 IN <foreach open="(" close=")">#{n}</foreach></if></where>
  </insert>
</mapper>
"""


@pytest.mark.parametrize(
    ("name", "program", "lines"),
    [
        ("run.sh", SHELL, [7, 10, 13, 16, 18, 21, 23, 25, 29]),
        ("run.py", PYTHON, [9, 12, 16, 4, 20, 23, 25, 31, 33]),
        ("run.xml", XML, [8, 11, 13, 15]),
    ],
    ids=["shell", "python", "xml"],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_embedded_sql_is_traced_at_its_own_lines(load, space, name, program, lines, ending):
    (file,) = load({name: program.replace("\n", ending)}).files
    assert (file.status, file.problems) == ("success", [])
    assert arrows(space.edges()) == {f"sales.s{n}.id -> t{n}.id data" for n in range(1, len(lines) + 1)}
    assert [line for _, line in sorted((e.target_dataset, e.line) for e in space.edges() if e.source_column)] == lines


def test_a_folders_programs_are_skipped_until_a_rule_takes_them(space, tmp_path):
    write(tmp_path, {"a/run.sh": SHELL, "a/plain.py": "print(1)", "a/__init__.py": ""})
    assert {file.status for file in space.load("a").files} == {"skipped"}
    assert "rule of type shell" in space.load("a").files[-1].notes[0]
    empty, plain, shell = space.load("a", rules=[{"type": "shell"}, {"type": "python"}]).files
    assert (empty.status, plain.notes, shell.status) == ("skipped", ["No SQL was found in it."], "success")


def test_an_attribute_that_is_assigned_once_is_known(load, space):
    program = """class Job:
        QUERY = "insert into {} (id) select id from {}"
        def __init__(self): self.target, self.source = pick(); self.table = "t"
        def run(self): db.execute(self.QUERY.format(self.table, self.source))"""
    load({"a.py": program})
    assert arrows(space.edges()) == {"${self.source}.id -> t.id data"}


def test_the_client_gives_the_dialect(load):
    assert load({"a.sh": 'beeline -e "insert into t select 1"'}, dialect=None).files[0].dialect == "hive"


@pytest.mark.parametrize(
    ("name", "program"),
    [
        ("a.sh", 'T=$1\npsql -c "insert into t (id) select id from $T"'),
        ("a.sh", 'T=a\nif true; then T=b; fi; psql -c "insert into t (id) select id from $T"'),
        ("a.sh", 'T=a\n[ -n "$1" ] && T=b; psql -c "insert into t (id) select id from $T"'),
        ("a.sh", 'T=a\nfor T in b c; do psql -c "insert into t (id) select id from $T"; done'),
        ("a.py", 'T = "a"\ndef f(T): db.execute(f"insert into t (id) select id from {T}")'),
        ("a.py", 'T = "a"\nfor T in tables(): db.execute("insert into t (id) select id from " + T)'),
        ("a.py", 'class A: T = "a"\ndb.execute(f"insert into t (id) select id from {T}")'),
        ("a.py", 'T = "a"\nT = pick(); db.execute("insert into t (id) select id from %s" % T)'),
        ("a.py", 'T = "a"\ndb.execute("insert into t (id) select id from {T}".format(**names))'),
    ],
)
def test_a_name_that_is_known_only_at_run_time_is_reported_and_can_be_given(load, space, name, program):
    (file,) = load({name: program}).files
    assert (file.status, file.problems[0].line) == ("missing-metadata", 2)
    assert arrows(space.edges()) == {"${T}.id -> t.id data"}
    assert load({name: program}, variables={"T": "s"}).ok
    assert arrows(space.edges()) == {"s.id -> t.id data"}


@pytest.mark.parametrize(
    ("name", "program"),
    [
        ("a.sh", 'psql -c "create view v as select id from s"\npsql -c "$(make_query)"'),
        ("a.py", 'db.execute("create view v as select id from s")\ndb.execute(make_query())'),
    ],
)
def test_sql_that_is_made_at_run_time_is_reported(load, space, name, program):
    (file,) = load({name: program}).files
    assert (file.status, [problem.line for problem in file.problems]) == ("partial", [2])
    assert "make_query" in file.problems[0].fragment
    assert [one.status for one in space.report().files[0].statements] == ["success", "other-error"]


@pytest.mark.parametrize(
    ("name", "program", "cause"),
    [
        ("a.sh", 'true\npsql -c "select 1', "quote is not closed"),
        ("a.sh", "true\n" + "$(" * 500, "nested more than"),
        ("a.py", "x = 1\ndef (", "not valid Python"),
        ("a.xml", "<a>\n<b></a>", "not well-formed"),
        ("a.xml", "<a>\n" + "<b>" * 5000, "nested more than"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY x "x">\n<!ENTITY y "&x;&x;">]><a>&y;</a>', "not expanded"),
    ],
    ids=range(6),
)
def test_a_broken_program_gives_line_and_cause(load, name, program, cause):
    (problem,) = load({name: program}).files[0].problems
    assert problem.line == 2
    assert cause in problem.message


def test_no_dtd_or_external_entity_is_loaded(load, space, tmp_path):
    write(tmp_path, {"name.txt": "loaded", "names.dtd": '<!ENTITY other "loaded">'})
    document = f"""<!DOCTYPE a SYSTEM "{(tmp_path / "names.dtd").as_uri()}" [
        <!ENTITY name SYSTEM "{(tmp_path / "name.txt").as_uri()}">]>
        <a>create view v as select x.id, y.n from &name; x, &other; y</a>"""
    assert load({"a.xml": document}).files[0].status == "missing-metadata"
    assert {edge.source_dataset for edge in space.edges()} == {"${name}", "${other}"}


def test_a_rule_may_name_the_elements_and_attributes(load, space):
    document = """<a q="create view u as select id from s"><old>create view no as select id from s</old>
        <Run>create view v as select id from s</Run></a>"""
    load({"a.job": document}, rules=[{"type": "xml", "files": "*.job", "elements": ["run", "@q"]}])
    assert arrows(space.edges()) == {"s.id -> u.id data", "s.id -> v.id data"}


@pytest.mark.parametrize(
    ("text", "is_sql"),
    [
        ("-- load the table\nINSERT INTO t SELECT 1", True),
        ("Insert into t select a from b", True),
        ("update t set failed = 1 where name = 'the end'", True),
        ("SET x=1; FROM s INSERT OVERWRITE TABLE t SELECT a", True),
        ("select a from b where c = ?", True),
        ("Select items from list", False),
        ("select the rows from a file", False),
        ("delete from cache has failed.", False),
        ("update available", False),
        ("BEGIN { n = 0; } END { print n }", False),
    ],
)
def test_sql_is_told_from_prose(text, is_sql):
    assert looks_like_sql(text) == is_sql
