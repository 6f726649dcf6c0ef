"""What questions about namespaces return."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Namespace:
    name: str
    declared: bool  # otherwise it is only in use
    type: str | None
    database: str | None
    schema: str | None
    case_sensitive: bool
    connections: list[str]  # the names, aliases and addresses that are bound to it
    links: dict[str, str]  # the namespaces of its DBLinks, linked servers and other databases
    datasets: int
    notes: list[str]  # what may keep a table's names apart, or join two tables


@dataclass(frozen=True, slots=True)
class Unbound:
    """A connection or a link that no namespace claims. Its tables join nothing outside it."""

    name: str
    kind: str  # connection, link, or openlineage
    namespace: str  # in which its tables are shown meanwhile
    called: list[str]  # the names that files give the connection, by which it can be bound too
    tables: int
    jobs: list[str]
    matches: list[str]  # likely namespaces, the likeliest first
    reason: str | None  # for the first of them
    command: str  # that binds it
