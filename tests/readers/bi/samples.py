"""Small files of each reporting tool."""

import io
import json
import zipfile
from xml.sax.saxutils import escape, quoteattr

from provgraph.model.lineage import Settings
from provgraph.readers.files.companions import Nearby
from provgraph.readers.registry import Source, reader_for, readers
from tests.readers.etl.lineage import Ddl


def read(name, content, ddl=None, beside=None, **settings):
    files = {path: text.encode() for path, text in (beside or {}).items()}
    content = content.encode() if isinstance(content, str) else content
    source = Source(name, content, Settings(**settings), nearby=Nearby.among(name, files))
    return readers()[reader_for(source)].read(source, ddl or Ddl())


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def into(found, target):
    """The edges that end at a target, without it."""
    return {edge.removesuffix(f" {target}") for edge in found if edge.endswith(f"> {target}")}


def records(relation, names):
    return "".join(
        f"<metadata-record class='column'><remote-name>{name}</remote-name><local-name>[{name}]</local-name>"
        f"<parent-name>[{relation}]</parent-name></metadata-record>"
        for name in names.split()
    )


def calculated(name, formula):
    return f"<column name='[{name}]'><calculation class='tableau' formula={quoteattr(formula)}/></column>"


def data_source(relation="<relation name='t' table='[dbo].[t]' type='table'/>", fields=None, more="", connection=None):
    connection = connection or "class='sqlserver' server='db' dbname='dw' password='hunter2'"
    return (
        f"<datasource name='ds'><connection {connection}>{relation}<metadata-records>"
        f"{records('t', 'a b c') if fields is None else fields}</metadata-records></connection>{more}</datasource>"
    )


def sheet(view="", table="", name="s"):
    sources = "<datasources><datasource name='ds'/></datasources>"
    return f"<worksheet name='{name}'><table><view>{sources}{view}</view>{table}</table></worksheet>"


def workbook(source, sheets="", more=""):
    return f"<workbook><datasources>{source}</datasources><worksheets>{sheets}</worksheets>{more}</workbook>"


def dataset(name="d", sql="SELECT a, b, c FROM t", fields="a b c", query="", more=""):
    listed = "".join(f'<Field Name="{one}"><DataField>{one}</DataField></Field>' for one in fields.split())
    return (
        f'<DataSet Name="{name}"><Query><DataSourceName>dw</DataSourceName><CommandText>{escape(sql)}</CommandText>'
        f"{query}</Query><Fields>{listed}</Fields>{more}</DataSet>"
    )


def textbox(expression, name="x", more=""):
    run = f"<TextRuns><TextRun><Value>{escape(expression)}</Value></TextRun></TextRuns>"
    return f'<Textbox Name="{name}"><Paragraphs><Paragraph>{run}</Paragraph></Paragraphs>{more}</Textbox>'


def report(datasets, items="", more="", source=None, provider="SQL"):
    source = source or (
        f"<ConnectionProperties><DataProvider>{provider}</DataProvider><ConnectString>"
        "Data Source=db;Initial Catalog=dw;Password=hunter2</ConnectString></ConnectionProperties>"
    )
    return (
        '<Report xmlns="http://schemas.microsoft.com/sqlserver/reporting/2016/01/reportdefinition">'
        f'<DataSources><DataSource Name="dw">{source}</DataSource></DataSources><DataSets>{datasets}</DataSets>'
        f"<Body><ReportItems>{items}</ReportItems></Body>{more}</Report>"
    )


def from_database(name):
    return f'Sql.Database("db", "dw"){{[Schema="dbo",Item="{name}"]}}[Data]'


def table(name, columns, query=None, kind="m", **more):
    listed = [{"name": one, "sourceColumn": one} for one in columns.split()] + more.pop("calculated", [])
    source = {"type": kind, "expression": query or from_database(name)}
    return {"name": name, "columns": listed, "partitions": [{"source": source}], **more}


def bim(*tables, **more):
    return json.dumps({"compatibilityLevel": 1550, "model": {"tables": tables, **more}}, indent=1)
