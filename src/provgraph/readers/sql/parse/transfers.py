"""Parses statements that move rows between tables and files. Each becomes a `Copy`, without options or credentials."""

from sqlglot import exp

from provgraph.model.errors import InputError
from provgraph.readers.sql.parse import creates, misreadings, repairs, strictness
from provgraph.readers.sql.parse.words import ANY, NAME, Words, words_of

_TABLE = rf"(?P<name>{NAME})(?P<columns>\(\) )?"


def transfer(words: Words) -> exp.Expr | None:
    """Parse COPY, UNLOAD, LOAD, EXPORT and their like, or CREATE STAGE. Return None for any other statement."""
    if parts := words.match(rf"CREATE {ANY}PIPE {ANY}AS (?=COPY )"):
        words = parts.after
    if parts := words.match(rf"CREATE {ANY}STAGE (?:IF NOT EXISTS )?(?P<name>{NAME})(?:{ANY}URL = (?P<url>' ))?"):
        stage, urls = "@" + parts["name"].written(), parts["url"].strings()
        return exp.Create(kind="STAGE", this=exp.Literal.string(stage), expression=urls and exp.Literal.string(urls[0]))
    if parts := words.match(rf"COPY (?!INTO )(?:BINARY )?(?:(?P<query>\(\) )|{_TABLE})(?P<way>FROM|TO) "):
        inner = repairs.parse(parts["query"].inside()) if parts["query"] else _table(parts["name"], parts["columns"])
        return _copy("COPY", inner, parts.match["way"] == "FROM", parts.after)
    if parts := words.match(rf"COPY INTO (?![@']){_TABLE}FROM (?P<query>\(\) )?"):
        table = _table(parts["name"], parts["columns"])
        if parts["query"]:
            return exp.Insert(this=table, expression=repairs.parse(parts["query"].inside()))
        return _copy("COPY", table, True, parts.after)
    if parts := words.match(rf"COPY INTO (?P<files>{ANY})FROM (?:(?P<query>\(\) )|(?P<name>{NAME}))"):
        inner = repairs.parse(parts["query"].inside()) if parts["query"] else parts["name"].table()
        return _copy("COPY", inner, False, parts["files"])
    if parts := words.match(r"UNLOAD (?P<query>\(\) )TO "):
        return _copy("UNLOAD", _unloaded(parts["query"].inside()), False, parts.after)
    if parts := words.match(rf"BULK INSERT {_TABLE}FROM "):
        return _copy("BULK INSERT", _table(parts["name"], parts["columns"]), True, parts.after)
    if parts := words.match(rf"LOAD (?:DATA|XML) {ANY}(?:INPATH|INFILE|S3) (?P<files>' ){ANY}INTO TABLE (?P<n>{NAME})"):
        load = _copy("LOAD DATA", parts["n"].table(), True, parts["files"])
        if assigned := parts.after.search(r"(?<!CHARACTER )SET "):
            load.set("params", misreadings.parse(words.of("UPDATE t SET", assigned.after)).expressions)
        return load
    if parts := words.match(rf"LOAD DATA (?:INTO|OVERWRITE) (?:TEMP TABLE )?(?P<name>{NAME}){ANY}FROM FILES "):
        return _with_options("LOAD DATA", parts["name"].table(), True, parts.after)
    if parts := words.match(rf"EXPORT DATA (?P<options>{ANY})AS "):
        options = parts["options"]
        at = next((n for n, token in enumerate(options.tokens) if token.text.upper() == "URI"), len(options))
        return _copy("EXPORT", repairs.parse(parts.after), False, options[at + 2 :])
    if parts := words.match(rf"(?P<verb>EXPORT|IMPORT) (?:EXTERNAL )?TABLE (?P<name>{NAME}){ANY}(?:TO|FROM) "):
        return _copy(parts.match["verb"], parts["name"].table(), parts.match["verb"] == "IMPORT", parts.after)
    return None


def select_into_file(words: Words) -> exp.Expr | None:
    """Parse `SELECT ... INTO OUTFILE`, or return None."""
    parts = words.search(rf"INTO (?:OUTFILE|DUMPFILE) (?:S3 )?(?P<files>' ){ANY}(?=FROM |$)")
    if parts is None:
        return None
    return _copy("SELECT INTO OUTFILE", repairs.parse(words.of(parts.before, parts.after)), False, parts["files"])


def _table(name: Words, columns: Words) -> exp.Expr:
    listed = [column.identifier() for column in columns.inside().split()]
    return exp.Schema(this=name.table(), expressions=listed) if listed else name.table()


def _unloaded(query: Words) -> exp.Expr:
    """Parse the query of UNLOAD, which may be given as a string."""
    if query.outline != "' ":
        return repairs.parse(query)
    inner = words_of(query.piece._replace(text=query.strings()[0].strip().rstrip(";")), query.rules)
    strictness.check_nesting(inner)
    tree = repairs.parse(inner)
    for node in tree.walk():  # its positions are in the string, not in the statement
        node.meta.pop("start", None)
    return tree


def _copy(operation: str, inner: exp.Expr, loads: bool, files: Words) -> exp.Copy:
    if files[:1].written().upper() == "PROGRAM":
        raise InputError(f"{operation} with a PROGRAM is not traced.", 0)
    uris = repairs.locations(files)
    if not uris and files[:1].written().upper().lstrip("P") not in ("STDIN", "STDOUT"):
        raise files.error("a file was expected")
    return exp.Copy(this=inner, kind=loads, files=list(map(exp.Literal.string, uris)), format=operation)


def _with_options(operation: str, inner: exp.Expr, loads: bool, options: Words) -> exp.Copy:
    files = [location.this for location in creates.storage(options)]
    if not files:
        raise options.error("a file was expected")
    return exp.Copy(this=inner, kind=loads, files=files, format=operation)
