"""Turns a sheet's rows into manual links, and says which rows give none."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from sqlglot import exp

from provgraph.model.errors import InputError, UsageError
from provgraph.model.lineage import DATA, Problem, Process
from provgraph.model.manual_links import Grounds, Mentioned, Stated, checked, manual_process
from provgraph.model.names import Column, Name, some
from provgraph.model.schemas import Catalog, Shape
from provgraph.readers.files.spreadsheets import Grid
from provgraph.readers.registry import Source
from provgraph.readers.sheets import cells
from provgraph.readers.sheets.cells import Parts
from provgraph.readers.sheets.headings import is_default_name
from provgraph.readers.sheets.rows import Row
from provgraph.readers.sql.dialects import GENERIC, rules_for
from provgraph.readers.sql.parse.fragments import masked
from provgraph.readers.sql.reader import read_text
from provgraph.readers.sql.tables import Table, Tables

_Named = tuple[str, Parts]  # a namespace, and a column's dotted name as far as the row gives it


class Linker:
    def __init__(self, source: Source, catalog: Catalog) -> None:
        self.source, self.catalog = source, catalog
        self.rules = rules_for(source.settings.dialect or GENERIC)
        self.mentioned = Mentioned()
        self.processes: list[Process] = []
        self.problems: dict[Problem, None] = {}
        self._tables: dict[str, Tables] = {}
        self._said: set[tuple[str, str]] = set()
        self._doubted: dict[str, str] = {}  # by row, a word that may be a source column
        self._assumed: set[Name] = set()  # the sources that only a convention gives the row's query

    def add(self, grid: Grid, row: Row) -> None:
        self._grid, self._row, self._assumed = grid, row, set()
        try:
            links = [checked(link) for link in self._links()]
        except (InputError, UsageError) as error:
            self._report(str(error), "syntax-error")
            return
        if links:
            job = self.source.job
            grounds = Grounds(
                row.one("reason") or "Stated in a mapping sheet",
                row.one("owner"),
                "; ".join(filter(None, (row.one("evidence"), f"{job}, {grid.place(row.number)}"))),
            )
            process = manual_process(links, grounds, masked(row.one("transformation")), row.number + 1)
            marked = (link._replace(assumed=link.source in self._assumed) for link in process.links)
            self.processes.append(process._replace(links=tuple(marked)))

    def kept(self) -> tuple[Process, ...]:
        """A row of two tables is only a heading, where other rows link their columns."""
        links = [link for process in self.processes for link in process.links]
        detailed = {(link.source.whole(), link.target.whole()) for link in links if link.target.column}
        return tuple(
            process
            for process in self.processes
            if not all(link.opaque and link.kind == DATA and link[:2] in detailed for link in process.links)
        )

    def notes(self) -> list[str]:
        places = [f'"{word}" in {place}' for place, word in self._doubted.items()]
        advice = "Where it is a column, write Direct as the transformation, or put its name in double quotes."
        return [f"Taken to mean that there is no source column: {some(places)}. {advice}"] * bool(places)

    def _report(self, message: str, status: str = "missing-metadata", once: bool = False) -> None:
        if not (once and (self._grid.name, message) in self._said):
            self._said.add((self._grid.name, message))
            number = self._row.number
            fragment = masked(" | ".join(filter(None, self._grid.rows[number])))[:200]
            self.problems[Problem(number + 1, f"{self._grid.place(number)}: {message}", fragment, status)] = None

    def _links(self) -> Iterator[Stated]:
        row = self._row
        kind = "-".join(row.one("kind").lower().replace("_", " ").split()) or DATA
        targets = [self._target(*named) for named in self._columns("target")]
        if not targets and kind != DATA and any(row.cells.get("source-column", ())):
            targets = self._datasets("target")
        if not targets:
            if not any(cell for role in ("source-column", "target-column") for cell in row.cells.get(role, ())):
                yield from (Stated(s, t, kind) for t in self._datasets("target") for s in self._datasets("source"))
            return
        for source, own_kind, effect in self._sources():
            for target in targets:
                yield Stated(source, target, own_kind, effect) if kind == DATA else Stated(source, target, kind)

    def _names(self, role: str, position: int = 0) -> list[Parts]:
        cell = self._row.one(role, position)
        if cells.could_be_name(cell) and self._is_meant_as_name(role, position, exp.Identifier(this=cell)):
            return [(exp.Identifier(this=cell, quoted=False),)]
        if (found := cells.names_in(cell)) is None:
            raise InputError(f'the {role.replace("-", " ")} "{masked(cell)[:60]}" is not a name.')
        return found

    def _is_meant_as_name(self, role: str, position: int, word: exp.Identifier) -> bool:
        """`none` or `2024` usually means no column, unless the DDL or the transformation says otherwise."""
        side, _, level = role.partition("-")
        namespace, formula = self._namespace(side, position), self._row.one("transformation")
        is_copied = bool(cells.stated_effect(formula)) and not cells.is_sql_value(word.name)
        if level != "column":
            is_defined = level == "table" and bool(self._shape(namespace, (word,)).columns)
            return is_defined or (level == "table" and is_copied and word.name.isdigit())
        shapes = [self._shape(namespace, table) for table in self._holders(side, position)]
        if any(column.key.casefold() == word.name.casefold() for shape in shapes for column in shape.columns):
            return True
        if side == "target":
            return is_copied or (word.name.isdigit() and not cells.is_sql_value(word.name))
        if not shapes or all(shape.complete for shape in shapes):
            return is_copied and bool(shapes)
        uses = (
            cells.uses_in(formula, self.source.settings.dialect) if formula.casefold() != word.name.casefold() else ()
        )
        if is_copied or any(_keys(use.parts[-1:]) == _keys([word]) for use in uses or ()):
            return True
        if not cells.is_sql_value(word.name):
            self._doubted.setdefault(self._grid.place(self._row.number), word.name)
        return False

    def _shape(self, namespace: str, table: Parts) -> Shape:
        return self.catalog.shape(self._table(namespace, table).name)

    def _holders(self, side: str, position: int) -> list[Parts]:
        """The tables that a row names for one side, each with its schema and database."""
        database, schema = (
            next(iter(self._names(f"{side}-{level}", position)), ()) for level in ("database", "schema")
        )
        prefix = (*database, *schema)[-2:]
        if database and not schema and self.rules.built_in_schema:
            prefix = (*database, exp.to_identifier(self.rules.built_in_schema))
        return [(*prefix[: max(len(prefix) + 1 - len(t), 0)], *t) for t in self._names(f"{side}-table", position)]

    def _namespace(self, side: str, position: int = 0) -> str:
        return self._row.one(f"{side}-namespace", position) or self.source.settings.namespace

    def _datasets(self, side: str) -> list[Name]:
        return [self._object(self._namespace(side), table, None) for table in self._holders(side, 0)]

    def _columns(self, side: str) -> list[_Named]:
        found = []
        for position, cell in enumerate(self._row.cells.get(f"{side}-column", ())):
            if side == "source" and cells.names_in(cell) is None and self._is_sql(cell):
                continue
            columns, holders = self._names(f"{side}-column", position), self._holders(side, position)
            for number, parts in enumerate(columns):
                paired = holders[number : number + 1] if len(holders) == len(columns) else holders
                found.append((self._namespace(side, position), self._completed(parts, paired)))
        return found

    def _is_sql(self, cell: str) -> bool:
        dialect = self.source.settings.dialect
        return cells.is_query(cell) or (any(mark in cell for mark in "(*'=") and bool(cells.uses_in(cell, dialect)))

    def _completed(self, parts: Parts, holders: list[Parts]) -> Parts:
        if len(parts) == 1 and len(holders) > 1:
            holders = [one for one in holders if self._has(one, parts[0])]
            if len(holders) != 1:
                raise InputError(f'"{parts[0].name}" could be of several source tables. Write it as table.column.')
        same = (one for one in holders if _keys(one)[1 - len(parts) :] == _keys(parts[:-1]))
        return (*next(iter(holders) if len(parts) == 1 else same, parts[:-1]), parts[-1])

    def _has(self, table: Parts, column: exp.Identifier) -> bool:
        shape = self.catalog.shape(self._object(self._namespace("source"), table, None))
        return any(one.key.casefold() == column.name.casefold() for one in shape.columns)

    def _target(self, namespace: str, parts: Parts) -> Name:
        if len(parts) > 1:
            return self._object(namespace, parts[:-1], parts[-1])
        sheet = self._grid.name
        stand_in = PurePosixPath(self.source.job).stem if is_default_name(sheet) else sheet
        table = next(iter(cells.names_in(stand_in) or ()), (exp.to_identifier(stand_in),))
        name = self._object(namespace, table, parts[-1])
        if not self.catalog.shape(name.whole()).columns:
            message = f'no target table is named, so "{stand_in}" stands for it. Give link import --target-table.'
            self._report(message, once=True)
        return name

    def _sources(self) -> Iterator[tuple[Name, str, str]]:
        listed = self._columns("source")
        formula = self._row.one("transformation")
        written = [cell for cell in self._row.cells.get("source-column", ()) if cells.names_in(cell) is None]
        used: set[_Named] = set()
        for text in (*written, formula):
            if cells.is_query(text):
                yield from self._queried(text)
                continue
            for named, use in self._uses(text, listed):
                used.add(named)
                yield from ((name, use.kind, use.effect) for name in self._source(*named))
        if cells.stated_effect(formula) and not any(self._row.cells.get("source-column", ())):
            self._report(f'"{formula}" needs a source column.')
        effect = cells.stated_effect(formula) if len(listed) == 1 else ""
        for namespace, parts in listed:
            if not any(_keys(other[-len(parts) :]) == _keys(parts) for _, other in used):
                yield from ((name, DATA, effect) for name in self._source(namespace, parts))

    def _uses(self, text: str, listed: list[_Named]) -> list[tuple[_Named, cells.Use]]:
        """Prose may parse as SQL too, so a word counts as a column only where something else says that it is one."""
        found = []
        holders, namespace = self._holders("source", 0), self._namespace("source")
        is_code = any(mark in text for mark in "(*+|=") or text.upper().startswith("CASE ")
        for use in (cells.uses_in(text, self.source.settings.dialect) if text else None) or ():
            *table, column = use.parts
            namesakes = [one for one in listed if _keys(one[1][-1:]) == _keys([column])]
            completed = self._completed(use.parts, holders) if table else use.parts
            if table and (not holders or completed[:-1] in holders or self._has(completed[:-1], column)):
                exact = [one for one in namesakes if _keys(one[1][-len(use.parts) :]) == _keys(use.parts)]
                aliased = [one for one in namesakes if len(one[1]) > 1 and not self._has(completed[:-1], column)]
                found.append(((exact or aliased or [(namespace, completed)])[0], use))
            elif len(namesakes) == 1:
                found.append((namesakes[0], use))
            elif len(known := [one for one in holders if self._has(one, column)]) == 1:
                found.append(((namespace, (*known[0], column)), use))
            elif not table and len(holders) == 1 and is_code and not listed:
                found.append(((namespace, (*holders[0], column)), use))
            elif (is_code or table) and column.name.casefold() not in self._row.beside:
                self._report(
                    f'"{exp.Dot.build(use.parts).sql() if table else column.name}" in the transformation '
                    "is no source column of this row. Add it to them, as table.column."
                )
        return found

    def _queried(self, text: str) -> Iterator[tuple[Name, str, str]]:
        settings = replace(self.source.settings, namespace=self._namespace("source"))
        query = f"SELECT ({text.rstrip('; ')}\n) AS v"
        reading = read_text(query, Source(self.source.job, b"", settings), self.catalog)
        for problem in reading.problems:
            self._report(f"in its query, {problem.message}", problem.status)
        datasets = {one.name: one for one in reading.datasets}
        links = [link for process in reading.processes for link in process.links if link.target.column]
        self._assumed |= {link.source for link in links} - {link.source for link in links if not link.assumed}
        for link in links:
            dataset = datasets[link.source.whole()]
            column = next((one for one in dataset.columns if one.key == link.source.column), None)
            yield (
                self.mentioned.add(dataset.name, dataset.parts, column),
                link.kind,
                "" if link.source_field else link.effect,
            )

    def _source(self, namespace: str, parts: Parts) -> Iterator[Name]:
        if len(parts) > 1:
            yield self._object(namespace, parts[:-1], parts[-1])
        else:
            self._report(
                f'no table is named for "{parts[0].name}". Write table.column, or give link import --source-table.'
            )

    def _table(self, namespace: str, table: Parts) -> Table:
        if namespace not in self._tables:
            settings = replace(self.source.settings, namespace=namespace)
            self._tables[namespace] = Tables(self.source.job, self.rules, settings, self.catalog)
        tables = self._tables[namespace]
        if len(table) > 3:
            raise InputError(f'"{".".join(part.name for part in table)}" has too many parts for a table.')
        found = tables.find(
            exp.Table(**dict(zip(("this", "db", "catalog"), (p.copy() for p in table[::-1]), strict=False)))
        )
        if found.contents is not None:
            raise InputError(f"{found.label} is a temporary table, and links run between lasting ones.")
        return found

    def _object(self, namespace: str, table: Parts, identifier: exp.Identifier | None) -> Name:
        found, tables = self._table(namespace, table), self._tables[namespace]
        column: Column | None = None
        if identifier is not None:
            shape, column = tables.shape(found), self.rules.column(identifier)
            alike = [one for one in shape.columns if one.name.casefold() == column.name.casefold()]
            column = next((one for one in shape.columns if one.key == column.key), alike[0] if alike else column)
            if shape.complete and not alike:
                self._report(f'{found.label} has no column "{column.name}".')
        return self.mentioned.add(found.name, found.parts, column)


def _keys(parts: Parts | list[exp.Identifier]) -> list[str]:
    return [part.name.casefold() for part in parts]
