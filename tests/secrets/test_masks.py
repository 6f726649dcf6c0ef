"""In each case, X stands for the secret, and nothing else may change."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from provgraph.model.secrets import address_holds_secret
from provgraph.readers.openlineage.secrets import masked
from provgraph.readers.secrets import masked_sql, masked_text
from provgraph.readers.sql.dialect_syntax import STANDARD, syntax_for
from tests.support import arrows

SECRET = "k8Zq41xw"

TEXTS = """job --password X --verbose
job --password=X
job --client-secret 'X' --api-key "X" -token X
spark-submit --conf spark.hadoop.fs.azure.account.key.lake.dfs.core.windows.net=X job.py
curl -s -u me:X https://host
curl https://host --user 'me:X'
curl -sume:X https://host
curl -H "Authorization: Basic X" -H 'X-Api-Key: X' https://host
mysql -u me -pX db
sqlcmd -S db -U me -P X
sshpass -p X ssh host
sqlplus -s scott/X@orcl
expdp userid=scott/X@orcl
DB_PASS=X PW=X job
AccountName=lake;AccountKey=X;EndpointSuffix=core.windows.net
https://host/a?sv=1&sig=X&se=2
{"password": "X", "user": "me"}
{\\"private_key\\": \\"X\\"}
db_password: X
postgres://me:X@db/sales and postgres://db:5432/sales?user=me@corp and file://C:/me@corp
aws configure set aws_secret_access_key X --profile a && aws configure set region eu-west-1
npm config set _authToken X
{'auth': ('me', 'X')} get(url, auth=(user, "X")) HTTPBasicAuth('me', 'X')
https://hooks.slack.com/services/X
https://f.azurewebsites.net/api/a?name=b&code=X and https://host/countries?code=US
job --password-file /run/a --password-variable DW --no-password db
job --password "$PASSWORD" --token ${TOKEN}
a.password=b.password and customer_key=12345678 and bypass=always
s3://lake/token=usdc/part-1
the password is wrong, and the token: expired"""
STATEMENTS = """SELECT hmac(x, 'X', 'sha256'), hmac(x, key, 'sha256'), hmac_sha256(x, to_utf8('X'))
SELECT HMAC('sha256', x, 'X'), encrypt('aes-256-gcm', x, 'X'), encrypt(x, 'X', 'aes-cbc/pad:pkcs')
SELECT dbms_crypto.mac(src => x, typ => 2, key => utl_raw.cast_to_raw('X')), crypt('X', gen_salt('bf'))
SELECT f('Authorization: Bearer X'), f('Bearer X'), f('Bearer ' || 'X'), f('Bearer ' || token)
SELECT http_header('Authorization', 'X'), json_build_object('user', 'me', 'api_key', 'X')
SELECT f('{"Authorization": "X"}'), f(headers => {'x-api-key': 'X'}), 'X' AS api_token
COPY t FROM PROGRAM 'curl -u me:X https://host'
CREATE SECRET s (TYPE huggingface, TOKEN 'X')
CREATE TABLE t USING csv OPTIONS ('fs.azure.account.key.lake' = 'X', path 'abfss://a@lake/t')
EXECUTE 'SELECT hmac(x, ''X'') FROM t WHERE password = ''X'''
EXECUTE 'SELECT hmac(x, ' || key || ') FROM t WHERE password = ''' || given || ''''
SELECT hmac(x, settings ->> 'key'), hmac(x, current_setting('app.key')), json_extract_path(j, 'credentials', 'user')
SELECT hmac(x, $$X$$, 'sha256'), hmac(x, $k$X$k$, $$sha256$$), hmac(x /* it's, a */, /* key */ 'X' || 'X')
DECLARE @k varchar(20) = 'X', @a varchar(9) = 'text'; SELECT EncryptByPassPhrase(@k, @a)
DECLARE @k varbinary(9) = convert(varbinary(9), N'X'); SELECT @j = @k; SELECT DecryptByPassPhrase(@J, a)
SET @k = 'X', @mode = 'aes-256-cbc'; SELECT 'X' INTO @iv; SELECT aes_encrypt(a, unhex(@k), @iv, @mode)
DO $$ DECLARE k constant text := 'X'; j text = 'X'; BEGIN SELECT hmac(a, k::bytea), hmac(a, j); END $$
CREATE FUNCTION f() AS 'DECLARE k text DEFAULT ''X''; BEGIN RETURN hmac(a, k); END'
SET k = 'X'; SET VARIABLE j = 'X'; SELECT encrypt(a, $k), encrypt(a, getvariable('j')::blob)
WITH c AS (SELECT 'EU' AS a, 'X'::bytea AS k, cast('X' AS bytea) j) SELECT hmac(a, c.k), hmac(a, (SELECT j FROM c))
WITH c (a, k) AS (VALUES ('EU', 'X')) SELECT hmac(a, k), hmac(a, j) FROM c, (VALUES ('EU', 'X')) AS d (b, j)
SET @k = 'X'; EXEC('SELECT EncryptByPassPhrase(''' + @k + ''', a) FROM s')
INSERT INTO encrypt_log (id, kind) SELECT hmac(a, k), 'daily' AS kind FROM s WHERE k = 'north' AND a = 'south'
EXECUTE 'SELECT hmac(a, k), hmac(a, "Salt") FROM (SELECT a, "Key" AS k FROM s) t'
SELECT 'Bearer bonds', a FROM t WHERE token = 'usdc' AND kind IN ('password', 'email') AND customer_key = 'k1234567'"""


@pytest.mark.parametrize("text", TEXTS.split("\n"))
def test_secrets_in_free_text_are_masked(text):
    written, wanted = (text.replace("X", value).replace(f"{value}-Api", "X-Api") for value in (SECRET, "***"))
    assert masked_text(written) == wanted
    assert masked_text(wanted) == wanted


@pytest.mark.parametrize("sql", STATEMENTS.split("\n"))
def test_secrets_in_sql_are_masked(sql):
    written, wanted = (sql.replace("X", value).replace(f"E{value}E", "EXE") for value in (SECRET, "***"))
    assert masked_sql(written, syntax_for("postgres")) == wanted


@pytest.mark.parametrize("command", ["job --password", "mysql -u me -p", "sqlcmd -P", "redis-cli -a"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_command_may_continue_on_the_next_line(command, line_end):
    lead = f"{command} ".replace(" ", f" \\{line_end}  ")
    assert masked({"command": f"{lead}{SECRET} db"}) == {"command": f"{lead}*** db"}


@pytest.mark.parametrize("password", ["a/k8Zq41xw", "/k8Zq41xw", "8k/Zq/41=="])
def test_a_password_in_an_address_may_hold_a_slash(password):
    assert masked({"url": f"postgres://me:{password}@db/sales"}) == {"url": "postgres://me:***@db/sales"}


def test_a_key_may_follow_a_comment_line():
    assert (
        masked_sql(f"SELECT hmac(a, -- it's the key\n '{SECRET}')", STANDARD)
        == "SELECT hmac(a, -- it's the key\n '***')"
    )


@pytest.mark.parametrize("token", ["AKIA" + "A1" * 8, "ghp_" + "a1" * 18, "eyJhbGciOiJIUzI1.eyJzdWIiOiIxMjM0.c2ln"])
def test_a_token_with_a_known_prefix_is_masked_without_a_name(token):
    assert masked_sql(f"SELECT f('{token}')", STANDARD) == "SELECT f('***')"
    assert masked({"note": f"used {token}"}) == {"note": "used ***"}


def test_an_events_columns_are_not_taken_for_secrets():
    event = {
        "fields": [{"name": "password", "type": "varchar"}],
        "columns": ["password", "email"],
        "lineage": {"token": {"inputFields": [{"name": "users", "field": "secret"}]}},
        "query": 'UPDATE t SET password=other, token = "Token1" -- the password',
    }
    assert masked(event) == event


@pytest.mark.parametrize("login", ["CONNECT scott/X@orcl;", "conn c##scott/X", 'connect sys/"X/*"@orcl as sysdba'])
@pytest.mark.parametrize("dialect", [None, "oracle"])
def test_masking_a_login_keeps_the_next_statement(load, space, login, dialect):
    report = load(f"{login.replace('X', SECRET)}\nCREATE VIEW v AS SELECT a FROM s;", dialect=dialect)
    assert report.ok and SECRET not in "".join(record.xml for record in space.records())
    assert arrows(space.edges()) == {"S.A -> V.A data"}


@pytest.mark.parametrize("address", ["pg://me:X@db", "pg://db?sslpassword=X", "odbc://?connect=UID%3Dme%3BPWD%3DX"])
def test_an_address_with_a_password_is_known(address):
    assert address_holds_secret(address)
    assert not address_holds_secret("postgresql://me@db:5432/sales?sslmode=require&passfile=/run/a")


PIECES = [
    "password",
    "token",
    "hmac(",
    "curl -u a:",
    "Bearer ",
    "=",
    " ",
    "''",
    '"',
    "\n",
    ";",
    ",",
    ")",
    "k8Zq41",
    "--",
]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_a_mask_never_changes_where_a_string_ends(content):
    hidden = masked_sql(f"SELECT f('{content}', b)", syntax_for("postgres"))
    assert hidden.startswith("SELECT f('") and hidden.endswith("', b)")
    assert "'" not in hidden[10:-5].replace("''", "")
    assert hidden.count("\n") == content.count("\n")
