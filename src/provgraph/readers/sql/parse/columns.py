"""Parses the column list of CREATE TABLE and ALTER TABLE. Only names, types and formulas matter."""

from contextlib import suppress

from sqlglot import exp

from provgraph.model.errors import InputError
from provgraph.model.schemas import GENERATED
from provgraph.readers.sql.parse import misreadings
from provgraph.readers.sql.parse.words import ANY, NAME, WORD, Words, one_of

DEFAULT = "default"  # the key of a column's default in its definition's `meta`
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
    """Return whether an item of a column list is a constraint or an index."""
    if item.match(_CONSTRAINT):
        return True
    if not item.match(_INDEX) or len(item) < 2:
        return False
    # Most databases allow a column to be called `key` or `index`.
    typed = item.tokens[1].token_type in item.rules.parser.parser_class.TYPE_TOKENS
    indexes = item.rules.syntax.inline_indexes
    return indexes == "always" or (indexes == "untyped" and not typed)


def column_list(words: Words) -> list[exp.Expr]:
    """Return the columns, and the tables whose columns are copied with LIKE."""
    definitions: list[exp.Expr] = []
    for item in words.split():
        if not item:
            raise words.error("the list of columns has an empty item")
        if like := item.match(f"LIKE (?P<name>{NAME})"):
            definitions.append(exp.LikeProperty(this=like["name"].table()))
        elif not is_constraint(item):
            definitions.append(column(item))
    return definitions


def _default(rest: Words) -> exp.Expr | None:
    """Return a column's default if it may name another column."""
    keyword = rest.search(r"(?<!BY )DEFAULT (?!(?:NULL|TRUE|FALSE|-?[\d.]+|') (?:$|[A-Z]))(?=\S)")
    if keyword is None:
        return None
    end = keyword.after.search(rf"{_FORMULA_END}|ON UPDATE |REFERENCES |CHECK ")
    with suppress(InputError):  # a default need not parse
        value: exp.Expr = misreadings.parse(rest.of("SELECT", end.before if end else keyword.after)).expressions[0]
        return value.unnest() if value.find(exp.Column) else None
    return None


def column(item: Words, mark: str = "") -> exp.ColumnDef:
    """Parse a column's definition. `mark` is added to its type."""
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
        value = misreadings.parse(item.of("SELECT", formula)).expressions[0]
        definition.set("constraints", [exp.ComputedColumnConstraint(this=value.unnest())])
    elif item.rules.syntax.defaults_use_columns and (value := _default(rest)):
        definition.meta[DEFAULT] = value
    if not computed and (second := rest.match(rf"{WORD}{ANY}(?!{_BEFORE_A_TYPE})(?P<name>[\w\"]+ ){_COMMON_TYPE}")):
        raise second["name"].error("a comma is missing before it")
    if place := rest.search(rf"(?:FIRST |AFTER (?P<after>{WORD}))(?:CASCADE |RESTRICT )?$"):
        after = place["after"].identifier() if place["after"] else None
        definition.set("position", exp.ColumnPosition(this=after, position="AFTER" if after else "FIRST"))
    return definition
