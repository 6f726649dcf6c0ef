"""The entities of one file as datasets, and what files tell each other about them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from provgraph.model.lineage import Definition
from provgraph.model.names import Column, Dataset, Name
from provgraph.model.prov import ELEMENTS, ID, LABEL, LOCATION, Document, text_of
from provgraph.model.schemas import Catalog
from provgraph.readers.marklogic.terms import ML, id_of
from provgraph.readers.prov.names import Shortener

_LONGEST_NAME = 500  # a longer label is a description, which nobody types


class Entities:
    def __init__(self, document: Document, namespace: str, local: str, catalog: Catalog) -> None:
        """`local` is the namespace of the names that the file gives none."""
        self.definitions: list[Definition] = []
        self._namespace = namespace
        self._catalog = catalog
        self._names = Shortener((*document.prefixes, ("", local)))
        self._labels: dict[str, str] = {}
        self._aliases: defaultdict[str, list[str]] = defaultdict(list)
        self._titles: dict[str, str] = {}
        self._named: dict[str, Name] = {}
        self._mentioned: set[str] = set()
        for one in document.everything():
            if one.id and one.kind in ELEMENTS:
                self._titles[one.id] = self._titles.get(one.id) or one.text(LABEL).strip()
                if not one.id.startswith(ML):
                    self._aliases[one.id] += (text_of(value) for name, value in one.attributes if _is_alias(name))

    def name(self, iri: str) -> Name:
        """The same in every file, which is how lineage runs from one into the next."""
        if iri not in self._named:
            self._named[iri] = Name(self._namespace, ("", "entity", iri))
        return self._named[iri]

    def label(self, iri: str) -> str:
        return self._labels.get(iri) or id_of(iri, "record") or id_of(iri, "document") or self._names.short(iri)

    def titled(self, iri: str) -> str:
        """For a reader: its name, with its label if it has one."""
        title = self._titles.get(iri)
        if title and iri.startswith(ML):
            return title
        return f"{self.label(iri)} ({title})" if title else self.label(iri)

    def call(self, iri: str, label: str | None, *aliases: str) -> None:
        if label:
            self._labels[iri] = label
            self._mentioned.discard(iri)
        self._aliases[iri] += aliases

    def mention(self, iri: str, label: str) -> None:
        """A name that gives way to the one in the file that declares the entity."""
        if iri not in self._labels and iri not in self._titles:
            self._labels[iri] = label
            self._mentioned.add(iri)

    def tell(self, iri: str, facts: Iterable[Column]) -> None:
        """The catalog carries facts between files as columns, and has a file read again if they change."""
        # Partial definitions are pooled, whereas an alteration is seen only by the files after it.
        self.definitions.append(Definition(self.name(iri), "create", tuple(facts), complete=False))

    def ask(self, iri: str) -> Sequence[Column]:
        return self._catalog.shape(Name(self._namespace, ("", "entity", iri))).columns

    def datasets(self) -> list[Dataset]:
        return [self._dataset(iri, name) for iri, name in self._named.items()]

    def _dataset(self, iri: str, name: Name) -> Dataset:
        label = self.label(iri)
        local = [] if iri.startswith((ML, ID)) else [self._names.local(iri)]
        others = (one.strip() for one in (*local, *self._aliases.get(iri, ())))
        written = dict.fromkeys((iri, *sorted(one for one in others if 0 < len(one) <= _LONGEST_NAME and one != label)))
        return Dataset(name, (label,), "dataset" if iri in self._mentioned else "entity", tuple(written))


def _is_alias(attribute: str) -> bool:
    """Workflow systems name a file by a UUID, and keep its name in an attribute."""
    return attribute in (LABEL, LOCATION) or attribute.endswith(("#basename", "#fileName", "/fileName", "/title"))
