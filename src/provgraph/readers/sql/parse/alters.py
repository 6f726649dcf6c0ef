"""Parses ALTER TABLE, and the other statements that rename, swap, drop or empty tables."""

from collections.abc import Iterator

from sqlglot import exp

from provgraph.model.errors import InputError
from provgraph.readers.sql.parse import columns, creates, misreadings, repairs
from provgraph.readers.sql.parse.words import ANY, NAME, WORD, Words, one_of, words_of

_HEAD = (
    r"ALTER (?:(?:FOREIGN|EXTERNAL|DYNAMIC|ICEBERG|MATERIALIZED|IGNORE|ONLINE) )?(?P<kind>TABLE|VIEW) (?:IF EXISTS )?"
    rf"(?:ONLY )?(?P<name>{NAME})(?:ON CLUSTER \S+ )?(?:WITH (?:NO)?CHECK )?(?:PARTITION \(\) )?"
)
_NOT_A_COLUMN = (
    r"(?:CONSTRAINT|(?:SUB)?PARTITION|PARTITIONING|PRIMARY KEY|FOREIGN KEY|UNIQUE|CHECK|INDEX|KEY(?= \S+ (?:\(\) )?$)"
    r"|PERIOD FOR|ROW ACCESS|SEARCH OPTIMIZATION|CLUSTERING KEY|SUPPLEMENTAL|UNUSED COLUMNS|SYSTEM VERSIONING|ALL) "
)
# Actions that change neither columns nor rows, and the options that Oracle and MySQL set without a verb.
_NO_LINEAGE = one_of(
    r"ALTER MODIFY SET RESET UNSET ENABLE DISABLE CHECK NOCHECK VALIDATE CLUSTER CLUSTERED REPLICA OWNER NO FORCE MOVE"
    r" DETACH TRUNCATE REBUILD SHRINK SPLIT MERGE COALESCE REORGANIZE ANALYZE OPTIMIZE REPAIR RECOVER REFRESH COMPACT"
    r" CONCATENATE TOUCH COMPILE SUSPEND RESUME RECLUSTER COMMENT ENGINE AUTO_INCREMENT DEFAULT CHARACTER CONVERT"
    r" ALGORITHM LOCK ROW_FORMAT (?:NO)?(?:LOGGING|PARALLEL|CACHE|COMPRESS|MONITORING) READ PCTFREE STORAGE ALLOCATE"
    r" DEALLOCATE PARTITION ORDER EXECUTE MATERIALIZE FREEZE ADD DROP RENAME WRITE ROW OF REMOVE"
)
_EXISTS = r"(?:IF (?:NOT )?EXISTS )?"


def alter(words: Words) -> exp.Expr | None:
    """Parse ALTER TABLE or VIEW, or return None for any other object."""
    if moved := words.match(rf"ALTER SCHEMA (?P<schema>{WORD})TRANSFER (?:OBJECT :: )?(?P<name>{NAME})$"):
        table = moved["name"].table()
        return _altered(table, _moved(table, moved["schema"]))
    head = words.match(_HEAD)
    if head is None:
        return creates.create(words) if words.match("ALTER (?:ALGORITHM|DEFINER|SQL) ") else None
    name, rest = head["name"], head.after
    if head.match["kind"] == "VIEW" and rest.match(rf"(?:\(\) )?(?:WITH {ANY})?AS "):
        return creates.create(words)
    if parts := rest.match("MODIFY QUERY "):  # ClickHouse's materialized view
        return creates.create(words.of("CREATE VIEW", name, "AS", parts.after))
    if rest.match("UPDATE "):
        return repairs.parse(words.of("UPDATE", name, "SET", rest[1:]))
    if rest.match("DELETE WHERE "):
        return repairs.parse(words.of("DELETE FROM", name, rest[1:]))
    if not rest:
        raise name.error("an action must follow it")
    table = name.table()
    actions: list[exp.Expr] = []
    verb = rest[:0]
    for item in rest.split():
        # After `ADD a int,` or `DROP COLUMN a,` the verb need not be repeated.
        if opening := item.match(r"(?:ADD|DROP|ALTER|MODIFY|CHANGE|RENAME|SET) (?:COLUMNS? |CONSTRAINT )?"):
            verb = opening[0]
        elif verb and not words.rules.syntax.alter_repeats_verb:
            item = words.of(verb[:1] if item.match("COLUMN |CONSTRAINT ") or verb.match("ADD ") else verb, item)
        actions += _actions(item, table)
    return exp.Alter(this=table, kind=head.match["kind"], actions=actions)


def _actions(item: Words, table: exp.Expr) -> Iterator[exp.Expr]:
    """Yield what one item of ALTER TABLE does to columns, rows or the table's name."""
    if stray := item.search(r"CREATE (?:TABLE|VIEW|OR) |INSERT INTO |ALTER TABLE |SELECT "):
        raise stray[0].error("unexpected word")
    if parts := item.match(rf"ADD (?!{_EXISTS}{_NOT_A_COLUMN})(?:COLUMNS? )?{_EXISTS}(?P<list>\(\) )?"):
        yield from columns.column_list(parts["list"].inside() or parts.after)
    elif parts := item.match(r"REPLACE COLUMNS (?P<list>\(\) )"):
        yield exp.Schema(expressions=columns.column_list(parts["list"].inside()))
    elif parts := item.match(rf"(?:DROP|SET UNUSED) (?!{_EXISTS}{_NOT_A_COLUMN})(?:COLUMNS? )?{_EXISTS}(?P<list>\S+ )"):
        constraint = item.rules.syntax.bare_drop_is_constraint and not item.match("DROP COLUMN ")
        if not constraint and not parts.after.match(r"\. "):  # nor a field of a struct
            yield exp.Drop(kind="COLUMN", tables=[name.identifier() for name in parts["list"].inside().split()])
    elif parts := item.match(rf"RENAME (?:COLUMN )?{_EXISTS}(?P<old>{WORD})(?:TO|AS) (?P<new>{WORD})$"):
        yield exp.RenameColumn(this=parts["old"].identifier(), to=parts["new"].identifier())
    elif parts := item.match(rf"RENAME (?:TO |AS )?(?P<name>{NAME})$"):
        yield exp.AlterRename(this=_qualified_new_name(parts["name"].table(), table, item))
    elif parts := item.match(rf"SET SCHEMA (?P<schema>{WORD})$"):
        yield _moved(table, parts["schema"])
    elif parts := item.match(rf"CHANGE (?:COLUMN )?(?P<old>{WORD})(?=\S)"):
        if not parts.after.match("(?:COMMENT|TYPE|SET|DROP|FIRST|AFTER) "):
            changed = columns.column(parts.after)
            yield exp.RenameColumn(this=parts["old"].identifier(), to=changed.this.copy())
            yield exp.ModifyColumn(this=changed)
    elif parts := item.match(rf"(?:MODIFY|ALTER) (?:COLUMN )?(?={ANY}(?:FIRST |AFTER {WORD})$)"):
        yield exp.ModifyColumn(this=columns.column(parts.after))
    elif parts := item.match(rf"ALTER (?:COLUMN )?(?P<name>{WORD})SET (?:EXPRESSION|GENERATED ALWAYS) (?=AS \(\) )"):
        yield exp.ModifyColumn(this=columns.column(item.of(parts["name"], parts.after)))
    elif item.match("MODIFY ") and (formulas := _new_formulas(item[1:].without("^COLUMN ").inside())):
        yield from formulas
    elif parts := item.match(
        rf"(?:ALTER|MODIFY) (?:COLUMN )?(?P<name>{WORD})(?:SET DATA )?TYPE (?P<type>{ANY})(?:USING |$)"
    ):
        if parts.after:
            value = misreadings.parse(item.of("SELECT", parts.after)).expressions[0]
            yield exp.AlterColumn(this=parts["name"].identifier(), using=value)
        yield from _retyped(item.of(parts["name"], parts["type"]))
    elif parts := item.match(rf"(?:MODIFY (?:COLUMN )?|ALTER COLUMN ){_EXISTS}(?!{_NOT_A_COLUMN})(?=\S)"):
        for part in parts.after.inside().split():
            yield from _retyped(part)
    elif parts := item.match(rf"SWAP WITH (?P<name>{NAME})"):
        yield exp.SwapTable(this=parts["name"].table())
    elif parts := item.match(rf"SWITCH {ANY}TO (?P<name>{NAME})|(?:INHERIT|MOVE {ANY}TO TABLE) (?P<other>{NAME})"):
        yield exp.Copy(this=(parts["name"] or parts["other"]).table(), kind=False)
    elif parts := item.match(
        rf"(?:EXCHANGE {ANY}WITH TABLE|(?:APPEND|(?:ATTACH|REPLACE) {ANY}(?<= ))\s?FROM|ATTACH PARTITION) (?P<n>{NAME})"
    ):
        yield exp.Copy(this=parts["n"].table(), kind=True)
    elif item.match(_NO_LINEAGE):
        yield from creates.storage(item)
    else:
        raise InputError(f"ALTER TABLE ... {item[:1].written().upper()} is not traced.", 0)


def _retyped(item: Words) -> list[exp.Expr]:
    """Return the change of type, if a column's name is followed by a type and not by another of its properties."""
    known = item.rules.parser.parser_class.TYPE_TOKENS
    is_type = len(item) > 1 and item.tokens[1].token_type in known and not item.match(rf"{WORD}(?:SET (?!\(\))|NULL )")
    return [exp.ModifyColumn(this=columns.column(item))] if is_type else []


def _new_formulas(listed: Words) -> list[exp.Expr]:
    computed = (item for item in listed.split() if item.search(r"(?<!STORE )AS \(\) "))
    return [exp.ModifyColumn(this=columns.column(item)) for item in computed]


def _altered(table: exp.Expr, action: exp.Expr) -> exp.Alter:
    return exp.Alter(this=table, kind="TABLE", actions=[action])


def _moved(table: exp.Expr, schema: Words) -> exp.Expr:
    return exp.AlterRename(this=exp.Table(this=table.this.copy(), db=schema.identifier()))


def _qualified_new_name(new: exp.Expr, old: exp.Expr, words: Words) -> exp.Expr:
    """Return a table's new name in its old schema, except in the databases that move it to the current one."""
    if not new.args.get("db") and not words.rules.syntax.rename_moves_table:
        for part in ("db", "catalog"):
            if old.args.get(part):
                new.set(part, old.args[part].copy())
    return new


def rename(words: Words) -> exp.Expr | None:
    """Parse RENAME TABLE or EXCHANGE TABLES."""
    if both := words.match(rf"EXCHANGE TABLES (?P<first>{NAME})AND (?P<other>{NAME})"):
        return _altered(both["first"].table(), exp.SwapTable(this=both["other"].table()))
    head = words.match(r"RENAME (?:TABLES? |VIEW |OBJECT (?::: )?)?")
    renames = []
    for item in head.after.split() if head else ():
        pair = item.match(rf"(?P<old>{NAME})(?:TO|AS) (?P<new>{NAME})(?:ON CLUSTER \S+ )?$")
        if pair is None:
            return None
        old = pair["old"].table()
        renames.append(_altered(old, exp.AlterRename(this=_qualified_new_name(pair["new"].table(), old, words))))
    return exp.Block(expressions=renames) if len(renames) > 1 else next(iter(renames), None)


def sp_rename(words: Words) -> exp.Expr | None:
    """Parse a call of T-SQL's sp_rename as the ALTER TABLE that has its effect."""
    call = words.match(rf"(?:EXEC |EXECUTE )?(?:{WORD}?\. )*SP_RENAME ")
    if call is None:
        return None
    arguments = {}
    for key, item in zip(("OBJNAME", "NEWNAME", "OBJTYPE"), call.after.split(), strict=False):
        named = item.match(r"@ ?(?P<key>\w+) = ")
        value = named.after if named else item
        if not value.match(r"[\w\"']+ $"):
            raise InputError("sp_rename is not traced unless its arguments are constants.", 0)
        arguments[named.match["key"] if named else key] = value.tokens[0].text
    if not {"OBJNAME", "NEWNAME"} <= arguments.keys():
        raise words.error("sp_rename needs the old name and the new")
    old = words_of(words.piece._replace(text=arguments["OBJNAME"]), words.rules)
    new = exp.Identifier(this=arguments["NEWNAME"], quoted=True)
    kind = arguments.get("OBJTYPE", "OBJECT").upper()
    if kind == "COLUMN":
        return _altered(old[:-2].table(), exp.RenameColumn(this=old[-1:].identifier(), to=new))
    table = old.table()
    if kind != "OBJECT":
        return exp.Alter(this=table, kind="TABLE", actions=[])
    action = exp.AlterRename(this=_qualified_new_name(exp.Table(this=new), table, words))
    if "OBJTYPE" not in arguments and len(old) > 2:  # only the DDL tells a column from a table
        column = exp.RenameColumn(this=old[-1:].identifier(), to=new.copy())
        action.meta["or_column"] = _altered(old[:-2].table(), column)
    return _altered(table, action)


def drop_or_truncate(words: Words) -> exp.Expr | None:
    """Parse DROP TABLE, DROP VIEW or TRUNCATE."""
    head = words.match(r"(?:DROP (?:\w+ )?(?P<kind>TABLE|VIEW) |TRUNCATE (?:TABLE )?)(?:IF EXISTS )?")
    if head is None:
        return None
    if stray := head.after.search(r"CREATE |INSERT |SELECT |UPDATE |DELETE |MERGE "):
        raise stray[0].error("unexpected word")
    names = [item.match(rf"(?:ONLY )?(?P<name>{NAME})") for item in head.after.split()]
    if not names or not all(names):
        raise words.error("the name of a table must follow")
    tables = [name["name"].table() for name in names if name]
    if head.match["kind"]:
        return exp.Drop(kind=head.match["kind"], tables=tables)
    return exp.TruncateTable(expressions=[] if head.after.search(r"PARTITION |WITH \(\) ") else tables)
