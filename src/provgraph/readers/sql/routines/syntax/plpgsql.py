"""The grammar of PostgreSQL and Redshift: routines in PL/pgSQL or SQL, DO blocks, triggers and rules."""

import re

from provgraph.model.errors import InputError
from provgraph.readers.sql.lexer import Piece, SqlText
from provgraph.readers.sql.routines import blocks
from provgraph.readers.sql.routines.blocks import Jump, Parameter, Prefer, Return, Routine, ScriptStep, Sql
from provgraph.readers.sql.routines.syntax import embedded
from provgraph.readers.sql.routines.syntax.grammar import guarded, without_body
from provgraph.readers.sql.routines.syntax.plsql import QUERIES, PlSql

_ONLY_A_TYPE = re.compile(
    r"(?:(?:in|out|inout|variadic)\s+)?(?:double\s+precision|(?:character|bit)\s+varying|time(?:stamp)?\s+with\w*\s.*"
    r"|[\w.\"%]+)\s*(?:\([\d,\s]*\))?(?:\[\])*(?:\s*(?:=|default\b).*)?",
    re.IGNORECASE | re.DOTALL,
)
_OPTIONS = {"as", "language", "immutable", "stable", "volatile", "strict", "security", "returns", "begin", "return"}
_OPTIONS |= {"called", "parallel", "cost", "rows", "set", "leakproof", "not", "execute", "comment", "nonatomic"}
_NOTICES = ("notice", "info", "log", "debug", "warning")
_RENAMES = re.compile(r"\b(?:rename\s+to|set\s+schema)\b", re.IGNORECASE)


class PlPgSql(PlSql):
    def outer(self) -> list[ScriptStep]:
        tokens, piece = self.tokens, self.tokens.here()
        kinds = ("function", "procedure", "trigger", "rule", "aggregate", "operator", "cast")
        if tokens.word == "alter" and tokens.peek().word in kinds:
            kind, steps = tokens.peek().word, self.skip()
            if kind in kinds[:3] and _RENAMES.search(tokens.since(piece.start).text):
                error = InputError(f"the new name of this {kind} is not followed.", piece.line, piece.text)
                return [*steps, blocks.Bad(tokens.since(piece.start), error)]
            return steps
        if tokens.accept("do"):
            return self._definition(Routine(piece, "block", (), []), "plpgsql")
        if tokens.accept("call"):
            return self.call(piece)
        if tokens.word in ("declare", "fetch", "close", "move", "deallocate") and self.syntax.session_cursors:
            # What is fetched goes to the client, so the cursor's query is a result like any other.
            steps = self.declaration() if tokens.accept("declare") else self.skip()
            return [step.query if isinstance(step, blocks.DeclareCursor) else step for step in steps]
        if tokens.accept("prepare"):
            tokens.until(("as",))
            return self.plain() if tokens.accept("as") else []
        if tokens.word == "execute" and tokens.peek().word != "immediate":
            return self.skip()  # a prepared statement is traced where it is prepared
        if tokens.accept("create type"):
            path = tokens.path()
            fields = self.parameters() if tokens.accept("as") else []
            return [blocks.DeclareType(piece, path, fields, permanent=True)] if fields else self.skip()
        kind = self.creates(kinds)
        if kind in ("function", "procedure"):
            return self._definition(Routine(piece, kind, tokens.path(), [], self.parameters()), "sql")
        if kind == "trigger":
            return self._binding(piece)
        if kind == "rule":
            return self._rule(piece)
        return self.skip() if kind else self.plain()

    def parameter(self, item: Piece) -> Parameter:
        if self.open or not _ONLY_A_TYPE.fullmatch(item.text):
            return super().parameter(item)
        words = self.within(item)
        mode = words.accept("in", "out", "inout", "variadic")
        kind = words.until(("default", "="))
        return Parameter(None, kind, None if words.stopped else kind, mode if "out" in mode else "in")

    def _definition(self, routine: Routine, language: str) -> list[ScriptStep]:
        """Read a routine's options, which come in any order, and its body."""
        tokens, body = self.tokens, None
        settings: list[ScriptStep] = []
        while not tokens.stopped:
            if tokens.next.kind == "unclosed":
                raise tokens.error("a quote or comment is not closed", tokens.next.start)
            if tokens.next.kind == "string" and (tokens.previous.word == "as" or routine.kind == "block"):
                body = tokens.unquoted()
            elif tokens.accept("language"):
                language = tokens.spelled(tokens.take()).strip("'\"").lower()
            elif tokens.sees("set search_path to") or tokens.sees("set search_path ="):
                tokens.take()
                path = tokens.until(tuple(_OPTIONS))
                settings = [Sql(path._replace(text=f"SET {path.text}"))]
            elif tokens.accept("begin atomic"):
                routine.body = self._as_function(routine, self.statements("begin", read=self._sql_statement))
                routine.body += self.close(routine.piece)
            elif tokens.accept("return"):
                routine.body = [Return(routine.piece, self.expression())]
            elif tokens.sees("as begin") or tokens.sees("as declare"):
                tokens.take()
                routine.body = self.inner()
            elif tokens.word == "returns" and tokens.peek().word != "null":
                routine.returns = self._returns()
            elif tokens.word == "call" or (tokens.word == "create" and self.source.starts_line(tokens.next.start)):
                break
            else:
                tokens.take()
        if language not in ("sql", "plpgsql"):
            return [] if language in ("c", "internal") else without_body(routine, language, self.rules)
        if routine.returns and routine.returns.type and routine.returns.type.text.lower() == "trigger":
            routine.kind, routine.returns = "trigger", None
        if body is not None:
            routine.body = [*settings, *self.body(routine, body, language)]
        return routine.body if routine.kind == "block" else [routine]

    def body(self, routine: Routine, text: SqlText, language: str) -> list[ScriptStep]:
        """Read a routine's quoted body."""
        inner = type(self)(text)
        if language == "sql":
            return self._as_function(routine, inner.script())
        winner = ""
        while inner.tokens.word.startswith("#"):  # a compiler option
            if inner.tokens.word == "#variable_conflict":
                winner = inner.tokens.peek().word.partition("use_")[2]
            inner.tokens.seek(text.line_end(inner.tokens.next.start))
        steps = inner.quoted_body()
        return [Prefer(routine.piece, winner), *steps, Prefer(routine.piece, "")] if winner else steps

    def quoted_body(self) -> list[ScriptStep]:
        steps = self.statements("routine")
        while not self.tokens.finished:
            steps.append(blocks.Bad(self.tokens.here(), self.tokens.error("END closes nothing")))
            self.tokens.take()
            steps += self.statements("routine")
        return steps

    def _sql_statement(self) -> list[ScriptStep]:
        piece = self.tokens.here()
        return [Return(piece, self.expression())] if self.tokens.accept("return") else [self.sql()]

    def _as_function(self, routine: Routine, steps: list[ScriptStep]) -> list[ScriptStep]:
        """Return the body of a SQL function, which returns its last statement's result and discards the others."""
        for step in steps:
            if isinstance(step, Sql):
                step.discards = True
        steps = [Prefer(routine.piece, "column"), *steps]
        void = routine.returns and routine.returns.type and routine.returns.type.text.lower() == "void"
        gives = routine.returns or any(parameter.mode != "in" for parameter in routine.parameters)
        if gives and not void and steps and isinstance(last := steps[-1], Sql):
            return [*steps[:-1], Return(last.piece, last)]
        return steps

    def _returns(self) -> blocks.Returns:
        tokens = self.tokens
        tokens.take()
        if tokens.accept("table"):
            return blocks.Returns(columns=self.parameters(), rows=True)
        rows = bool(tokens.accept("setof"))
        return blocks.Returns(tokens.until(_OPTIONS), rows=rows)

    def _binding(self, piece: Piece) -> list[ScriptStep]:
        """Read CREATE TRIGGER, which binds a function to a table."""
        tokens = self.tokens
        name = tokens.path()[-1].name
        trigger, when = self.trigger(piece, "execute")
        trigger.name = name
        if when is not None:  # on one line, as it is traced in the function's file
            words = self.within(when)
            trigger.when = " ".join(words.spelled(token) for token in words).replace("\n", " ")
        tokens.expect("execute function", "execute procedure")
        trigger.function = tokens.path()
        arguments = [item.text.strip("'") for item in tokens.listed()]
        if trigger.function[-1].name.lower() == "tsvector_update_trigger" and len(arguments) > 2:
            table = ".".join(part.sql(self.rules.parser) for part in trigger.table)
            text = f"UPDATE {table} SET {arguments[0]} = to_tsvector({' || '.join(arguments[2:])})"
            return [Sql(piece._replace(text=text))]
        return [trigger]

    def _rule(self, piece: Piece) -> list[ScriptStep]:
        """Read CREATE RULE as a trigger, or as a view if it is ON SELECT."""
        tokens = self.tokens
        path = tokens.path()
        tokens.expect("as on")
        event = tokens.take().word
        tokens.expect("to")
        start = tokens.next.start
        trigger, table = blocks.Trigger(piece, tokens.path()), tokens.since(start).text
        when = self.expression("do") if tokens.accept("where") else None
        tokens.expect("do")
        tokens.accept("also", "instead")
        if event == "select":
            query = self.cut()
            return [Sql(query._replace(text=f"CREATE VIEW {table} AS {query.text}"))]
        body: list[ScriptStep] = []
        if tokens.accept("("):
            while not tokens.finished and not tokens.accept(")"):
                body += [] if tokens.accept(";") else [Sql(self.expression(), discards=True)]
        elif not tokens.accept("nothing"):
            body.append(Sql(self.cut(), discards=True))
        return [Routine(piece, "trigger", path, guarded(piece, when, body), trigger=trigger)]

    def statement(self, piece: Piece, label: str) -> list[ScriptStep]:
        tokens = self.tokens
        if tokens.peek().word == ":=":
            return self.assignment(piece)
        if tokens.word == "perform":
            query = self.cut()
            return [Sql(query._replace(text="SELECT" + query.text[len("perform") :]), discards=True)]
        if tokens.accept("return query"):
            return [Return(piece, self.query(piece) if tokens.word in ("execute", "(") else Sql(self.cut()), False)]
        if tokens.accept("return next"):
            return [Return(piece, None if tokens.stopped else self.expression(), ends=False)]
        if tokens.accept("execute immediate", "execute"):
            return [self.dynamic(piece)]
        if tokens.accept("raise"):
            return self.skip() if tokens.word in _NOTICES else [Jump(piece, "raise", tokens.word), *self.skip()]
        if tokens.accept("get diagnostics", "get current diagnostics", "get stacked diagnostics"):
            items = [self.within(item) for item in tokens.items()]
            counts = [words for words in items if words.peek(2).word == "row_count"]
            return [blocks.Assign(piece, embedded.target(words), piece._replace(text="found")) for words in counts]
        if tokens.word in ("assert", "move"):
            return self.skip()
        if tokens.accept("foreach"):
            variables = embedded.targets(tokens)
            tokens.until(("in",))
            tokens.expect("in array")
            over = blocks.Elements(self.expression("loop"))
            tokens.expect("loop")
            return [
                blocks.Loop(piece, self.statements("loop"), label, None, variables, over),
                *self.close(piece, "loop"),
            ]
        return super().statement(piece, label)

    def assignment(self, piece: Piece) -> list[ScriptStep]:
        """Read an assignment, or else any SQL statement."""
        tokens = self.tokens
        if tokens.peek().word not in (":=", "=", ".", "["):
            return [self.sql()]
        target = embedded.target(tokens)
        tokens.expect(":=", "=")
        return [blocks.Assign(piece, target, self.cut(expression=True))]

    def declaration(self) -> list[ScriptStep]:
        tokens, piece = self.tokens, self.tokens.here()
        if tokens.accept("declare") and self.open:
            return []
        name = tokens.identifier()
        if tokens.accept("alias for"):
            return [blocks.Declare(piece, Parameter(name, None, self.expression()))]
        while tokens.accept("no scroll", "scroll", "binary", "insensitive"):
            pass
        if tokens.accept("cursor"):
            parameters = self.parameters()
            tokens.accept("with hold")
            tokens.until(("for", "is", *QUERIES))
            tokens.expect("for", "is")
            return [blocks.DeclareCursor(piece, name, Sql(self.cut()), parameters)]
        tokens.seek(piece.start)
        return [blocks.Declare(piece, self.parameter(self.expression("begin")))]
