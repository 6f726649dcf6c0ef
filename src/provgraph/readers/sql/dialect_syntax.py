"""How each dialect is written: the traits that the lexer, the preprocessor and the parsers ask about.

This module does not import sqlglot, so that masking a secret stays cheap. Other code gets a `Syntax` as `Rules.syntax`.
"""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True, slots=True, eq=False)  # compared by identity, as it is the key of cached patterns
class Syntax:
    """The traits of one dialect. The defaults are those of most databases."""

    is_generic: bool = False  # the database is not known

    # Comments and quotes
    hash_comments: bool = False  # `# text`
    slash_comments: bool = False  # `// text`
    nested_comments: bool = False
    backslash_quotes: str = ""  # the quote marks inside which a backslash escapes
    double_quoted_strings: bool = False  # `"text"` is a string, and names take backticks
    escape_strings: bool = False  # `E'text'`
    triple_quotes: bool = False
    q_quotes: bool = False  # `q'[text]'`
    dollar_quotes: bool = True  # `$tag$ text $tag$`
    bracket_names: bool = False  # `[name]`
    dots_in_quoted_names: bool = False  # one pair of quotes may hold `dataset.table`
    signs_in_words: bool = False  # `#` and `@` may stand inside a name
    numbered_parameters: bool = False  # `$1`

    # The ends of statements
    batch_separator: Literal["", "go", "slash", "cell"] = ""  # a line that divides a script; a cell is a notebook's
    routine_terminator: str = ";"  # what is sure to end any statement, a routine's definition included
    optional_semicolons: bool = False
    batches_end_variables: bool = False
    multi_insert: bool = False  # `FROM t INSERT ... INSERT ...`
    locking_modifier: bool = False  # `LOCK TABLE t FOR ACCESS` is part of the statement that follows
    update_else_insert: bool = False
    query_follows_create: bool = False  # a SELECT on a new line belongs to the CREATE before it

    # The database's command-line client
    psql_commands: bool = False  # a backslash command may stand inside a statement
    delimiter_command: bool = False
    hive_commands: bool = False  # SET, ADD JAR and DFS, whose arguments are not SQL
    colon_variables: bool = False  # `:name`
    ampersand_variables: bool = False  # `&name`
    ampersand_operator: bool = True  # `flags &mask`
    dot_ends_variable: bool = True  # `&owner..orders`
    stages: bool = False  # `@name` is a place for files, not a variable
    scripts_start_by_connecting: bool = False  # while other files of the same database do not connect
    connects_as_schema: bool = False  # the user of a connection is its schema
    file_databases: bool = False

    # Definitions
    optional_as: bool = False  # in `CREATE TABLE t SELECT ...`
    table_queries: bool = False  # `CREATE TABLE t TABLE s` and `CREATE TABLE t VALUES ROW (...)`
    as_table_copies_columns: bool = False  # `CREATE TABLE t AS s` is an empty table
    as_table_copies_rows: bool = False
    untyped_columns: bool = False
    defaults_use_columns: bool = False
    inline_indexes: Literal["never", "untyped", "always"] = (
        "never"  # when KEY or INDEX in a column list starts an index
    )
    global_temp_tables_persist: bool = False  # their definitions outlive the session
    external_value_column: bool = False  # every external table has the column VALUE
    virtual_tables: bool = False  # `USING module (columns)`
    partition_columns_last: bool = False
    pipelines: bool = False  # flows, change feeds and expectations
    alter_repeats_verb: bool = False  # `ADD a int, b int` is not allowed
    bare_drop_is_constraint: bool = False  # `ALTER TABLE t DROP x`
    rename_moves_table: bool = False  # an unqualified new name is in the current schema
    use_names_database: bool = False  # a bare USE names what holds schemas, and not what holds tables

    # Queries
    lambdas: bool = True  # `x -> x + 1`
    joins_need_condition: bool = False
    change_modifiers: bool = False  # `DELETE TOP (5)` and `UPDATE LOW_PRIORITY`
    date_unit_last: bool = False  # no date function takes its unit first

    # Routines
    select_assigns_with: tuple[str, ...] = ()  # the signs of `SELECT @x = a`
    select_into_variables: bool = True  # `SELECT a INTO x`
    record_expressions: bool = False  # `:new.x`, `c%FOUND` and `VALUES record`
    declarations_before_begin: bool = False  # a routine's heading holds semicolons
    dollar_quoted_bodies: bool = False  # so `$$` is a quote even where a tool is told that it ends statements
    named_ends: bool = True  # `END IF` and `END label`
    bare_case_end: bool = False  # a CASE statement may close with END alone
    bracketed_using: bool = False  # `EXECUTE IMMEDIATE s USING (a, b)`
    bare_trigger_condition: bool = False  # WHEN needs no brackets
    routines_discard_results: bool = False
    sealed_functions: bool = False  # a scalar function in another language can read only its arguments
    session_cursors: bool = False  # DECLARE and FETCH outside any block
    prepares_from_text: bool = False  # `PREPARE s FROM @text`
    execute_calls_macro: bool = False
    macros_are_functions: bool = False
    variables_need_getter: bool = False  # only `getvariable()` sees a session's variable
    options_after_body: bool = False  # `AS (expression) OPTIONS (...)`
    abbreviated_create: bool = False  # `CT` for CREATE TABLE


STANDARD = Syntax()

_FAMILIES = {
    "ansi": Syntax(
        is_generic=True,
        change_modifiers=True,
        batch_separator="slash",
        psql_commands=True,
        delimiter_command=True,
        colon_variables=True,
        ampersand_variables=True,
        optional_as=True,
        untyped_columns=True,
        defaults_use_columns=True,
        inline_indexes="untyped",
    ),
    "bigquery": Syntax(
        hash_comments=True,
        backslash_quotes="'\"",
        double_quoted_strings=True,
        triple_quotes=True,
        dots_in_quoted_names=True,
        date_unit_last=True,
        sealed_functions=True,
        options_after_body=True,
    ),
    "clickhouse": Syntax(
        backslash_quotes="'\"",
        as_table_copies_columns=True,
        defaults_use_columns=True,
        inline_indexes="untyped",
        rename_moves_table=True,
    ),
    "duckdb": Syntax(
        nested_comments=True,
        escape_strings=True,
        numbered_parameters=True,
        scripts_start_by_connecting=True,
        file_databases=True,
        macros_are_functions=True,
        variables_need_getter=True,
    ),
    "exasol": Syntax(batch_separator="slash"),
    "hive": Syntax(
        backslash_quotes="'\"",
        double_quoted_strings=True,
        batch_separator="cell",
        multi_insert=True,
        hive_commands=True,
        optional_as=True,
        pipelines=True,
        sealed_functions=True,
    ),
    "mysql": Syntax(
        hash_comments=True,
        backslash_quotes="'\"",
        double_quoted_strings=True,
        dollar_quotes=False,
        query_follows_create=True,
        delimiter_command=True,
        optional_as=True,
        table_queries=True,
        defaults_use_columns=True,
        inline_indexes="always",
        alter_repeats_verb=True,
        rename_moves_table=True,
        lambdas=False,
        select_assigns_with=(":=",),
        change_modifiers=True,
        prepares_from_text=True,
    ),
    "oracle": Syntax(
        q_quotes=True,
        dollar_quotes=False,
        signs_in_words=True,
        batch_separator="slash",
        routine_terminator="/",
        ampersand_variables=True,
        ampersand_operator=False,
        scripts_start_by_connecting=True,
        connects_as_schema=True,
        untyped_columns=True,
        global_temp_tables_persist=True,
        joins_need_condition=True,
        record_expressions=True,
        declarations_before_begin=True,
    ),
    "postgres": Syntax(
        nested_comments=True,
        escape_strings=True,
        numbered_parameters=True,
        psql_commands=True,
        colon_variables=True,
        alter_repeats_verb=True,
        use_names_database=True,
        lambdas=False,
        joins_need_condition=True,
        dollar_quoted_bodies=True,
        session_cursors=True,
    ),
    "snowflake": Syntax(
        slash_comments=True,
        backslash_quotes="'",
        ampersand_variables=True,
        dot_ends_variable=False,
        stages=True,
        defaults_use_columns=True,
        external_value_column=True,
        rename_moves_table=True,
        use_names_database=True,
        bare_case_end=True,
        bracketed_using=True,
        sealed_functions=True,
    ),
    "sqlite": Syntax(
        bracket_names=True,
        scripts_start_by_connecting=True,
        file_databases=True,
        untyped_columns=True,
        virtual_tables=True,
        lambdas=False,
        bare_trigger_condition=True,
        routines_discard_results=True,
    ),
    "teradata": Syntax(
        locking_modifier=True,
        update_else_insert=True,
        as_table_copies_rows=True,
        global_temp_tables_persist=True,
        execute_calls_macro=True,
        abbreviated_create=True,
    ),
    "trino": Syntax(joins_need_condition=True),
    "tsql": Syntax(
        nested_comments=True,
        dollar_quotes=False,
        bracket_names=True,
        signs_in_words=True,
        batch_separator="go",
        routine_terminator="GO",
        optional_semicolons=True,
        batches_end_variables=True,
        scripts_start_by_connecting=True,
        inline_indexes="always",
        bare_drop_is_constraint=True,
        use_names_database=True,
        joins_need_condition=True,
        select_assigns_with=("=", "+=", "-=", "*=", "/=", "|=", "&=", "^="),
        change_modifiers=True,
        select_into_variables=False,
        named_ends=False,
    ),
}
# The dialects that differ from their family.
_DIALECTS = {
    "redshift": replace(_FAMILIES["postgres"], backslash_quotes="'", sealed_functions=True),
    **dict.fromkeys(("spark", "spark2"), replace(_FAMILIES["hive"], partition_columns_last=True)),
}


def syntax_for(family: str, dialect: str = "") -> Syntax:
    """Return the traits of a family of dialects, or of one dialect in it."""
    return _DIALECTS.get(dialect) or _FAMILIES.get(family, STANDARD)
