"""The tables that one script can see: its own, its temporary ones, and those that other files define."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from sqlglot import exp
from sqlglot.errors import SqlglotError

from provgraph.model.errors import InputError, UsageError
from provgraph.model.names import Column, Dataset, Name, result_name, routine_name
from provgraph.model.revisions import Definition, Settings
from provgraph.model.shapes import UNKNOWN, Catalog, Shape, altered
from provgraph.readers.sql.dialects import Rules
from provgraph.readers.sql.flow import OPAQUE, PRESENT, Field, Gap, Item, Node, Relation, leaf


@dataclass(slots=True, eq=False)
class Table:
    """A lasting dataset, or a temporary table, which lineage passes through."""

    name: Name
    parts: tuple[str, ...]
    shape: Shape | None = None  # None until it is looked up
    type: str = "dataset"
    contents: Relation | None = None  # what a temporary table holds by now
    written: dict[str, None] = field(default_factory=dict)
    columns: dict[str, Column] = field(default_factory=dict)  # those that the script names or defines
    leaves: dict[str, Node] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return ".".join(self.parts)

    def column(self, column: Column) -> Node:
        node = self.leaves.get(column.key)
        if node is None:
            node = self.leaves[column.key] = leaf(self.name.child(column.key))
            self.columns.setdefault(column.key, column)
        return node


def schema_parts(schema: str | None, rules: Rules) -> list[Column]:
    if not schema:
        return []
    try:
        return [rules.part(part) for part in exp.to_table(schema, dialect=rules.parser).parts]
    except SqlglotError:
        raise UsageError(f"{schema!r} is not a schema name. Quote it as you would in {rules.name} SQL.") from None


class Tables:
    def __init__(self, job: str, rules: Rules, settings: Settings, catalog: Catalog) -> None:
        self.job = job
        self.rules = rules
        self.namespace = settings.namespace
        self.catalog = catalog
        self.search_path: list[list[Column]] = [schema_parts(settings.default_schema, rules)]
        self.lasting: dict[Name, Table] = {}
        self.temporary: dict[Name, Table] = {}
        self.definitions: list[Definition] = []
        self._created: dict[Name, int] = {}
        self._relations: dict[Table, Relation] = {}
        self._results: dict[tuple[str, ...], int] = {}

    def parts_of(self, syntax: exp.Expr) -> list[Column]:
        if isinstance(syntax, exp.Table) and isinstance(syntax.this, exp.Parameter):  # a table variable
            return [Column("@" + syntax.this.name.lower(), "@" + syntax.this.name)]
        parts = syntax.parts if isinstance(syntax, exp.Table) else []
        if not parts or not all(isinstance(part, exp.Identifier) and part.name for part in parts):
            raise InputError(f"{syntax.sql(self.rules.parser) or 'this'} is not the name of a table.", 0)
        folded = [self.rules.part(part) for part in parts]
        if marks := "##" if parts[-1].args.get("global_") else "#" if parts[-1].args.get("temporary") else "":
            return [Column(marks + folded[-1].key, marks + folded[-1].name)]
        if len(folded) == 2 and syntax.args.get("catalog") and not syntax.args.get("db") and self.rules.built_in_schema:
            folded.insert(1, Column(self.rules.built_in_schema, self.rules.built_in_schema))  # database..table
        return folded

    def find(self, syntax: exp.Expr) -> Table:
        """The table that a name means when it is read or changed."""
        parts = self.parts_of(syntax)
        candidates = [self._qualified(parts, prefix) for prefix in self.search_path]
        for candidate in (parts, *candidates):
            if table := self.temporary.get(self._name(candidate)):
                return table
        if len(candidates) > 1 and len(parts) == 1:
            candidates = [one for one in candidates if self._shape_of(self._name(one)) != UNKNOWN] or candidates
        return self._lasting(candidates[0], syntax)

    def place(self, syntax: exp.Expr, temporary: bool, doomed: bool) -> Table:
        """The table that a name means when it is created. One that the script drops again is not lasting."""
        parts = self.parts_of(syntax)
        temporary = temporary or parts[0].key.startswith(("#", "@"))
        if not temporary:
            parts = self._qualified(parts, self.search_path[0])
        if temporary or doomed:
            return Table(self._name(parts), tuple(part.name for part in parts), UNKNOWN, contents=Relation([]))
        return self._lasting(parts, syntax)

    def result(self, routine: Sequence[Column] = ()) -> Table:
        """The dataset of the next bare SELECT of a routine, or of the script itself."""
        key = self._name(list(routine)).dataset
        count = self._results[key] = self._results.get(key, 0) + 1
        suffix = f"#{count}" if count > 1 else ""
        if routine:
            parts = (*(part.name for part in routine[:-1]), routine[-1].name + suffix)
            return Table(routine_name(self.namespace, key, suffix), parts, UNKNOWN, "routine")
        name = result_name(self.namespace, self.job, suffix)
        return Table(name, (PurePosixPath(self.job).stem + suffix,), UNKNOWN, "result")

    def shape(self, table: Table) -> Shape:
        if table.shape is None:
            table.shape = self.catalog.shape(table.name)
        return table.shape

    def relation(self, table: Table) -> Relation:
        if table.contents is not None:
            return table.contents
        if table not in self._relations:
            shape = self.shape(table)
            items: list[Item] = [Field(column, table.column(column)) for column in shape.columns]
            if not shape.complete:
                items.append(Gap(table.label, leaf(table.name, OPAQUE), table.column))
            relation = Relation(items, Node(control=[leaf(table.name, PRESENT)]), Node([leaf(table.name)]))
            if shape.disputed:
                relation.dispute = f"{table.label} has different columns in {' and '.join(shape.disputed)}"
            self._relations[table] = relation
        return self._relations[table]

    def define(self, table: Table, change: Definition) -> None:
        """Apply CREATE or ALTER to a table, for this script and, if it lasts, for all others."""
        table.shape = altered(UNKNOWN if change.action == "create" else self.shape(table), change)
        if table.contents is not None:
            self.temporary[table.name] = table
            return
        self._relations.pop(table, None)
        self.lasting[table.name] = table
        for column in change.columns:
            table.columns[column.key] = column
        if change.action == "create":
            self._created.setdefault(table.name, len(self.definitions))
        whole = Definition(table.name, "create", table.shape.columns, table.shape.complete)
        if (position := self._created.get(table.name, len(self.definitions))) < len(self.definitions):
            self.definitions[position] = whole
        else:
            self.definitions.append(change)

    def drop(self, syntax: exp.Expr) -> None:
        """Only a temporary table goes. A lasting one is there again on the next run of whatever creates it."""
        parts = self.parts_of(syntax)
        for candidate in (parts, *(self._qualified(parts, prefix) for prefix in self.search_path)):
            if self.temporary.pop(self._name(candidate), None):
                return

    def datasets(self, used: set[Name]) -> tuple[Dataset, ...]:
        """The lasting datasets that are defined or `used`, each with its columns that are."""
        defined = {change.dataset for change in self.definitions}
        used = used | {change.dataset.child(column.key) for change in self.definitions for column in change.columns}
        wanted = defined | {name.whole() for name in used}
        return tuple(
            Dataset(
                name,
                table.parts,
                table.type,
                tuple(table.written),
                tuple(Column(key, column.name) for key, column in table.columns.items() if name.child(key) in used),
            )
            for name, table in self.lasting.items()
            if name in wanted
        )

    def _shape_of(self, name: Name) -> Shape:
        return self.shape(self.lasting[name]) if name in self.lasting else self.catalog.shape(name)

    def _qualified(self, parts: list[Column], prefix: list[Column]) -> list[Column]:
        """A prefix of database and schema also completes a name of two parts."""
        return prefix[: max(len(prefix) + 1 - len(parts), 0)] + parts

    def _name(self, parts: list[Column]) -> Name:
        keys = [part.key for part in parts]
        if len(keys) == 2 and keys[0] == self.rules.built_in_schema:
            del keys[0]
        return Name(self.namespace, tuple(keys))

    def _lasting(self, parts: list[Column], syntax: exp.Expr) -> Table:
        name = self._name(parts)
        table = self.lasting.get(name)
        if table is None:
            table = self.lasting[name] = Table(name, tuple(part.name for part in parts))
        if isinstance(syntax, exp.Table):
            table.written[".".join(map(self._as_written, syntax.parts))] = None
        return table

    def _as_written(self, part: exp.Expr) -> str:
        return part.sql(self.rules.parser, comments=False) if part.args.get("quoted") else part.name
