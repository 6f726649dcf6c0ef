"""Parses CREATE TABLE, VIEW and SYNONYM. Every database has its own storage clauses, so those are skipped."""

import re
from collections.abc import Iterator

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from provgraph.model.schemas import PARTITION
from provgraph.readers.sql.parse import columns, pipelines, repairs
from provgraph.readers.sql.parse.words import ANY, NAME, WORD, Words, one_of

REFRESH = "refresh_using"  # the argument of a CREATE that holds the change which fills the table

_MODIFIER = one_of(
    r"OR REPLACE ALTER REFRESH GLOBAL LOCAL PRIVATE PUBLIC TEMP TEMPORARY VOLATILE TRANSIENT UNLOGGED EXTERNAL FOREIGN"
    r" MATERIALIZED SECURE RECURSIVE DYNAMIC ICEBERG HYBRID STREAMING LIVE SNAPSHOT VIRTUAL SET MULTISET NO NOFORCE"
    r" FORCE (?:NON)?EDITIONABLE EDITIONING TRANSACTIONAL MANAGED READABLE WRITABLE WEB COLUMN ROWSTORE REFERENCE EVENT"
    r" IMMUTABLE BLOCKCHAIN SHARDED DUPLICATED"
)
_MYSQL_MODIFIER = rf"ALGORITHM = \S+ |DEFINER = {ANY}(?=SQL |VIEW )|SQL SECURITY \S+ "
_HEAD = (
    rf"(?:CREATE|REPLACE|ALTER) (?P<modifiers>(?:{_MODIFIER}|{_MYSQL_MODIFIER})*)(?P<kind>TABLE|VIEW|SYNONYM|STREAM) "
    rf"(?P<exists>IF NOT EXISTS )?(?P<name>{NAME})(?:ON CLUSTER \S+ )?(?:TO (?P<to>{NAME}))?"
    rf"(?:, {ANY}(?=\(\) |AS ))?(?P<columns>\(\) )?"  # Teradata's options follow a comma
)
_STARTS_QUERY = {TokenType.SELECT, TokenType.WITH, TokenType.VALUES, TokenType.L_PAREN}
_BODY = (
    r"(?<!STORED )(?<!STORE )AS (?!(?:NODE|EDGE|FILETABLE|VALUE|LOCATOR) )"
    r"|(?=SELECT |WITH (?:RECURSIVE )?\S+ (?:\(\) )?AS \(\) )"
)
_ENDING = (
    r"WITH (?:(?:NO )?DATA|(?:CASCADED |LOCAL )?CHECK OPTION|READ ONLY|NO SCHEMA BINDING) .*|DEFINITION ONLY $"
    r"|DISTRIBUTED (?:BY|RANDOMLY|REPLICATED) .*|(?:UNIQUE |NO )?PRIMARY INDEX .*|ON COMMIT \w+ ROWS $"
)
_ANOTHER_STATEMENT = r"CREATE |INSERT (?:INTO|OVERWRITE) |(?:ALTER|DROP) TABLE |DELETE FROM |MERGE INTO |FROM (?!\(\))"
_WITHOUT_COLUMNS = one_of("USING LIKE LOCATION STORED OPTIONS OF WITH TBLPROPERTIES ROW INHERITS ENGINE FROM CATALOG")
_PATH_OPTIONS = {"PATH", "LOCATION", "EXTERNAL_LOCATION", "URIS", "FILENAME"}


def create(words: Words) -> exp.Expr | None:
    """Parse a CREATE of something with columns, or return None for any other object."""
    head = words.match(_HEAD)
    if head is None:
        # A model or a search index is made from the columns of its query.
        made = words.match(
            rf"CREATE (?:OR REPLACE )?(?:MODEL|CORTEX SEARCH SERVICE) (?:IF NOT EXISTS )?(?P<name>{NAME}){ANY}AS "
        )
        return create(words.of("CREATE TABLE", made["name"], "AS", made.after)) if made else None
    kind, rest, listed = head.match["kind"], head.after, head["columns"]
    name, syntax = head["name"].table(), words.rules.syntax
    if kind in ("SYNONYM", "STREAM"):
        return _synonym(kind, name, rest)
    if listed and listed.tokens[1].token_type in _STARTS_QUERY:
        listed, rest = listed[:0], words.of("AS", listed, rest)
    if syntax.optional_as and not rest.search(_BODY):
        last = rest.search(r"\(\) (?=$|UNION |ORDER BY |LIMIT )")
        if last and last[0].inside().match(r"SELECT |WITH \S+ "):
            rest = words.of(last.before, "AS", last[0], last.after)
        elif table := rest.search(rf"(?<!AS )(?=TABLE {NAME}(?:$|ORDER BY |LIMIT |UNION )|VALUES ROW )"):
            rest = words.of(table.before, "AS", table.after) if syntax.table_queries else rest
    target = head["to"]
    if moved := rest.match(rf"REFRESH (?:EVERY|AFTER) {ANY}TO (?P<to>{NAME})(?P<columns>\(\) )?"):  # ClickHouse
        target, listed, rest = moved["to"], moved["columns"], moved.after
    if refresh := rest.search(r"REFRESH USING (?P<change>\(\) )"):
        rest = words.of(refresh.before, refresh.after)
    body_start = rest.search(_BODY)
    options = body_start.before if body_start else rest
    if template := options.search(r"USING TEMPLATE \(\) "):  # its query only finds the columns in a file
        options = words.of(template.before, "USING TEMPLATE", template.after)
    if query := next((n for n, token in enumerate(options.tokens) if token.token_type is TokenType.SELECT), None):
        raise options[query:].error("a query cannot stand among the table's options")
    if body_start and not body_start[0] and not syntax.optional_as:
        raise body_start.after.error("AS or a semicolon is missing before it")
    if stray := options.search(_ANOTHER_STATEMENT):
        raise stray[0].error("unexpected word")
    parts = columns.column_list(listed.inside())
    properties = list(_properties(options))
    if syntax.external_value_column and head["modifiers"].search("EXTERNAL "):
        # Its formulas read the file's row, which is a column of every external table.
        parts.insert(0, columns.column(words.of("VALUE VARIANT")))
    if head["modifiers"].search(one_of("TEMP TEMPORARY VOLATILE")):
        shared = syntax.global_temp_tables_persist and head["modifiers"].search("GLOBAL ")
        properties.append(exp.GlobalProperty() if shared else exp.TemporaryProperty())
    if kind == "TABLE" and (remote := _remote_table(name, rest)):
        properties.append(exp.RemoteWithConnectionModelProperty(this=remote))
    if target:
        properties.append(exp.ToTableProperty(this=target.table()))
    if partitions := options.search(r"PARTITIONED BY (?P<list>\(\) )"):
        parts = _with_partitions(parts, partitions["list"].inside(), options)
    if module := options.match(rf"USING {WORD}(?P<list>\(\) )$") if syntax.virtual_tables else None:
        parts = [columns.column(item) for item in module["list"].inside().split() if not item.search("= ")]
    body = None
    if head["modifiers"].search("TEMP") and kind == "VIEW" and (remote := _jdbc_query(options)):
        body = remote
    elif copied := options.search(rf"(?:CLONE|COPY(?! GRANTS| TAGS)) (?P<name>{NAME})"):
        body = copied["name"].table()
    elif body_start and (model := _template_table(body_start.after)):
        parts.append(exp.LikeProperty(this=model))
    elif body_start:
        body = _query(body_start.after.without(_ENDING), body_start[0])
    elif kind == "VIEW" and not options.match("USING "):
        raise words.error("the view has no query")
    elif not (listed or options.search(_WITHOUT_COLUMNS) or head["modifiers"].search("STREAMING ")):
        raise head["name"].error("the table has neither columns nor a query")
    elif not options and not syntax.untyped_columns:
        for part in parts:
            if isinstance(part, exp.ColumnDef) and len(part.args) == 1:
                raise listed.error(f"the column {part.name} has no type")
    if body is not None and head["modifiers"].search("RECURSIVE "):
        alias = exp.TableAlias(this=name.this.copy(), columns=[part.this.copy() for part in parts])
        ctes = exp.With(expressions=[exp.CTE(this=body, alias=alias)], recursive=True)
        body = exp.Select(expressions=[exp.Star()], from_=exp.From(this=exp.Table(this=name.this.copy())), with_=ctes)
    if body is not None and syntax.pipelines:
        body = pipelines.with_expectations(body, listed.inside())
    schema = exp.Schema(this=name, expressions=parts) if parts else name
    tree = exp.Create(this=schema, kind=kind, expression=body, exists=bool(head["exists"]))
    tree.set("properties", exp.Properties(expressions=properties))
    if refresh:
        tree.set(REFRESH, _refresh(refresh["change"].inside(), name))
    tree.meta["no_data"] = kind == "TABLE" and bool(
        body_start and body_start.after.search("WITH NO DATA |DEFINITION ONLY $")
    )
    return tree


def _options(options: Words, after: str) -> dict[str, str]:
    """Return the settings of an OPTIONS list that follows the pattern `after`."""
    listed = options.match(rf"{after}OPTIONS (?P<list>\(\) )")
    items = listed["list"].inside().split() if listed else ()
    return {item.tokens[0].text.lower(): item.tokens[-1].text for item in items if item}


def _host(settings: dict[str, str]) -> str:
    host = re.search(r"(?://|@)(?:[^/@;]*@)?([\w.-]+)", settings.get("url", "").partition("?")[0].partition(";")[0])
    return settings.get("host") or (host[1] if host else "jdbc")


def _remote_table(name: exp.Expr, options: Words) -> exp.Expr | None:
    """Return the table that a foreign, JDBC or Distributed table stands for, named as in a query to its server."""
    parts: list[str] = []
    if server := options.match(rf"SERVER (?P<name>{WORD})"):
        settings = _options(options, f"SERVER {WORD}")
        schema = (
            settings.get("schema_name")
            or settings.get("dbname")
            or settings.get("schema")
            or name.text("db")
            or "public"
        )
        table = settings.get("table_name") or settings.get("table") or name.name
        parts = [] if settings.keys() & {"filename", "program", "query"} else [server["name"].written(), schema, table]
    elif re.fullmatch(r"[\w.]+", (settings := _options(options, f"USING {NAME}")).get("dbtable", "")):
        parts = [_host(settings), *settings["dbtable"].split(".")[-2:]]
    elif engine := options.search(r"ENGINE (?:= )?DISTRIBUTED (?P<list>\(\) )"):
        database, *tables = list(engine["list"].inside().split())[1:3] or [options[:0]]
        schema = database.tokens[0].text if len(database) == 1 else name.text("db")
        parts = [schema, tables[0].tokens[0].text] if tables and len(tables[0]) == 1 else []
    identifiers = [exp.Identifier(this=part.strip('"'), quoted=False) for part in reversed(parts) if part]
    return exp.Table(**dict(zip(("this", "db", "catalog"), identifiers, strict=False))) if identifiers else None


def _jdbc_query(options: Words) -> exp.Expr | None:
    """Return the remote query behind Spark's view of another database's table. Its server is the URL's host."""
    settings = _options(options, rf"USING {NAME}")
    query = settings.get("query") or (settings.get("dbtable") and f"SELECT * FROM {settings['dbtable']}")
    if not query:
        return None
    server = _host(settings)
    call = exp.Anonymous(this="remote_query", expressions=[exp.Literal.string(server), exp.Literal.string(query)])
    return exp.Select(expressions=[exp.Star()], from_=exp.From(this=exp.Table(this=call)))


def _refresh(words: Words, name: exp.Expr) -> exp.Expr:
    """Parse the INSERT or MERGE that fills a dynamic table, which it calls SELF."""
    change = repairs.parse(words)
    for table in list(change.find_all(exp.Table)):
        if table.name.upper() == "SELF" and not table.db:
            if not table.alias and not isinstance(table.parent, exp.Insert | exp.Schema):
                table.set("alias", exp.TableAlias(this=table.this))
            for part in ("this", "db", "catalog"):
                table.set(part, name.args.get(part) and name.args[part].copy())
    return change


def _with_partitions(parts: list[exp.Expr], partitions: Words, options: Words) -> list[exp.Expr]:
    """Return the columns with the partition columns.

    Those with a type are further columns. Spark moves those without one to the end, except in table formats.
    """
    items = list(partitions.split())
    if options.rules.syntax.partition_columns_last and not options.search("USING (?:DELTA|ICEBERG|HUDI) "):
        last = [item.identifier().name.lower() for item in items if len(item) == 1]
        parts = sorted(parts, key=lambda part: last.index(part.name.lower()) if part.name.lower() in last else -1)
    return parts + [columns.column(item, PARTITION) for item in items if item.match(rf"{WORD}[A-Z]")]


def _synonym(kind: str, name: exp.Expr, rest: Words) -> exp.Expr | None:
    target = rest.search(rf"(?:FOR|ON (?:\w+ )?(?:TABLE|VIEW)) (?P<name>{NAME})")
    return exp.Create(this=name, kind=kind, expression=target["name"].table()) if target else None


def _template_table(body: Words) -> exp.Expr | None:
    """Return the table after AS, if only its columns are copied."""
    table = body.match(rf"(?!SELECT |SEL |VALUES |TABLE |FROM )(?P<name>{NAME})(?P<end>$|ENGINE |WITH NO DATA )")
    empty = table and (table["end"] or body.rules.syntax.as_table_copies_columns)
    return table["name"].table() if table and empty else None


def _query(body: Words, keyword: Words) -> exp.Expr:
    if not body:
        raise keyword.error("a query must follow it")
    if body.rules.syntax.as_table_copies_rows and body.match(rf"(?!SELECT |SEL ){NAME}$"):
        return body.table()
    return repairs.parse(body)


def _properties(options: Words) -> Iterator[exp.Expr]:
    if like := options.search(rf"LIKE (?P<name>{NAME})"):
        yield exp.LikeProperty(this=like["name"].table())
    if parents := options.search(r"INHERITS (?P<list>\(\) )"):
        yield exp.InheritsProperty(expressions=[parent.table() for parent in parents["list"].inside().split()])
    if parent := options.search(rf"PARTITION OF (?P<name>{NAME})"):
        yield exp.InheritsProperty(expressions=[parent["name"].table()])
    yield from storage(options)


def storage(options: Words) -> Iterator[exp.Expr]:
    """Yield the other places that hold the table's rows: a history table, or files.

    These options stand at any depth.
    """
    for index, token in enumerate(options.tokens):
        word = token.text.upper()
        if word != "HISTORY_TABLE" and word not in _PATH_OPTIONS:
            continue
        value = options[index + 1 :]
        value = value[1:] if value and value.tokens[0].token_type is TokenType.EQ else value
        if word == "HISTORY_TABLE":
            ends = (TokenType.COMMA, TokenType.R_PAREN)
            length = next((n for n, part in enumerate(value.tokens) if part.token_type in ends), len(value))
            yield exp.WithSystemVersioningProperty(this=value[:length].table(), with_=True)
        elif not (index and options.tokens[index - 1].text.upper() == "COMMENT"):
            for uri in repairs.locations(value):
                yield exp.LocationProperty(this=exp.Literal.string(uri))
