"""Turns the entities of a PROV file into datasets, and shares facts about them between files."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from provgraph.model.lineage import Definition
from provgraph.model.names import Column, Dataset, Name, entity_name
from provgraph.model.prov import ELEMENTS, ID, LABEL, LOCATION, Document, text_of
from provgraph.model.schemas import Catalog
from provgraph.readers.marklogic.terms import ML, id_of
from provgraph.readers.prov.names import Shortener

_MAX_NAME_LENGTH = 500  # a longer label is a description, which nobody types


class Entities:
    """The names, labels and aliases of one file's entities."""

    def __init__(self, document: Document, namespace: str, local: str, catalog: Catalog) -> None:
        """`local` is the namespace for names that have none in the file."""
        self.definitions: list[Definition] = []
        self._namespace = namespace
        self._catalog = catalog
        self._names = Shortener((*document.prefixes, ("", local)))
        self._labels: dict[str, str] = {}
        self._aliases: defaultdict[str, list[str]] = defaultdict(list)
        self._titles: dict[str, str] = {}
        self._named: dict[str, Name] = {}
        self._has_fallback_label: set[str] = set()
        for statement in document.everything():
            if statement.id and statement.kind in ELEMENTS:
                self._titles[statement.id] = self._titles.get(statement.id) or statement.text(LABEL).strip()
                if not statement.id.startswith(ML):
                    self._aliases[statement.id] += (
                        text_of(value) for name, value in statement.attributes if _is_alias(name)
                    )

    def name(self, iri: str) -> Name:
        """Return an entity's name, and include it in `datasets`. It is the same in every file, so lineage joins up."""
        if iri not in self._named:
            self._named[iri] = entity_name(self._namespace, iri)
        return self._named[iri]

    def label(self, iri: str) -> str:
        """Return the short name that an entity is shown by."""
        return self._labels.get(iri) or id_of(iri, "record") or id_of(iri, "document") or self._names.short(iri)

    def title(self, iri: str) -> str:
        """Return the short name for display, with the prov:label if there is one."""
        title = self._titles.get(iri)
        if title and iri.startswith(ML):
            return title
        return f"{self.label(iri)} ({title})" if title else self.label(iri)

    def set_label(self, iri: str, label: str | None, *aliases: str) -> None:
        """Set the name that an entity is shown by, unless `label` is empty, and add aliases to search by."""
        if label:
            self._labels[iri] = label
            self._has_fallback_label.discard(iri)
        self._aliases[iri] += aliases

    def set_fallback_label(self, iri: str, label: str) -> None:
        """Set a label that gives way to the one in the file that declares the entity."""
        if iri not in self._labels and iri not in self._titles:
            self._labels[iri] = label
            self._has_fallback_label.add(iri)

    def publish(self, iri: str, facts: Iterable[Column]) -> None:
        """Share facts about an entity with other files.

        The catalog carries them as columns, and has a file read again if the facts that it looked up change.
        """
        # Partial definitions are pooled, whereas an alteration is seen only by the files after it.
        self.definitions.append(Definition(self.name(iri), "create", tuple(facts), complete=False))

    def look_up(self, iri: str) -> Sequence[Column]:
        """Return the facts that other files have published about an entity."""
        return self._catalog.shape(entity_name(self._namespace, iri)).columns

    def datasets(self) -> list[Dataset]:
        return [self._dataset(iri, name) for iri, name in self._named.items()]

    def _dataset(self, iri: str, name: Name) -> Dataset:
        label = self.label(iri)
        local = [] if iri.startswith((ML, ID)) else [self._names.local(iri)]
        aliases = (alias.strip() for alias in (*local, *self._aliases.get(iri, ())))
        written = dict.fromkeys(
            (iri, *sorted(alias for alias in aliases if 0 < len(alias) <= _MAX_NAME_LENGTH and alias != label))
        )
        return Dataset(name, (label,), "dataset" if iri in self._has_fallback_label else "entity", tuple(written))


def _is_alias(attribute: str) -> bool:
    """Return whether an attribute holds another name. Workflow systems identify a file by a UUID, and name it here."""
    return attribute in (LABEL, LOCATION) or attribute.endswith(("#basename", "#fileName", "/fileName", "/title"))
