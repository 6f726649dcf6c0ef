"""Maps each type of step, by the names that Kettle and Hop give it, to the function that traces it."""

from collections.abc import Callable

from provgraph.readers.etl.kettle import inputs, lookups, outputs, rows, values
from provgraph.readers.etl.kettle.steps import KettleStep
from provgraph.readers.etl.rows import Rows

_NAMES: dict[Callable[[KettleStep], Rows], str] = {
    inputs.table_input: "TableInput",
    inputs.file_input: """TextFileInput TextFileInput2 OldTextFileInput CsvInput FixedInput ExcelInput JsonInput
        getXMLData XBaseInput YamlInput PropertyInput LoadFileInput ParallelGzipCsvInput CubeInput S3CSVInput
        ParquetInput ParquetFileInput HadoopFileInputPlugin""",
    inputs.constants: "Constant RowGenerator DataGrid SystemInfo GetVariable RandomValue",
    inputs.from_other_run: "RowsFromResult Injector",
    inputs.file_names: "GetFileNames",
    lookups.database_lookup: "DBLookup",
    lookups.stream_lookup: "StreamLookup",
    lookups.database_join: "DBJoin",
    outputs.table_output: "TableOutput VerticaBulkLoader",
    outputs.bulk_loader: "PGBulkLoader OraBulkLoader MySQLBulkLoader MonetDBBulkLoader",
    outputs.file_output: """TextFileOutput TextFileOutputLegacy ExcelOutput TypeExitExcelWriterStep
        TypeExitExcelWriterTransform XMLOutput CubeOutput ParquetOutput ParquetFileOutput S3FileOutputPlugin
        HadoopFileOutputPlugin""",
    outputs.json_output: "JsonOutput",
    outputs.insert_update: "InsertUpdate",
    outputs.update: "Update",
    outputs.delete: "Delete",
    outputs.synchronize: "SynchronizeAfterMerge",
    outputs.dimension: "DimensionLookup CombinationLookup",
    outputs.execute: "ExecSQL",
    values.select: "SelectValues",
    values.calculator: "Calculator",
    values.formula: "Formula Janino",
    values.strings: "StringOperations StringCut ReplaceString",
    values.mapped: "ValueMapper NumberRange",
    values.nulls: "IfNull NullIf",
    values.set_constant: "SetValueConstant",
    values.set_field: "SetValueField",
    values.coalesce: "Coalesce",
    values.combined: "ConcatFields CheckSum AddXML",
    values.split: "FieldSplitter",
    values.regex: "RegexEval",
    values.numbered: "Sequence FieldsChangeSequence DetectLastRow",
    values.script: "ScriptValueMod",
    rows.passing: """Dummy WriteToLog Abort Append SortedMerge PrioritizeStreams BlockingStep BlockingTransform
        BlockUntilStepsFinish BlockUntilTransformsFinish Delay DetectEmptyStream SampleRows ReservoirSampling CloneRow
        FilesToResult MappingOutput""",
    rows.to_other_run: "RowsToResult SetVariable",
    rows.filter_rows: "FilterRows",
    rows.java_filter: "JavaFilter",
    rows.switch: "SwitchCase",
    rows.validator: "Validator",
    rows.unique: "Unique UniqueRowsByHashSet",
    rows.sort: "SortRows",
    rows.merge_join: "MergeJoin",
    rows.multiway_join: "MultiwayMergeJoin",
    rows.join_rows: "JoinRows",
    rows.merge_rows: "MergeRows",
    rows.group: "GroupBy MemoryGroupBy AnalyticQuery",
    rows.normaliser: "Normaliser",
    rows.denormaliser: "Denormaliser",
    rows.flattener: "Flattener Flatterner",
    rows.split_to_rows: "SplitFieldToRows3 SplitFieldToRows",
}
_HANDLERS = {name: handler for handler, names in _NAMES.items() for name in names.lower().split()}


def handler_for(kind: str) -> Callable[[KettleStep], Rows]:
    return _HANDLERS.get(kind.lower(), values.unknown)
