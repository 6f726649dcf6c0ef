"""The reader of Tableau's .twb, .twbx, .tds and .tdsx files."""

from collections.abc import Set
from functools import partial

from provgraph.model.errors import InputError
from provgraph.model.revisions import Reading, Settings
from provgraph.model.shapes import Catalog
from provgraph.readers.archives import is_archive, lists, unpacked
from provgraph.readers.etl import markup
from provgraph.readers.preprocessing import reader as sql
from provgraph.readers.registry import Source
from provgraph.readers.reports.publication import published

EDITION = f"1+sql-{sql.EDITION}"
KIND = "reports"

_ENDINGS = (".twb", ".tds")


def check(settings: Settings) -> None:
    """The SQL reader checks all that is used here."""


def recognises(source: Source) -> bool:
    if is_archive(source.content):
        return source.job.lower().endswith((".twbx", ".tdsx")) or lists(source.content, ".twb")
    root, head = markup.root_name(source.content), markup.head_of(source.content)
    is_tableau = source.job.lower().endswith(_ENDINGS) or "tableausoftware" in head or "source-platform" in head
    return root in ("workbook", "datasource") and is_tableau


def survey(source: Source) -> tuple[Set[str], Set[str]]:
    return set(), sql.survey(source)[1]


def read(source: Source, catalog: Catalog) -> Reading:
    from provgraph.readers.reports.tableau import workbook  # a load of SQL alone need not wait for lxml

    content: bytes | None = source.content
    if is_archive(source.content):
        content = unpacked(source.content, lambda name: name.endswith(_ENDINGS) and "__macosx/" not in name)
    if content is None:
        raise InputError("the archive holds no .twb or .tds file.")
    root = workbook.without_feature_flags(markup.parse(content, source.settings.encoding))
    if root.tag not in ("workbook", "datasource"):
        raise InputError(f"the archive holds <{root.tag}>, and no workbook or data source.")
    return published(source, catalog, partial(workbook.trace, root))
