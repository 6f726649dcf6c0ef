"""The namespaces that people declare, and the one name that each gives to a table however it is written."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from provgraph.model.connections import Connection, built_in_schemas, connection_of, has_schemas, is_connection
from provgraph.model.names import Column, Name

KIND = "namespace"  # of their declarations


class Mapped(NamedTuple):
    """A dataset under the mappings."""

    name: Name
    parts: tuple[str, ...]  # as it is shown
    full: tuple[str, ...]  # with its database and schema, where they are known
    folds: bool  # whether the case of its columns is ignored


class _Home(NamedTuple):
    """The namespace that a connection leads to."""

    name: str
    kind: str
    database: str
    schema: str
    case_sensitive: bool
    links: Mapping[str, str]
    databases: frozenset[str] = frozenset()  # that its bindings name, in lower case


def binding_key(text: str) -> str:
    """One spelling of a connection's name or address."""
    connection = connection_of(text.strip())
    return (connection.label if connection.address else text.strip()).lower()


def linked(parts: Sequence[str]) -> tuple[str, int, int] | None:
    """The DBLink or linked server in a name, and where the rest of the name starts and ends.

    >>> linked(["hr", "emp@remote", "world"]), linked(["srv", "db", "dbo", "t"]), linked(["t"])
    (('remote.world', 0, 2), ('srv', 1, 4), None)
    """
    for position, part in enumerate(parts):
        table, _, link = part.partition("@")
        if table and link:
            return ".".join([link, *parts[position + 1 :]]), 0, position + 1
    return (parts[0], 1, 4) if len(parts) == 4 else None


class Mappings:
    def __init__(self, declared: Mapping[str, Mapping[str, Any]]) -> None:
        self.declared = declared
        self._homes = {
            name: _Home(
                name,
                kind=value.get("type", ""),
                database=value.get("database", ""),
                schema=value.get("schema", ""),
                case_sensitive=value.get("case_sensitive", False),
                links={link.lower(): target for link, target in value.get("links", {}).items()},
                databases=frozenset(connection_of(one).database.lower() for one in value.get("connections", ())) - {""},
            )
            for name, value in declared.items()
        }
        self._bound = {
            binding_key(one): self._homes[name]
            for name, value in declared.items()
            for one in value.get("connections", ())
        }
        self._by_name = {binding_key(name): home for name, home in self._homes.items()}

    def bound_to(self, namespace: str, database: str = "") -> str | None:
        """The declared namespace that a connection, an address or an alias leads to."""
        home = self._home(namespace, database)
        return home.name if home else None

    def link_target(self, namespace: str, link: str) -> str | None:
        home = self._home(namespace, "")
        links = home.links if home else {}
        return links.get(link.lower()) or links.get(link.lower().partition(".")[0])  # less Oracle's domain

    def _home(self, namespace: str, database: str) -> _Home | None:
        """The most exact binding wins: server and database, then the connection's name, then the server alone."""
        if namespace in self._homes:
            return self._homes[namespace]
        connection = connection_of(namespace)
        address, name = connection.address, connection.name.strip().lower()
        own = connection.database
        bindings = (
            (address and database and f"{address}/{database}", database),
            (own and connection.label, own),
            (name, own),
            (address or connection.label, ""),
        )
        for known in (self._bound, self._by_name):
            for key, bound_database in bindings:
                if key and (home := known.get(key.lower())):
                    # A connection's database is the default one, unless the namespace or another binding names another.
                    is_default = home.databases <= {bound_database.lower()}
                    return home._replace(database=home.database or (bound_database if is_default else ""))
        return None

    def mapped(self, name: Name, parts: Sequence[str] = ()) -> Mapped | None:
        """None where no mapping applies. The `parts` tell `dbo.t` from `t`, which have one key."""
        if not self._homes and not is_connection(name.namespace):
            return None
        keys = name.dataset
        if name.is_table:
            return self._table(name.namespace, _spelled(keys, parts))
        if name.routine:
            routine = self._table(name.namespace, _spelled(name.routine, parts))
            prefix = keys[: -len(name.routine)]
            return routine and routine._replace(name=Name(routine.name.namespace, prefix + routine.name.dataset))
        namespace = self.bound_to(name.namespace) or self.label(name.namespace)
        shown = tuple(parts) or keys[-1:]
        return None if namespace == name.namespace else Mapped(Name(namespace, keys), shown, shown, False)

    def label(self, namespace: str) -> str:
        return connection_of(namespace).label if is_connection(namespace) else namespace

    def _table(self, namespace: str, parts: list[Column]) -> Mapped | None:
        connection = connection_of(namespace)
        if (link := linked([part.name for part in parts])) and (target := self.link_target(namespace, link[0])):
            *start, last = parts[link[1] : link[2]]
            parts = [*start, Column(last.key.partition("@")[0], last.name.partition("@")[0])]
            return _completed(self._target(target), Connection(), parts)
        levels = 3 if has_schemas(connection.kind) else 2
        home = self._home(namespace, parts[0].name if len(parts) == levels else "")
        if home is None:
            if not is_connection(namespace):
                return None
            home = _Home(connection.label, connection.kind, connection.database, "", False, {})
        levels = 3 if has_schemas(home.kind or connection.kind) else 2
        database = parts[0].name if len(parts) == levels else connection.database
        if not link and database and (target := home.links.get(database.lower())):
            return _completed(self._target(target), connection._replace(database=""), parts[1 - levels :])
        return _completed(home, connection, parts)

    def _target(self, namespace: str) -> _Home:
        return self._home(namespace, "") or _Home(namespace, "", "", "", True, {})


def _spelled(keys: Sequence[str], parts: Sequence[str]) -> list[Column]:
    """Each key with its spelling. A built-in schema that the key left out is put back."""
    if len(parts) == len(keys) + 1 > 1:
        keys = [*keys[:-1], parts[-2].lower(), keys[-1]]
    return [Column(key, part) for key, part in zip(keys, parts if len(parts) == len(keys) else keys, strict=True)]


def _completed(home: _Home, connection: Connection, parts: list[Column]) -> Mapped:
    """Fills in the database and the schema, and then leaves out of the key those that go without saying."""
    kind = home.kind or connection.kind
    built_in = built_in_schemas(kind)
    if has_schemas(kind):
        own, defaults = home.database, [connection.database or home.database, connection.schema or home.schema]
        if kind == "duckdb" and len(parts) == 2 and parts[0].name.lower() == own.lower():
            parts = parts[1:]
    else:
        own = home.database or home.schema
        defaults = [connection.database or connection.schema or own]
    if not linked([part.name for part in parts]):
        missing = defaults[: max(len(defaults) + 1 - len(parts), 0)]
        parts = [*(Column(default.lower(), default) for default in missing), *parts]
    full = tuple(part.name for part in parts if part.name)
    if len(parts) == len(defaults) + 1 and parts[0].name.lower() in ("", own.lower()):
        parts = parts[1:]
    if len(parts) == 3 and not parts[1].name:
        parts[1] = Column(built_in[0], built_in[0])
    parts = [part for part in parts if part.name]
    keys = [part.key if home.case_sensitive else part.key.lower() for part in parts]
    if len(keys) == 2 and keys[0].lower() in built_in:
        del keys[0]
    shown = tuple(part.name for part in parts) if has_schemas(kind) else full
    return Mapped(Name(home.name, tuple(keys)), shown, full, not home.case_sensitive)
