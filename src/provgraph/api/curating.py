"""The methods of a space that add what people know: links, terms and tags."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from provgraph.api.access import Access
from provgraph.lineage import lookup
from provgraph.lineage.objects import Objects
from provgraph.model.curation import ColumnMatch, Description, ManualLink, Tagged, Term
from provgraph.model.lineage import DATA
from provgraph.model.load_report import LoadReport

_Names = str | Sequence[str]


def _several(names: _Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


class Curating(Access):
    def link(
        self,
        source: str,
        target: str,
        *,
        reason: str,
        owner: str,
        evidence: str,
        kind: str = DATA,
        effect: str | None = None,
        expression: str | None = None,
        namespace: str | None = None,
    ) -> ManualLink:
        """State that `source` feeds, or controls, `target`. Stating it again replaces its grounds."""
        from provgraph.curation import links

        why = links.grounds_from(reason, owner, evidence)
        return links.add(self._flushed(), (source, target), namespace, kind, effect or "", expression or "", why)[0]

    def link_columns(
        self,
        source: str,
        target: str,
        *,
        reason: str = "",
        owner: str = "",
        evidence: str = "",
        overrides: Mapping[str, str | None] | None = None,
        effect: str | None = None,
        preview: bool = False,
        namespace: str | None = None,
    ) -> ColumnMatch:
        """Link two datasets by the names of their columns. `overrides` gives target columns their source, or None."""
        from provgraph.curation import links

        why = None if preview else links.grounds_from(reason, owner, evidence)
        return links.match(self._flushed(), (source, target), namespace, overrides or {}, effect or "", why)

    def withdraw_link(self, id: str, reason: str) -> list[ManualLink]:
        """End the links that share an id. Their history stays."""
        from provgraph.curation import links

        return links.withdraw(self._flushed(), id, reason)

    def links(self, history: bool = False) -> list[ManualLink]:
        """The manual links in force. With `history`, also those that have ended."""
        from provgraph.curation import links

        with self._reading() as snapshot:
            return links.listed(snapshot, history)

    def add_term(
        self,
        name: str,
        definition: str | None = None,
        *,
        broader: _Names = (),
        columns: _Names = (),
        namespace: str | None = None,
    ) -> Term:
        """Add a glossary term, or add to one."""
        from provgraph.curation import terms as glossary

        return glossary.add(self._flushed(), name, definition, _several(broader), _several(columns), namespace)

    def import_terms(
        self, path: str | os.PathLike[str], *, namespace: str | None = None, encoding: str | None = None
    ) -> LoadReport:
        """Read a glossary from CSV, a workbook or SKOS. It replaces what the same file said before."""
        from provgraph.curation import terms as glossary
        from provgraph.readers.files.text import check_encoding

        check_encoding(encoding)
        job = Path(os.path.relpath(Path(path).absolute(), self._store.root())).as_posix()
        return glossary.import_file(self._flushed(), Path(path), job, namespace, encoding)

    def remove_term(self, name: str, *, columns: _Names = (), namespace: str | None = None) -> None:
        """Remove a term, or only take it from some columns."""
        from provgraph.curation import terms as glossary

        glossary.remove(self._flushed(), name, _several(columns), namespace)

    def terms(self) -> list[Term]:
        from provgraph.curation import terms as glossary

        with self._reading() as snapshot:
            return glossary.listed(snapshot)

    def tag(self, tag: str, names: _Names, *, stop: bool = False, namespace: str | None = None) -> list[Tagged]:
        """Tag columns or datasets, and give all that now has the tag. With `stop`, they never inherit it."""
        from provgraph.curation import tags

        return self.tags(tags.add(self._flushed(), tag, _several(names), namespace, stop))

    def untag(self, tag: str, names: _Names, *, namespace: str | None = None) -> None:
        from provgraph.curation import tags

        tags.remove(self._flushed(), tag, _several(names), namespace)

    def tags(self, tag: str | None = None) -> list[Tagged]:
        """The objects that were given a tag, and those downstream that inherit it."""
        from provgraph.lineage.tags import tagged

        with self._reading() as snapshot:
            return tagged(Objects(snapshot.graphs), tag)

    def describe(self, name: str, *, namespace: str | None = None) -> Description:
        """An object's terms, description and tags: its own, or those that it takes from others."""
        from provgraph.lineage.descriptions import meanings_of
        from provgraph.lineage.tags import tags_of

        with self._reading() as snapshot:
            objects = Objects(snapshot.graphs)
            one = lookup.find(objects, name, namespace)
            meanings, tags = meanings_of(objects, one.id), tags_of(objects, one.id)
            return Description(one.name, one.namespace, meanings, tags, list(objects.owners(one.id)))
