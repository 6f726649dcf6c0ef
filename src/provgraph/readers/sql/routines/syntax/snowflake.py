"""The grammar of Snowflake Scripting, SQL functions and session variables."""

import re
from itertools import pairwise

from sqlglot import exp

from provgraph.readers.sql.lexer import Piece, SqlText
from provgraph.readers.sql.routines import blocks
from provgraph.readers.sql.routines.blocks import Return, Routine, ScriptStep, Sql, Target
from provgraph.readers.sql.routines.syntax.grammar import guarded
from provgraph.readers.sql.routines.syntax.plpgsql import PlPgSql
from provgraph.readers.sql.routines.syntax.plsql import QUERIES

_PREVIOUS_RESULT = re.compile(r"(\b(?:from|join)\s+)\$1\b", re.IGNORECASE)


class SnowflakeScripting(PlPgSql):
    def __init__(self, source: SqlText) -> None:
        super().__init__(source)
        self.result_sets: set[str] = set()

    def outer(self) -> list[ScriptStep]:
        tokens, piece = self.tokens, self.tokens.here()
        if tokens.accept("create task", "create or replace task", "create or alter task", "alter task"):
            while tokens.until(("as",)) and tokens.previous.word == "execute":  # EXECUTE AS USER
                tokens.take()
            return self.outer() if tokens.accept("as") else self.skip()
        if tokens.accept("create alert", "create or replace alert"):
            tokens.until(("if",))
            while tokens.accept("if not exists"):
                tokens.until(("if",))
            tokens.expect("if")
            condition = self.expression("then")
            tokens.expect("then")
            return guarded(piece, condition, self.outer())
        if tokens.word == "with" and (tokens.peek(2).word, tokens.peek(3).word) == ("as", "procedure"):
            return self._anonymous_procedure(piece)
        if tokens.accept("create network rule", "create or replace network rule"):
            return self.skip()
        if tokens.word == "declare" or (tokens.word == "begin" and not self._begins_transaction()):
            return self.inner()
        if tokens.accept("execute immediate"):
            return type(self)(tokens.unquoted()).script() if self._sees_one_string() else [self.dynamic(piece)]
        if tokens.accept("set"):
            names = [item.text for item in tokens.listed()] or [tokens.identifier().name]
            tokens.expect("=")
            into = [Target((exp.Identifier(this=f"${name}", quoted=False),)) for name in names]
            value = self.expression()
            if len(into) == 1:
                return [blocks.Assign(piece, into[0], value)]
            query = value.text if self.within(value).peek().word in QUERIES else f"SELECT {value.text[1:-1]}"
            return [Sql(value._replace(text=query), into)]
        return super().outer()

    def plain(self) -> list[ScriptStep]:
        """Read `a ->> b` as two statements. In `b`, the table `$1` is the result of `a`."""
        statement = self.sql()
        piece = statement.piece
        if "->>" not in piece.text:
            return [statement]
        source = self.within(piece)
        words = list(source)
        pipes = [word.start for word, after in pairwise(words) if word.word == "-" and after.word == ">>"]
        parts = [
            source.source.piece(*span)
            for span in zip([0, *(at + 3 for at in pipes)], [*pipes, len(piece.text)], strict=True)
        ]
        steps: list[ScriptStep] = []
        for part in parts:
            text = _PREVIOUS_RESULT.sub(r"\1TABLE(RESULT_SCAN(-1))", part.text.lstrip())
            line = part.line + part.text.count("\n", 0, len(part.text) - len(part.text.lstrip()))
            steps.append(Sql(Piece(text, line, piece.start + part.start), discards=part is not parts[-1]))
        return steps

    def _anonymous_procedure(self, piece: Piece) -> list[ScriptStep]:
        """Read `WITH name AS PROCEDURE ... CALL name(...)`."""
        tokens = self.tokens
        tokens.take()
        path = tokens.path()
        tokens.expect("as procedure")
        steps = self._definition(Routine(piece, "procedure", path, [], self.parameters()), "sql")
        call = tokens.here()
        tokens.expect("call")
        return [*steps, *self.call(call)]

    def _begins_transaction(self) -> bool:
        after = self.tokens.peek()
        return after.word in (";", "transaction", "work", "name") or after.kind == "end"

    def _sees_one_string(self) -> bool:
        after = self.tokens.peek()
        return self.tokens.next.kind == "string" and (after.word == ";" or after.kind == "end")

    def body(self, routine: Routine, text: SqlText, language: str) -> list[ScriptStep]:
        inner = type(self)(text)
        if inner.tokens.word in ("declare", "begin"):
            return inner.quoted_body()
        if routine.kind == "procedure":
            return inner.script()
        is_query = inner.tokens.word in QUERIES
        value = inner.tokens.until()
        return [Return(value, Sql(value) if is_query else value)]

    def statement(self, piece: Piece, label: str) -> list[ScriptStep]:
        tokens = self.tokens
        if tokens.word == "begin" and self._begins_transaction():
            return self.skip()
        if tokens.accept("await", "cancel"):
            return self.skip()
        if tokens.accept("async ("):
            steps: list[ScriptStep] = self.call(piece) if tokens.accept("call") else [Sql(self.expression())]
            tokens.expect(")")
            return steps
        if tokens.accept("let"):
            return self.declaration()
        if tokens.word in ("break", "iterate"):
            return self.jump()
        if tokens.accept("return table"):
            return [Return(piece, self.expression())]
        if tokens.word == "repeat":
            return self.repeat(piece, label)
        if tokens.peek().word == ":=" and (steps := self._result_set(piece, 2)):
            return steps
        return super().statement(piece, label)

    def declaration(self) -> list[ScriptStep]:
        tokens, piece = self.tokens, self.tokens.here()
        if tokens.peek().word == "exception":
            return self.skip()
        if tokens.peek().word == "resultset":
            self.result_sets.add(tokens.word)
            name = tokens.identifier()
            tokens.seek(piece.start)
            variable = blocks.Parameter(name, piece._replace(text="resultset"))
            return [blocks.Declare(piece, variable), *(self._result_set(piece, 3) or self.skip())]
        if tokens.peek().word == "cursor" and tokens.peek(4).word == ";":  # over a result set
            name = tokens.identifier()
            tokens.expect("cursor for")
            return [blocks.Declare(piece, blocks.Parameter(name, None, self.expression()))]
        return super().declaration()

    def _result_set(self, piece: Piece, distance: int) -> list[ScriptStep]:
        """Read `name := (EXECUTE IMMEDIATE ...)` or `name RESULTSET := (query)`. `distance` is that of the bracket."""
        tokens = self.tokens
        first = tokens.peek(distance + 1)
        if tokens.peek(distance).word != "(" or not (
            first.word == "execute" or (tokens.word in self.result_sets and first.word in QUERIES)
        ):
            return []
        name = tokens.identifier()
        tokens.seek(first.start)
        query = self.dynamic(piece) if tokens.accept("execute immediate") else Sql(self.expression())
        tokens.expect(")")
        return [blocks.Open(piece, (name,), query=query)]
