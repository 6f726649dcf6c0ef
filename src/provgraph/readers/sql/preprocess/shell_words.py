"""Splits a shell script into commands and words, as far as is needed to find its SQL. Nothing is run."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from provgraph.model.errors import InputError
from provgraph.readers.sql.preprocess.lines import MappedText, starting_at

_MAX_NESTING = 50
_GAP = re.compile(r"(?:[ \t]|\\\n)*(?:#[^\n]*)?")
_OPERATOR = re.compile(r"\n|;;|&&|\|\||[;|()]|&(?!>)")
_HEREDOC = re.compile(r"<<(?!<)-?[ \t]*(\\?)(['\"]?)((?<=['\"])[^'\"\n]+|[^\s;|&<>()'\"]+)\2")
_REDIRECT = re.compile(r"<<<|&?[<>]+&?")
_ARITHMETIC = re.compile(r"\(\([^\n]*\)\)")
_PLAIN = re.compile(r"[^\s;|&()<>'\"\\$`]+")
_QUOTED = re.compile(r"[^\"\\$`]+")
_SINGLE = re.compile(r"\$'((?>(?:[^'\\]|\\.)*))'|'([^']*)'", re.DOTALL)
_PARAMETER = re.compile(r"\$(?:([A-Za-z_]\w*|[\d@*#?$!])|\{((?:[^{}\n]|\{[^{}\n]*\})+)\})")


class Parameter(NamedTuple):
    name: str  # all that stands between the braces
    line: int


class Output(NamedTuple):
    """A command substitution: `$(...)` or backticks."""

    commands: list["Command"]
    line: int


Word = list[MappedText | Parameter | Output]


@dataclass(slots=True)
class Command:
    words: list[Word] = field(default_factory=list)
    documents: list[Word] = field(default_factory=list)  # its here-documents
    after: str = ""  # the operator before it


class Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._at = 0
        self._end = len(text)
        self._depth = 0
        self._breaks = [match.start() for match in re.finditer("\n", text)]

    def commands(self, closing: str = "") -> list[Command]:
        """Read commands up to the end, or to the mark that closes a command substitution."""
        if (depth := self._depth) > _MAX_NESTING:
            raise InputError(f"commands are nested more than {_MAX_NESTING} deep, which is the limit.", self._line())
        self._depth += 1
        commands, open_parentheses = [Command()], 0
        waiting: list[tuple[Command, re.Match[str]]] = []
        while self._take(_GAP) and self._at < self._end:
            if self._text[self._at] == closing and not open_parentheses:
                self._at += 1
                break
            if self._take(_ARITHMETIC):
                continue
            if operator := self._take(_OPERATOR):
                mark = operator.group()
                open_parentheses = max(open_parentheses + (mark == "(") - (mark == ")"), 0)
                while mark == "\n" and waiting:
                    command, opening = waiting.pop(0)
                    command.documents.append(self._document(opening))
                if commands[-1].words or mark != "\n":
                    commands.append(Command(after=mark))
            elif heredoc := self._take(_HEREDOC):
                waiting.append((commands[-1], heredoc))
            elif redirect := self._take(_REDIRECT):
                commands[-1].words.append([starting_at(redirect.group(), self._line())])
            else:
                commands[-1].words.append(list(self._word(closing)))
        self._depth = depth
        return commands

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        match = pattern.match(self._text, self._at, self._end)
        if match:
            self._at = match.end()
        return match

    def _line(self) -> int:
        return bisect_left(self._breaks, self._at) + 1

    def _word(self, closing: str) -> Iterator[MappedText | Parameter | Output]:
        start = self._at
        while self._at < self._end:
            line, char = self._line(), self._text[self._at]
            if plain := self._take(_PLAIN):
                yield starting_at(plain.group(), line)
            elif single := self._take(_SINGLE):
                yield starting_at(single[2] or (single[1] or "").replace("\\'", "'").replace("\\n", " "), line)
            elif char == "'":
                raise InputError("a quote is not closed in this shell script.", line)
            elif char == '"':
                self._at += 1
                yield from self._expanding('"')
            elif char in "\\$`" and char != closing:
                yield self._special(None)
            else:
                self._at += self._at == start  # a kind of space that the shell does not know
                return

    def _expanding(self, closing: str) -> Iterator[MappedText | Parameter | Output]:
        """Yield the parts of a double-quoted string or a here-document."""
        opened = self._line()
        while self._at < self._end:
            line = self._line()
            if plain := self._take(_QUOTED):
                yield starting_at(plain.group(), line)
            elif self._text[self._at] == closing:
                self._at += 1
                return
            else:
                yield self._special("\\$`\n" + closing)
        if closing:
            raise InputError("a quote is not closed in this shell script.", opened)

    def _special(self, escapable: str | None) -> MappedText | Parameter | Output:
        """Read a parameter, a command substitution or an escaped character."""
        line, char, following = self._line(), self._text[self._at], self._text[self._at + 1 : self._at + 2]
        if parameter := self._take(_PARAMETER):
            return Parameter(parameter[1] or parameter[2], line)
        if char == "`" or char + following == "$(":
            self._at += 1 if char == "`" else 2
            return Output(self.commands("`" if char == "`" else ")"), line)
        if char == "\\" and following and (escapable is None or following in escapable):
            self._at += 2
            return starting_at(following.strip("\n"), line)
        self._at += 1
        return starting_at(char, line)

    def _document(self, opening: re.Match[str]) -> Word:
        last = re.compile(rf"^[ \t]*{re.escape(opening[3])}(?:[ \t]*$|(?=[)`]))", re.MULTILINE)
        terminator = last.search(self._text, self._at, self._end)
        stop, resume = terminator.span() if terminator else (self._end, self._end)
        word: Word = [starting_at(self._text[self._at : stop], self._line())]
        if not (opening[1] or opening[2]):
            end, self._end = self._end, stop
            word, self._end = list(self._expanding("")), end
        self._at = resume
        return word
