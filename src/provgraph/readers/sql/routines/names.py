"""Resolves the names in a statement that are not columns or tables: variables, records, cursors and functions."""

import re

from sqlglot import exp

from provgraph.model.names import Column
from provgraph.model.routines import PACKAGE
from provgraph.readers.flow.nodes import KEY, Field, Node, Relation, blurred, member
from provgraph.readers.sql.query import expressions, methods, select
from provgraph.readers.sql.query.scopes import Scope
from provgraph.readers.sql.routines import builtin_routines, calls, strings, types, values
from provgraph.readers.sql.routines.activation import Activation
from provgraph.readers.sql.routines.blocks import Path
from provgraph.readers.sql.routines.state import FETCHED, FOUND, Variable, table_value
from provgraph.readers.sql.routines.values import Value

_STATUS = {"found": FOUND, "sqlrowcount": FOUND, "sqlfound": FOUND, "sqlnotfound": FOUND, "activity_count": FOUND}
_STATUS |= {"@@rowcount": FOUND, "@@row_count": FOUND, "@@fetch_status": FETCHED, "sql": FOUND}
_BUILT_IN = re.compile(r"sqlerrm|sqlcode|sqlstate|tg_\w+|inserting|updating|deleting|self|(?:dbms|utl)_\w+")
_GENERATED_KEYS = ("scope_identity", "ident_current", "last_insert_id", "lastval")
_KEY_NOTE = "{} is treated as a constant, so the key that it copies has no edge."
_LAST_RESULT = re.compile(r"result_scan\((?:last_query_id\((?:-1)?\)|-1)?\)", re.IGNORECASE)
_READS_ROWS = (exp.Table, exp.Lateral, exp.TableFromRows)
_ABOUT_ROWS = {"count", "first", "last", "next", "prior", "exists", "limit", "found", "notfound", "rowcount", "isopen"}


class Names:
    """Resolves such names for one routine. It is the `Outside` of the routine's statements."""

    def __init__(self, run: Activation) -> None:
        self.run = run

    def value(self, syntax: exp.Expr, scope: Scope) -> Node | None:
        """Return the value of a variable, a field or a call, or None if the syntax is none of those."""
        result = self._lookup(syntax, scope)
        if result is None:
            return None
        plain = isinstance(syntax, exp.Column) and not syntax.table
        return self._unless_column(result, syntax, scope) if plain and self.run.prefers != "variable" else result.node

    def _unless_column(self, held: Value, syntax: exp.Expr, scope: Scope) -> Node | None:
        """Return a variable's value, unless a table without DDL may have a column that hides it."""
        run, key = self.run, self.run.rules.column(syntax.this).key
        variable = run.machine.names.get(syntax.name.lower())
        ranges = (source for outer in scope.outwards() for source in outer.ranges if source.table)
        gaps = [gap for source in ranges for gap in source.relation.gaps if gap.may_hold(key)]
        if variable is None or not gaps:
            return held.node
        in_function = run.output is not None and run.output.signature.kind == "function"
        needs_colon = run.rules.variables_need_colon and not in_function
        unset = held.texts == () and held.node.origin is None and not (variable.shared or run.early)
        if (
            needs_colon
            or (unset and run.prefers == "column")
            or any(outer.shows_column(key) for outer in scope.outwards())
        ):
            return None
        if not unset or run.rules.rejects_variable_conflicts:
            return held.node
        tables = " or ".join(gap.label for gap in gaps)
        scope.context.report(syntax, f'"{syntax.name}" could be the variable, or a column of {tables}. Load the DDL.')
        return blurred(gap.node for gap in gaps)

    def relation(self, syntax: exp.Expr, scope: Scope) -> Relation | None:
        """Return the rows of a FROM item that is a trigger's table, a collection or a user's table function."""
        if isinstance(syntax, exp.Schema):  # the name of a composite type
            kind = types.named(self.run, tuple(syntax.this.parts))
            return Relation([Field(column, Node()) for column in kind.fields or ()]) if kind else None
        inner = syntax.this if isinstance(syntax, exp.Table | exp.Lateral | exp.TableFromRows) else None
        if isinstance(syntax, exp.Table) and isinstance(inner, exp.Identifier):
            held = self.run.relations.get(inner.name.lower())
            return None if syntax.db or inner.name.lower() in scope.ctes else held
        if isinstance(inner, exp.Anonymous) and isinstance(document := syntax.args.get("db"), exp.Parameter):
            inner.append("expressions", document.pop())  # `@x.nodes(...)` reads the variable
            return None
        if isinstance(inner, exp.Anonymous) and inner.name.lower() == "table" and len(inner.expressions) == 1:
            inner = inner.expressions[0]
        while isinstance(inner, exp.Cast | exp.Paren):
            inner = inner.this
        if not isinstance(inner, exp.Anonymous | exp.Dot | exp.Column):
            return None
        if self.run.previous_rows is not None and _LAST_RESULT.fullmatch(scope.context.text(inner)):
            return self.run.previous_rows
        result = self._lookup(inner, scope, as_rows=True)
        if result is None:
            return None
        if isinstance(syntax, exp.Table) and not syntax.alias:  # its columns may be qualified by the function's name
            syntax.set("alias", exp.TableAlias(this=exp.Identifier(this=inner.name, quoted=False)))
        if (
            result.node.members is None and self.run.rules.alias_names_scalar_rows
        ):  # the column is named as the table is
            name = self.run.rules.word(syntax.alias or inner.name)
            result = Value(values.record([Field(name, result.node)]), result.rows)
        return values.relation_of(result)

    def evaluate(self, syntax: exp.Expr, scope: Scope, name: str = "") -> Value:
        """Return an expression's value, with its rows if it is a collection, and its text if it is a string."""
        while isinstance(syntax, exp.Paren):
            syntax = syntax.this
        if isinstance(syntax, exp.Anonymous) and syntax.name.lower() == "cursor" and syntax.expressions:
            return table_value(select.query(syntax.expressions[0], scope.inner("cursor")))
        call = syntax.parent  # BigQuery's `f(TABLE t)` is respelled as a subquery
        if isinstance(syntax, exp.Subquery) and syntax.is_star and call and isinstance(call.parent, exp.Table):
            return table_value(select.query(syntax, scope.inner("table")))
        if not (isinstance(syntax, exp.Column) and scope.ranges) and (result := self._lookup(syntax, scope)):
            return result
        origin = scope.context.origin("expression", syntax)._replace(name=name)
        texts = strings.texts_of(syntax, scope, self.held)
        return Value(values.flattened(expressions.evaluate(syntax, scope, origin)), texts=texts)

    def _argument(self, syntax: exp.Expr, scope: Scope) -> calls.Given:
        """Return an argument's name, if it has one, and its value."""
        if isinstance(syntax, exp.Kwarg | exp.PropertyEQ):
            return syntax.this.name.lower(), self.evaluate(syntax.expression, scope)
        return "", self.evaluate(syntax, scope)

    def held(self, syntax: exp.Expr, scope: Scope) -> Value | None:
        """Return the value of a plain variable."""
        return self._lookup(syntax, scope) if isinstance(syntax, exp.Column | exp.Parameter | exp.Placeholder) else None

    def _lookup(self, syntax: exp.Expr, scope: Scope, as_rows: bool = False) -> Value | None:
        if isinstance(syntax, exp.Anonymous) or (
            isinstance(syntax, exp.Dot) and isinstance(syntax.expression, exp.Anonymous)
        ):
            return self._applied(syntax, scope, as_rows)
        if isinstance(syntax, exp.Parameter | exp.Placeholder):
            return self._marked(syntax)
        if not isinstance(syntax, exp.Column) or syntax.is_star or not self.run.procedural:
            return None
        path = tuple(part for part in syntax.parts if isinstance(part, exp.Identifier))
        variable, rest = self.run.variable(path)
        if variable is not None:
            value = self.run.value_of(variable)
            return self._lacking(variable, value, rest, syntax, scope) or self._part(value, rest)
        word = path[0].name.lower() if path else ""
        if word in _STATUS and self.run.rules.status_variables:
            return self.run.machine.read(self.run.machine.variable(_STATUS[word]))
        if _BUILT_IN.fullmatch(word):
            return Value(Node())
        return self._elsewhere(path, syntax, scope) if self.run.rules.calls_without_brackets and path else None

    def _elsewhere(self, path: Path, syntax: exp.Expr, scope: Scope) -> Value | None:
        """Return the value of a function called without brackets, or of a variable in another file's package."""
        library = self.run.script.library
        if len(path) == 1 and any(source.relation.gaps for outer in scope.outwards() for source in outer.ranges):
            return None
        if result := calls.function(self.run, path, [], syntax, scope, self._argument):
            return result
        package = library.find(library.folded(path[:-1]), PACKAGE) if len(path) > 1 else None
        for variable in package.columns if package else ():
            if variable.key == path[-1].name.lower():
                if variable.type != "constant":
                    scope.context.report(
                        syntax, f"{variable.name} is a variable of another file's package. It is not followed."
                    )
                return Value(Node())
        return None

    def _marked(self, syntax: exp.Expr) -> Value | None:
        """Return the value of a name with a sigil: `@x`, `@@x`, `$x` or `:x`."""
        machine, rules = self.run.machine, self.run.rules
        inner = syntax.this
        name = (inner.name if isinstance(inner, exp.Expr) else str(inner or "")).lower()
        if isinstance(inner, exp.Parameter):
            if name == "identity":
                self.run.script.notes[_KEY_NOTE.format("@@IDENTITY")] = None
            return machine.read(machine.variable(_STATUS[f"@@{name}"])) if f"@@{name}" in _STATUS else Value(Node())
        mark = "" if isinstance(syntax, exp.Placeholder) else rules.parameter_prefix
        if (key := mark + name) in machine.names:
            return self.run.value_of(machine.names[key])
        table = rules.table_variables and next(
            (t for t in self.run.tables.temporary.values() if t.label.lower() == key), None
        )
        return table_value(table.contents) if table and table.contents else None

    def _lacking(self, variable: Variable, value: Value, path: Path, syntax: exp.Expr, scope: Scope) -> Value | None:
        """Report a field that a record does not have, and return its value. The whole record would give wrong edges."""
        members, kind = value.node.members, variable.kind
        if not path or members is None or members.gaps or value.node.source is not None:
            return None
        column = self.run.rules.column(path[0])
        is_json = any(isinstance(item, Field) and item.column.type == KEY for item in members.items)
        is_attribute = column.name.lower() == "rowid" or (value.rows and column.name.lower() in _ABOUT_ROWS)
        if members.named(column.key) or is_json or is_attribute or (kind.is_open and kind.fields):
            return None
        if kind.is_open:  # it was filled by position
            scope.context.report(syntax, f'"{column.name}" could be any field of {variable.name}. Load the DDL.')
            return Value(blurred([value.node]))
        if column.key not in variable.may_lack:
            scope.context.report(syntax, f'"{column.name}" is not a field of the record {variable.name}.')
        return Value(Node())

    def _part(self, value: Value, path: Path) -> Value:
        for part in path:
            column = self.run.rules.column(part)
            members = value.node.members
            if part.name.lower() in _ABOUT_ROWS and not (members and members.named(column.key)) and value.rows:
                return Value(Node(control=[value.rows]))
            value = Value(member(value.node, column))
        return value

    def _applied(self, syntax: exp.Expr, scope: Scope, as_rows: bool) -> Value | None:
        """Return the value of `name(...)`: an element of a collection, a constructor, or a call."""
        call = syntax.expression if isinstance(syntax, exp.Dot) else syntax
        if (path := _callee(syntax, call)) is None:
            return None
        run, word = self.run, path[-1].name.lower()
        if word == "cursor_position__":
            return Value(Node(control=[rows] if (rows := self.evaluate(call.expressions[0], scope).rows) else []))
        if (word in ("row_count", "found_rows", "rowcount_big") and len(path) == 1) or word == "bulk_rowcount":
            return run.machine.read(run.machine.variable(FOUND))
        if word == "getvariable" and call.expressions and run.rules.getvariable_function:
            return run.machine.read(run.machine.variable(f"@{call.expressions[0].name.lower()}"))
        if word in _GENERATED_KEYS:
            run.script.notes[_KEY_NOTE.format(f"{word.upper()}()")] = None
        variable, rest = self.run.variable(path) if run.rules.collections else (None, ())
        if variable is not None:
            value = self._part(run.value_of(variable), rest)
            if rest and word in _ABOUT_ROWS:
                return value
            fields = {field.key for field in variable.kind.fields or () if not variable.kind.many}
            if fields and rest and run.rules.column(rest[0]).key not in fields:
                message = f"the method {rest[0].name} is not followed into the body of its type."
                run.script.ledger.partial(run.current, message)
            # A loop's counter picks every element in turn, and the loop's own guard stands for the rows.
            indexes = [index for index in call.expressions if not self._counts(index)]
            control = [expressions.evaluate(index, scope) for index in indexes]
            control += [value.rows] if indexes and value.rows else []
            return values.decided(Value(value.node), control)
        if result := calls.function(run, path, call.expressions, syntax, scope, self._argument, as_rows):
            return result
        if run.rules.object_types and (result := self._constructed(path, call, scope)):
            return result
        self._note_unloaded(path, syntax, scope)
        return None

    def _note_unloaded(self, path: Path, syntax: exp.Expr, scope: Scope) -> None:
        """Note a call of a function that no loaded file defines. A table function is reported where it is read."""
        names = [part.name for part in path]
        if isinstance(syntax.parent, _READS_ROWS):
            return
        if builtin_routines.runs_text(label := ".".join(names)):
            self.run.script.ledger.partial(self.run.current, f"what {label} reads, writes or runs is not traced.")
            return
        if builtin_routines.is_function(names, self.run.rules):
            return
        if not (isinstance(syntax, exp.Dot) and methods.receiver(syntax, scope)):
            self.run.script.unloaded.setdefault(label.lower(), label)

    def _counts(self, index: exp.Expr) -> bool:
        """Return whether an index uses only loop counters."""
        used = [self.run.machine.names.get(column.name.lower()) for column in index.find_all(exp.Column)]
        return bool(used) and all(variable is not None and variable.counter for variable in used)

    def _constructed(self, path: Path, call: exp.Expr, scope: Scope) -> Value | None:
        kind = types.named(self.run, path)
        if kind is None:
            return None
        given = [self._argument(part, scope) for part in call.expressions]
        if kind.many:
            empty = Variable("", kind).empty()
            return Value(values.either([empty.node, *(value.node for _, value in given)]), empty.rows)
        columns: list[Column] = list(kind.fields or ())
        nodes = {name or column.name.lower(): value.node for (name, value), column in zip(given, columns, strict=False)}
        return Value(values.record([Field(column, nodes.get(column.name.lower(), Node())) for column in columns]))


def _callee(syntax: exp.Expr, call: exp.Expr) -> Path | None:
    """Return the full name of a called function, or None if the syntax is only a part of a call."""
    parent = syntax.parent
    if isinstance(parent, exp.Dot) and parent.expression is syntax:
        return None  # it was asked for under its full name
    path = [call.this if isinstance(call.this, exp.Identifier) else exp.Identifier(this=call.name, quoted=False)]
    if syntax is not call:
        parts = list(syntax.this.dfs())
        if not all(isinstance(part, exp.Identifier | exp.Dot | exp.Column) for part in parts):
            return None
        names = [part for part in parts if isinstance(part, exp.Identifier)]
        path[:0] = sorted(names, key=lambda part: part.meta.get("start", 0))
    elif isinstance(parent, exp.Table):
        path[:0] = [part for key in ("catalog", "db") if isinstance(part := parent.args.get(key), exp.Identifier)]
    if path[-1].args.get("quoted") and "." in path[-1].name:  # BigQuery quotes the whole name at once
        return tuple(exp.Identifier(this=name, quoted=True) for name in path[-1].name.split("."))
    return tuple(path)
