"""Traces SQL statements inside procedural code. Their results go to variables, cursors, tables or the caller."""

import re
from contextlib import suppress

from sqlglot import exp

from provgraph.model.errors import InputError
from provgraph.readers.flow.nodes import Field, Node, Relation, empty_gap
from provgraph.readers.sql.lexer import Piece
from provgraph.readers.sql.parse.statement import holds_no_lineage
from provgraph.readers.sql.query import expressions, select
from provgraph.readers.sql.query.implicit_keys import note_keys
from provgraph.readers.sql.query.scopes import CHANGES, Scope
from provgraph.readers.sql.routines import (
    assignments,
    builtin_routines,
    caller_temp_tables,
    calls,
    constants,
    dynamic,
    migration_renames,
    procedure_calls,
    types,
    values,
)
from provgraph.readers.sql.routines.blocks import Assign, Dynamic, Invoke, Sql
from provgraph.readers.sql.routines.interpreter import Interpreter
from provgraph.readers.sql.routines.migration_marks import note_drop, note_failed_create
from provgraph.readers.sql.routines.state import FOUND, UNKNOWN_KIND, Variable, merged, table_value
from provgraph.readers.sql.routines.syntax.tokens import Tokens
from provgraph.readers.sql.routines.values import Value
from provgraph.readers.sql.statements import dispatch as plain
from provgraph.readers.sql.statements import dml, table_writes
from provgraph.readers.sql.statements.lookahead import into_clause
from provgraph.readers.sql.table_state import Table

_ROWS = "result_rows__"
_SET_ROW = re.compile(r"\bset\s+row\s*=\s*([\w$#.]+(?:\s*\([^()]*\))?)", re.IGNORECASE)
_CREATES_TEMPORARY = re.compile(
    r"create\s+(?:(?:or|replace|local|private|multiset|set)\s+)*(?:temp|temporary|volatile)\s+(?:(?:multi)?set\s+)?(?:table|view)"
    r"\s+(?:if\s+not\s+exists\s+)?",
    re.IGNORECASE,
)
_FILTERS = re.compile(r"\b(?:where|join)\b", re.IGNORECASE)
_AGGREGATES = re.compile(r"\b(?:count|sum|min|max|avg)\s*\(", re.IGNORECASE)  # which always give a row
_CLAUSES = ("from", "where", "union", "except", "intersect", "group", "having", "order", "limit", "option", "for")
_QUERIES = (exp.Query, exp.Values)


def sql(run: Interpreter, step: Sql) -> None:
    """Trace one SQL statement of a script or a routine."""
    if step.into:
        run.script.constant_forms.clear()
        if sets := _as_assignments(run, step):
            run.steps(sets)
        else:
            _take(run, step, rows_of(run, step))
        return
    script = run.script
    piece, form = constants.thinned(step.piece, run.rules)
    if form is not None and form in script.constant_forms:
        script.ledger.note(piece, "INSERT")
        return
    note_keys(piece, run.tables)
    if run.tables.migrates and migration_renames.follow(run, piece):
        return
    if holds_no_lineage(piece):
        if run.tables.migrates:
            note_drop(run, piece)
        return
    if form is None:
        script.constant_forms.clear()  # the same words may now mean another table
    problems = len(script.ledger.problems)

    def trace() -> bool | None:
        return run.trace(step.piece, _whole_row(run, piece), "", lambda scope: _run(run, step, scope))

    traced = script.reuse(run, step, trace) if script.reuse else trace()
    if len(script.ledger.problems) > problems:
        _keep_temporary(run, piece)
        if run.tables.migrates and not traced:
            note_failed_create(run, piece)
    elif form is not None:
        script.constant_forms.add(form)


def _keep_temporary(run: Interpreter, piece: Piece) -> None:
    """Create a temporary table whose CREATE failed, so that later statements do not treat it as permanent."""
    if not (head := _CREATES_TEMPORARY.match(piece.text)):
        return
    with suppress(InputError):
        name = types.name_at(run, piece, head.end())
        if run.tables.find_temporary(name) is None:
            table = run.tables.place(name, temporary=True, dropped_later=False)
            table.contents = Relation([empty_gap(table.label)])
            table.warning = (
                f"the statement that creates {table.label} is not traced, so lineage does not pass through it."
            )
            run.tables.temporary[table.name] = table


def _as_assignments(run: Interpreter, step: Sql) -> list[Assign]:
    """Return a SELECT that reads no table as assignments, so that its strings can become dynamic SQL."""
    tokens = Tokens.of(step.piece, run.rules)
    if step.bulk or not tokens.accept("select") or tokens.word in ("top", "distinct", "all"):
        return []
    items = tokens.items(_CLAUSES)
    tokens.accept("from dual")
    if not tokens.stopped or len(items) != len(step.into):
        return []
    if not run.rules.select_assigns:
        variable, _ = run.variable(step.into[0].path)
        is_text = len(items) == 1 and "'" in items[0].text and items[0].text.endswith(("'", ")"))
        if not is_text or (variable is not None and variable.kind.fields is not None):
            return []
    return [Assign(step.piece, target, item) for target, item in zip(step.into, items, strict=True)]


def _whole_row(run: Interpreter, piece: Piece) -> Piece:
    """Return the statement with PL/SQL's `SET ROW = record` written out column by column."""
    match = _SET_ROW.search(piece.text) if run.rules.set_row else None
    if match is None:
        return piece
    tokens = Tokens.of(piece, run.rules)
    tokens.take()
    columns = run.tables.shape(types.table_of(run, tokens.path())).columns
    value = run.value(piece, piece._replace(text=match[1]), "UPDATE")
    if not columns or value is None:
        raise InputError("SET ROW needs the columns of its table. Load the DDL.", piece.line)
    run.machine.declare(Variable("row__", UNKNOWN_KIND), Value(values.with_columns(value.node, columns)))
    pairs = ", ".join(f'"{column.name}" = row__."{column.name}"' for column in columns)
    return piece._replace(text=f"{piece.text[: match.start()]}SET {pairs}{piece.text[match.end() :]}")


def _run(run: Interpreter, step: Sql, scope: Scope) -> bool:
    context, tree = scope.context, scope.context.statement.tree
    is_query = isinstance(tree, _QUERIES) and into_clause(tree) is None
    if isinstance(tree, exp.TruncateTable):
        context.guards = []  # each branch has its own state of the temporary tables
    counts_rows = run.procedural or run.rules.row_count_outside_blocks
    before = {table: table.contents for table in run.tables.temporary.values()} if counts_rows else {}
    if is_query and (step.discards or run.captured is not None):
        relation = run.rows = run.statement_rows(scope)
        if run.captured is not None and not step.discards:
            run.captured.append(relation)
        context.operation = "SELECT"
    elif is_query and not tree.find(exp.Table):  # it may still show variables
        relation, table = select.query(tree, scope), run.tables.result(context.routine)
        nodes = [item.node for item in relation.items]
        if calls.has_source(nodes) or (run.output and any(node.data for node in nodes)):
            table_writes.create(table, relation, context, tree)
        context.operation = "SELECT"
    elif isinstance(tree, CHANGES) and run.captured is not None and tree.args.get("returning"):
        run.captured.append(run.statement_rows(scope))
    elif isinstance(tree, exp.Update) and any(isinstance(pair.this, exp.Parameter) for pair in tree.expressions):
        _update_variables(run, tree, scope)
    else:
        context.operation = plain.run(context)
        if is_query and context.writes and not (result := context.writes[-1]).unplaced:
            run.rows = Relation(result.fields, result.rows)
        if counts_rows and isinstance(tree, (*CHANGES, *_QUERIES)):
            _note_found(run, scope, before)
    if run.rules.inline_assignments and ":=" in step.piece.text:
        _report_assignments(run, step, tree)
    return True


def _update_variables(run: Interpreter, tree: exp.Update, scope: Scope) -> None:
    """Trace T-SQL's `UPDATE t SET @x = value` and `SET @x = column = value`."""
    scope.context.operation = "UPDATE"
    if returned := dml.change(tree, scope):
        table_writes.create(run.tables.result(run.routine), returned, scope.context, tree)
    for pair in tree.expressions:
        if isinstance(pair.this, exp.Parameter):
            value = pair.expression.expression if isinstance(pair.expression, exp.EQ) else pair.expression
            rows = [*scope.conditions, *expressions.conditions(tree.args.get("where"), "where", scope)]
            node = Node([run.names.evaluate(value, scope).node], rows)
            run.machine.write(run.machine.variable(f"@{pair.this.name.lower()}"), Value(node))


def _report_assignments(run: Interpreter, step: Sql, tree: exp.Expr) -> None:
    for pair in tree.find_all(exp.PropertyEQ):
        if isinstance(pair.this, exp.Parameter) and pair.expression.find(exp.Column):
            message = f"what this statement assigns to @{pair.this.name} is not followed."
            run.script.ledger.partial(step.piece, message)


def _note_found(run: Interpreter, scope: Scope, before: dict[Table, Relation | None]) -> None:
    """Set FOUND from the conditions on what the statement wrote, which decide whether it met a row."""
    pending = [node for write in scope.context.writes for _, node in write.fields]
    deciders = [write.rows for write in scope.context.writes]
    seen: set[Node] = set()
    for table, held in before.items():
        if held is not None and table.contents is not None and table.contents is not held:
            seen.update(item.node for item in held.items)
            pending += (item.node for item in table.contents.items)
            deciders += (node for node in table.contents.rows.control if node is not held.rows)
    while pending and isinstance(scope.context.statement.tree, exp.Update | exp.Merge):
        node = pending.pop()
        if node.origin is None and node not in seen:
            seen.add(node)
            deciders += node.control
            pending += node.data
    run.machine.write(run.machine.variable(FOUND), Value(Node(control=deciders)))


def rows_of(run: Interpreter, query: Sql | Dynamic) -> Value:
    """Return the rows of a query or of dynamic SQL. If it cannot be traced, that is reported, and they hold nothing."""
    if isinstance(query, Sql):
        return run.query_rows(query)
    results = dynamic.execute(run, query, captures=True)
    if not results:
        return Value(values.blank(None), Node())
    first, *others = map(table_value, results)
    if others and not results[0].gaps:
        columns = [item.column for item in results[0].items if isinstance(item, Field)]
        others = [Value(values.with_columns(other.node, columns), other.rows) for other in others]
    return values.joined([first, *others])


def execute(run: Interpreter, step: Dynamic) -> None:
    """Trace dynamic SQL, and send its results to variables or to a table if it asks for that."""
    if step.inserts is not None:
        _insert(run, step.piece, step.inserts, dynamic.execute(run, step, captures=True))
    elif step.into:
        _take(run, step, rows_of(run, step))
    else:
        discards = run.rules.dynamic_sql_discards_rows
        dynamic.execute(run, step, captures=discards and run.procedural)


def call(run: Interpreter, step: Invoke) -> None:
    """Trace a call of a procedure, and send its results to a table if it asks for that."""
    if same := builtin_routines.equivalent(step, run.rules):
        run.steps([same])
        return
    with caller_temp_tables.lending(run, step) as complete:
        results = procedure_calls.invoke(run, complete)
    if step.inserts is not None:
        _insert(run, step.piece, step.inserts, results)
    elif run.captured is not None:
        run.captured += results


def _insert(run: Interpreter, piece: Piece, start: Piece, results: list[Relation]) -> None:
    """Trace INSERT ... EXEC, which takes the rows of every result."""
    for relation in results:
        run.relations[_ROWS] = relation
        statement = start._replace(text=f"{start.text} SELECT * FROM {_ROWS}")
        run.trace(piece, statement, "INSERT", lambda scope: plain.run(scope.context))
        del run.relations[_ROWS]


def _take(run: Interpreter, step: Sql | Dynamic, result: Value) -> None:
    """Trace SELECT INTO. The conditions that pick the row control the values, as in a scalar subquery."""
    rows = [result.rows] if result.rows else []
    may_miss = not step.bulk and not re.match(r"(?i)insert|update|delete|merge", step.piece.text)
    for frame in run.machine.frames:
        frame.misses += rows if frame.catches and may_miss else ()
    fallbacks = _fallbacks(run, step)
    assignments.spread(run, step.piece, step.into, result if step.bulk else values.decided(Value(result.node), rows))
    for variable, before in fallbacks.items():
        run.machine.write(variable, values.joined([run.machine.read(variable), before]))
    when_no_row(run, rows)


def _fallbacks(run: Interpreter, step: Sql | Dynamic) -> dict[Variable, Value]:
    """Return the values that the variables keep if no row is found, in dialects where that assigns nothing.

    Only a value that has not been used counts, because only then was it meant as a default.
    """
    text = step.piece.text
    if not run.rules.no_row_keeps_variables or not _FILTERS.search(text) or _AGGREGATES.search(text):
        return {}
    variables = (run.variable(target.path)[0] for target in step.into)
    held = {variable: run.machine.read(variable) for variable in variables if variable}
    return {
        variable: value for variable, value in held.items() if value not in run.used and calls.has_source([value.node])
    }


def when_no_row(run: Interpreter, rows: list[Node]) -> None:
    """Run MySQL's CONTINUE HANDLER FOR NOT FOUND, under the conditions that decide whether there is a row."""
    if handler := run.on_no_row:
        machine, run.on_no_row = run.machine, None
        before, depth = machine.snapshot(), len(machine.conditions)
        machine.conditions += rows
        run.steps(handler)
        del machine.conditions[depth:]
        machine.restore(merged([machine.snapshot(), before], rows))
        run.on_no_row = handler
