"""Defines SQL's comments, quotes and statement ends. No other module spells a pattern for them.

There are three levels, from the least knowledge of a text to the most:

- Patterns such as `COMMENT` and `STRING`, and `without_comments` and `code_only`, serve where the dialect is not known
  or does not matter. The patterns need no flags and have no groups, so they fit into any other.
- `Lexer` knows a dialect's quotes and comments, and reads text that may be templated or broken.
- `SqlText` is a script that is being parsed. It also counts lines, and recovers from a quote that was left open.

All of them take linear time on any input. Repeated groups are atomic and not possessive, as Python before 3.11.5
misplaces the end of a possessive group that has failed part way.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from provgraph.readers.sql.dialect_syntax import Syntax

if TYPE_CHECKING:
    from provgraph.readers.sql.dialects import Rules


def _rest_of_quote(mark: str, escapes: bool = False, templates: bool = False) -> str:
    """Return a pattern for what follows an opening mark, up to and with the closing one."""
    special = mark + (r"\\" if escapes else "") + ("{" if templates else "")
    parts = [f"[^{special}]++", mark * 2]
    parts += [r"\\[\s\S]"] if escapes else []
    parts += [r"\{\{[^{}\n]{0,200}\}\}", r"\{"] if templates else []
    return f"(?>(?:{'|'.join(parts)})*){mark}"


LINE_COMMENT = r"--[^\n]*+"
BLOCK_COMMENT = r"(?>/\*(?s:.*?)(?:\*/|\Z))"  # one that is not closed runs to the end
CLOSED_BLOCK_COMMENT = r"(?>/\*(?s:(?!/\*).)*?\*/)"  # for broken text, where one that is not closed must hide nothing
COMMENT = rf"(?:{LINE_COMMENT}|{BLOCK_COMMENT})"
GAP = rf"(?>(?:\s++|{COMMENT})*)"  # any space and comments, or none
STRING = "'" + _rest_of_quote("'")
ESCAPED_STRING = r"(?<!\\)'" + _rest_of_quote("'", escapes=True)  # in which a backslash escapes
LINE_STRING = r"'[^'\n]*+'"  # for text in which an apostrophe may stand alone
DOUBLE_QUOTED = '"' + _rest_of_quote('"')
LINE_DOUBLE_QUOTED = r'"[^"\n]*+"'
BACKTICKED = r"`[^`\n]*+`"
BRACKETED = r"\[(?:[^\]\n]|\]\]){1,260}\]"
QUOTED_NAME = rf"(?:{LINE_DOUBLE_QUOTED}|{BACKTICKED}|{BRACKETED})"
TOKEN_START = r"(?:(?=\S)|(?m:^))"  # before a scanner's alternatives, it spares them most of the spaces
DOLLAR_TAG = r"(?<![\w$])\$(?:[^\W\d]\w{0,63})?\$"  # opens a quote, which the same tag closes

BATCH_SEPARATORS = {
    "go": r"^[ \t]*go(?:[ \t]+\d+)?[ \t]*;?[ \t]*(?=$|--|/\*)",
    "slash": r"^[ \t]*/[ \t]*$",
    "cell": r"^--[ ]command[ ]-{5,}[ \t]*$",
}
ANY_BATCH_SEPARATOR = rf"(?im:{BATCH_SEPARATORS['go']}|{BATCH_SEPARATORS['slash']})"

# What a client prints or copies. An apostrophe in it opens no string.
_CLIENT_REMARK = r"^[ \t]*+(?:rem|remark|prompt|\\q?echo|\\warn)[ \t](?![ \t]*+[=,:])[^\n]*+"
_CLIENT_ROWS = r"\bfrom[ \t]++stdin\b"
_STRING_OR_COMMENT = rf"({STRING})|{COMMENT}"
_COMMENT_MARK = re.compile(r"/\*|\*/")
_MAY_COMMENT = re.compile(r"--|/[*/]|#")
_MARK_SIGN = re.compile(r"[-/#'\"`\[$]")  # every comment and quote starts with one, after at most two letters
_STATEMENT_END = re.compile(rf";[ \t]*+(?:{LINE_COMMENT})?\n")
_AFTER_QUOTE = re.compile(r"[\s;,)\]}+|:/]|--|\Z|(?i:as|from|then|else|end|and|or|where|using|into|language)\b")
_CLOSING_BRACKETS = {"[": "]", "{": "}", "(": ")", "<": ">"}
_MAX_FAILED_PASSES = 50  # over the text, in search of closing marks of one kind. More would take quadratic time.


def without_comments(text: str) -> str:
    """Return the text with spaces in place of its comments. Offsets and lines stay the same.

    >>> without_comments("a /* b */ '--' -- c")
    "a         '--'     "
    """
    return re.sub(_STRING_OR_COMMENT, lambda match: match[1] or blank(match[0]), text)


def code_only(text: str) -> str:
    """Return the text with spaces in place of its comments and its strings' contents. Offsets and lines stay the same.

    >>> code_only("a = 'it''s' -- c")
    "a = '     '     "
    """
    return re.sub(_STRING_OR_COMMENT, lambda match: f"'{blank(match[1][1:-1])}'" if match[1] else blank(match[0]), text)


def blank(text: str) -> str:
    """Return spaces with the length and the line breaks of the text."""
    return "\n".join(" " * len(line) for line in text.split("\n"))


def line_comments(syntax: Syntax) -> str:
    """Return a pattern for a dialect's comments that end with their line."""
    hashes = r"|#[^\n]*+" if syntax.hash_comments else ""
    slashes = r"|(?<!:)(?<!:/)//[^\n]*+" if syntax.slash_comments else ""  # but not in an address
    return LINE_COMMENT + hashes + slashes


def _opening_quotes(syntax: Syntax, dollars: bool = True) -> str:
    forms = (
        (r"(?<!\w)e'", syntax.escape_strings),
        ("'''|\"\"\"", syntax.triple_quotes),
        (r"(?<!\w)n?q'\S", syntax.q_quotes),
        ("['\"`]", True),
        (BRACKETED, syntax.bracket_names),
        (DOLLAR_TAG, syntax.dollar_quotes and dollars),
    )
    return "|".join(pattern for pattern, is_used in forms if is_used)


def marks(syntax: Syntax, delimiter: str = ";") -> str:
    """Return a pattern with the groups `batch`, `comment`, and `block` and `quote` for the marks that open one.

    It needs IGNORECASE and MULTILINE. The methods `after_comment` and `after_quote` of `SqlText` find the ends.
    """
    batches = [re.escape(delimiter)] if delimiter != ";" else []
    batches += [BATCH_SEPARATORS[syntax.batch_separator]] if syntax.batch_separator else []
    return (
        rf"(?P<batch>{'|'.join(batches) or '(?!)'})|(?P<comment>{line_comments(syntax)})|(?P<block>/\*)"
        rf"|(?P<quote>{_opening_quotes(syntax)})"
    )


def raw_marks(syntax: Syntax, dollars: bool = True) -> str:
    """Return a pattern like `marks` for a script that still holds its client's commands. `Lexer.end_of` finds the ends.

    A client's remarks count as comments, and the group `rows` opens the data of `COPY ... FROM stdin`.
    """
    return (
        rf"(?im:(?P<comment>{line_comments(syntax)}|{_CLIENT_REMARK})|(?P<block>/\*)|(?P<rows>{_CLIENT_ROWS})"
        rf"|(?P<quote>{_opening_quotes(syntax, dollars)}))"
    )


@cache
def _raw_scanner(syntax: Syntax, also: str, dollars: bool) -> re.Pattern[str]:
    return re.compile(f"{TOKEN_START}(?:{raw_marks(syntax, dollars)}|{also or '(?!)'})")


@cache
def _mark_scanner(syntax: Syntax) -> re.Pattern[str]:
    return re.compile(rf"(?=[-/#'\"`\[$]|[enq]q?')(?:{marks(syntax)})", re.IGNORECASE | re.MULTILINE)


@cache
def _quote_scanner(mark: str, escapes: bool, templates: bool) -> re.Pattern[str]:
    return re.compile(_rest_of_quote(mark, escapes, templates))


class Lexeme(NamedTuple):
    """A comment, a quote, or a match of the caller's own pattern."""

    kind: str  # comment, string, name (in quotes), body (in dollar quotes), or the name of the caller's group
    start: int
    end: int
    opening: re.Match[str]


class Lexer:
    """Finds the ends of the comments and quotes in a text.

    With `templates`, the quotes of a template's expression do not end a string, as in `'{{ var('day') }}'`.
    """

    def __init__(self, text: str, syntax: Syntax, templates: bool = False) -> None:
        self.text = text
        self.syntax = syntax
        self._templates = templates
        self._wasted: dict[str, int] = {}  # characters searched in vain, by the kind of mark

    def lexemes(self, also: str = "", dollars: bool = True) -> Iterator[Lexeme]:
        """Yield the comments, the quotes, and the matches of `also` outside them. A quote left open hides nothing.

        Each alternative of `also` is a named group, which starts at a token or at the start of a line.
        Without `dollars`, the inside of a dollar quote counts as code.

        >>> [lexeme[:3] for lexeme in Lexer("'a?' ? -- ?", Syntax()).lexemes(r"(?P<parameter>[?])")]
        [('string', 0, 4), ('parameter', 5, 6), ('comment', 7, 11)]
        """
        scanner, position = _raw_scanner(self.syntax, also, dollars), 0
        while match := scanner.search(self.text, position):
            kind, end = match.lastgroup or "", self.end_of(match, len(self.text))
            if end is None:
                position = match.start() + 1
                continue
            if kind == "quote":
                kind = "body" if match[0][0] == "$" else self.quote_kind(match[0])
            yield Lexeme("comment" if kind in ("block", "rows") else kind, match.start(), end, match)
            position = end

    def end_of(self, match: re.Match[str], limit: int) -> int | None:
        """Return the end of what a match of `raw_marks` opens, or None for a quote that is still open at `limit`."""
        kind, position = match.lastgroup, match.end()
        if kind == "quote":
            end = self.quote_end(match[0], position, limit)
            return None if end and match[0] == "`" and self.text.find("\n", position, end) >= 0 else end
        if kind == "rows":
            return self._after("\n\\.", position, limit)
        if kind == "block":  # the dialect may be a wrong guess, so a comment whose nesting fails ends at its first mark
            return min(self.after_comment(position) or self._after("*/", position, limit) or limit, limit)
        return position

    def quote_kind(self, opening: str) -> str:
        """Return "name" or "string" for an opening mark."""
        return "name" if opening[0] in ("`[" if self.syntax.double_quoted_strings else '"`[') else "string"

    def quote_end(self, opening: str, position: int, limit: int) -> int | None:
        """Return the end of the quote whose opening mark ends at `position`, or None if it is open at `limit`."""
        if opening[0] == "[":  # the pattern takes the whole name
            return position
        if opening[0] in "nNqQ":
            return self._after(_CLOSING_BRACKETS.get(opening[-1], opening[-1]) + "'", position, limit)
        if len(opening) > 1 and opening[0] not in "eE":
            return self._after(opening, position, limit)
        if self._has_given_up(opening):
            return None
        escapes = len(opening) == 2 or opening in self.syntax.backslash_quotes
        if match := _quote_scanner(opening[-1], escapes, self._templates).match(self.text, position, limit):
            return match.end()
        self._note_failure(opening, limit - position)
        return None

    def after_comment(self, position: int) -> int | None:
        """Return the end of the block comment whose opening mark ends at `position`, or None if it is not closed."""
        if not self.syntax.nested_comments:
            return self._after("*/", position, len(self.text))
        if self._has_given_up("/*"):
            return None
        depth = 1
        for mark in _COMMENT_MARK.finditer(self.text, position):
            depth += 1 if mark[0] == "/*" else -1
            if depth == 0:
                return mark.end()
        self._note_failure("/*", len(self.text) - position)
        return None

    def line_end(self, position: int) -> int:
        end = self.text.find("\n", position)
        return end if end >= 0 else len(self.text)

    def _after(self, closing: str, position: int, limit: int) -> int | None:
        kind = "q" if closing[-1] == "'" else closing  # any character may close a q-quote, and any tag a dollar quote
        if self._has_given_up(kind):
            return None
        if (start := self.text.find(closing, position, limit)) >= 0:
            return start + len(closing)
        self._note_failure(kind, limit - position)
        return None

    def _note_failure(self, mark: str, searched: int) -> None:
        self._wasted[mark[0]] = self._wasted.get(mark[0], 0) + searched

    def _has_given_up(self, mark: str) -> bool:
        return self._wasted.get(mark[0], 0) > _MAX_FAILED_PASSES * len(self.text)


class Piece(NamedTuple):
    """One statement, from its first word to just before its terminator."""

    text: str
    line: int
    start: int  # its offset in the script
    doubt: int | None = None  # where it would end if a quote in it was left open by mistake


class SqlText(Lexer):
    """A script, a routine's quoted body, or dynamic SQL. `line` is the line of the file on which it starts."""

    def __init__(self, text: str, rules: "Rules", line: int = 1, depth: int = 0) -> None:
        super().__init__(text, rules.syntax)
        self.rules = rules
        self.depth = depth  # the number of quotes around it
        self.delimiter = ";"
        self._last_counted = (0, line)

    def line_at(self, position: int) -> int:
        """Return the line of the file at an offset, counted from the offset that was last asked about."""
        previous, line = self._last_counted
        line += self.text.count("\n", previous, position) - self.text.count("\n", position, previous)
        self._last_counted = (position, line)
        return line

    def piece(self, start: int, end: int) -> Piece:
        """Return a part of the text. Its comments are blanked, so that no later pattern has to allow for them."""
        return Piece(self._without_comments(start, end).rstrip(), self.line_at(start), start)

    def _without_comments(self, start: int, end: int) -> str:
        text, scanner = self.text, _mark_scanner(self.syntax)
        if not _MAY_COMMENT.search(text, start, end):
            return text[start:end]
        parts: list[str] = []
        copied = position = start
        while sign := _MARK_SIGN.search(text, position, end):  # many times as quick as the scanner
            if not (mark := scanner.search(text, max(position, sign.start() - 2), end)):
                break
            position = mark.end()
            if mark.lastgroup == "quote":
                position = self.after_quote(mark[0], position)[0]
            elif mark.lastgroup in ("comment", "block"):
                after = self.after_comment(position) if mark.lastgroup == "block" else position
                if after is None or after > end:
                    break
                parts += (text[copied : mark.start()], blank(text[mark.start() : after]))
                copied = position = after
        return "".join([*parts, text[copied:end]])

    def starts_line(self, position: int) -> bool:
        """Return whether only spaces stand before the position on its line."""
        before = self.text[max(position - 200, 0) : position].rstrip(" \t")
        return before.endswith("\n") or (not before and position <= 200)

    def after_quote(self, opening: str, position: int) -> tuple[int, bool]:
        """Return where a quote ends, and whether it is closed. An open one ends with its statement's line."""
        text = self.text
        end = self.quote_end(opening, position, len(text))
        # Where a quote of several lines is followed by text, that closing mark is the opening of the next quote.
        if end is not None and (
            len(opening) > 1 or text.find("\n", position, end) < 0 or _AFTER_QUOTE.match(text, end)
        ):
            return end, True
        if end is not None and not self.syntax.optional_semicolons and (inner := self.statement_end_in(position, end)):
            return inner, False
        stop = self.line_end(position)
        return position + len(text[position:stop].rstrip().removesuffix(";")), False

    def statement_end_in(self, start: int, end: int) -> int | None:
        """Return the offset of the first semicolon that ends a line, if there is one."""
        match = _STATEMENT_END.search(self.text, start, end)
        return match.start() if match else None
