"""Where a catalog files each dataset: on which platform, in which environment, under which name."""

import re
import warnings
from collections import Counter
from typing import NamedTuple

from provgraph.exports.formats import Form
from provgraph.index.namespaces import Mappings
from provgraph.lineage.excerpts.portions import TABLES, Excerpt, JobName, Listed
from provgraph.model.connections import database_kind
from provgraph.model.events import Ref
from provgraph.model.names import Name
from provgraph.readers.openlineage.names import bare_dataset, is_marked, marked, scheme
from provgraph.records.terms import digest

_PLATFORMS = {"gs": "gcs", "s3a": "s3", "s3n": "s3", "awsathena": "athena", "abfs": "abs", "abfss": "abs"}
_BUCKETS = ("s3", "gcs")
_ENVIRONMENTS = {"PRODUCTION": "PROD", "DEVELOPMENT": "DEV", "TESTING": "TEST", "STAGING": "STG", "ACCEPTANCE": "UAT"}
# Those whose unquoted names DataHub's own connectors write in lower case.
_LOWER_CASE = ("snowflake", "postgres", "redshift", "oracle", "hive", "trino", "athena", "glue", "databricks")
_QUOTED_KEEP_CASE = ("postgres",)
_EVERY = "*"
_EXPORTER = "provgraph"
_NAMED = 3  # datasets in a warning


class CatalogLocation(NamedTuple):
    platform: str  # for OpenLineage, the namespace
    environment: str
    name: str
    folded: bool = False  # to lower case, and so are its columns
    cased: frozenset[str] = frozenset()  # but for these parts, and the columns with these IRIs


def _own_namespace(job: JobName) -> str:
    return "" if job.namespace in (None, _EXPORTER) else str(job.namespace).removeprefix(f"{_EXPORTER}/")


class Places:
    """Two datasets never get one place: the catalog would join their lineage, or keep only the later one's."""

    def __init__(self, excerpt: Excerpt, form: Form) -> None:
        self._mappings = Mappings(excerpt.namespaces)
        self._given, self._format = form.platforms, form.format
        self._environment = (excerpt.environment or "PROD").upper()
        self._outputs: Counter[JobName] = Counter()
        holders: Counter[int] = Counter()
        processes: Counter[int] = Counter()
        examples: dict[str, None] = {}
        unused = self._given.keys() - {_EVERY, *excerpt.namespaces}
        for portion in (excerpt.whole or excerpt).portions():  # so that one job's export names all as the space's does
            place, jobs = self._plain(portion.dataset), portion.by_job().keys()
            holders[identity := self._identity(place)] += 1
            if holders[identity] == 2 and len(examples) < _NAMED:
                examples[place.name] = None
            self._outputs.update(jobs)
            processes.update(self._key(job, f"{self._job(job)}:{place.name}") for job in jobs)
            unused.discard(portion.dataset.namespace)
        self._shared = {identity for identity, count in holders.items() if count > 1}
        jobs_by_name = Counter(self._key(job, self._job(job)) for job in self._outputs)
        self._shared_jobs = {key for key, count in jobs_by_name.items() if count > 1}
        processes.update(self._key(job, self.job(job)) for job, count in self._outputs.items() if count == 1)
        self._shared_processes = {identity for identity, count in processes.items() if count > 1}
        if unused:
            warnings.warn(f"No exported dataset is in these namespaces: {', '.join(sorted(unused))}.", stacklevel=2)
        if shared := sum(holders[identity] for identity in self._shared):
            message = f"{shared:,} datasets would share their names with others, so each has ~pg- and a digest added."
            advice = f"Among them: {', '.join(examples)}. If they are the same, bind their namespaces to one."
            warnings.warn(f"{message} {advice}", stacklevel=2)

    def of(self, dataset: Listed) -> CatalogLocation:
        place = self._plain(dataset)
        if self._identity(place) in self._shared or is_marked(place.name):  # a reader hides one mark
            return place._replace(name=marked(place.name, digest(dataset.id)))
        return place

    def job(self, job: JobName) -> str:
        """Two jobs never get one name either."""
        name = self._job(job)
        return f"{name}~{digest(*job)[:8]}" if self._key(job, name) in self._shared_jobs else name

    def job_namespace(self, job: JobName) -> str:
        """For OpenLineage. That of a job which came from such an export is not lengthened again."""
        namespace = _own_namespace(job)
        return f"{_EXPORTER}/{namespace}" if namespace else _EXPORTER

    def process(self, job: JobName, dataset: Listed) -> str:
        """Catalogs take each input of a process to feed each output, so a job is a process for each output."""
        if self._outputs[job] == 1:
            return self.job(job)
        name = f"{self._job(job)}:{self._plain(dataset).name}"
        shared = self._key(job, name) in self._shared_processes
        return f"{name}~{digest(self.job(job), dataset.id)[:8]}" if shared else name

    def _job(self, job: JobName) -> str:
        namespace = "" if self._format == "openlineage" else _own_namespace(job)
        return "/".join(filter(None, (job.space, namespace, job.name)))

    def _key(self, job: JobName, name: str) -> int:
        return hash((self.job_namespace(job) if self._format == "openlineage" else "", name))

    def _identity(self, place: CatalogLocation) -> int:
        if self._format == "openlineage":
            return hash(bare_dataset(Ref(place.platform, place.name)).name)
        return hash((place.platform, place.environment, place.name))

    def _plain(self, dataset: Listed) -> CatalogLocation:
        namespace = dataset.namespace
        own, others = (self._given.get(key, ("", "")) for key in (namespace, _EVERY))
        given, environment = own[0] or others[0], own[1] or others[1] or self._environment
        environment = _ENVIRONMENTS.get(environment, environment)
        if self._format == "openlineage":
            return CatalogLocation(
                given or namespace, environment, ".".join(self._full(dataset)) if given else dataset.name
            )
        kind = given or self._mappings.declared.get(namespace, {}).get("type") or namespace
        platform = database_kind(scheme(kind)) if "://" in kind or kind != given else given
        platform = re.sub(r"[^\w.-]+", "-", _PLATFORMS.get(platform, platform))
        folded = self._format == "datahub" and platform in _LOWER_CASE and dataset.type in TABLES
        cased = dataset.cased if platform in _QUOTED_KEEP_CASE else frozenset()
        name = ".".join(part.lower() if folded and part not in cased else part for part in self._full(dataset))
        if platform in _BUCKETS and "://" in namespace:
            name = f"{namespace.partition('://')[2].rstrip('/')}/{name.lstrip('/')}"
        return CatalogLocation(platform, environment, name, folded, cased)

    def _full(self, dataset: Listed) -> tuple[str, ...]:
        """A table's name with its database and schema, where its namespace declares them."""
        if dataset.type not in TABLES or not all(dataset.parts):
            return dataset.parts
        mapped = self._mappings.mapped(Name(dataset.namespace, dataset.parts), dataset.parts)
        return mapped.full if mapped else dataset.parts
