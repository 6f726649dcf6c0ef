"""Statements that move rows between tables and files. Each becomes a `Copy`, without its options and credentials."""

from sqlglot import exp

from provgraph.model.errors import InputError
from provgraph.readers.sql.parse import creates, repairs, respelling, strictness
from provgraph.readers.sql.parse.words import ANY, NAME, Words, words_of

_TABLE = rf"(?P<name>{NAME})(?P<columns>\(\) )?"


def transfer(words: Words) -> exp.Expr | None:
    if found := words.match(rf"CREATE {ANY}PIPE {ANY}AS (?=COPY )"):
        words = found.after
    if found := words.match(rf"CREATE {ANY}STAGE (?:IF NOT EXISTS )?(?P<name>{NAME})(?:{ANY}URL = (?P<url>' ))?"):
        stage, urls = "@" + found["name"].written(), found["url"].strings()
        return exp.Create(kind="STAGE", this=exp.Literal.string(stage), expression=urls and exp.Literal.string(urls[0]))
    if found := words.match(rf"COPY (?!INTO )(?:BINARY )?(?:(?P<query>\(\) )|{_TABLE})(?P<way>FROM|TO) "):
        inner = repairs.parse(found["query"].inside()) if found["query"] else _table(found["name"], found["columns"])
        return _copy("COPY", inner, found.match["way"] == "FROM", found.after)
    if found := words.match(rf"COPY INTO (?![@']){_TABLE}FROM (?P<query>\(\) )?"):
        table = _table(found["name"], found["columns"])
        if found["query"]:
            return exp.Insert(this=table, expression=repairs.parse(found["query"].inside()))
        return _copy("COPY", table, True, found.after)
    if found := words.match(rf"COPY INTO (?P<files>{ANY})FROM (?:(?P<query>\(\) )|(?P<name>{NAME}))"):
        inner = repairs.parse(found["query"].inside()) if found["query"] else found["name"].table()
        return _copy("COPY", inner, False, found["files"])
    if found := words.match(r"UNLOAD (?P<query>\(\) )TO "):
        return _copy("UNLOAD", _unloaded(found["query"].inside()), False, found.after)
    if found := words.match(rf"BULK INSERT {_TABLE}FROM "):
        return _copy("BULK INSERT", _table(found["name"], found["columns"]), True, found.after)
    if found := words.match(rf"LOAD (?:DATA|XML) {ANY}(?:INPATH|INFILE|S3) (?P<files>' ){ANY}INTO TABLE (?P<n>{NAME})"):
        load = _copy("LOAD DATA", found["n"].table(), True, found["files"])
        if assigned := found.after.search(r"(?<!CHARACTER )SET "):
            load.set("params", respelling.parse(words.of("UPDATE t SET", assigned.after)).expressions)
        return load
    if found := words.match(rf"LOAD DATA (?:INTO|OVERWRITE) (?:TEMP TABLE )?(?P<name>{NAME}){ANY}FROM FILES "):
        return _with_options("LOAD DATA", found["name"].table(), True, found.after)
    if found := words.match(rf"EXPORT DATA (?P<options>{ANY})AS "):
        options = found["options"]
        at = next((n for n, token in enumerate(options.tokens) if token.text.upper() == "URI"), len(options))
        return _copy("EXPORT", repairs.parse(found.after), False, options[at + 2 :])
    if found := words.match(rf"(?P<verb>EXPORT|IMPORT) (?:EXTERNAL )?TABLE (?P<name>{NAME}){ANY}(?:TO|FROM) "):
        return _copy(found.match["verb"], found["name"].table(), found.match["verb"] == "IMPORT", found.after)
    return None


def select_into_file(words: Words) -> exp.Expr | None:
    found = words.search(rf"INTO (?:OUTFILE|DUMPFILE) (?:S3 )?(?P<files>' ){ANY}(?=FROM |$)")
    if found is None:
        return None
    return _copy("SELECT INTO OUTFILE", repairs.parse(words.of(found.before, found.after)), False, found["files"])


def _table(name: Words, columns: Words) -> exp.Expr:
    listed = [column.identifier() for column in columns.inside().split()]
    return exp.Schema(this=name.table(), expressions=listed) if listed else name.table()


def _unloaded(query: Words) -> exp.Expr:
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
    files = [found.this for found in creates.storage(options)]
    if not files:
        raise options.error("a file was expected")
    return exp.Copy(this=inner, kind=loads, files=files, format=operation)
