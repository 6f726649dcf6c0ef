"""The steps that read databases and files, or make rows up."""

import re

from provgraph.readers.etl.findings import Table
from provgraph.readers.etl.kettle.projects import text_of
from provgraph.readers.etl.kettle.steps import KettleStep
from provgraph.readers.etl.rows import Rows, merged
from provgraph.readers.flow.nodes import passed, rows_of

# Tags that name an extra field, such as the row's number or the file's name.
_EXTRA = re.compile(
    r"(?:include|rownum|rownumber|sheet|sheetrownum|file|filename|error_\w+?)_?field|\w+FieldName", re.I
)
_FROM_FIELD = ("accept_field", "filename_field", "DynamicFilenameField", "valueField", "XmlField", "YamlField")


def table_input(step: KettleStep) -> Rows:
    """The fields of the step before it are its parameters, in their order."""
    given = step.main
    result = step.database().query(step.sql(step.text("sql"), (value for _, value in given.fields)))
    return Rows(result.fields, rows_of(result.rows, given.rows), result.gap)


def _files(step: KettleStep) -> list[Table]:
    """A folder with a mask is one dataset."""
    masks = [(one.text or "").strip() for one in step.each("file/filemask", "files/file/filemask")]
    names = step.names("file/name", "files/file/name") or step.names("filename", "file_dbf", "file/filename")
    paths = [
        step.project.path(name) + f"/{mask}".replace("\\", "") * bool(mask)
        for name, mask in zip(names, masks + [""] * len(names), strict=False)
    ]
    if step.inputs and (step.says("accept_filenames", "IsInFields", "filefield") or not paths):
        field = step.text(*_FROM_FIELD)
        step.findings.missing(
            step.line, f'{step.name}: the names of its files are in the field "{field}", and not known.'
        )
        paths = []
    sheets = [f"#{name}" for name in step.names("sheets/sheet/name")] or [""]
    return [step.findings.file(path + sheet) for path in paths for sheet in sheets] or [unnamed_file(step)]


def unnamed_file(step: KettleStep) -> Table:
    """It is this step's alone, as nothing says that another means the same file."""
    return step.findings.file(f"{step.findings.source.job}/{step.name.replace('/', ' ')}")


def _declared(step: KettleStep) -> list[str]:
    return [name for one in step.each("fields/field", "field") if (name := text_of(one, "name", "target_field"))]


def file_input(step: KettleStep) -> Rows:
    if step.says("IsInFields") and not step.says("IsAFile", "readurl"):
        return _parsed(step)
    names = _declared(step) or None
    result = merged([file.read(names) for file in _files(step)])
    step.findings.mention((part for _, value in result.fields for part in value.data), step.line)
    extra = step.constants((one.text or "" for one in step.element if _EXTRA.fullmatch(str(one.tag))), "about the file")
    fields = [(name, passed(value, step.name)) for name, value in result.fields]
    own = Rows(fields + [one for one in extra if result.listed(one[0]) is None], result.rows, result.gap)
    if step.says("passing_through_fields", "IsInFields", "filefield"):
        return step.giving(own.fields, own.rows)
    return own


def _parsed(step: KettleStep) -> Rows:
    """JSON or XML in a field, which gives new fields and rows."""
    source = step.text(*_FROM_FIELD[3:])
    fields = [
        step.made(text_of(one, "name"), f"{text_of(one, 'path', 'xpath')} of {source}", source)
        for one in step.each("fields/field")
    ]
    return step.giving(fields, step.test("unnest", [source]), removed=[source] * step.says("removeSourceField"))


def constants(step: KettleStep) -> Rows:
    return step.giving(step.constants(_declared(step)))


def from_outside(step: KettleStep) -> Rows:
    step.findings.notes[f"{step.name} takes its rows from another file's run, which is not followed."] = None
    return constants(step)


def file_names(step: KettleStep) -> Rows:
    names = (
        "filename short_filename path type exists ishidden isreadable iswriteable lastmodifiedtime size extension uri"
    )
    return step.giving(step.constants([*names.split(), "rooturi", step.text("rownum_field")], "about a file"))
