"""Finds where a SQL statement ends, with or without a semicolon."""

import re
from functools import cache
from typing import NamedTuple

from provgraph.readers.sql.lexer import Text, line_comments, marks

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
    | {
        "of",
        "after",
        "before",
        "instead",
        "also",
        "else",
        "grant",
        "deny",
        "revoke",
        "name",
        "with",
        "no",
        "bulk",
        "(",
        ",",
        "=",
        ">",
        ".",
    }
)
_NAME = r"(?:[\w#@$]+|\[[^\]\n]*\]|\"[^\"\n]*\"|`[^`\n]*`)"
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
_FIRST_WORDS = r"(\w+)\s*(?:overwrite\s+)?(\w*)"
_LAST_WORD = re.compile(r"(?:[\w@#$]+|\S)\Z")
_LOGIN_SO_FAR = r"openrowset\s*\(\s*n?'[^']*'(?:\s*[,;]\s*n?(?:'[^']*')+){1,2}\s*\Z"
_SENDS_QUERY = re.compile(r"\\(?:g|gx|gset|gexec|gdesc|crosstabview|watch)\b")


class Extent(NamedTuple):
    end: int
    unclosed: int | None = None  # where a quote or comment opens that is never closed
    doubt: int | None = None  # a semicolon that ends a line inside a quote
    commands: tuple[tuple[int, int], ...] = ()  # psql's commands inside the statement
    guessed: bool = False  # no terminator ends it, only a word that seems to start the next statement


@cache
def _phrase(pattern: str, family: str) -> re.Pattern[str]:
    """Compile a pattern in which comments count as space."""
    space = rf"(?:\s|{line_comments(family)}|/\*(?s:.*?)\*/)"
    return re.compile(pattern.replace(r"\s+", f"{space}++").replace(r"\s*", f"{space}*+"), re.IGNORECASE)


@cache
def _scanner(family: str, delimiter: str) -> re.Pattern[str]:
    if family == "tsql":
        words, other = f"{_WORDS}|{_ONLY_TSQL}", r"|(?P<label>^[ \t]*[a-z_]\w*:(?![:\w]))"
    else:
        words = f"{_WORDS}|{_IN_BLOCKS}"
        other = r"|(?P<command>\\[a-z!?.][^\n]*)" if family in ("postgres", "ansi") else ""
    return re.compile(
        r"(?:(?=[^\w\s,()])|(?<!\w)(?=[a-z])|^)"  # spares most characters the alternatives
        rf"(?:{marks(family, delimiter)}|(?P<end>;){other}|(?<![\w@#$.:])(?P<word>{words})(?![\w@#]))",
        re.IGNORECASE | re.MULTILINE,
    )


def extent(source: Text, start: int, in_block: bool = False, expression: bool = False, passing: int = 0) -> Extent:
    """Find the end of the statement that begins at `start`, passing over the first `passing` guessed ends.

    `expression` is for T-SQL, where a condition too ends at the first word of the next statement.
    """
    text, family, limit = source.text, source.rules.family, len(source.text)
    tsql, guessed = family == "tsql", False
    scanner = _scanner(family, source.delimiter)
    progress = _Progress(None if expression else _phrase(_FIRST_WORDS, family).match(text, start), family)
    position = code_end = start
    depth = cases = 0
    doubt = None
    commands = []
    while match := scanner.search(text, position, limit):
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
                if tsql:
                    ends = progress.ends_tsql(word, previous, depth, text, at)
                else:
                    ends = depth <= 0 and progress.ends_line(word, previous, source, at, in_block and not cases)
                if ends and not passing:
                    guessed = True
                    break
                passing -= ends
                progress.note(word, previous, depth, word == "with" and progress.sees(_CTE, text, at))
        elif kind != "comment" and not (tsql and depth > 0 and _joins_login(text, at)):
            break
        if kind in ("quote", "word"):
            code_end = position
    else:
        if gap := text[position:limit].rstrip():
            code_end = position + len(gap)
    return Extent(min(code_end, limit), None, doubt, tuple(span for span in commands if span[0] < code_end), guessed)


def _joins_login(text: str, at: int) -> bool:
    """Whether a semicolon is one of those in `OPENROWSET('provider', 'server';'user';'password', ...)`."""
    return text[at] == ";" and bool(_phrase(_LOGIN_SO_FAR, "tsql").search(text, max(at - 2000, 0), at))


class _Progress:
    """What the statement still lacks. A word that would supply it does not start another statement."""

    def __init__(self, opening: re.Match[str] | None, family: str) -> None:
        self.head, self.second = map(str.lower, opening.groups()) if opening else ("", "")
        self.family = family
        self.query = self.head in ("insert", "replace", "upsert", "ins", "cache")
        self.query |= self.head == "create" and family == "mysql"
        self.main = self.head in ("with", "explain", "locking") or (self.head, family) == ("lock", "teradata")
        self.set = self.head in ("update", "alter")

    def sees(self, pattern: str, text: str, at: int) -> bool:
        return bool(_phrase(pattern, self.family).match(text, at))

    def note(self, word: str, previous: str, depth: int, starts_cte: bool) -> None:
        if depth > 0:
            self.query = self.query and not (word == "select" and previous == "(" and depth == 1 and not self.main)
        elif word == "insert" and self.family == "hive" and not self.main:  # one of several after FROM
            self.query = True
        elif word in _CHANGES and (self.main or previous == "then"):
            self.head = word if self.main else self.head
            self.main, self.query, self.set = False, word == "insert" and self.main, word == "update"
        elif word == "with" and (starts_cte or previous in ("as", "for", "is")):
            self.main = True
        elif word in ("select", "values", "exec", "execute"):
            self.query = word == "values" and self.second in ("all", "first", "when")
            self.main = False
        elif word == "set":
            self.set = False

    def _continues(self, word: str, previous: str) -> bool:
        if previous == "all":  # of UNION ALL, or else the last word, as in NOCHECK CONSTRAINT ALL
            return (
                word in ("select", "with")
                and self.second != "trigger"
                and (self.head, self.second) != ("alter", "table")
            )
        if previous in _UNFINISHED and not (previous in ("name", "key", "no") and self.family == "tsql"):
            # `SET NOCOUNT ON` is whole, and so is a query that ends in a column called `name`.
            finished = self.head == "set" or (previous in ("name", "key") and word not in ("select", "update"))
            return not finished
        if word in ("select", "with"):
            return self.query or self.main
        return word in _CHANGES and self.main

    def ends_line(self, word: str, previous: str, source: Text, at: int, in_block: bool) -> bool:
        if not source.starts_line(at):
            return False
        if word == "else" and self.family == "teradata" and self.head.startswith("upd"):  # ELSE INSERT
            return False
        if in_block and self.second not in ("all", "first") and self.sees(_BLOCK_WORD, source.text, at):
            return previous not in _UNFINISHED
        whole = self.head == "from" or self.second in ("schema", "task", "rule", "macro", "event")
        hive = self.family == "hive" and self.head in ("with", "insert") and word == "insert" and previous != ")"
        if whole or hive or (word in ("select", "with") and self.head in ("create", "copy", "export", "describe")):
            return False
        return self.sees(_SURE_START, source.text, at) and not self._continues(word, previous)

    def ends_tsql(self, word: str, previous: str, depth: int, text: str, at: int) -> bool:
        if word == "values" or self.sees(_NOT_A_START, text, at) or (word == "with" and not self.sees(_CTE, text, at)):
            return False
        if word == "end" and previous in ("row", "transaction_id", "sequence_number") and depth > 0:
            return False
        if word in ("end", "else", "begin", "declare", "while", "print", "return"):
            return True  # even inside a bracket, which is then unclosed
        if depth > 0 and word not in _CHANGES:
            return False
        if word == "set":
            return not self.set
        if word == "fetch":
            return previous not in ("row", "rows")
        if word in ("exec", "execute") and self.query:
            return False
        return not self._continues(word, previous)
