"""Makes a random project and a random change to it, and lets PostgreSQL say whether the result still builds.

A project has migrations, files of views, scripts and dbt models. Nothing here knows what a change will break.
"""

import random
from copy import deepcopy
from dataclasses import dataclass, field

import jinja2
import psycopg
import yaml

MISSING = {"42P01", "42703", "42883"}  # PostgreSQL's codes for a table, a column and a function that is not there
WORDS = ["fare", "tip", "km", "stars", "seats", "fee", "toll", "wait", "zone", "rate", "bonus", "fuel"]
KINDS = ["migration", "migration", "view", "view", "table", "insert", "update", "model", "model", "model", "model"]


@dataclass
class Query:
    name: str
    kind: str
    source: str
    items: dict[str, str]  # by output name, the source's column
    style: str  # plain, alias, cte, subquery or star
    joined: tuple[str, str] | None = None  # a table, and its column that is selected too
    condition: str | None = None
    computed: set[str] = field(default_factory=set)
    tested: list[str] = field(default_factory=list)
    folder: str = ""
    comment: str = ""


@dataclass
class Project:
    tables: dict[str, list[str]]
    queries: list[Query] = field(default_factory=list)
    migrations: list[str] = field(default_factory=list)
    sources: set[str] = field(default_factory=set)
    has_function: bool = True

    def query(self, name):
        return next((one for one in self.queries if one.name == name), None)

    def columns(self, name):
        if not (query := self.query(name)) or query.kind in ("insert", "update"):
            return self.tables.get(name, [])
        own = self.columns(query.source) if query.style == "star" else list(query.items)
        return [*own, *[f"{query.name}_extra"] * bool(query.joined)]

    def editable(self):
        return [one for one in self.queries if one.kind != "migration"]


def select(query):
    def table(name):
        if query.kind != "model":
            return f"core.{name}"
        return f"{{{{ ref('{name}') }}}}" if name.startswith("model") else f"{{{{ source('core', '{name}') }}}}"

    alias = "a." if query.joined or query.style == "alias" else ""
    twice = "{{{{ twice('{}') }}}}" if query.kind == "model" else "core.twice({})" if query.kind == "view" else "{} * 2"
    items = [
        f"{twice.format(alias + column)} AS {name}"
        if name in query.computed
        else alias + column + f" AS {name}" * (name != column)
        for name, column in query.items.items()
    ]
    items = [f"{alias}*"] if query.style == "star" else items
    source, opening = table(query.source), ""
    if query.style == "cte":
        source, opening = "base", f"WITH base AS (\n  SELECT * FROM {source}\n)\n"
    elif query.style == "subquery":
        source = f"(SELECT * FROM {source})"
    source += " a" * (bool(alias) or query.style == "subquery")
    if query.joined:
        items.append(f"b.{query.joined[1]} AS {query.name}_extra")
        source += f"\nJOIN {table(query.joined[0])} b ON b.id = a.id"
    where = f"\nWHERE {alias}{query.condition} > 0" if query.condition else ""
    return f"{opening}SELECT\n  " + ",\n  ".join(items) + f"\nFROM {source}{where}"


def statement(query):
    match query.kind:
        case "migration" | "view":
            return f"CREATE VIEW core.{query.name} AS\n{select(query)};\n"
        case "table":
            return f"DROP TABLE IF EXISTS core.{query.name};\nCREATE TABLE core.{query.name} AS\n{select(query)};\n"
        case "insert":
            return f"INSERT INTO core.{query.name} ({', '.join(query.items)})\n{select(query)};\n"
        case "update":
            values = ", ".join(f"{name} = a.{column}" for name, column in query.items.items())
            return f"UPDATE core.{query.name} t SET {values}\nFROM core.{query.source} a WHERE a.id = t.id;\n"
    return select(query) + "\n"


def files(project):
    """By path, in the order in which they are built."""
    found = {f"db/migrations/V{n}__step.sql": text for n, text in enumerate(project.migrations, 1)}
    if project.has_function:
        found["db/twice.sql"] = "CREATE FUNCTION core.twice(n bigint) RETURNS bigint LANGUAGE sql AS 'SELECT n * 2';\n"
    for query in project.editable():
        folder = {"view": "db/views", "model": "dbt/models"}.get(query.kind, "jobs")
        found[f"{folder}/{query.folder}{query.name}.sql"] = query.comment + statement(query)
    tests = [
        {"name": one.name, "columns": [{"name": column, "data_tests": ["not_null"]} for column in one.tested]}
        for one in project.queries
        if one.tested
    ]
    sources = [{"name": "core", "tables": [{"name": name} for name in sorted(project.sources)]}]
    return found | {
        "dbt/dbt_project.yml": "name: rides\n",
        "dbt/macros/twice.sql": "{% macro twice(column) %}{{ column }} * 2{% endmacro %}\n",
        "dbt/models/schema.yml": yaml.safe_dump({"version": 2, "sources": sources, "models": tests}),
    }


def new_query(project, chance, kind):
    usable = [*project.tables, *(one.name for one in project.queries if one.kind not in ("insert", "update"))]
    usable = [name for name in usable if project.columns(name) and (kind == "model" or not name.startswith("model"))]
    source = chance.choice([*usable, *usable[-3:]])
    columns = project.columns(source)
    kept = [one for one in columns if one == "id" or chance.random() < 0.6] or columns
    name = f"{'model' if kind == 'model' else kind[0]}{chance.randrange(10**6)}"
    items = {f"{one}_{name[-2:]}" if one != "id" and chance.random() < 0.3 else one: one for one in kept}
    styles = ["plain", "alias", "cte", "subquery", *["star"] * (kind not in ("insert", "update"))]
    query = Query(name, kind, source, items, chance.choice(styles))
    query.condition = chance.choice(columns) if chance.random() < 0.4 else None
    query.computed = {one for one in items if one != "id" and chance.random() < 0.25}
    if kind in ("insert", "update"):
        project.tables[name] = list(items)
        project.migrations.append(create_table(name, items))
    elif chance.random() < 0.3:
        other = chance.choice(usable)
        query.joined = other, chance.choice(project.columns(other))
    project.queries.append(query)
    if kind == "migration":
        project.migrations.append(statement(query))
    if kind == "model":
        project.sources |= {one for one in (source, *(query.joined or ())[:1]) if not one.startswith("model")}
        query.tested = [one for one in project.columns(name) if chance.random() < 0.15]


def create_table(name, columns):
    return f"CREATE TABLE core.{name} (\n  " + ",\n  ".join(f"{one} integer" for one in columns) + "\n);\n"


def new_project(chance):
    tables = {f"raw{n}": ["id", *chance.sample(WORDS, 5)] for n in range(4)}
    project = Project(
        tables, migrations=["CREATE SCHEMA core;\n" + "".join(map(create_table, tables, tables.values()))]
    )
    for kind in KINDS:
        new_query(project, chance, kind)
    return project


def follow_column(project, table, old, new):
    """Edit the files that read a column straight from a table, as an author who renames or drops it should."""
    for query in project.editable():
        if query.source == table:
            items = {name: new if column == old else column for name, column in query.items.items()}
            query.items = {name: column for name, column in items.items() if column} or query.items
            query.condition = new if query.condition == old else query.condition
        if query.joined == (table, old):
            query.joined = new and (table, new)
        if query.name == table:
            query.tested = [one for one in (new if one == old else one for one in query.tested) if one]


def follow_table(project, old, new):
    for query in project.editable():
        query.source = new if query.source == old else query.source
        query.joined = (new, query.joined[1]) if query.joined and query.joined[0] == old else query.joined
    project.sources = {new if one == old else one for one in project.sources}


def migrate(project, chance, is_careful):
    table = chance.choice(list(project.tables))
    column, new = chance.choice(project.tables[table][1:] or ["id"]), f"new{chance.randrange(1000)}"
    view = deepcopy(chance.choice([one for one in project.queries if one.kind == "migration"]))
    lost = chance.choice(list(view.items))
    view.items = {name: one for name, one in view.items.items() if name != lost} or view.items
    alter, cascade = f"ALTER TABLE core.{table}", " CASCADE" * (chance.random() < 0.7)
    rest = [one for one in project.tables[table] if one != column]
    kind, sql = chance.choice(
        [
            ("drop column", f"{alter} DROP COLUMN {column}{cascade};\n"),
            ("rename column", f"{alter} RENAME COLUMN {column} TO {new};\n"),
            ("add column", f"{alter} ADD COLUMN {new} integer;\n"),
            ("widen type", f"{alter} ALTER COLUMN {column} TYPE bigint;\n"),
            ("drop table", f"DROP TABLE core.{table}{cascade};\n"),
            ("rename table", f"{alter} RENAME TO {new};\n"),
            ("replace table", f"DROP TABLE core.{table}{cascade};\n{create_table(table, rest)}"),
            ("drop view", f"DROP VIEW core.{view.name}{cascade};\n"),
            ("rename view", f"ALTER VIEW core.{view.name} RENAME TO {new};\n"),
            ("replace view", f"DROP VIEW core.{view.name}{cascade};\n{statement(view)}"),
        ]
    )
    project.migrations.append(sql)
    if is_careful and kind in ("drop column", "rename column", "replace table"):
        follow_column(project, table, column, new if kind == "rename column" else None)
    elif is_careful and kind == "replace view":
        follow_column(project, view.name, lost, None)
    elif is_careful and kind in ("rename table", "rename view"):
        follow_table(project, table if kind == "rename table" else view.name, new)
    return kind


def edit(project, chance, is_careful):
    query, new = chance.choice(project.editable()), f"new{chance.randrange(1000)}"
    column, is_script = chance.choice(list(query.items)), query.kind in ("insert", "update")
    kinds = ["add item", "expression", "filter", "typo", "move file", "comment", "new query", "restyle"]
    kinds += ["drop item", "rename item", "delete file", "rename query"] * 2 * (not is_script)
    kinds += ["undeclare source"] * (query.kind == "model") + ["delete function"] * (query.kind == "view")
    match kind := chance.choice(kinds):
        case "drop item" | "rename item":
            name = new if kind == "rename item" else None
            items = {name if own == column else own: one for own, one in query.items.items()}
            query.items = {own: one for own, one in items.items() if own} or query.items
            if is_careful:
                follow_column(project, query.name, column, name)
        case "add item":
            query.items[new] = query.items[column]
        case "expression":
            query.computed ^= {column}
        case "filter":
            query.condition = None if query.condition else query.items[column]
        case "typo":
            query.items[column] += "x"
        case "move file":
            query.folder = "moved/"
        case "comment":
            query.comment = "-- Reviewed.\n"
        case "restyle":
            query.style = chance.choice(["plain", "alias", "cte", "subquery"])
        case "new query":
            new_query(project, chance, chance.choice(["view", "table", "model"]))
        case "delete file":
            project.queries.remove(query)
        case "rename query":
            old, query.name = query.name, query.name + "b"
            if is_careful:
                follow_table(project, old, query.name)
        case "undeclare source":
            project.sources.discard(query.source)
        case "delete function":
            project.has_function = False
    return kind


def change(seed):
    """Return a project's files before and after one or two edits, and what those were."""
    chance = random.Random(seed)
    project = new_project(chance)
    before = files(project)
    kinds = [
        chance.choice([migrate, edit])(project, chance, chance.random() < 0.5) for _ in range(chance.choice([1, 1, 2]))
    ]
    return before, files(project), kinds


class NotDeclared(Exception):
    """dbt would refuse the `ref` or `source`."""


def build(connection, project_files):
    """Run all of a project and roll it back. Return `builds`, `missing` or `refused`, and the error."""
    schema = yaml.safe_load(project_files["dbt/models/schema.yml"])
    models = {path.rpartition("/")[2][:-4] for path in project_files if path.startswith("dbt/models/")}

    def declared(name, names, place):
        if name not in names:
            raise NotDeclared(name)
        return f"{place}.{name}"

    calls = {
        "ref": lambda name: declared(name, models, "dbt"),
        "source": lambda _, name: declared(name, [one["name"] for one in schema["sources"][0]["tables"]], "core"),
    }
    try:
        connection.execute("CREATE SCHEMA dbt")
        for path, text in project_files.items():
            if path.startswith("dbt/models/") and path.endswith(".sql"):
                sql = jinja2.Template(project_files["dbt/macros/twice.sql"] + text).render(calls)
                connection.execute(f"CREATE VIEW dbt.{path.rpartition('/')[2][:-4]} AS {sql}")
            elif not path.startswith("dbt/"):
                connection.execute(text)
        for model in schema["models"]:
            for column in model["columns"]:
                connection.execute(f"SELECT 1 FROM dbt.{model['name']} WHERE {column['name']} IS NULL")
    except NotDeclared as error:
        return "missing", f"{error} is not declared"
    except psycopg.Error as error:
        return "missing" if error.sqlstate in MISSING else "refused", str(error).partition("\n")[0]
    finally:
        connection.rollback()
    return "builds", ""
