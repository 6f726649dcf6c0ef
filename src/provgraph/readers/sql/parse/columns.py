"""The list of columns in CREATE TABLE and ALTER TABLE. Only names, types and formulas matter."""

from contextlib import suppress

from sqlglot import exp

from provgraph.model.errors import InputError
from provgraph.model.schemas import GENERATED
from provgraph.readers.sql.parse import respelling
from provgraph.readers.sql.parse.words import ANY, NAME, WORD, Words, one_of

DEFAULT = "default"  # the key under which a definition keeps it
_DEFAULTS_FROM_COLUMNS = ("mysql", "clickhouse", "snowflake", "ansi")
_CONSTRAINT = (
    r"CONSTRAINT \S+ \S|(?:PRIMARY|FOREIGN) KEY |UNIQUE |CHECK (?:NOT FOR REPLICATION )?\(\) |EXCLUDE (?:USING|\(\)) "
    r"|(?:PERIOD|WATERMARK|SCOPE) FOR |SUPPLEMENTAL LOG |PROJECTION \S+ \(\) $|(?:SORT|SHARD) KEY |DEFAULT .* FOR "
)
_INDEX = one_of("KEY INDEX FULLTEXT SPATIAL")
_OPTION = one_of(
    r"NOT NULL DEFAULT PRIMARY CONSTRAINT UNIQUE CHECK REFERENCES COLLATE GENERATED AS IDENTITY AUTO_?INCREMENT COMMENT"
    r" ENCODE OPTIONS MATERIALIZED ALIAS CODEC FORMAT SPARSE MASKED ROWGUIDCOL FIRST AFTER DISTKEY SORTKEY COMPRESS"
    r" FOREIGN ON CASCADE CHARACTER(?=\sSET) FILESTREAM ENABLE"
)
_FORMULA_END = one_of("PERSISTED STORED VIRTUAL COMMENT CONSTRAINT PRIMARY UNIQUE CODEC TTL") + r"|(?<!IS )NOT NULL "
_FORMULA = rf"{WORD}{ANY}(?:AS|MATERIALIZED|ALIAS) (?!IDENTITY |ROW |TRANSACTION_ID |SEQUENCE_NUMBER )"
_COMMON_TYPE = one_of(
    "(?:BIG|SMALL|TINY)?INT INTEGER N?(?:VAR)?CHAR2? TEXT STRING DATE(?:TIME2?)? TIMESTAMP NUMBER NUMERIC DECIMAL"
    " BOOLEAN FLOAT DOUBLE"
)
_BEFORE_A_TYPE = one_of("DEFAULT COMPRESS REFERENCES ENCODE COLLATE CONSTRAINT BIG OF AFTER UPDATE FOR SET TTL AS")


def is_constraint(item: Words) -> bool:
    if item.match(_CONSTRAINT):
        return True
    if not item.match(_INDEX) or len(item) < 2:
        return False
    # Most databases allow a column to be called `key` or `index`.
    typed = item.tokens[1].token_type in item.rules.parser.parser_class.TYPE_TOKENS
    return item.rules.family in ("mysql", "tsql") or (not typed and item.rules.family in ("ansi", "clickhouse"))


def column_list(words: Words) -> list[exp.Expr]:
    """The columns, and the tables whose columns are taken with LIKE."""
    found: list[exp.Expr] = []
    for item in words.split():
        if not item:
            raise words.error("the list of columns has an empty item")
        if like := item.match(f"LIKE (?P<name>{NAME})"):
            found.append(exp.LikeProperty(this=like["name"].table()))
        elif not is_constraint(item):
            found.append(column(item))
    return found


def _default(rest: Words) -> exp.Expr | None:
    """Return a column's default if it may name another column."""
    found = rest.search(r"(?<!BY )DEFAULT (?!(?:NULL|TRUE|FALSE|-?[\d.]+|') (?:$|[A-Z]))(?=\S)")
    if found is None:
        return None
    end = found.after.search(rf"{_FORMULA_END}|ON UPDATE |REFERENCES |CHECK ")
    with suppress(InputError):  # it is no part of what must parse
        value: exp.Expr = respelling.parse(rest.of("SELECT", end.before if end else found.after)).expressions[0]
        return value.unnest() if value.find(exp.Column) else None
    return None


def column(item: Words, mark: str = "") -> exp.ColumnDef:
    definition = exp.ColumnDef(this=item.identifier())
    rest = item[1:]
    option = rest.search(_OPTION)
    computed = item.match(_FORMULA)
    kind = (option.before if option else rest).written()
    if computed or rest.search("IDENTITY |ROWVERSION |GENERATED ALWAYS "):
        mark = GENERATED
    if kind := f"{kind} {mark}".strip():
        definition.set("kind", exp.Var(this=kind))
    if computed:
        end = computed.after.search(_FORMULA_END)
        bracketed = computed.after.match(r"\(\) (?=[A-Z]|$)")
        formula = bracketed[0] if bracketed else end.before if end else computed.after
        value = respelling.parse(item.of("SELECT", formula)).expressions[0]
        definition.set("constraints", [exp.ComputedColumnConstraint(this=value.unnest())])
    elif item.rules.family in _DEFAULTS_FROM_COLUMNS and (value := _default(rest)):
        definition.meta[DEFAULT] = value
    if not computed and (second := rest.match(rf"{WORD}{ANY}(?!{_BEFORE_A_TYPE})(?P<name>[\w\"]+ ){_COMMON_TYPE}")):
        raise second["name"].error("a comma is missing before it")
    if place := rest.search(rf"(?:FIRST |AFTER (?P<after>{WORD}))(?:CASCADE |RESTRICT )?$"):
        after = place["after"].identifier() if place["after"] else None
        definition.set("position", exp.ColumnPosition(this=after, position="AFTER" if after else "FIRST"))
    return definition
