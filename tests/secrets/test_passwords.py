import pytest

from provgraph.readers.secrets import masked_sql
from provgraph.readers.sql.dialect_syntax import syntax_for
from tests.support import arrows


@pytest.mark.parametrize(
    ("dialect", "statement"),
    [
        ("oracle", "CREAT USER app IDENTIFIED BY hunter2"),
        ("oracle", 'CREAT USER app IDENTIFIED BY\n"hunter2" ((('),
        ("oracle", "x CONNECT TO app IDENTIFIED BY hunter2 USING 'db'"),
        ("oracle", "CONNECT app/hunter2@db\nSELECT (("),
        ("teradata", ".LOGON host/app,hunter2 (("),
        ("mysql", "CREAT USER app IDENTIFIED WITH caching_sha2_password BY 'hunter2'"),
        ("postgres", "CREAT ROLE app PASSWORD\n'hunter2' (("),
        ("postgres", "CREAT ROLE app PASSWORD 'hunter2"),
        ("postgres", "CREAT ROLE app PASSWORD $x$hunter2$x$"),
        ("postgres", "COMMENT ON TABLE s IS $$it's$$; UPDATE users SET name = other WHERE password = 'hunter2'"),
        ("postgres", "CREAT ROLE app PASSWORD 'it''s hunter2'"),
        ("postgres", "CREATE VIEW v AS SELECT f(id, 'host=db user=app password=hunter2') AS c FROM s"),
        ("postgres", "CREATE VIEW v AS SELECT f(id, 'postgresql://app:hunter2@db/x') AS c FROM s"),
        ("postgres", "UPDATE users SET name = other WHERE password = 'hunter2'"),
        ("tsql", "CREAT LOGIN app WITH PASSWORD = N'hunter2'"),
        ("tsql", "SELECT (( FROM OPENROWSET('SQLNCLI', 'Server=db;UID=app;PWD=hunter2;', 'x')"),
        ("tsql", "EXEC('CREAT LOGIN app WITH PASSWORD = ''hunter2''')"),
        ("tsql", "DECLARE @password varchar(20) = 'hunter2' (("),
        ("tsql", "EXEC sp_addlinkedsrvlogin (( @rmtpassword = 'hunter2'"),
        ("redshift", "COPY (( t FROM 's3://b/k' CREDENTIALS 'aws_access_key_id=A;aws_secret_access_key=hunter2'"),
        ("snowflake", "COPY (( INTO t FROM 's3://b' CREDENTIALS = (AWS_KEY_ID = 'A' AWS_SECRET_KEY = 'hunter2')"),
        ("spark", "CREATE (( TABLE t USING jdbc OPTIONS ('password' = 'hunter2', password \"hunter2\")"),
        ("hive", "CREATE EXTERNAL TABLE t (id INT) LOCATION 's3a://key:hunter2@bucket/t'"),
    ],
)
def test_a_password_reaches_no_report_and_no_record(load, space, dialect, statement):
    report = load(f"{statement};", dialect=dialect)
    assert "hunter2" not in repr(report) + "".join(record.xml for record in space.records())


def test_a_password_in_a_programs_line_is_hidden(load):
    (problem,) = load({"a.sh": 'PGPASSWORD=hunter2 psql postgres://app:hunter2@db -c "$(query)"'}).files[0].problems
    assert problem.fragment == 'PGPASSWORD=*** psql postgres://app:***@db -c "$(query)"'


def test_columns_that_are_named_like_secrets_keep_their_lineage(load, space):
    load("""UPDATE t SET password = "Secret", pwd = 'password=' || salt || ';', secret = token;""")
    assert arrows(space.edges()) == {"t.Secret -> t.password data", "t.salt -> t.pwd data", "t.token -> t.secret data"}


def test_an_alias_or_a_flag_is_not_a_password(load, space):
    load("CREATE VIEW v AS SELECT pwd 'one', secret AS 'two' FROM s WHERE has_password = 'Y';", dialect="mysql")
    assert {edge.target_column for edge in space.edges()} == {"one", "two", None}
    assert "has_password = 'Y'" in {edge.expression for edge in space.edges()}


def test_a_password_that_is_given_as_a_variable_is_not_stored(load, space):
    assert load(
        "CREATE USER app IDENTIFIED BY &db_password;", dialect="oracle", variables={"db_password": "hunter2"}
    ).ok
    assert "hunter2" not in "".join(record.xml for record in space.records())


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT DecryptByPassPhrase(N'hunter2', a), 'kept' FROM t",
        "SELECT pgp_sym_encrypt(lower(trim(a)), 'hunter2', 'kept') FROM t",
        "SELECT a FROM OPENROWSET('MSDASQL', 'kept';'me';'hunter2', 'SELECT a FROM t')",
    ],
)
def test_arguments_that_are_secret_by_position_are_masked(sql):
    assert masked_sql(sql, syntax_for("tsql")) == sql.replace("hunter2", "***")
