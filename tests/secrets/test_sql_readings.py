"""Credentials in a statement reach no name, step, message or fragment."""

import pytest

from provgraph.lineage.catalog.space_catalog import RecordingCatalog, SpaceCatalog
from provgraph.model.lineage import Settings
from provgraph.readers.registry import Source
from provgraph.readers.sql import reader

STATEMENTS = [
    ("redshift", "COPY t FROM 's3://b/k' CREDENTIALS 'aws_access_key_id=A;aws_secret_access_key=HUSH'"),
    ("redshift", "COPY t FROM 's3://b/k' ACCESS_KEY_ID 'A' SECRET_ACCESS_KEY\n'HUSH' (broken"),
    ("redshift", "UNLOAD ('SELECT * FROM a') TO 's3://b/k' CREDENTIALS 'HUSH'"),
    ("redshift", "COPY t FORM 's3://b/k' CREDENTIALS 'HUSH"),
    ("snowflake", "COPY INTO t FROM 'azure://a/c?sv=1&sig=HUSH' CREDENTIALS = (AZURE_SAS_TOKEN = 'HUSH')"),
    ("snowflake", "CREATE STAGE s URL = 'azure://a/c?sig=HUSH' CREDENTIALS = (X = 'HUSH'); COPY INTO t FROM @s"),
    ("hive", "CREATE EXTERNAL TABLE t (p int) LOCATION 's3a://KEY:HU/SH+HUSH@b/k'"),
    ("duckdb", "CREATE TABLE o AS SELECT * FROM 'https://u:HUSH@h/a.csv'"),
    ("duckdb", "CREATE TABLE o AS SELECT x FROM a WHERE x IN (FROM read_csv('s3://b/k?s3_secret_access_key=HUSH'))"),
    ("clickhouse", "INSERT INTO t (p) SELECT (SELECT max(x) FROM s3('https://h/k', 'KEY', 'HUSH', 'CSV'))"),
    ("clickhouse", "INSERT INTO t (p) SELECT x FROM mysql('h:3306', 'db', 'a', 'user', 'HUSH')"),
    ("clickhouse", "INSERT INTO FUNCTION s3('https://h/k', 'KEY', 'HUSH', 'CSV') SELECT x FROM a"),
    ("postgres", "INSERT INTO t (p) SELECT x FROM dblink('password=HUSH', 'SELECT 1') AS d (x int)"),
    ("postgres", "COPY t FROM PROGRAM 'curl https://u:HUSH@h/a'"),
    ("tsql", "INSERT t (p) SELECT x FROM OPENROWSET('MSOLEDBSQL', 'Server=h;PWD=HUSH', 'SELECT 1') r"),
    ("tsql", "INSERT t (p) SELECT x FROM OPENDATASOURCE('MSOLEDBSQL', 'Password=HUSH').db.dbo.a"),
    ("spark", "CREATE TABLE t USING jdbc OPTIONS (url 'jdbc:h', password \"HUSH\") nonsense ("),
    ("spark", "CREATE TEMP VIEW v USING jdbc OPTIONS (url 'jdbc:x://u:HUSH@h/d', dbtable 'a'); SELECT x FROM v"),
    (
        "spark",
        "CREATE TEMP VIEW v USING jdbc OPTIONS (url 'jdbc:oracle:thin:u/HUSH@h', query 'SELECT x FROM a'); FROM v",
    ),
    ("postgres", "SELECT p FROM dblink('dbname=d password=HUSH', 'SELECT x FROM a') AS d (p int)"),
    ("postgres", "SELECT p FROM dblink('postgresql://u:HUSH@h/d', 'SELECT x FROM a') AS d (p int)"),
    ("tsql", "SELECT (SELECT x FROM OPENROWSET('SQLNCLI', 'h';'u';'HUSH', 'SELECT x FROM a') r) AS p INTO o FROM b"),
    ("clickhouse", "SELECT (SELECT max(x) FROM remote('h', db.a, 'u', 'HUSH')) AS p FROM b"),
    ("clickhouse", "SELECT x FROM clusterAllReplicas(c, db.a), s3Cluster('c', 'https://h/k', 'KEY', 'HUSH', 'CSV')"),
]


@pytest.mark.parametrize(("dialect", "sql"), STATEMENTS)
def test_secret_is_nowhere_in_what_is_read(dialect, sql):
    reading = reader.read(
        Source("a.sql", sql.encode(), Settings(dialect=dialect)), RecordingCatalog(SpaceCatalog({}), "")
    )
    assert reading.processes or reading.problems
    assert "HUSH" not in repr(reading).upper()
