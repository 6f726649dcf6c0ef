"""Files of every format with made-up secrets in them. Each starts with `zq9`, and its end says where it was put."""

import json
import re

from tests.readers.bi import samples as bi
from tests.readers.etl import kettle_xml as kettle
from tests.readers.etl import powercenter_xml as powercenter
from tests.readers.etl import ssis_xml as ssis
from tests.server.serving import event

VARIABLES = {
    "db": "sales",
    "db_pass": "zq9DbPass",
    "API_TOKEN": "zq9ApiToken",
    "token": "zq9Token",
    "pw": "zq9p@w!/x",
    "colour": "zq9Colour",
    "unused": "zq9Unused",
}
RULES = [
    {"type": "variables", "values": {"ruled": "zq9Ruled"}, "files": ["rules.sql"]},
    {"type": "regex", "pattern": "@LOGIN@", "replacement": "user=me password=zq9Regex", "files": ["rules.sql"]},
    {"type": "shell"},
    {"type": "python"},
    {"type": "xml", "files": ["mapper.xml"]},
]


def leaks(text):
    return set(re.findall(r"(?i)zq9\w*", text))


SCRIPTS = {
    "mart.sql": """CREATE TABLE mart AS SELECT id, hmac(mail, 'zq9Hmac', 'sha256') AS mail,
        http_get(url, 'Authorization: Bearer zq9Bearer') AS page, f('${colour}', '${token}', '${db_pass}') AS c
        FROM ${db}.orders WHERE note = 'for ${API_TOKEN}' AND code <> '${pw}';
        COMMENT ON TABLE mart IS 'Log in with password=zq9Comment';""",
    "broken.sql": "SELECT (( FROM orders WHERE a = '${colour}' AND b = '${pw}' AND password = 'zq9Broken';",
    "rules.sql": "CREATE VIEW ruled AS SELECT f(id, '${ruled}', '@LOGIN@') AS c FROM orders;",
    "oracle.sql": "CONNECT scott/zq9Connect@orcl;\nDEFINE db_pass = zq9Define\n"
    "CREATE VIEW ora AS SELECT f(id, '&db_pass') AS c FROM orders;\nCREATE USER u IDENTIFIED BY zq9User oops (;",
    "psql.sql": "\\set pw 'zq9Set'\nCREATE VIEW ps AS SELECT f(id, :'pw') AS c FROM orders;",
    "tsql.sql": """DECLARE @token varchar(40) = 'zq9Declare';
        EXEC sp_addlinkedsrvlogin 'remote', 'false', NULL, 'me', 'zq9Linked';
        EXEC('INSERT INTO dyn (c) SELECT EncryptByPassPhrase(''zq9Dynamic'', id) FROM orders');
        INSERT INTO dyn (c) SELECT f(id, @token) FROM orders;
        INSERT INTO users (name, password) SELECT name, 'zq9Inserted' FROM staff;
        INSERT INTO users (name, password) VALUES ('me', 'zq9Values');
        GO""",
    "jinja.sql": "{% set sas_token = 'zq9Jinja' %}\nCREATE VIEW jin AS SELECT f(id, '{{ sas_token }}', "
    "'{{ colour | upper }}', '{{ pw | urlencode }}', '{{ params.token[:7] }}') AS c FROM orders",
    "job.sh": "TOKEN=zq9Shell\nPGPASSWORD=zq9Environment psql -c \"CREATE VIEW sh AS SELECT f(id, '$TOKEN') AS c "
    'FROM orders"\nmysql -u me -pzq9Mysql -e "$(query)"\n',
    "job.py": "API_KEY = 'zq9Python'\n"
    "cursor.execute(f\"CREATE VIEW py AS SELECT f(id, '{API_KEY}', '{colour}') AS c FROM orders\")\n",
    "mapper.xml": "<mapper><insert>INSERT INTO xml (c) SELECT hmac(id, 'zq9Mapper') FROM orders</insert></mapper>",
}
PROJECTS = {
    "dbt/dbt_project.yml": "name: shop\nprofile: shop\nvars:\n  token2: zq9DbtVar\n",
    "dbt/profiles.yml": "shop:\n  target: a\n  outputs:\n    a: {type: postgres, schema: s, password: zq9Profile}\n",
    "dbt/models/built.sql": "select f(id, '{{ var('colour') }}', '{{ env_var('token') }}', '{{ var('token2') }}', "
    "'{{ env_var('DBT_ENV_SECRET_X', 'zq9DbtDefault') }}') as c, hmac(id, 'zq9Dbt') as h from orders",
    "dbt/models/schema.yml": "models:\n  - name: built\n    description: 'curl -u me:zq9Described https://host'\n",
    "mesh/config.yaml": "gateways:\n  a:\n    connection: {type: postgres, password: zq9Gateway}\n"
    "model_defaults: {dialect: postgres}\nvariables: {api_token: zq9Mesh}\n",
    "mesh/models/a.sql": "MODEL (name mesh.a);\nSELECT f(id, @colour, @VAR('api_token')) AS c FROM orders",
    "form/workflow_settings.yaml": "defaultProject: p\ndefaultDataset: d\nvars: {sasToken: zq9Form}\n",
    "form/definitions/a.sqlx": 'config { type: "view" }\nSELECT f(id, "${dataform.projectConfig.vars.colour}", '
    '"${dataform.projectConfig.vars.sasToken}") AS c FROM orders',
}
ETL = {
    "load.ktr": kettle.transformation(
        kettle.query(sql="SELECT f(a, '${colour}', '${DB_PW}') AS a, hmac(b, 'zq9Kettle') AS b FROM s"),
        kettle.table(),
        connection={"name": "DB", "type": "POSTGRESQL", "server": "db1", "password": "zq9KettleLogin"},
        info={"parameters": {"parameter": {"name": "DB_PW", "default_value": "zq9Parameter"}}},
    ),
    "mapping.xml": powercenter.mapping(
        powercenter.step(
            "E",
            "Expression",
            powercenter.ports("A"),
            powercenter.output("O", "AES_ENCRYPT(A, 'zq9Port') || '$$colour'"),
        ),
        powercenter.links("SQ", "E", "A"),
        powercenter.links("E", "T", "O>X"),
        qualifier={"Source Filter": "B = '$$token'"},
    ),
    "package.dtsx": ssis.package(
        ssis.sql_task(
            "Q",
            "",
            more=ssis.expression(
                "SqlStatementSource",
                '"INSERT t (x) SELECT f(a, \'" + @[User::Token1] + @[User::colour] + "\') FROM s"',
            ),
        ),
        managers=[ssis.manager("DB", "Data Source=db1;Password=zq9Manager;Provider=SQLNCLI11.1")],
        variables=[ssis.variable("Token1", "zq9Variable"), ssis.variable("colour", "red")],
    ),
}
_WORKBOOK = bi.workbook(
    bi.data_source(
        "<relation name='t' type='text'>SELECT a, b, f(c, '${colour}') AS c FROM t</relation>",
        more=bi.calculated("k", "SCRIPT_STR(\"get('password=zq9Formula')\", [a])"),
        connection="class='sqlserver' server='db' password='zq9Tableau'",
    )
)
REPORTS = {
    "book.twbx": bi.zipped({"book.twb": _WORKBOOK}),
    "report.rdl": bi.report(
        bi.dataset(sql="SELECT hmac(a, 'zq9Report') AS a, b, c FROM t"),
        bi.textbox('=Fields!a.Value & "https://host/?sig=zq9Textbox"'),
    ).replace("hunter2", "zq9DataSource"),
    "model.bim": bi.bim(
        bi.table("q", "x", 'Odbc.Query("Server=db;Pwd=zq9Odbc", "SELECT f(x, \'${colour}\') AS x FROM t")'),
        bi.table("w", "x", 'Csv.Document(Web.Contents("https://me:zq9Web@host/x.csv?sig=zq9Signature"))'),
        bi.table("m", "x", measures=[{"name": "u", "expression": 'MAX(m[x]) & "?token=zq9Measure"'}]),
    ),
}
EVENT = event("spark") | {
    "run": {
        "runId": "1",
        "facets": {
            "spark_properties": {
                "properties": {
                    "fs.azure.account.key.lake.dfs.core.windows.net": "zq9Azure",
                    "spark.hadoop.fs.azure.sas.raw.lake.blob.core.windows.net": "sv=1&x=zq9Sas",
                    "spark.hadoop.fs.s3a.secret.key": "zq9S3",
                    "kafka.sasl.jaas.config": 'Module required username="me" password="zq9Jaas";',
                    "spark.driver.extraJavaOptions": "-Ddb.password=zq9Java -Xmx1g",
                }
            },
            "airflow": {
                "bash_command": "job --password zq9Option --api-key='zq9 Quoted' && curl -u me:zq9Curl https://host",
                "arguments": ["job", "--password", "zq9Argument", "-v"],
                "curl": ["curl", "-u", "me:zq9Listed"],
                "headers": {"X-Api-Key": ["zq9Header"], "Cookie": "id=zq9Cookie"},
                "env": "{'DB_PASS': 'zq9Repr'}",
                "extra": json.dumps({"private_key": "zq9Nested"}),
            },
            "errorMessage": {"message": "cannot reach postgres://me:zq9Error@db"},
        },
    },
    "job": {
        "namespace": "tests",
        "name": "spark",
        "facets": {
            "sql": {
                "dialect": "spark",
                "query": "-- token=zq9Remark\nSET fs.azure.account.key.lake=zq9SetKey;\n"
                'INSERT INTO clean SELECT hmac(id, "zq9Query") AS id FROM raw',
            }
        },
    },
}
OTHERS = {
    "events.json": json.dumps(EVENT),
    "sheet.csv": "source table,source column,target table,target column,transformation,notes\n"
    "a,x,b,y,\"hmac(x, 'zq9Sheet')\",api_key=zq9Notes\n",
    "other.provn": 'document\nprefix ex <http://example.org/>\nentity(ex:a, [ex:password="zq9Prov"])\n'
    'activity(ex:b, -, -, [ex:command="job --password zq9Command"])\nentity(ex:c)\nwasDerivedFrom(ex:c, ex:a)\n'
    "endDocument\n",
}
FILES = SCRIPTS | PROJECTS | ETL | REPORTS | OTHERS
