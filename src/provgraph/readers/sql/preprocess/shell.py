"""Finds the SQL in a shell script: in here-documents, in a client's arguments, and in variables."""

import re

from provgraph.readers.sql.preprocess.embedded import Extract, looks_like_sql
from provgraph.readers.sql.preprocess.lines import MappedText, all_at, flowed
from provgraph.readers.sql.preprocess.shell_words import Command, Output, Parameter, Parser, Word

# Each client's dialect, and the options that take SQL.
_CLIENTS = {
    "psql": ("postgres", "-c --command"),
    "mysql": ("mysql", "-e --execute"),
    "mariadb": ("mysql", "-e --execute"),
    "hive": ("hive", "-e"),
    "beeline": ("hive", "-e"),
    "impala-shell": ("hive", "-q --query"),
    "spark-sql": ("spark", "-e"),
    "sqlplus": ("oracle", ""),
    "sqlcmd": ("tsql", "-q -Q"),
    "bteq": ("teradata", ""),
    "snowsql": ("snowflake", "-q --query"),
    "bq": ("bigquery", ""),
    "sqlite3": ("sqlite", ""),
    "duckdb": ("duckdb", "-c"),
    "trino": ("trino", "--execute"),
    "presto": ("presto", "--execute"),
    "clickhouse-client": ("clickhouse", "-q --query"),
}
_PRINTS = re.compile(r"echo|printf|grep|die|(?:\w+_)?(?:log|info|warn|error|debug|usage)\w*|\[+|test")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=")
_VARIABLE_ALONE = re.compile(r"\s*\$\{[^{}]*\}\s*;?\s*")
_SQL_FILE = re.compile(r".*\.(?:sql|hql|ddl)", re.IGNORECASE)
_OPENERS, _CLOSERS = {"if", "case", "for", "while", "until"}, {"fi", "esac", "done"}
_SKIPPED_WORDS = {
    "then",
    "do",
    "else",
    "elif",
    "!",
    "{",
    "}",
    "time",
    "export",
    "local",
    "readonly",
    "declare",
    "function",
}


def extract(text: str) -> Extract:
    script = _Script(text)
    script.run(Parser(text).commands())
    return script.finished()


class _Script:
    """Walks a script's commands in order, keeping the values of its variables."""

    def __init__(self, text: str) -> None:
        self._source = text.split("\n")
        self._extract = Extract()
        self._values: dict[str, MappedText] = {}
        self._branches: list[set[str]] = []  # what each open `if`, `case` or loop has assigned
        self._unused: dict[str, list[MappedText]] = {}  # SQL that was assigned, and that no command has taken

    def finished(self) -> Extract:
        self._extract.passages += (passage for passages in self._unused.values() for passage in passages)
        return self._extract

    def run(self, commands: list[Command]) -> None:
        into_client = [False] * len(commands)
        for position in reversed(range(1, len(commands))):
            later = commands[position]
            if later.after == "|":
                into_client[position - 1] = into_client[position] or any(
                    _client(_literal(word)) for word in later.words
                )
        for command, piped in zip(commands, into_client, strict=True):
            if command.after == ";;":
                self._leave_branch()
            self._command(command, piped)

    def _command(self, command: Command, into_client: bool) -> None:
        """Collect the SQL in a command's arguments and here-documents.

        `into_client` says that a client reads its output.
        """
        words = list(command.words)
        while words and self._prefix(words, command):
            del words[0]
        texts = [self._expanded(word) for word in words]
        documents = [self._expanded(word) for word in command.documents]
        names = [text.text for text in texts]
        client = next(filter(None, map(_client, names)), None)
        if names[:1] == ["read"]:
            for name in names[1:]:
                self._values.pop(name, None)
            if documents:
                self._assign(names[-1], documents.pop())
        prints = bool(names and _PRINTS.fullmatch(names[0].lower()))
        if prints and not into_client and not (names[-2:-1] in ([">"], [">>"]) and _SQL_FILE.fullmatch(names[-1])):
            return
        if client and not prints:
            self._extract.dialects.add(client[0])
        options = [*client[1].split(), "<<<"] if client else []
        for position, text in enumerate(texts[1:], 1):
            option, equals, rest = text.text.partition("=")
            if equals and re.fullmatch(r"--[\w-]+", option):
                self._offer(MappedText(rest, text.lines), words[position], option in options)
            else:
                flag = names[position - 1]
                last = f"-{flag[-1]}" if re.fullmatch(r"-[A-Za-z]{2,5}", flag) else flag  # as in `psql -tAc`
                self._offer(text, words[position], last in options and not _client(text.text))
        for text, word in zip(documents, command.documents, strict=False):
            self._offer(text, word, bool(client) or into_client)

    def _offer(self, text: MappedText, word: Word, is_sql: bool) -> None:
        """Take a text as a passage if it is known to be SQL or looks like it."""
        parameters = [part.name for part in word if isinstance(part, Parameter)]
        if is_sql and _VARIABLE_ALONE.fullmatch(text.text):
            # An argument of a function is seen where it is called, and SQL from a branch is taken at the end.
            if not any(name in self._unused or not name[0].isalpha() for name in parameters):
                self._extract.unknown(text.lines[0], self._source[text.lines[0] - 1].strip())
        elif is_sql or looks_like_sql(text.text):
            self._extract.passages.append(text)
            self._use(parameters)

    def _use(self, names: list[str]) -> None:
        for name in names:
            if name in self._values and self._unused.get(name, [None])[-1:] == [self._values[name]]:
                self._unused[name].pop()

    def _prefix(self, words: list[Word], command: Command) -> bool:
        """Handle a first word that is a keyword or an assignment, and return whether it was one."""
        word, literal = words[0], _literal(words[0])
        if literal in _OPENERS:
            self._branches.append(set())
            if literal == "for" and len(words) > 1:
                self._values.pop(_literal(words[1]), None)
        elif literal in _CLOSERS or literal in ("else", "elif"):
            self._leave_branch()
            if literal in _CLOSERS and self._branches:
                self._branches.pop()
        elif word and isinstance(word[0], MappedText) and (match := _ASSIGNMENT.match(word[0].text)):
            self._assignment(match, [MappedText(word[0].text[match.end() :], word[0].lines), *word[1:]], command)
        else:
            return literal in _SKIPPED_WORDS
        return True

    def _assignment(self, match: re.Match[str], word: Word, command: Command) -> None:
        name = match[1]
        if match[2]:
            word = [Parameter(name, word[0].lines[0] if isinstance(word[0], MappedText) else 1), *word]
        value = self._expanded(word)
        self._use([part.name for part in word if isinstance(part, Parameter)])
        parts = [part for part in word if not isinstance(part, MappedText) or part.text]
        made = any(
            isinstance(part, Output) or (isinstance(part, Parameter) and part.name[0] in "123456789@*")
            for part in parts
        )
        if looks_like_sql(value.text) or (parts and not made and command.after not in ("&&", "||")):
            self._assign(name, value)
        else:  # it keeps its name, so that it can be given a value
            self._values.pop(name, None)

    def _assign(self, name: str, value: MappedText) -> None:
        self._values[name] = value
        if self._branches:
            self._branches[-1].add(name)
        if looks_like_sql(value.text):
            self._unused.setdefault(name, []).append(value)

    def _leave_branch(self) -> None:
        """Forget what a branch assigned, as it is not known which one runs."""
        while self._branches and self._branches[-1]:
            self._values.pop(self._branches[-1].pop(), None)

    def _expanded(self, word: Word) -> MappedText:
        return flowed(part if isinstance(part, MappedText) else self._value(part) for part in word)

    def _value(self, part: Parameter | Output) -> MappedText:
        """Return the text of a parameter or a command substitution. One that is not known becomes `${name}`."""
        if isinstance(part, Output):
            first = part.commands[0]
            if [_literal(word) for word in first.words] == ["cat"] and first.documents:
                return self._expanded(first.documents[0])
            self.run(part.commands)
            return all_at(f"${{output_of_line_{part.line}}}", part.line)
        name, mark, default = (*re.split(r"(:[-=?])", part.name, maxsplit=1), "", "")[:3]
        if name not in self._values:
            plain = mark in (":-", ":=") and not re.search(r"[$`]", default)
            written = f"{name}:-{default.strip(chr(34) + chr(39))}" if plain else re.sub(r"[{}'\"]", "", name)
            return all_at(f"${{{written}}}", part.line)
        value = self._values[name]
        # A statement points at where it is written, and a name at where it is used.
        return value if "\n" in value.text or looks_like_sql(value.text) else all_at(value.text, part.line)


def _literal(word: Word) -> str:
    return "".join(
        part.text if isinstance(part, MappedText) else part.name if isinstance(part, Parameter) else "" for part in word
    )


def _client(word: str) -> tuple[str, str] | None:
    """Return a client's dialect and SQL options. The client may be called through a variable, such as `$PSQL`."""
    first = (word.split(maxsplit=1) or [""])[0]
    return _CLIENTS.get(first.rpartition("/")[2].strip("${}").lower().removesuffix(".exe"))
