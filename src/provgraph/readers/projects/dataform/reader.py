"""The reader for Dataform's files."""

import posixpath
import re
from collections.abc import Set

from provgraph.model.errors import InputError
from provgraph.model.lineage import Reading, Settings
from provgraph.model.schemas import Catalog
from provgraph.readers.files.text import decode
from provgraph.readers.projects.dataform.compiler import SETTINGS_FILES, project_of
from provgraph.readers.projects.scripts.paths import folders_of, stem_of
from provgraph.readers.registry import Source
from provgraph.readers.sql.preprocess import reader as scripts

EDITION = f"1+{scripts.EDITION}"
_DEFINES = re.compile(rb"""(?:\bname:|\b(?:publish|operate)\()\s*["'`](\w+)""")
_USES = re.compile(rb"""\b(?:ref|resolve)\([^\n]*?(\w+)["'`][\s}\]]*\)""")


def check(settings: Settings) -> None:
    """Do nothing: the SQL reader checks all the settings that this one uses."""


def recognises(source: Source) -> bool:
    job = source.job.lower()
    return job.endswith(".sqlx") or (job.endswith(".js") and "definitions" in folders_of(job) and _in_project(source))


def _in_project(source: Source) -> bool:
    try:
        return project_of(source) is not None
    except InputError:  # reading it will say what is wrong with the settings
        return True


def companion(source: Source) -> str | None:
    if posixpath.basename(source.job) in SETTINGS_FILES:
        return "It is read as the settings of a Dataform project."
    is_include = source.job.endswith(".js") and "includes" in folders_of(source.job)[-3:]
    if is_include and any(source.nearby("../" * level + name) for level in (1, 2, 3) for name in SETTINGS_FILES):
        return "It is read as part of the Dataform files that use it."
    return None


def survey(source: Source) -> tuple[Set[str], Set[str]]:
    defined, used = ({name.decode().lower() for name in kind.findall(source.content)} for kind in (_DEFINES, _USES))
    return {stem_of(source.job).lower(), *(defined - used)}, used


def read(source: Source, catalog: Catalog) -> Reading:
    from provgraph.readers.projects.dataform.actions import ActionFile

    return scripts.with_masked_problems(
        ActionFile(decode(source.content, source.settings.encoding), source, catalog).reading()
    )
