"""The whole current graph in memory, as the checks need it."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from provgraph.index.jobs import job_states
from provgraph.index.rows import MANUAL, DatasetUse, name_of
from provgraph.index.uses import dataset_uses, job_datasets
from provgraph.lineage.edges import all_edges
from provgraph.lineage.lookup import typed_name
from provgraph.lineage.objects import Objects
from provgraph.model.lineage import DATA, RETIRED, SEMANTIC
from provgraph.model.quality import Finding, finding
from provgraph.model.results import Edge
from provgraph.records.documents.names import is_versioned
from provgraph.records.terms import dataset_iri
from provgraph.storage.store import Snapshot


class Survey:
    """Documents are left out: they are traced by version, and have no definitions to be held against."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.objects = Objects(snapshot)
        self.all_edges = [edge for edge in all_edges(self.objects) if edge.kind != SEMANTIC]
        self.edges = [edge for edge in self.all_edges if not is_versioned(edge.target_id)]
        cards = sorted(self.objects.cards.items(), key=lambda item: (item[1]["namespace"], item[1]["parts"]))
        self.cards = {iri: card for iri, card in cards if not is_versioned(iri) and card["type"] != "term"}
        self.states = {job: one for job, one in job_states(snapshot.index).items() if one.status != RETIRED}
        self.job_datasets = job_datasets(snapshot.index, self.states)
        self.mentions: defaultdict[str, list[DatasetUse]] = defaultdict(list)
        for iri, mention in dataset_uses(snapshot.index):
            self.mentions[iri].append(mention)
        self.into: defaultdict[str, list[Edge]] = defaultdict(list)  # by dataset, of every kind, from others
        self.out_of: defaultdict[str, list[Edge]] = defaultdict(list)
        for edge in self.edges:
            if (source := dataset_iri(edge.source_id)) != (target := dataset_iri(edge.target_id)):
                self.into[target].append(edge)
                self.out_of[source].append(edge)

    @cached_property
    def known(self) -> set[str]:
        """The objects that something other than a person's statement names."""
        said = ((iri, one) for iri, mentions in self.mentions.items() for one in mentions)
        return {own for iri, one in said if one["rank"] != MANUAL for own in (iri, *one["columns"])}

    def feeds(self, dataset: str) -> list[Edge]:
        return [edge for edge in self.into[dataset] if edge.kind == DATA]

    def tables(self) -> Iterator[str]:
        """What is, or may be, in a database."""
        return (iri for iri in self.cards if self.mentions[iri] and name_of(self.mentions[iri][0]).is_table)

    def name(self, iri: str) -> str:
        return self.objects[iri].name

    def typed(self, iri: str) -> str:
        """For a command line."""
        namespace = self.objects[iri].namespace
        return shlex.quote(f"{namespace}:" * (namespace != "default") + typed_name(self.objects, iri))

    def finding(self, kind: str, iri: str, message: str, advice: str, *related: str) -> Finding:
        return finding(kind, self.objects[iri].namespace, self.name(iri), message, advice, *related)
