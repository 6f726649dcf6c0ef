"""The grammar of standard compound statements (SQL/PSM), as in MySQL, BigQuery, Databricks, Teradata and SQLite."""

from sqlglot import exp

from provgraph.readers.sql.lexer import Piece, SqlText
from provgraph.readers.sql.routines import blocks
from provgraph.readers.sql.routines.blocks import (
    Block,
    Handler,
    Loop,
    Parameter,
    Return,
    Routine,
    ScriptStep,
    Sql,
    Target,
)
from provgraph.readers.sql.routines.syntax import embedded
from provgraph.readers.sql.routines.syntax.grammar import Grammar, guarded, without_body

_BODIES = {"begin", "return", "select", "insert", "update", "delete", "replace", "set", "call", "if", "with", "case"}
_BODIES |= {"while", "loop", "repeat", "as", "merge", "truncate", "drop", "create"}
_TRANSACTIONS = (";", "transaction", "tran", "work", "deferred", "immediate", "exclusive", "isolation", "read")
_SCRIPTING = {"if", "while", "loop", "repeat", "for", "case", "declare", "call", "execute", "prepare", "deallocate"}
_SCRIPTING |= {"assert"}


class CompoundStatements(Grammar):
    def __init__(self, source: SqlText) -> None:
        super().__init__(source)
        self.declared: list[list[Handler]] = []  # the handlers of each open block
        self.variables: set[str] = set()

    def outer(self) -> list[ScriptStep]:
        tokens, piece = self.tokens, self.tokens.here()
        kinds = ("procedure", "function", "trigger", "event", "macro")
        if tokens.accept("alter event"):
            routine = Routine(piece, "procedure", tokens.path(), [])
            tokens.until(("do",))
            with self.inside("routine"):
                routine.body = self.recovering(self.inner) if tokens.accept("do") else []
            return [routine] if routine.body else []
        if tokens.word == "alter" and tokens.peek().word in kinds:
            return self.skip()
        if kind := self.creates(kinds):
            return self._trigger(piece) if kind == "trigger" else self._routine(piece, kind)
        if tokens.word in ("begin", "set", "exec", *_SCRIPTING) or self._sees_label():
            return self.inner()
        return self._expand(self.sql()) if self.syntax.update_else_insert else self.plain()

    def _sees_label(self) -> bool:
        """Return whether a label comes next. `SELECT :name` is not one."""
        tokens = self.tokens
        return (
            tokens.next.kind in ("word", "name")
            and tokens.peek().word == ":"
            and tokens.word not in ("select", "sel", "return", "if")
        )

    def _expand(self, statement: Sql) -> list[ScriptStep]:
        """Expand Teradata's `CT` to CREATE TABLE, and `UPDATE ... ELSE INSERT` to two statements."""
        piece = statement.piece
        if self.syntax.abbreviated_create and piece.text[:3].lower().rstrip() == "ct":
            return [Sql(piece._replace(text=f"CREATE TABLE{piece.text[2:]}"))]
        if self.syntax.update_else_insert and piece.text[:3].lower() == "upd":
            words = self.within(piece)
            update = words.until(("else",))
            if words.accept("else"):
                insert = words.rest()._replace(start=piece.start + 1)
                return [
                    Sql(piece._replace(text=update.text)),
                    *guarded(piece, piece._replace(text="ROW_COUNT() = 0"), [Sql(insert)]),
                ]
        return [statement]

    def inner(self) -> list[ScriptStep]:
        tokens, label = self.tokens, ""
        if self._sees_label():
            label = tokens.identifier().name.lower()
            tokens.take()
        piece, word = tokens.here(), tokens.word
        if word == "begin":
            is_transaction = tokens.peek().word in _TRANSACTIONS or tokens.peek().kind == "end"
            return self.skip() if is_transaction else self._block(piece, label)
        if word in ("if", "case"):
            return self.branches()
        if word == "repeat":
            return self.repeat(piece, label)
        if word in ("loop", "while", "for"):
            return self._loop(piece, label)
        if word in ("leave", "iterate", "break", "continue"):
            return self.jump()
        if word == "fetch":
            return self.fetch()
        if word == "set":
            return self._set(piece)
        if word in ("close", "deallocate", "get", "assert"):
            return self.skip()
        if word in ("else", "elseif", "when", "until", "exception"):
            raise tokens.error(f"{word.upper()} is outside its block")
        if tokens.accept("signal", "resignal", "raise"):
            return [blocks.Jump(piece, "raise"), *self.skip()]
        if tokens.accept("declare"):
            return self._declare(piece)
        if tokens.accept("open"):
            return [blocks.Open(piece, tokens.path()), *self.skip()]
        if tokens.accept("return"):
            is_query = tokens.word in ("select", "with")
            return [Return(piece, None if tokens.stopped else Sql(self.cut()) if is_query else self.expression())]
        if tokens.accept("do"):
            return [blocks.Evaluate(piece, item) for item in tokens.items()]
        if word == "prepare" and not self.syntax.prepares_from_text:  # the statement is traced where it is prepared
            tokens.until(("from", "as"))
            tokens.expect("from", "as")
            return self.plain()
        if tokens.accept("prepare"):
            name = exp.Identifier(this=f"@{tokens.identifier().name}__prepared", quoted=False)
            tokens.expect("from")
            return [blocks.Assign(piece, Target((name,)), self.expression())]
        if tokens.accept("execute immediate"):
            return [self.dynamic(piece)]
        if word == "execute" and self.syntax.prepares_from_text:
            tokens.take()
            step = self.dynamic(piece)
            step.text = step.text._replace(text=f"@{step.text.text.strip('`')}__prepared")
            return [step]
        if word == "execute" and not self.syntax.execute_calls_macro:
            return self.skip()
        if tokens.accept("call", "exec", "execute"):
            return self.call(piece)
        statement = self.sql()
        statement.discards = self.syntax.routines_discard_results
        return self._expand(statement)

    def _block(self, piece: Piece, label: str) -> list[ScriptStep]:
        self.tokens.take()
        self.tokens.accept("atomic", "not atomic")
        block = Block(piece, [], label=label)
        self.declared.append(block.handlers)
        try:
            block.body = self.statements("begin", ("exception",))
        finally:
            self.declared.pop()
        block.handlers += self.handlers()
        return [block, *self.close(piece)]

    def _loop(self, piece: Piece, label: str) -> list[ScriptStep]:
        tokens, loop = self.tokens, Loop(piece, [], label)
        construct = tokens.take().word
        if construct == "while":
            loop.condition = self.expression("do")
        elif construct == "for":
            loop.variables = [embedded.target(tokens)]
            tokens.expect("in", "as")
            if "cursor" in (tokens.word, tokens.peek().word):
                tokens.until(("for",))
                tokens.take()
            loop.over = Sql(self.expression("do"))
        if construct != "loop":
            tokens.expect("do")
        loop.body = self.statements(construct)
        return [loop, *self.close(piece, construct)]

    def _declare(self, piece: Piece) -> list[ScriptStep]:
        tokens = self.tokens
        if tokens.peek().word == "handler":
            return self._handler()
        tokens.accept("or replace")
        tokens.accept("variable")
        names = [tokens.identifier()]
        while tokens.accept(","):
            names.append(tokens.identifier())
        self.variables.update(name.name.lower() for name in names)
        if tokens.word == "condition":
            return self.skip()
        if "cursor" in (tokens.word, tokens.peek().word):
            options = " ".join(tokens.until(("for",)).text.lower().split())
            tokens.expect("for")
            query = Sql(self.cut())
            return [query if "with return" in options else blocks.DeclareCursor(piece, names[0], query)]
        kind = tokens.until(("default", "="))
        default = self.expression() if tokens.accept("default", "=") else None
        return [blocks.Declare(piece, Parameter(name, kind, default)) for name in names]

    def _handler(self) -> list[ScriptStep]:
        """Read DECLARE HANDLER, and add the handler to the enclosing block."""
        tokens = self.tokens
        resumes = tokens.take().word == "continue"
        tokens.expect("handler for")
        names: list[str] = []
        while not names or tokens.accept(","):
            tokens.accept("sqlstate value", "sqlstate", "not")
            name = tokens.spelled(tokens.take()).lower()
            names.append("no_data_found" if name in ("found", "'02000'", "1329") else name)
        with self.inside("handler"):
            body = self.inner()
        if self.declared:
            self.declared[-1].append(Handler(() if "sqlexception" in names else tuple(names), body, resumes))
        return []

    def _set(self, piece: Piece) -> list[ScriptStep]:
        """Read a SET of variables as assignments, and any other SET as a plain statement."""
        tokens = self.tokens
        name = tokens.peek().word
        user_variable = name.startswith("@") and not name.startswith("@@")
        if not (self.open or user_variable or name in self.variables or name in ("(", "var", "variable")):
            return self.plain()
        tokens.take()
        if tokens.accept("var", "variable") and self.syntax.variables_need_getter:
            session = Target((exp.Identifier(this=f"@{tokens.identifier().name}", quoted=False),))
            tokens.expect("=", "to")
            return [blocks.Assign(piece, session, self.expression())]
        steps: list[ScriptStep] = []
        for words in map(self.within, tokens.items()):
            if words.word == "(":
                into = [embedded.target(self.within(item)) for item in words.listed()]
                words.expect("=")
                value = words.rest()
                query = value.text if self.within(value).peek().word == "select" else f"SELECT {value.text[1:-1]}"
                steps.append(Sql(value._replace(text=query.replace("AS STRUCT", "", 1)), into))
            elif words.peek().word in ("=", ":=", ".") and not words.word.startswith("@@"):
                target = embedded.target(words)
                words.expect("=", ":=")
                steps.append(blocks.Assign(piece, target, words.rest()))
        return steps

    def _routine(self, piece: Piece, kind: str) -> list[ScriptStep]:
        tokens = self.tokens
        of_rows = "table" in tokens.since(piece.start).text.lower().split()
        routine = Routine(piece, "function" if kind == "function" else "procedure", tokens.path(), [])
        self.variables.clear()
        if kind == "event":
            tokens.until(("do",))
            tokens.expect("do")
        else:
            routine.parameters = self.parameters()
        if kind == "function" or (kind == "macro" and self.syntax.macros_are_functions):
            routine.kind, routine.returns = "function", blocks.Returns(rows=of_rows)
        while not tokens.stopped and tokens.peek().word != ":":
            if tokens.word in _BODIES and not (
                tokens.word == "set" and tokens.previous.word in ("character", "result")
            ):
                break
            if tokens.accept("returns table") and routine.returns:
                routine.returns = blocks.Returns(columns=self.parameters(), rows=True)
            elif tokens.accept("language") and tokens.word != "sql":
                return [*without_body(routine, tokens.spelled(tokens.next), self.rules), *self.skip()]
            else:
                _ = tokens.listed() or tokens.stopped or tokens.take()
        if tokens.stopped or (tokens.sees("as") and tokens.peek().kind == "string"):
            return self.skip()  # it is a class or a library, and reads only its arguments
        with self.inside("routine"):
            routine.body = self._after_as(routine) if tokens.accept("as") else self.recovering(self.inner)
        return [routine]

    def _after_as(self, routine: Routine) -> list[ScriptStep]:
        """Read a routine's body after AS: a block, a list of statements in brackets, or an expression."""
        tokens, piece = self.tokens, self.tokens.here()
        if routine.returns is None:  # Teradata's macro, or a procedure
            if not tokens.accept("("):
                return self.inner()
            steps: list[ScriptStep] = []
            while not tokens.finished and not tokens.accept(")"):
                steps += [] if tokens.accept(";") else [Sql(self.expression())]
            return steps
        routine.returns.rows |= bool(tokens.accept("table"))
        value = self.expression(*(("options",) if self.syntax.options_after_body and tokens.word == "(" else ()))
        self.skip()
        return [Return(piece, Sql(value) if routine.returns.rows else value)]

    def _trigger(self, piece: Piece) -> list[ScriptStep]:
        path = self.tokens.path()
        trigger, when = self.trigger(piece, *(_BODIES - {"as"}), "(")
        routine = Routine(piece, "trigger", path, [], trigger=trigger)
        with self.inside("routine"):
            body = self._after_as(routine) if self.tokens.word == "(" else self.recovering(self.inner)
        routine.body = guarded(piece, when, body)
        return [routine]
