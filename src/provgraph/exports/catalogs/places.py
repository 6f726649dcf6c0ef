"""Where a catalog files each dataset: on which platform, in which environment, under which name."""

import re
import warnings
from collections import Counter
from typing import NamedTuple

from provgraph.exports.formats import Form
from provgraph.lineage.excerpts.portions import TABLES, Excerpt, Listed
from provgraph.lineage.mappings import Mappings
from provgraph.model.connections import database_kind
from provgraph.model.events import Ref
from provgraph.model.names import Name
from provgraph.readers.openlineage.names import bare_dataset, scheme
from provgraph.records.terms import digest

_PLATFORMS = {"gs": "gcs", "s3a": "s3", "s3n": "s3", "awsathena": "athena", "abfs": "abs", "abfss": "abs"}
_BUCKETS = ("s3", "gcs")
_ENVIRONMENTS = {"PRODUCTION": "PROD", "DEVELOPMENT": "DEV", "TESTING": "TEST", "STAGING": "STG", "ACCEPTANCE": "UAT"}
# Those whose unquoted names DataHub's own connectors write in lower case.
_LOWER_CASE = ("snowflake", "postgres", "redshift", "oracle", "hive", "trino", "athena", "glue", "databricks")
_EVERY = "*"


class Place(NamedTuple):
    platform: str  # for OpenLineage, the namespace
    environment: str
    name: str
    folded: bool = False  # to lower case, and so are its columns


class Places:
    """Two datasets never get one place: the catalog would join their lineage, or keep only the later one's."""

    def __init__(self, excerpt: Excerpt, form: Form) -> None:
        self._mappings = Mappings(excerpt.namespaces)
        self._given, self._format = form.platforms, form.format
        self._environment = (excerpt.environment or "PROD").upper()
        self._outputs: Counter[str] = Counter()  # by job
        holders: Counter[int] = Counter()
        unused = self._given.keys() - {_EVERY, *excerpt.namespaces}
        for portion in excerpt.portions():
            holders[self._identity(self._plain(portion.dataset))] += 1
            self._outputs.update(portion.by_job().keys())
            unused.discard(portion.dataset.namespace)
        self._shared = {identity for identity, count in holders.items() if count > 1}
        if unused:
            warnings.warn(f"No exported dataset is in these namespaces: {', '.join(sorted(unused))}.", stacklevel=2)
        if shared := sum(holders[identity] for identity in self._shared):
            message = f"{shared:,} datasets would share their names with others, so each has a ~ and a digest added."
            warnings.warn(f"{message} If they are the same, bind their namespaces to one.", stacklevel=2)

    def of(self, dataset: Listed) -> Place:
        place = self._plain(dataset)
        if self._identity(place) in self._shared:
            return place._replace(name=f"{place.name}~{digest(dataset.id)[:8]}")
        return place

    def process(self, job: str, dataset: Listed) -> str:
        """Catalogs take each input of a process to feed each output, so a job is a process for each output."""
        return job if self._outputs[job] == 1 else f"{job}:{self.of(dataset).name}"

    def _identity(self, place: Place) -> int:
        if self._format == "openlineage":
            return hash(bare_dataset(Ref(place.platform, place.name)).name)
        return hash(place)

    def _plain(self, dataset: Listed) -> Place:
        namespace = dataset.namespace
        own, others = (self._given.get(key, ("", "")) for key in (namespace, _EVERY))
        given, environment = own[0] or others[0], own[1] or others[1] or self._environment
        environment = _ENVIRONMENTS.get(environment, environment)
        if self._format == "openlineage":
            return (
                Place(given, environment, self._full(dataset)) if given else Place(namespace, environment, dataset.name)
            )
        kind = given or self._mappings.declared.get(namespace, {}).get("type") or namespace
        platform = database_kind(scheme(kind)) if "://" in kind or kind != given else given
        platform = re.sub(r"[^\w.-]+", "-", _PLATFORMS.get(platform, platform))
        name = self._full(dataset)
        if platform in _BUCKETS and "://" in namespace:
            name = f"{namespace.partition('://')[2].rstrip('/')}/{name.lstrip('/')}"
        folded = self._format == "datahub" and platform in _LOWER_CASE and dataset.type in TABLES
        return Place(platform, environment, name.lower() if folded else name, folded)

    def _full(self, dataset: Listed) -> str:
        """A table's name with its database and schema, where its namespace declares them."""
        if dataset.type not in TABLES or not all(dataset.parts):
            return dataset.name
        mapped = self._mappings.mapped(Name(dataset.namespace, dataset.parts), dataset.parts)
        return ".".join(mapped.full) if mapped else dataset.name
