"""The methods of a space that say which names are one object."""

from provgraph.api.access import Access
from provgraph.api.frames import Listing
from provgraph.curation.namespaces import check_namespaces, namespace_value, namespaces
from provgraph.curation.unbound import unbound
from provgraph.index.namespaces import KIND, binding_key
from provgraph.index.settings import Value, declared, declaring
from provgraph.model.errors import UnknownNameError
from provgraph.model.namespaces import Namespace, Unbound


class Namespaces(Access):
    def namespaces(self) -> list[Namespace]:
        """Those that are declared, and those that datasets are in."""
        with self._reading() as snapshot:
            return Listing(Namespace, namespaces(snapshot.graphs))

    def unbound(self) -> list[Unbound]:
        """The connections and links that no namespace claims, each with its likely matches."""
        with self._reading() as snapshot:
            return Listing(Unbound, unbound(snapshot.graphs))

    def set_namespace(
        self,
        name: str,
        *,
        type: str | None = None,
        database: str | None = None,
        schema: str | None = None,
        case_sensitive: bool | None = None,
        connections: list[str] | None = None,
        links: dict[str, str] | None = None,
    ) -> Namespace:
        """Declare a namespace, or change one. What is left out stays, and empty text clears a setting.

        Connections and links are added to those that it has. A connection that is bound elsewhere moves here.
        """
        settings: Value = {"type": type, "database": database, "schema": schema, "case_sensitive": case_sensitive}
        given = namespace_value(name, {**settings, "connections": connections, "links": links})
        moved = set(map(binding_key, given.get("connections", ())))
        with self._flushed().writing() as snapshot:
            values = {own: _without(own, value, moved) for own, value in declared(snapshot.graphs, KIND).items()}
            value: Value = values.get(name, {}) | {field: one for field, one in settings.items() if one is not None}
            value["connections"] = [*value.get("connections", ()), *given.get("connections", ())]
            value["links"] = value.get("links", {}) | given.get("links", {})
            values[name] = namespace_value(name, value)
            check_namespaces(values)
            self._store.append(snapshot, declaring(snapshot.graphs, KIND, values), {})
        self._read_again()
        return next(one for one in self.namespaces() if one.name == name)

    def unbind(self, namespace: str, name: str) -> None:
        """Take a connection or a link off a namespace."""
        self._flushed().space_id()
        with self._store.writing() as snapshot:
            before = _declared(declared(snapshot.graphs, KIND), namespace)
            links = {link: to for link, to in before.get("links", {}).items() if link.lower() != name.lower()}
            after = _without(namespace, before | {"links": links}, {binding_key(name)})
            if after == before:
                known = [*before.get("connections", ()), *before.get("links", ())]
                advice = f"It has: {', '.join(known)}." if known else "It has none."
                raise UnknownNameError(f'"{namespace}" has no connection or link "{name}". {advice}', known)
            self._store.append(snapshot, declaring(snapshot.graphs, KIND, {namespace: after}), {})
        self._read_again()

    def delete_namespace(self, name: str) -> None:
        """Withdraw its declaration. No lineage is lost: the names are again as they were written."""
        self._flushed().space_id()
        with self._store.writing() as snapshot:
            _declared(declared(snapshot.graphs, KIND), name)
            self._store.append(snapshot, declaring(snapshot.graphs, KIND, {name: None}), {})
        self._read_again()

    def _read_again(self) -> None:
        """A script may find other columns under the new mappings. The store has its copy."""
        from provgraph.ingest.load import read_again

        read_again(self._store)


def _declared(values: dict[str, Value], name: str) -> Value:
    if name not in values:
        advice = f"These are: {', '.join(values)}." if values else "Declare one with `provgraph namespace set NAME`."
        raise UnknownNameError(f'No namespace "{name}" is declared. {advice}', list(values))
    return values[name]


def _without(name: str, value: Value, connections: set[str]) -> Value:
    kept = [one for one in value.get("connections", ()) if binding_key(one) not in connections]
    return namespace_value(name, value | {"connections": kept})
