"""The methods of a space that run SPARQL."""

from collections.abc import Mapping

from provgraph.api.access import Access
from provgraph.api.rows import Rows
from provgraph.lineage import query as asking
from provgraph.lineage import templates
from provgraph.lineage.templates import Template
from provgraph.model.errors import QueryError, UsageError
from provgraph.records.export_marks import origin_of
from provgraph.storage import location


class Asking(Access):
    def query(
        self,
        sparql: str | None = None,
        *,
        template: str | None = None,
        parameters: Mapping[str, object] | None = None,
        scope: str = "all",
        partial: bool = False,
    ) -> Rows:
        """Run SPARQL or a template, over the union of all graphs, or with `scope="current"` over today's lineage.

        A result past a server's limit is an error, or with `partial` its first rows. A folder has no such limit.
        """
        chosen = self._chosen(sparql, template)
        with self._reading() as snapshot:
            return Rows(asking.ask(snapshot, chosen, parameters or {}, scope), origin=origin_of([snapshot.head]))

    def _chosen(self, sparql: str | None, template: str | None) -> Template:
        if (sparql is None) == (template is None):
            raise UsageError("Give either a query or a template.")
        return templates.parse_template(sparql) if sparql is not None else self._template(template or "")

    def _template(self, name: str) -> Template:
        files = templates.template_files(location.template_folders(self._store.folder))
        path = files.get(name.removesuffix(".rq"))
        if path is None:
            raise QueryError(f'There is no template "{name}". These exist: {", ".join(files)}.')
        return templates.read_template(path)

    def templates(self) -> list[Template]:
        """The bundled templates, and those in the store's `queries` folder and in `PROVGRAPH_TEMPLATES`."""
        files = templates.template_files(location.template_folders(self._store.folder))
        return [templates.read_template(path) for path in files.values()]
