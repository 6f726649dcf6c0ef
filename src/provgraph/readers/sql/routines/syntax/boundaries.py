"""Finds where a SQL statement ends, with or without a semicolon.

A missing semicolon is supplied where a line clearly starts a statement. `Grammar.cut` overrules that if the text up to
the next real semicolon is one valid statement.
"""

import re
from functools import cache
from typing import NamedTuple

from provgraph.readers.sql.dialect_syntax import Syntax
from provgraph.readers.sql.lexer import (
    BATCH_SEPARATORS,
    BLOCK_COMMENT,
    QUOTED_NAME,
    STRING,
    SqlText,
    line_comments,
    marks,
)

_CHANGES = {"insert", "update", "delete", "merge"}
_ONLY_TSQL = (
    "begin|break|bulk|checkpoint|close|commit|continue|dbcc|deallocate|declare|deny|exec|execute|fetch|goto|grant|kill"
    "|open|print|raiserror|reconfigure|return|revert|revoke|rollback|save|throw|use|waitfor|while|backup|restore|if"
)
_WORDS = "select|insert|update|delete|merge|create|alter|drop|truncate|with|values|set|case|end|else"
_IN_BLOCKS = "elsif|elseif|exception|if|commit|return"
# After these words a statement cannot be over.
_UNFINISHED = frozenset(
    {"union", "all", "distinct", "except", "intersect", "minus", "as", "is", "for", "then", "on", "do", "key", "or"}
    | {"of", "after", "before", "instead", "also", "else", "grant", "deny", "revoke", "name", "with", "no", "bulk"}
    | set("(,=>.")
)
_NAME = rf"(?:[\w#@$]+|{QUOTED_NAME})"
_CTE = rf"with\s+(?:xmlnamespaces\s*\(|(?:recursive\s+)?{_NAME}\s*(?:\([^()]{{0,5000}}\)\s*)?as\s*\()"
# Where semicolons are the rule, only these at the start of a line are sure to begin another statement.
_SURE_START = (
    rf"insert\s+(?:into|overwrite)\b|update\s+\S+\s+(?:\w+\s+){{0,2}}set\b|delete\s+from\b|merge\s+into\b|select\b|{_CTE}"
    r"|(?:create|alter|drop|truncate)\s+(?:\w+\s+){0,4}?(?:table|view|procedure|function|trigger)\b"
)
_BLOCK_WORD = r"end\b(?:\s+\w+){0,2}\s*(?:;|\Z)|els(?:e|if|eif)\b|exception\s+when\b|if\s+(?!\(|not|exists)|commit\s*;"
_NOT_A_START = (
    r"if\s+(?:not\s+)?exists\b(?!\s*\()|update\s*\(|merge\s+(?:join|union|range)\b"
    r"|(?:alter|drop)\s+(?:column|constraint|period|member|file)\b|rollback\s+(?:immediate|after)\b|use\s+(?:hint|plan)\b"
)
_LABEL = r"^[ \t]*[a-z_]\w*:(?![:\w])"
_FIRST_WORDS = r"(\w+)\s*(?:overwrite\s+)?(\w*)"
_LAST_WORD = re.compile(r"(?:[\w@#$]+|\S)\Z")
_LOGIN_SO_FAR = rf"openrowset\s*\(\s*n?{STRING}(?:\s*[,;]\s*n?{STRING}){{1,2}}\s*\Z"
_SENDS_QUERY = re.compile(r"\\(?:g|gx|gset|gexec|gdesc|crosstabview|watch)\b")


class Extent(NamedTuple):
    """Where a statement ends, and what was noticed on the way."""

    end: int
    unclosed: int | None = None  # where a quote or comment opens that is never closed
    doubt: int | None = None  # a semicolon that ends a line inside a quote
    commands: tuple[tuple[int, int], ...] = ()  # psql's commands inside the statement
    guessed: bool = False  # no terminator ends it, only a word that seems to start the next statement


@cache
def _phrase(pattern: str, syntax: Syntax) -> re.Pattern[str]:
    """Compile a pattern in which comments count as space."""
    space = rf"(?:\s|{line_comments(syntax)}|{BLOCK_COMMENT})"
    return re.compile(pattern.replace(r"\s+", f"(?>{space}+)").replace(r"\s*", f"(?>{space}*)"), re.IGNORECASE)


def _keywords(syntax: Syntax) -> str:
    return f"{_WORDS}|{_ONLY_TSQL if syntax.optional_semicolons else _IN_BLOCKS}"


@cache
def _plain_run(syntax: Syntax, delimiter: str) -> re.Pattern[str]:
    """Compile a pattern for names and signs in which `_scanner` finds nothing, to pass them more quickly."""
    if delimiter != ";":
        return re.compile("")
    lines = [_LABEL] if syntax.optional_semicolons else []
    lines += [BATCH_SEPARATORS[syntax.batch_separator]] if syntax.batch_separator else []
    guard, sign = (f"(?!(?im:{'|'.join(lines)}))", r"[ \t,().=<>*+|:@]") if lines else ("", r"[ \t\n,().=<>*+|:@]")
    # An alternative that starts with a letter of one case is ruled out at once.
    keywords = (
        f"{first}(?i:{word[1:]})" for word in _keywords(syntax).split("|") for first in word[0] + word[0].upper()
    )
    name = rf"(?!(?:{'|'.join(keywords)})\b)[a-zA-Z0-9_]++(?!')"
    return re.compile(rf"(?>(?:{guard}(?:(?:{name}|{sign}|-(?!-)|/(?![*/])){sign}*+|\n)){{0,2000}})")


@cache
def _scanner(syntax: Syntax, delimiter: str) -> re.Pattern[str]:
    words = _keywords(syntax)
    if syntax.optional_semicolons:
        other = f"|(?P<label>{_LABEL})"
    else:
        other = r"|(?P<command>\\[a-z!?.][^\n]*)" if syntax.psql_commands else ""
    word = r"\b[a-z]++\b" if delimiter == ";" else r"\b[a-z]"
    return re.compile(
        rf"(?=[^\w\s,()]|{word}|^)"  # spares most characters the alternatives
        rf"(?:{marks(syntax, delimiter)}|(?P<end>;){other}|(?<![\w@#$.:])(?P<word>{words})(?![\w@#]))",
        re.IGNORECASE | re.MULTILINE,
    )


def extent(source: SqlText, start: int, in_block: bool = False, expression: bool = False, passing: int = 0) -> Extent:
    """Return the extent of the statement that begins at `start`, skipping the first `passing` guessed ends.

    `expression` is for T-SQL, where a condition also ends at the first word of the next statement.
    """
    text, syntax, limit = source.text, source.syntax, len(source.text)
    ends_at_keywords, guessed = syntax.optional_semicolons, False
    scanner, plain_run = _scanner(syntax, source.delimiter), _plain_run(syntax, source.delimiter)
    progress = _Progress(None if expression else _phrase(_FIRST_WORDS, syntax).match(text, start), syntax)
    position = code_end = start
    depth = cases = 0
    doubt = None
    commands = []
    while (plain := plain_run.match(text, position)) and (match := scanner.search(text, plain.end())):
        kind, at = match.lastgroup, match.start()
        if gap := text[position:at].rstrip():
            depth += gap.count("(") - gap.count(")")
            code_end = position + len(gap)
        position = match.end()
        if kind == "quote":
            opened = position
            position, closed = source.after_quote(match.group(), position)
            if not closed:
                return Extent(position, at)
            if doubt is None and match.group() in "'\"`":
                doubt = source.statement_end_in(opened, position)
        elif kind == "block":
            if (after := source.after_comment(position)) is None:
                return Extent(limit, at)
            position = after
        elif kind == "command" and not _SENDS_QUERY.match(match.group()):
            commands.append(match.span())
        elif kind == "word":
            word = match.group().lower()
            if word == "case":
                cases += 1
            elif word in ("end", "else") and cases:
                cases -= word == "end"
            elif at > start or expression:
                last = _LAST_WORD.search(text[max(code_end - 12, start) : code_end])
                previous = last.group().lower() if last else ""
                if ends_at_keywords:
                    ends = progress.ends_tsql(word, previous, depth, text, at)
                else:
                    ends = depth <= 0 and progress.ends_line(word, previous, source, at, in_block and not cases)
                if ends and not passing:
                    guessed = True
                    break
                passing -= ends
                progress.note(word, previous, depth, word == "with" and progress.sees(_CTE, text, at))
        elif kind != "comment" and not (ends_at_keywords and depth > 0 and _joins_login(source, at)):
            break
        if kind in ("quote", "word"):
            code_end = position
    else:
        if gap := text[position:limit].rstrip():
            code_end = position + len(gap)
    return Extent(min(code_end, limit), None, doubt, tuple(span for span in commands if span[0] < code_end), guessed)


def _joins_login(source: SqlText, at: int) -> bool:
    """Return whether a semicolon is one of those in `OPENROWSET('provider', 'server';'user';'password', ...)`."""
    return source.text[at] == ";" and bool(
        _phrase(_LOGIN_SO_FAR, source.syntax).search(source.text, max(at - 2000, 0), at)
    )


class _Progress:
    """Tracks what a statement still lacks. A word that would supply it does not start another statement."""

    def __init__(self, opening: re.Match[str] | None, syntax: Syntax) -> None:
        self.head, self.second = map(str.lower, opening.groups()) if opening else ("", "")
        self.syntax = syntax
        self.needs_query = self.head in ("insert", "replace", "upsert", "ins", "cache")
        self.needs_query |= self.head == "create" and syntax.query_follows_create
        self.needs_main_statement = self.head in ("with", "explain", "locking") or (
            self.head == "lock" and syntax.locking_modifier
        )
        self.needs_set = self.head in ("update", "alter")

    def sees(self, pattern: str, text: str, at: int) -> bool:
        return bool(_phrase(pattern, self.syntax).match(text, at))

    def note(self, word: str, previous: str, depth: int, starts_cte: bool) -> None:
        """Take account of a keyword that belongs to the statement."""
        if depth > 0:
            self.needs_query = self.needs_query and not (
                word == "select" and previous == "(" and depth == 1 and not self.needs_main_statement
            )
        elif (
            word == "insert" and self.syntax.multi_insert and not self.needs_main_statement
        ):  # one of several after FROM
            self.needs_query = True
        elif word in _CHANGES and (self.needs_main_statement or previous == "then"):
            self.head = word if self.needs_main_statement else self.head
            self.needs_main_statement, self.needs_query, self.needs_set = (
                False,
                word == "insert" and self.needs_main_statement,
                word == "update",
            )
        elif word == "with" and (starts_cte or previous in ("as", "for", "is")):
            self.needs_main_statement = True
        elif word in ("select", "values", "exec", "execute"):
            self.needs_query = word == "values" and self.second in ("all", "first", "when")
            self.needs_main_statement = False
        elif word == "set":
            self.needs_set = False

    def _continues(self, word: str, previous: str) -> bool:
        """Return whether a keyword continues the statement."""
        if previous == "all":  # of UNION ALL, or else the last word, as in NOCHECK CONSTRAINT ALL
            return (
                word in ("select", "with")
                and self.second != "trigger"
                and (self.head, self.second) != ("alter", "table")
            )
        if previous in _UNFINISHED and not (previous in ("name", "key", "no") and self.syntax.optional_semicolons):
            # `SET NOCOUNT ON` is complete, and so is a query that ends in a column called `name`.
            finished = self.head == "set" or (previous in ("name", "key") and word not in ("select", "update"))
            return not finished
        if word in ("select", "with"):
            return self.needs_query or self.needs_main_statement
        return word in _CHANGES and self.needs_main_statement

    def ends_line(self, word: str, previous: str, source: SqlText, at: int, in_block: bool) -> bool:
        """Return whether a keyword at the start of a line begins another statement, after a missing semicolon."""
        if not source.starts_line(at):
            return False
        if word == "else" and self.syntax.update_else_insert and self.head.startswith("upd"):  # ELSE INSERT
            return False
        if in_block and self.second not in ("all", "first") and self.sees(_BLOCK_WORD, source.text, at):
            return previous not in _UNFINISHED
        holds_statements = self.head == "from" or self.second in ("schema", "task", "rule", "macro", "event")
        is_multi_insert = (
            self.syntax.multi_insert and self.head in ("with", "insert") and word == "insert" and previous != ")"
        )
        if (
            holds_statements
            or is_multi_insert
            or (word in ("select", "with") and self.head in ("create", "copy", "export", "describe"))
        ):
            return False
        return self.sees(_SURE_START, source.text, at) and not self._continues(word, previous)

    def ends_tsql(self, word: str, previous: str, depth: int, text: str, at: int) -> bool:
        """Return whether a keyword begins another statement, where semicolons are optional."""
        if word == "values" or self.sees(_NOT_A_START, text, at) or (word == "with" and not self.sees(_CTE, text, at)):
            return False
        if word == "end" and previous in ("row", "transaction_id", "sequence_number") and depth > 0:
            return False
        if word in ("end", "else", "begin", "declare", "while", "print", "return"):
            return True  # even inside a bracket, which is then unclosed
        if depth > 0 and word not in _CHANGES:
            return False
        if word == "set":
            return not self.needs_set
        if word == "fetch":
            return previous not in ("row", "rows")
        if word in ("exec", "execute") and self.needs_query:
            return False
        return not self._continues(word, previous)
