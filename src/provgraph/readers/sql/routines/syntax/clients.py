"""Reads the commands of psql, sqlcmd, SQL*Plus, mysql, BTEQ and other clients, which the database never sees."""

import re

from provgraph.model.errors import InputError
from provgraph.readers.sql.lexer import LINE_DOUBLE_QUOTED, LINE_STRING, Piece
from provgraph.readers.sql.routines.blocks import Bad, If, Jump, Label, Return, ScriptStep, Sql
from provgraph.readers.sql.routines.syntax.connections import statement_end, use_statement
from provgraph.readers.sql.routines.syntax.tokens import Tokens

_TO_LINE_END = {
    "postgres": r"\\",
    "ansi": r"\\",
    "tsql": r":(?:r|setvar|connect|on\s+error|out|error|exit|quit|reset|list\w*|xml|perftrace)\b|!!",
    "oracle": r"@|!|(?:rem(?:ark)?|pro(?:mpt)?|spo(?:ol)?|sho(?:w)?|def(?:ine)?|undef(?:ine)?|col(?:umn)?|conn(?:ect)?"
    r"|disc(?:onnect)?|whenever|exit|quit|pause|acc(?:ept)?|var(?:iable)?|print|host|start|clear|[tb]title|break"
    r"|compute|timing|desc(?:ribe)?|set(?!\s+(?:transaction|role|constraints?)\b))(?![\w$#])",
    "mysql": r"\\|(?:source|connect|tee|notee|warnings|nowarning|charset)\b",
    "teradata": r"\.[a-z]",
    "sqlite": r"\.[a-z]",
    "duckdb": r"\.[a-z]",
    "snowflake": r"![a-z]",
    "hive": r"!",
}
_LINE_COMMANDS = {family: re.compile(pattern, re.IGNORECASE) for family, pattern in _TO_LINE_END.items()}
# Their arguments are not SQL, and may hold an odd quote or `/*`.
_HIVE = re.compile(
    r"(?:set\s+[\w.:-]+\s*=|(?:add|delete|list)\s+(?:jar|file|archive)s?\b|dfs\s|source\s|reload\b)"
    rf"(?>(?:{LINE_STRING}|{LINE_DOUBLE_QUOTED}|[^;\n])*)"
    r"(?:\n(?![ \t]*(?:\n|\w+\s))[^;\n]*)*",
    re.IGNORECASE,
)
_DELIMITER = re.compile(r"delimiter[ \t]+(\S{1,16})", re.IGNORECASE)
_MOVES_DATA = re.compile(r"\\gexec\b|\.(?:import|export)\s+(?!reset\b)", re.IGNORECASE)
_BTEQ_LABEL = re.compile(r"\.(label|goto)\s+(\w+)", re.IGNORECASE)
_BTEQ_JUMP = re.compile(r"\.if\s+activitycount\b.{1,40}?\bthen\s+\.?(?:goto\s+(\w+)|quit|exit)", re.IGNORECASE)
_COPY = re.compile(r"\\copy\b", re.IGNORECASE)
_FROM_STDIN = re.compile(r"copy\b[^;]{0,20000}?\bfrom\s+stdin\b", re.IGNORECASE)
_ROWS_END = re.compile(r"^\\\.[ \t]*$|\Z", re.MULTILINE)


def client_command(tokens: Tokens) -> list[ScriptStep] | None:
    """Consume the next client command and return its steps, or return None if no command comes next."""
    source, start = tokens.source, tokens.next.start
    text, line_command = source.text, _LINE_COMMANDS.get(source.rules.family)
    if source.syntax.delimiter_command and (match := _DELIMITER.match(text, start)):
        source.delimiter = match.group(1)
        tokens.seek(source.line_end(start))
        return []
    if source.syntax.hive_commands and (match := _HIVE.match(text, start)):
        tokens.seek(match.end())
        return []
    if (end := statement_end(source, start)) is not None:
        tokens.seek(end)
        switch = use_statement(source, start)
        return [Sql(source.piece(start, end)._replace(text=switch))] if switch else []
    if line_command is None or not line_command.match(text, start):
        return None
    piece = source.piece(start, source.line_end(start))
    tokens.seek(source.line_end(start))
    if _COPY.match(piece.text):
        piece = piece._replace(text=piece.text[1:].removesuffix(";"))
        return [] if skip_rows(piece, tokens) else [Sql(piece)]
    if switch := use_statement(source, start):
        return [Sql(piece._replace(text=switch))]
    if label := _BTEQ_LABEL.match(piece.text):
        name = label[2].lower()
        return [Label(piece, name) if label[1].lower() == "label" else Jump(piece, "goto", name)]
    if jump := _BTEQ_JUMP.match(piece.text):
        leave = Jump(piece, "goto", jump[1].lower()) if jump[1] else Return(piece)
        return [If(piece, [(piece._replace(text="ROW_COUNT() = 0"), [leave])])]
    if _MOVES_DATA.match(piece.text):
        word = piece.text.split()[0]
        return [Bad(piece, InputError(f"what the client's {word} moves is not traced.", piece.line, piece.text[:200]))]
    return []


def skip_rows(piece: Piece, tokens: Tokens) -> bool:
    """Skip the rows that follow `COPY ... FROM stdin`, and return whether the statement is of that kind."""
    if not _FROM_STDIN.match(piece.text):
        return False
    end = _ROWS_END.search(tokens.source.text, tokens.previous.end)
    tokens.seek(end.end() if end else tokens.previous.end)
    return True
