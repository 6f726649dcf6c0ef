"""Statements that choose where unqualified names are looked up. Each becomes a `Use` of a database, or of schemas."""

from sqlglot import exp

from provgraph.readers.sql.parse.words import NAME, Words, words_of

_NOT_OWN_SCHEMAS = {"", "$user", "pg_catalog", "pg_temp", "default", "information_schema"}
# Where a database holds schemas, a bare USE names a database. Elsewhere it names what holds the tables.
_THREE_LEVELS = {"tsql", "snowflake", "postgres"}


def use(words: Words) -> exp.Expr | None:
    if found := words.match(r"SET (?:LOCAL |SESSION )?SEARCH_PATH (?:TO |= )"):
        return _path(found.after)
    if words.match(r"SELECT (?:PG_CATALOG \. )?SET_CONFIG \(\) $") and words.strings()[:1] == ["search_path"]:
        return _path(_text(words, "".join(words.strings()[1:2])))
    found = words.match(
        r"(?:USE (?P<kind>DATABASE |SCHEMA |CATALOG |NAMESPACE )?|DATABASE |SET (?P<set>CATALOG )"
        r"|SET (?:CURRENT )?SCHEMA (?:= )?|ALTER SESSION SET CURRENT_SCHEMA = |SET (?:@ ?)+DATASET_ID = )"
        rf"(?P<name>{NAME})$"
    )
    if found is None:
        return None
    name = found["name"]
    table = (_text(words, name.strings()[0]) if name.outline == "' " else name).table()
    kind = (found["kind"] or found["set"]).outline.strip()
    database = words.match("USE ") and kind != "SCHEMA" and words.rules.family in _THREE_LEVELS
    whole = (kind == "CATALOG" or database) and not table.args.get("db")
    return exp.Use(kind="DATABASE" if whole else "SCHEMA", expressions=[table])


def _text(words: Words, text: str) -> Words:
    return words_of(words.piece._replace(text=text), words.rules)


def _path(words: Words) -> exp.Use:
    if words.outline == "' ":
        words = _text(words, words.strings()[0])
    names = [item.identifier() for item in words.split() if item.written().strip("'\"").lower() not in _NOT_OWN_SCHEMAS]
    return exp.Use(kind="PATH", expressions=[exp.Table(this=name) for name in names])
