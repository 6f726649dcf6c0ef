"""The grammar of Oracle's PL/SQL. PL/pgSQL and Snowflake Scripting inherit its blocks."""

import re

from provgraph.readers.sql.lexer import Piece, SqlText
from provgraph.readers.sql.routines import blocks
from provgraph.readers.sql.routines.blocks import Block, Counting, Dynamic, Jump, Loop, Open, Return, ScriptStep, Sql
from provgraph.readers.sql.routines.syntax import embedded
from provgraph.readers.sql.routines.syntax.boundaries import extent
from provgraph.readers.sql.routines.syntax.grammar import Grammar, foreign, guarded

QUERIES = ("select", "with", "values")
_CHANGES = ("insert", "update", "delete", "merge")
_SQL = {*QUERIES, *_CHANGES, "create", "alter", "drop", "truncate", "lock", "set", "commit", "rollback", "savepoint"}
_TIMINGS = ("before", "after", "instead")


class PlSql(Grammar):
    def outer(self) -> list[ScriptStep]:
        tokens, piece = self.tokens, self.tokens.here()
        if tokens.word in ("declare", "begin", "<<"):
            return self.inner()
        if tokens.accept("exec", "execute"):  # SQL*Plus wraps the rest of the line in a block
            line = self.source.piece(tokens.next.start, self.source.line_end(tokens.next.start))
            tokens.seek(line.start + len(line.text))
            return PlSql(SqlText(line.text, self.rules, line.line)).statements("begin")
        if tokens.accept("call"):
            return self.call(piece)
        if tokens.word == "with" and tokens.peek().word in ("function", "procedure") and tokens.peek(2).word != "as":
            return self._query_with_routines()
        kinds = ("procedure", "function", "package", "trigger", "type", "java")
        kind = self.creates(kinds) if tokens.word == "create" else ""
        if kind == "java" or (kind and "wrapped" in (tokens.peek(n).word for n in (1, 2, 3, 4))):
            while not tokens.finished:
                tokens.take()
            return [foreign(piece, "Java" if kind == "java" else "wrapped form")]
        if kind == "package" or (kind == "type" and tokens.word == "body"):
            return self._package(piece)
        if kind == "type":
            return self._type(piece, is_stored=True)
        if kind == "trigger":
            return self._trigger(piece)
        if kind:
            return self._routine(piece, kind)
        if tokens.word == "alter" and tokens.peek().word in kinds:
            return self.skip()
        return self.plain()

    def _query_with_routines(self) -> list[ScriptStep]:
        """Read `WITH FUNCTION ... END;`, any further CTEs, and the query."""
        tokens = self.tokens
        tokens.take()
        steps: list[ScriptStep] = []
        while tokens.word in ("function", "procedure"):
            steps += self.declaration()
            tokens.accept(";")
        is_query = tokens.word in QUERIES
        bounds = extent(self.source, tokens.next.start, passing=int(not is_query))
        query = self.source.piece(tokens.next.start, bounds.end)
        tokens.seek(bounds.end)
        return [*steps, Sql(query if is_query else query._replace(text=f"WITH {query.text}"))]

    def inner(self) -> list[ScriptStep]:
        tokens, label = self.tokens, ""
        if tokens.accept("<<"):
            label, piece = tokens.take().word, tokens.here()
            tokens.expect(">>")
            if tokens.word not in ("declare", "begin", "loop", "while", "for", "foreach"):
                return [blocks.Label(piece, label)]
            return [blocks.Label(piece, label), *self.statement(piece, label)]
        return self.statement(tokens.here(), label)

    def statement(self, piece: Piece, label: str) -> list[ScriptStep]:
        tokens, word = self.tokens, self.tokens.word
        if word in ("declare", "begin"):
            return self.block(piece, label)
        if word in ("if", "case"):
            return self.branches()
        if word == "$if":
            return self._compiled_if(piece)
        if word in ("loop", "while", "for"):
            return self.loop(piece, label)
        if word in ("exit", "continue"):
            return self.jump()
        if word == "fetch":
            return self.fetch()
        if word in ("null", "close", "pragma"):
            return self.skip()
        if tokens.accept("forall"):
            variables = [embedded.target(tokens)]
            tokens.expect("in")
            bounds = self._bounds(*_CHANGES, "execute", "save")
            tokens.accept("save exceptions")
            with self.inside("forall"):
                return [Loop(piece, self.inner(), variables=variables, over=bounds)]
        if tokens.accept("goto"):
            return [Jump(piece, "goto", tokens.take().word)]
        if tokens.accept("raise", "raise_application_error"):
            return [Jump(piece, "raise", tokens.word if word == "raise" else ""), *self.skip()]
        if tokens.accept("return"):
            return [Return(piece, None if tokens.stopped else self.expression())]
        if tokens.accept("pipe row"):
            return [Return(piece, self.expression(), ends=False)]
        if tokens.accept("execute immediate"):
            return [self.dynamic(piece)]
        if tokens.accept("call"):
            return self.call(piece)
        if tokens.accept("open"):
            tokens.accept(":")
            step = Open(piece, tokens.path(), self.arguments(tokens.listed()))
            tokens.accept("no scroll", "scroll")
            step.query = self.query(piece) if tokens.accept("for") else None
            return [step, *self.skip()]
        if word in ("else", "elsif", "when", "exception", "then"):
            raise tokens.error(f"{word.upper()} is outside its block")
        return [self.sql()] if word in _SQL and tokens.peek().word != ":=" else self.assignment(piece)

    def _compiled_if(self, piece: Piece) -> list[ScriptStep]:
        """Read `$IF`. Conditional compilation tests no data, and any of its branches may be compiled."""
        tokens, step = self.tokens, blocks.If(piece, [])
        while word := tokens.accept("$if", "$elsif", "$else"):
            if word != "$else":
                tokens.until(("$then",))
                tokens.expect("$then")
            body = self.statements("$if", ("$elsif", "$else", "$end"))
            if word == "$else":
                step.otherwise = body
            else:
                step.branches.append((piece._replace(text="1 = 1"), body))
        tokens.expect("$end")
        return [step]

    def assignment(self, piece: Piece) -> list[ScriptStep]:
        """Read an assignment, or else a call, which needs no keyword."""
        tokens = self.tokens
        target = embedded.target(tokens)
        if tokens.accept(":="):
            return [blocks.Assign(piece, target, self.cut(expression=True))]
        tokens.seek(piece.start)
        steps = self.call(piece)
        if tokens.word == ".":  # a method of an element
            return self.skip()
        if not tokens.stopped and not self.source.starts_line(tokens.next.start):
            raise tokens.error("a semicolon is expected")
        return steps

    def query(self, piece: Piece) -> Sql | Dynamic:
        """Read the query that a cursor is opened for."""
        first = self.tokens.peek().word if self.tokens.word == "(" else self.tokens.word
        if first in QUERIES:
            return Sql(self.cut())
        self.tokens.accept("execute")
        return self.dynamic(piece)

    def block(self, piece: Piece, label: str = "", declares: bool = False) -> list[ScriptStep]:
        tokens = self.tokens
        block = Block(piece, [], label=label)
        if tokens.accept("declare") or declares:
            block.body = self.statements("declare", ("begin",), self.declaration)
        if tokens.accept("begin"):
            block.body += self.statements("begin", ("exception",))
            block.handlers = self.handlers()
        return [block, *self.close(piece)]

    def loop(self, piece: Piece, label: str) -> list[ScriptStep]:
        tokens, loop = self.tokens, Loop(piece, [], label)
        if tokens.accept("while"):
            loop.condition = self.expression("loop", "do")
        elif tokens.accept("for"):
            loop.variables = embedded.targets(tokens)
            tokens.expect("in")
            loop.over = self._range(piece)
        construct = "loop" if tokens.expect("loop", "do") == "loop" else "while" if loop.condition else "for"
        loop.body = self.statements(construct)
        return [loop, *self.close(piece, construct)]

    def _range(self, piece: Piece) -> Sql | Dynamic | Open | Counting:
        """Read what a FOR loop runs over."""
        tokens, start = self.tokens, self.tokens.next.start
        if tokens.accept("execute"):
            return self.dynamic(piece, "loop")
        if tokens.word in (*QUERIES, *_CHANGES):
            return Sql(self.expression("loop"))
        tokens.accept("reverse")
        first = self.expression("..", "to", "loop", "do")
        if tokens.word in ("..", "to") or self.within(first).peek().word == "of":
            tokens.seek(first.start)
            return self._bounds("loop", "do")
        if first.text.startswith("("):
            return Sql(first)
        tokens.seek(start)
        return Open(piece, tokens.path(), self.arguments(tokens.listed()))

    def _bounds(self, *stops: str) -> Counting:
        tokens = self.tokens
        if tokens.accept("indices of", "values of"):
            collection = self.expression("between", *stops)
            tokens.until(stops)
            return Counting([collection._replace(text=f"{collection.text}.first")])
        bounds = [self.expression("..", "to", *stops)]
        while tokens.accept("..", "to", "by"):
            bounds.append(self.expression("by", *stops))
        return Counting(bounds)

    def declaration(self) -> list[ScriptStep]:
        """Read one declaration: a variable, a cursor, a type or a nested routine."""
        tokens, piece = self.tokens, self.tokens.here()
        while tokens.peek().word in ("member", "function", "procedure", "static") and tokens.next.kind == "word":
            tokens.take()  # the kind of an object type's method
        if kind := tokens.accept("procedure", "function"):
            return self._routine(piece, kind, nested=True)
        if tokens.accept("type", "subtype"):
            return self._type(piece)
        if tokens.word in _TIMINGS and tokens.peek().word in ("each", "statement", "of"):  # in a compound trigger
            tokens.until(("is",))
            tokens.expect("is")
            return [*self.block(piece, declares=True), *self.skip()]
        if tokens.accept("cursor"):
            name, parameters = tokens.identifier(), self.parameters()
            tokens.until(("is",))
            return [blocks.DeclareCursor(piece, name, Sql(self.cut()), parameters)] if tokens.accept("is") else []
        if tokens.word == "pragma" or tokens.peek().word == "exception":
            return self.skip()
        constant = tokens.peek().word == "constant"
        return [blocks.Declare(piece, self.parameter(self.expression("begin")), constant)]

    def _type(self, piece: Piece, is_stored: bool = False) -> list[ScriptStep]:
        tokens = self.tokens
        step = blocks.DeclareType(piece, tokens.path(), permanent=is_stored)
        tokens.until(("is", "as"))
        if not tokens.accept("is", "as"):
            return []
        if tokens.accept("record", "object"):
            methods = re.compile(r"(?i)(?:member|static|constructor|map|order|overriding|final|not|pragma)\s")
            step.fields = [self.parameter(item) for item in tokens.listed() if not methods.match(item.text)]
        elif tokens.word in ("table", "varray", "varying", "ref"):
            tokens.until(("of", "return"))
            step.element = tokens.until(("index", "not")) if tokens.accept("of", "return") else None
        self.skip()
        return [step] if step.fields or step.element else []

    def _routine(self, piece: Piece, kind: str, nested: bool = False) -> list[ScriptStep]:
        tokens = self.tokens
        routine = blocks.Routine(piece, kind, tokens.path(), [], self.parameters(), nested=nested)
        if tokens.accept("return"):
            tokens.accept("self as")
            start = tokens.next.start
            tokens.path()
            tokens.accept("% rowtype", "% type")
            routine.returns = blocks.Returns(tokens.since(start))
            routine.returns.rows = "pipelined" in tokens.until(("is", "as")).text.lower()
        tokens.until(("is", "as"))
        if not tokens.accept("is", "as"):
            return []  # it is only declared here
        if tokens.accept("language", "external"):
            return [foreign(piece, tokens.spelled(tokens.next)), *self.skip()]
        routine.body = self.block(piece, routine.path[-1].name.lower(), declares=True)
        return [routine]

    def _package(self, piece: Piece) -> list[ScriptStep]:
        tokens = self.tokens
        specification = not tokens.accept("body")
        path = tokens.path()
        tokens.until(("is", "as"))
        tokens.expect("is", "as")
        block, *errors = self.block(piece, declares=True)
        assert isinstance(block, Block)
        block.scoped = False
        return [blocks.Package(piece, path, [block], specification), *errors]

    def _trigger(self, piece: Piece) -> list[ScriptStep]:
        tokens = self.tokens
        path = tokens.path()
        trigger, when = self.trigger(piece, "declare", "begin", "call", "compound")
        if tokens.accept("call"):
            body = self.call(piece)
        else:
            body = self.block(piece, declares=bool(tokens.accept("compound trigger")))
        on_table = trigger.table[-1].name.lower() not in ("schema", "database")
        return [
            blocks.Routine(piece, "trigger", path, guarded(piece, when, body), trigger=trigger if on_table else None)
        ]
