"""The grammar that the block languages share: statement lists, error recovery, IF, CASE, loops and cursors."""

import re
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager

from provgraph.model.errors import InputError
from provgraph.readers.sql.dialects import Rules
from provgraph.readers.sql.lexer import Piece, SqlText
from provgraph.readers.sql.parse.statement import SqlSyntaxError, fragment_of, holds_no_lineage, is_complete, parse
from provgraph.readers.sql.routines import blocks
from provgraph.readers.sql.routines.blocks import Argument, Bad, Dynamic, Handler, If, Parameter, ScriptStep, Sql
from provgraph.readers.sql.routines.syntax import embedded, recovery
from provgraph.readers.sql.routines.syntax.boundaries import Extent, extent
from provgraph.readers.sql.routines.syntax.clients import client_command, skip_rows
from provgraph.readers.sql.routines.syntax.tokens import Tokens

MAX_BLOCK_NESTING = 50
_MAX_DOUBTFUL = 100_000  # characters of a statement that is parsed ahead, to see whether its quotes are as meant
_GENERIC_TYPE = re.compile(r"\b(?:struct|array|map|table|range)\s*<", re.IGNORECASE)
_MAX_GUESSES = 6  # lines of one statement that may look like the start of another
_INSERTS_RESULT = re.compile(r"insert\b[^']*?\bexec(?:ute)?\b", re.IGNORECASE)  # its strings may well hold statements
_CLOSED_BY_NAME = ("if", "loop", "case", "while", "repeat", "for")


class TooDeepError(InputError):
    """Blocks are nested too deeply. The rest of the batch is skipped, as nothing in it can be placed."""


class Grammar:
    """The base of the block grammars. A dialect implements `outer` and `inner`."""

    def __init__(self, source: SqlText) -> None:
        self.source = source
        self.rules = source.rules
        self.syntax = source.syntax
        self.tokens = Tokens(source)
        self.open: list[str] = []  # the constructs that the next statement stands in
        self._unterminated = 0  # up to here, statements are known to lack their semicolons

    def outer(self) -> list[ScriptStep]:
        """Read one statement of the script itself."""
        raise NotImplementedError

    def inner(self) -> list[ScriptStep]:
        """Read one statement inside a block."""
        raise NotImplementedError

    def script(self) -> list[ScriptStep]:
        """Read the whole text. A statement that cannot be read becomes a `Bad` step."""
        tokens = self.tokens
        steps: list[ScriptStep] = []
        while tokens.next.kind != "end":
            piece = tokens.here()
            if tokens.stopped:
                if tokens.take().kind == "batch" and self.syntax.batches_end_variables:
                    steps.append(blocks.EndBatch(piece))
            elif (command := client_command(tokens)) is not None:
                steps += command
            else:
                try:
                    steps += self.recovering(self.outer)
                except TooDeepError as error:
                    steps.append(Bad(piece, error))
                    while not tokens.finished:
                        tokens.take()
        return steps

    def recovering(self, read: Callable[[], list[ScriptStep]]) -> list[ScriptStep]:
        """Return the steps that `read` finds. After a syntax error, skip the statement and return a `Bad` step."""
        piece = self.tokens.here()
        try:
            steps = read()
            if self.tokens.next.start <= piece.start and not self.tokens.finished:
                raise self.tokens.error("a statement cannot start here")
        except SqlSyntaxError as error:
            if self.tokens.next.start <= piece.start:
                self.tokens.take()
            self.skip()
            self._skip_remains(piece)
            return [Bad(piece, error)]
        return steps

    def _skip_remains(self, failed: Piece) -> None:
        """Skip the body of a routine whose heading is broken, and the fragments of a broken statement."""
        tokens, reached = self.tokens, self.tokens.previous.end
        if not self.open and not self.syntax.batches_end_variables:
            tokens.seek(failed.start)
            if self.creates(("procedure", "function", "trigger", "package")):
                recovery.skip_routine(tokens)
            tokens.seek(max(reached, tokens.previous.end))
        self._with_fragments(tokens.since(failed.start), broken=True)

    def _with_fragments(self, piece: Piece, broken: bool = False) -> Piece:
        """Consume the fragments that follow a broken statement, and return it with them. Leave others unchanged."""
        tokens, first = self.tokens, piece
        while recovery.may_continue(piece, tokens):
            start = (tokens.peek() if tokens.stopped else tokens.next).start
            following = self.source.piece(start, extent(self.source, start, bool(self.open)).end)
            if not following.text or not recovery.continues(piece, following, tokens):
                break
            if not broken and (holds_no_lineage(piece) or self._is_statement(piece)):
                break
            tokens.seek(start + len(following.text))
            piece, broken = tokens.since(first.start), True
            if len(piece.text) > _MAX_DOUBTFUL:  # each further fragment would be compared with all of it
                break
        return piece

    def skip(self) -> list[ScriptStep]:
        """Skip the rest of a statement."""
        if not self.tokens.stopped:
            start = self.tokens.next.start
            self.tokens.seek(extent(self.source, start, bool(self.open), self.syntax.optional_semicolons).end)
        return []

    @contextmanager
    def inside(self, construct: str) -> Iterator[None]:
        if len(self.open) >= MAX_BLOCK_NESTING:
            piece = self.tokens.here()
            message = f"blocks are nested more than {MAX_BLOCK_NESTING} deep, which is the limit."
            raise TooDeepError(message, piece.line, piece.text)
        self.open.append(construct)
        try:
            yield
        finally:
            self.open.pop()

    def statements(
        self, construct: str, stops: Container[str] = (), read: Callable[[], list[ScriptStep]] | None = None
    ) -> list[ScriptStep]:
        """Read the statements of a construct, up to its END or one of the stop words."""
        tokens = self.tokens
        steps: list[ScriptStep] = []
        with self.inside(construct):
            while not tokens.finished and tokens.word not in stops:
                if tokens.word == "end" and not self.is_statement_end():
                    closed = tokens.peek().word
                    if closed in self.open or closed not in _CLOSED_BY_NAME or not self.syntax.named_ends:
                        break
                    steps.append(Bad(tokens.here(), tokens.error(f"END {closed.upper()} closes nothing")))
                    tokens.accept(f"end {closed}")
                elif not tokens.accept(";"):
                    steps += self.recovering(read or self.inner)
        return steps

    def is_statement_end(self) -> bool:
        """Return whether the next END starts a statement, and closes no block."""
        return False

    def close(self, piece: Piece, construct: str = "") -> list[ScriptStep]:
        """Consume `END construct`. If it is missing, return the error as a step, so that what was read still counts."""
        tokens = self.tokens
        stray = not construct and self.syntax.named_ends and tokens.peek().word in _CLOSED_BY_NAME
        if stray or not tokens.accept(f"end {construct}"):
            message = f"syntax error: this has no {f'END {construct}'.strip().upper()} (read as {self.rules.name})."
            return [Bad(piece, SqlSyntaxError(message, piece.line, piece.text))]
        named = tokens.next.kind in ("word", "name") and self.syntax.named_ends
        if named and (tokens.peek().word == ";" or tokens.peek().kind in ("end", "batch")):
            tokens.take()
        return []

    def cut(self, expression: bool = False) -> Piece:
        """Consume and return the text of the next statement."""
        start, ends_at_keywords = self.tokens.next.start, self.syntax.optional_semicolons
        bounds = extent(self.source, start, bool(self.open), expression and ends_at_keywords)
        if bounds.guessed and not (ends_at_keywords or expression):
            bounds = self._confirmed(start, bounds)
        end = max(bounds.end, start if expression or self.tokens.stopped else self.tokens.next.end)
        piece = self.source.piece(start, end)
        self.tokens.seek(end)
        if bounds.unclosed is not None:
            raise self.tokens.error("a quote or comment is not closed", bounds.unclosed)
        if bounds.commands:
            piece = embedded.edited(piece, [(first - start, last - start, " ") for first, last in bounds.commands])
        return piece._replace(doubt=bounds.doubt)

    def _confirmed(self, start: int, guess: Extent) -> Extent:
        """Return the guessed extent only if the text up to the next real semicolon is not one statement."""
        if start < self._unterminated:
            return guess
        whole = extent(self.source, start, bool(self.open), passing=_MAX_GUESSES)
        if whole.guessed:  # this script does without semicolons, so looking ahead from each statement would be a waste
            self._unterminated = whole.end
        if whole.guessed or whole.unclosed is not None:
            return guess
        first = self.source.piece(start, guess.end)
        # Storage clauses are not parsed, so a definition would seem to go on over any statement but a query.
        goes_on = self.tokens.at(guess.end).word in ("select", "with")
        if holds_no_lineage(first) or (not goes_on and self._is_statement(first)):
            return guess
        return whole if self._is_statement(self.source.piece(start, whole.end)) else guess

    def _is_statement(self, piece: Piece) -> bool:
        try:
            plain = embedded.parsable(embedded.with_variables(piece, self.rules, bool(self.open)).piece, self.rules)
            return is_complete(parse(plain, self.rules))
        except InputError:
            return False

    def sql(self) -> Sql:
        """Consume a plain SQL statement, with the variables that it assigns."""
        piece = self.cut()
        piece = self._with_fragments(piece) if piece.doubt is None else piece
        statement = embedded.with_variables(piece, self.rules, bool(self.open))
        doubtful = len(piece.text) < _MAX_DOUBTFUL and not _INSERTS_RESULT.match(piece.text)
        if piece.doubt is not None and doubtful and not self._parses(statement.piece):
            self.tokens.seek(piece.doubt)
            line = self.source.line_at(piece.doubt)
            raise SqlSyntaxError("a quote is not closed in this statement.", line, fragment_of(piece, line))
        return statement

    def _parses(self, piece: Piece) -> bool:
        if holds_no_lineage(piece) and piece.text.endswith(("'", ")")):
            return True
        try:
            parse(embedded.parsable(piece, self.rules), self.rules)
        except InputError:
            return False
        return True

    def plain(self) -> list[ScriptStep]:
        """Consume a plain SQL statement, and any rows of data that follow it."""
        statement = self.sql()
        return [] if skip_rows(statement.piece, self.tokens) else [statement]

    def creates(self, kinds: Container[str]) -> str:
        """Consume `CREATE ... PROCEDURE` or its like and return the kind of object, if it is one of `kinds`."""
        tokens = self.tokens
        if tokens.word not in ("create", "alter", "replace"):
            return ""
        token = tokens.next
        for _ in range(14):
            token = tokens.at(token.end)
            if token.word in kinds:
                tokens.seek(token.end)
                tokens.accept("if not exists")
                return token.word
            if token.word in ("view", "index", ";", "as", "on", "schema", "sequence", "database", "role", "user"):
                break
            if token.word == "table" and tokens.at(token.end).word != "function":
                break
        return ""

    def expression(self, *stops: str) -> Piece:
        piece = self.tokens.until(stops)
        if not piece.text:
            raise self.tokens.error("an expression is expected")
        return piece

    def within(self, piece: Piece) -> Tokens:
        """Return a new cursor over a piece."""
        return Tokens.of(piece, self.rules)

    def branches(self) -> list[ScriptStep]:
        """Read IF or CASE, up to its END."""
        tokens, piece = self.tokens, self.tokens.here()
        construct = tokens.take().word
        subject = tokens.until(("when",)).text if construct == "case" else ""
        further = ("when",) if construct == "case" else ("elsif", "elseif")
        step = If(piece, [])
        while (construct == "if" and not step.branches) or tokens.accept(*further):
            condition = self.expression("then")
            tokens.expect("then")
            if subject:
                condition = condition._replace(text=f"({' '.join(subject.splitlines())}) IN ({condition.text})")
            step.branches.append((condition, self.statements(construct, (*further, "else"))))
        if tokens.accept("else"):
            step.otherwise = self.statements(construct)
        bare = construct == "case" and self.syntax.bare_case_end and not tokens.sees("end case")
        return [step, *self.close(piece, "" if bare else construct)]

    def repeat(self, piece: Piece, label: str) -> list[ScriptStep]:
        self.tokens.take()
        body = self.statements("repeat", ("until",))
        if self.tokens.accept("until"):
            body += guarded(self.tokens.here(), self.expression("end"), [blocks.Jump(piece, "exit")])
        return [blocks.Loop(piece, body, label), *self.close(piece, "repeat")]

    def handlers(self) -> list[Handler]:
        """Read the EXCEPTION section of a block, if one comes next."""
        handlers = []
        if self.tokens.accept("exception"):
            while self.tokens.accept("when"):
                names = tuple(token.word for token in self.within(self.tokens.until(("then",))))
                self.tokens.expect("then")
                everything = {"others", "other", "error", "raise_exception"} & set(names)
                handlers.append(Handler(() if everything else names, self.statements("begin", ("when",))))
        return handlers

    def jump(self) -> list[ScriptStep]:
        """Read EXIT, LEAVE, CONTINUE or ITERATE."""
        tokens, piece = self.tokens, self.tokens.here()
        kind = "continue" if tokens.take().word in ("continue", "iterate") else "exit"
        label = tokens.take().word if tokens.next.kind == "word" and tokens.word not in ("when", "end") else ""
        step = blocks.Jump(piece, kind, label)
        return [If(piece, [(self.expression(), [step])])] if tokens.accept("when") else [step]

    def fetch(self) -> list[ScriptStep]:
        piece = self.tokens.here()
        words = self.within(self.cut())
        words.until(("into", "bulk"))
        head = self.within(words.since(0))
        cursor = [token for token in head if token.word in ("from", "in", "global", "fetch", "next")][-1]
        head.seek(cursor.end)
        bulk = bool(words.accept("bulk collect"))
        return [blocks.Fetch(piece, head.path(), embedded.targets(words) if words.accept("into") else (), bulk)]

    def arguments(self, items: list[Piece]) -> list[Argument]:
        arguments = []
        for item in items:
            tokens, name = self.within(item), ""
            if tokens.peek().word in ("=>", ":="):
                name = tokens.identifier().name.lower()
                tokens.take()
            arguments.append(Argument(tokens.rest(), name))
        return arguments

    def call(self, piece: Piece) -> list[ScriptStep]:
        path = self.tokens.path()
        arguments = self.arguments(self.tokens.listed())
        status = embedded.target(self.tokens) if self.tokens.accept("into") else None
        return [blocks.Invoke(self.tokens.since(piece.start), path, arguments, status)]

    def dynamic(self, piece: Piece, *stops: str) -> Dynamic:
        """Read what follows EXECUTE IMMEDIATE."""
        tokens = self.tokens
        clauses = ("into", "using", "bulk", "returning", "return", *stops)
        step = Dynamic(piece, self.expression(*clauses))
        while word := tokens.accept("into", "using", "bulk collect", "returning", "return"):
            step.bulk |= word == "bulk collect"
            if word == "into":
                tokens.accept("strict")
                step.into = embedded.targets(tokens)
            elif word == "using":
                items = tokens.listed() if self.syntax.bracketed_using else tokens.items(clauses)
                step.using = [self._bound(item) for item in items]
        return step

    def _bound(self, item: Piece) -> Argument:
        tokens = self.within(item)
        out = "out" in tokens.accept("in out", "out", "in")
        value = tokens.until(("as",))
        return Argument(value, tokens.take().word if tokens.accept("as") else "", out)

    def parameter(self, item: Piece) -> Parameter:
        """Read `[mode] name [mode] type [DEFAULT value]`, which also fits a variable and a field."""
        tokens = self.within(item)
        modes = ("in out", "inout", "in", "out")
        mode = tokens.accept(*modes, "variadic")
        name = tokens.identifier()
        mode = (tokens.accept(*modes) or mode).replace(" ", "")
        tokens.accept("nocopy", "as", "constant")
        kind = tokens.until(("default", ":=", "=", "not"))
        tokens.accept("not null")
        default = tokens.rest() if tokens.accept("default", ":=", "=") else None
        return Parameter(name, kind, default, mode if "out" in mode else "in")

    def parameters(self) -> list[Parameter]:
        items: list[Piece] = []
        for item in self.tokens.listed():
            if items and len(_GENERIC_TYPE.findall(items[-1].text)) > items[-1].text.count(">"):  # STRUCT<a INT, b INT>
                item = self.source.piece(items.pop().start, item.start + len(item.text))
            items.append(item)
        return [self.parameter(item) for item in items]

    def trigger(self, piece: Piece, *body: str) -> tuple[blocks.Trigger, Piece | None]:
        """Read from after a trigger's name to a word that starts its body. Return the trigger and its WHEN."""
        tokens = self.tokens
        columns = []
        while not tokens.stopped and tokens.word != "on":
            if tokens.accept("update of", ","):
                tokens.accept("(")
                columns += [] if tokens.word in ("insert", "update", "delete") else [tokens.identifier()]
            else:
                tokens.take()
        tokens.expect("on")
        trigger, when = blocks.Trigger(piece, tokens.path(), columns=columns), None
        while not tokens.stopped and tokens.word not in body:
            word = tokens.take().word
            if word in ("new", "old", "new_table", "old_table"):
                tokens.accept("table", "row")
                tokens.accept("as")
                trigger.rows[tokens.take().word] = word[:3]
            elif word == "when":
                when = (
                    tokens.listed()[0]
                    if tokens.word == "(" and not self.syntax.bare_trigger_condition
                    else tokens.until(body)
                )
        return trigger, when


def guarded(piece: Piece, condition: Piece | None, body: list[ScriptStep]) -> list[ScriptStep]:
    """Return the body under its condition, if it has one."""
    return [If(piece, [(condition, body)])] if condition else body


def without_body(routine: blocks.Routine, language: str, rules: Rules) -> list[ScriptStep]:
    """Return the steps for a routine in another language.

    In warehouses, such a scalar function can read only its arguments, so it is not reported.
    """
    if rules.syntax.sealed_functions and routine.kind == "function" and not (routine.returns and routine.returns.rows):
        return [routine]
    return [foreign(routine.piece, language)]


def foreign(piece: Piece, language: str) -> Bad:
    """Return the step that reports a routine in another language."""
    message = f"this routine is written in {language[:40]}, so what it reads and writes is not traced."
    return Bad(piece, InputError(message, piece.line, piece.text))
