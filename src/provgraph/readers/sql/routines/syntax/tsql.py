"""The grammar of Transact-SQL, where semicolons are optional and a routine runs to the end of its batch."""

import re

from provgraph.readers.sql.lexer import Piece, SqlText
from provgraph.readers.sql.routines import blocks
from provgraph.readers.sql.routines.blocks import (
    Argument,
    Block,
    Dynamic,
    Handler,
    If,
    Parameter,
    ScriptStep,
    Sql,
    Target,
)
from provgraph.readers.sql.routines.syntax.clients import client_command
from provgraph.readers.sql.routines.syntax.grammar import Grammar, foreign
from provgraph.readers.sql.routines.syntax.tokens import Tokens

_NO_LINEAGE = {
    "close",
    "deallocate",
    "waitfor",
    "dbcc",
    "commit",
    "rollback",
    "save",
    "revert",
    "reconfigure",
    "raiserror",
}
_NO_LINEAGE |= {"checkpoint", "kill", "backup", "restore", "enable", "disable"}
_CONSTRAINTS = ("constraint", "primary", "unique", "check", "index", "foreign")
_ASSIGNED = re.compile(r"\bupdate[ \t]*\(([^()\n]+)\)", re.IGNORECASE)  # asks about the statement, not about a value
_TEMPORARY = re.compile(
    r"\b(?:(?:insert|merge)\s+(?:into\s+)?|(?P<creates>create\s+table|into)\s+|(?:from|join|update|using|delete)\s+)"
    r"\[?(?P<name>##?\w+)",
    re.IGNORECASE,
)
_EXECUTES = re.compile(r"\bexec(?:ute)?\b", re.IGNORECASE)


class TransactSql(Grammar):
    def __init__(self, source: SqlText) -> None:
        super().__init__(source)
        self.current_trigger: blocks.Trigger | None = None

    def outer(self) -> list[ScriptStep]:
        tokens, piece = self.tokens, self.tokens.here()
        kind = self.creates(("proc", "procedure", "function", "trigger", "type"))
        if kind == "type":
            return self._type(piece)
        if kind:
            return self._routine(piece, "procedure" if kind == "proc" else kind)
        named = (
            tokens.next.kind == "name" or tokens.word.startswith(("sp_", "usp_")) or tokens.peek().word in (".", "..")
        )
        if tokens.next.kind in ("word", "name") and self._starts_batch() and named:  # there EXEC may be left out
            return self._execute(piece, self.within(self.cut()))
        return self.inner()

    def _starts_batch(self) -> bool:
        return self.tokens.previous.kind in ("batch", "end")

    def is_statement_end(self) -> bool:
        return self.tokens.peek().word == "conversation"

    def inner(self) -> list[ScriptStep]:
        tokens, piece, word = self.tokens, self.tokens.here(), self.tokens.word
        if word in (":", "!") and (command := client_command(tokens)) is not None:
            return command
        if word == "begin":
            return self._begin(piece)
        if word == "if":
            return self._if(piece)
        if tokens.accept("while"):
            condition = self.cut(expression=True)
            return [blocks.Loop(piece, self._single_statement(), condition=condition)]
        if word in _NO_LINEAGE or tokens.accept("end conversation", "execute as", "exec as"):
            self.cut(expression=word not in _NO_LINEAGE)
            return self._transaction(piece) if word in ("commit", "rollback", "save") else []
        if word in ("end", "else"):
            raise tokens.error(f"{word.upper()} is outside its block")
        if tokens.next.kind == "word" and tokens.peek().word == ":":
            tokens.seek(tokens.peek().end)
            return [blocks.Label(piece, word)]
        if tokens.accept("goto"):
            return [blocks.Jump(piece, "goto", tokens.take().word)]
        if tokens.accept("break", "continue", "throw"):
            self.cut(expression=True)
            return [blocks.Jump(piece, {"break": "exit", "throw": "raise"}.get(word, word))]
        if tokens.accept("return", "print"):
            value = self.cut(expression=True)
            if word == "print":
                return [blocks.Evaluate(piece, value)]
            return [blocks.Return(piece, value if value.text else None)]
        if tokens.accept("open"):
            tokens.accept("global")
            return self.skip() if tokens.accept("symmetric", "master") else [blocks.Open(piece, tokens.path())]
        if word == "fetch":
            return self.fetch()
        if word == "declare":
            return self._declare(piece)
        if word == "set" and tokens.peek().word.startswith("@"):
            return self._set(piece)
        if tokens.accept("exec", "execute"):
            return self._execute(piece, self.within(self.cut(expression=True)))
        if tokens.accept("create type"):
            return self._type(piece)
        statement = self.sql()
        if word == "insert" and _EXECUTES.search(statement.piece.text):
            words = self.within(statement.piece)
            inserts = words.until(("exec", "execute"))
            if words.accept("exec", "execute"):
                return self._execute(piece, words, inserts)
        return [statement]

    def _transaction(self, piece: Piece) -> list[ScriptStep]:
        """Return an empty block that keeps the statement's place, as a migration may roll back earlier statements."""
        return [Block(self.tokens.since(piece.start), [], scoped=False)]

    def _single_statement(self) -> list[ScriptStep]:
        with self.inside("if"):
            while self.tokens.accept(";"):
                pass
            if self.tokens.finished or self.tokens.word in ("end", "else"):
                raise self.tokens.error("a statement is expected")
            return self.recovering(self.inner)

    def _if(self, piece: Piece) -> list[ScriptStep]:
        tokens, step = self.tokens, If(piece, [])
        while tokens.accept("if"):
            condition = self.cut(expression=True)
            if self.current_trigger:
                names = (condition._replace(text=name) for name in _ASSIGNED.findall(condition.text))
                self.current_trigger.columns += (self.within(name).identifier() for name in names)
            condition = condition._replace(text=_ASSIGNED.sub("1 = 1", condition.text))
            step.branches.append((condition, self._single_statement()))
            if not tokens.accept("else", "; else"):
                break
        else:
            step.otherwise = self._single_statement()
        return [step]

    def _begin(self, piece: Piece) -> list[ScriptStep]:
        tokens = self.tokens
        tokens.take()
        if tokens.word in ("tran", "transaction", "distributed", "dialog", "conversation"):
            return self.skip() if tokens.word in ("dialog", "conversation") else self.skip() + self._transaction(piece)
        if tokens.accept("atomic") and tokens.accept("with"):
            tokens.listed()
        construct = tokens.accept("try")
        block = Block(piece, self.statements("begin"), scoped=False)
        errors = self.close(piece, construct)
        if construct and tokens.accept("begin catch", "; begin catch"):
            block.handlers.append(Handler((), self.statements("begin")))
            errors += self.close(piece, "catch")
        return [block, *errors]

    def _declare(self, piece: Piece) -> list[ScriptStep]:
        self.tokens.take()
        words = self.within(self.cut(expression=True))
        if not words.word.startswith("@"):
            return self._cursor(piece, words)
        steps: list[ScriptStep] = []
        for item in words.items():
            variable = self.parameter(item)
            if variable.name and variable.type and self.within(variable.type).word == "table":
                steps.append(self._table(variable.name.name, variable.type))
            else:
                steps.append(blocks.Declare(piece, variable))
        return steps

    def _table(self, name: str, definition: Piece) -> Sql:
        return Sql(definition._replace(text=f"CREATE TABLE {name} {definition.text[len('table') :]}"))

    def _cursor(self, piece: Piece, words: Tokens) -> list[ScriptStep]:
        name = words.identifier()
        words.until(("for",))
        words.expect("for")
        if words.word in ("select", "with"):  # the words that follow may be cut short, so they are read again
            self.tokens.seek(self.tokens.previous.end - len(words.source.text) + words.next.start)
            query = self.cut()
        else:
            query = words.rest()
        text = re.sub(r"(?i)\bfor\s+(?:read\s+only|update(?:\s+of\s[^()]*)?)\s*\Z", "", query.text)
        return [blocks.DeclareCursor(piece, name, Sql(query._replace(text=text)))]

    def _set(self, piece: Piece) -> list[ScriptStep]:
        self.tokens.take()
        words = self.within(self.cut(expression=True))
        if words.peek(2).word == "cursor":
            return self._cursor(piece, words)
        name = words.identifier()
        if words.accept("."):  # a method that changes the variable, such as modify()
            value = words.rest()
            return [blocks.Assign(piece, Target((name,)), value._replace(text=f"{name.name} + {value.text}"))]
        sign = words.expect("=", "+=", "-=", "*=", "/=", "|=", "&=", "^=", "% =")
        value = words.rest()
        if sign != "=":
            value = value._replace(text=f"{name.name} {sign[0]} ({value.text})")
        return [blocks.Assign(piece, Target((name,)), value)]

    def _execute(self, piece: Piece, words: Tokens, inserts: Piece | None = None) -> list[ScriptStep]:
        """Read what follows EXEC. `inserts` is the INSERT that takes its result."""
        if words.word == "(":
            items = words.listed()
            if not items:
                raise words.error("EXEC has nothing to run")
            if words.accept("at"):
                return [foreign(piece, "the SQL of a linked server")]
            return [Dynamic(piece, items[0], [Argument(item) for item in items[1:]], inserts=inserts)]
        status = None
        if words.peek().word == "=":
            status = Target((words.identifier(),))
            words.take()
        if words.word.startswith("@"):  # it holds the name of a procedure
            name, rest = words.identifier().name, words.rest().text.replace("'", "''")
            return [Dynamic(piece, piece._replace(text=f"'EXEC ' + {name} + ' {rest}'"), inserts=inserts)]
        path = words.path()
        arguments = [self._argument(item) for item in words.items(("with",))]
        if path[-1].name.lower() == "sp_executesql" and arguments:
            text = arguments[0].value
            if len(path) == 3:  # it runs in that database
                database = path[0].sql(self.rules.parser).replace("'", "''")
                text = text._replace(text=f"'USE {database}; ' + {text.text}")
            return [Dynamic(piece, text, self._named(arguments), inserts=inserts)]
        if path[-1].name.lower() == "sp_rename":
            return [Sql(piece._replace(text=f"EXEC {words.source.text}"))]
        whole = self.tokens.since(piece.start)
        return [blocks.Invoke(whole, path, arguments, status, inserts)]

    def _argument(self, item: Piece) -> Argument:
        words, name = self.within(item), ""
        if words.peek().word == "=":
            name = words.take().word
            words.take()
        bare = words.next.kind in ("word", "name") and not words.word.startswith("@") and words.peek().kind != "string"
        value = words.until(("out", "output"))
        return Argument(value._replace(text="NULL") if bare else value, name, not words.stopped)

    def _named(self, arguments: list[Argument]) -> list[Argument]:
        """Return the arguments of sp_executesql, under the names that its second argument declares."""
        declared = re.findall(r"@\w+", arguments[1].value.text.lower()) if len(arguments) > 1 else []
        names = iter(declared if "'" in "".join(argument.value.text for argument in arguments[1:2]) else ())
        return [
            argument._replace(name=argument.name or name) for argument in arguments[2:] for name in [next(names, "")]
        ]

    def _type(self, piece: Piece) -> list[ScriptStep]:
        tokens = self.tokens
        path = tokens.path()
        if not tokens.accept("as table"):
            return self.skip()
        columns = [self.within(item) for item in tokens.listed()]
        fields = [Parameter(words.identifier(), words.rest()) for words in columns if words.word not in _CONSTRAINTS]
        self.skip()
        return [blocks.DeclareType(piece, path, fields, table=True, permanent=True)]

    def _routine(self, piece: Piece, kind: str) -> list[ScriptStep]:
        tokens = self.tokens
        routine = blocks.Routine(piece, kind, tokens.path(), [])
        if tokens.word == ";" and tokens.peek().kind == "number":  # one of a numbered group
            tokens.seek(tokens.peek().end)
        if kind == "trigger":
            tokens.expect("on")
            if not tokens.accept("database", "all server"):
                routine.trigger = blocks.Trigger(piece, tokens.path())
        else:
            routine.parameters = self._parameters()
        self.current_trigger = routine.trigger
        if tokens.accept("returns"):
            routine.returns = blocks.Returns(rows=tokens.word == "table" or tokens.word.startswith("@"))
            if tokens.word.startswith("@"):
                routine.returns.variable = name = tokens.identifier()
                routine.body.append(self._table(name.name, tokens.until(("as", "with", "begin"))))
        while tokens.until(("as", "begin", "return")) and tokens.previous.word in ("execute", "exec"):
            tokens.take()
        tokens.accept("as")
        if tokens.accept("external name"):
            return [foreign(piece, ".NET"), *self.skip()]
        if routine.returns and routine.returns.rows and tokens.accept("return"):
            routine.body.append(blocks.Return(piece, Sql(self.cut())))
            return [routine]
        with self.inside("routine"):
            while not tokens.finished and not self._sees_routine():  # which is where a GO is missing
                if not tokens.accept(";"):
                    routine.body += self.recovering(self.inner)
        self.current_trigger = None
        for use in _TEMPORARY.finditer(tokens.since(piece.start).text):
            table = use["name"].lower()
            routine.temporary[table] = routine.temporary.get(table, False) or bool(use["creates"])
        return [routine]

    def _sees_routine(self) -> bool:
        position = self.tokens.next.start
        kind = self.creates(("proc", "procedure", "function", "trigger"))
        self.tokens.seek(position)
        return bool(kind)

    def _parameters(self) -> list[Parameter]:
        tokens = self.tokens
        bracketed = tokens.accept("(")
        parameters = []
        while tokens.word.startswith("@"):
            name = tokens.identifier()
            tokens.accept("as")
            ends = (",", "as", "with", "for", "out", "output", "readonly")
            kind = tokens.until(("=", *ends))
            default = tokens.until(ends) if tokens.accept("=") else None
            out = tokens.accept("out", "output", "readonly").startswith("out")
            parameters.append(Parameter(name, kind, default, "inout" if out else "in"))
            tokens.accept(",")
        if bracketed:
            tokens.expect(")")
        return parameters
