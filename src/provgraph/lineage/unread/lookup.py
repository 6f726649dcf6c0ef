"""Finds the unread files that mention some datasets, or a name that no dataset has."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from provgraph.index.cards import Card
from provgraph.index.rows import JobState, entries, job_states, search_key
from provgraph.index.unread import PackedMention, name_key, part_digest
from provgraph.lineage.objects import Objects
from provgraph.lineage.templates import run
from provgraph.model.unread import UnreadFile
from provgraph.records.documents.names import is_versioned
from provgraph.records.terms import dataset_iri
from provgraph.storage.oxigraph import Graphs

_NEVER_NAMED = ("result", "report", "term")  # no other file can read or write these by name
_BUILT_IN_SCHEMAS = ("public", "dbo", "main", "default")
_Hit = tuple[str, int | None, str]  # a job, the line of the problem if it is not the first, and the dataset's name


def mentioning(
    objects: Objects, iris: Iterable[str], graphs: Graphs | None = None, *, upstream: bool = False
) -> list[UnreadFile]:
    """Return the unread files that mention the objects' datasets: in `graphs`, or else where the objects are.

    A model that can only read a dataset adds nothing to what is `upstream` of it.
    """
    spaces = [(space, own) for space, own in _spaces(objects, graphs) if run(own, "index/unread", limit=1)]
    if not spaces:
        return []
    datasets = {iri for iri in map(dataset_iri, iris) if not is_versioned(iri)}
    objects.fetch(datasets)
    datasets &= objects.cards.keys()
    return [file for space, own in spaces for file in _files(own, space, _hits(objects, own, datasets, upstream))]


def has_unread(objects: Objects) -> bool:
    return bool(run(objects.graphs, "index/unread", limit=1))


def all_unread(graphs: Graphs) -> list[UnreadFile]:
    """Return every file with an unread part, whatever it mentions."""
    return _files(graphs, None, ((job, None, "") for job, _ in entries(graphs, "unread")))


def naming(objects: Objects, parts: Sequence[str], namespace: str | None) -> list[UnreadFile]:
    """Return the unread files that mention a table of this name, or the table of a column of this name."""
    found = []
    for space, graphs in _spaces(objects, None):
        hits = [
            (mention.job, mention.line, ".".join(table))
            for table in filter(None, (parts, parts[:-1]))
            for _, mention in _mentions(graphs, [name_key(table[-1])])
            if namespace is None or mention.namespace in (None, namespace)
            if all(map(str.__eq__, map(part_digest, table[-2::-1]), reversed(mention.qualifiers)))
        ]
        found += _files(graphs, space, hits)
    return found


def _spaces(objects: Objects, graphs: Graphs | None) -> list[tuple[str | None, Graphs]]:
    return [(None, graphs)] if graphs is not None else [*objects.spaces.items()] or [(None, objects.graphs)]


def _mentions(graphs: Graphs, keys: Iterable[str]) -> list[tuple[str, PackedMention]]:
    return [(key, PackedMention(*json.loads(packed))) for key, packed in entries(graphs, "unread-name", keys)]


def _files(graphs: Graphs, space: str | None, hits: Iterable[_Hit]) -> list[UnreadFile]:
    lines, names = defaultdict(set), defaultdict(set)
    for job, line, name in hits:
        lines[job].add(line)
        names[job].add(name)
    files = {job: json.loads(packed) for job, packed in entries(graphs, "unread", names)}
    outdated = {job for job, _ in entries(graphs, "claim", [job for job, (*_, whole) in files.items() if whole])}
    found = (
        UnreadFile(
            name, min(one or first for one in lines[job]), sorted(names[job] - {""}), whole, job in outdated, space
        )
        for job, (name, first, whole) in files.items()
    )
    return sorted(found, key=lambda file: file.job)


def _outdated(graphs: Graphs) -> Iterator[tuple[str, list[str]]]:
    """Yield what the earlier revisions of failed files name. A dbt manifest stands for all the jobs cut from it."""
    claims = [(job, json.loads(packed)) for job, packed in run(graphs, "index/outdated")]
    yield from ((job, claim["datasets"]) for job, claim in claims)
    manifests = job_states(graphs, [job for job, claim in claims if claim["job_name"].endswith(".json")])
    if projects := {project: job for job, state in manifests.items() if (project := _dbt_project(state))}:
        members = ((_dbt_project(state), state.datasets) for state in job_states(graphs).values())
        yield from ((projects[project], named) for project, named in members if project in projects)


def _dbt_project(state: JobState) -> str | None:
    from provgraph.readers.projects.dbt.jobs import project_among

    return project_among(pattern for pattern, _ in state.companions)


def _hits(objects: Objects, graphs: Graphs, datasets: set[str], upstream: bool) -> Iterator[_Hit]:
    for job, named in _outdated(graphs):
        yield from ((job, None, objects[iri].dataset) for iri in datasets.intersection(named))
    last_parts = {
        name_key(spelling[-1]): search_key(spelling[-1])
        for card in map(objects.cards.__getitem__, datasets)
        if card["type"] not in _NEVER_NAMED
        for spelling in card["spellings"]
    }
    mentions = [one for one in _mentions(graphs, [*last_parts, *datasets]) if not (upstream and one[1].only_read)]
    namesakes = defaultdict(list)
    wanted = {last_parts[key] for key, _ in mentions if key in last_parts}
    for last_part, iri in run(objects.graphs, "index/named", "key", wanted, text=True):
        namesakes[last_part].append(iri)
    objects.fetch(iri for iris in namesakes.values() for iri in iris)
    for key, mention in mentions:
        meant = _meant(objects, mention, last_parts[key], namesakes[last_parts[key]]) if key in last_parts else [key]
        yield from ((mention.job, mention.line, objects[iri].dataset) for iri in meant if iri in datasets)


def _meant(objects: Objects, mention: PackedMention, last_part: str, namesakes: list[str]) -> list[str]:
    """Return the datasets that fit the name best. `orders` is not `mart.orders` where there is a plain `orders`."""
    fits: dict[str, tuple[bool, int]] = {}
    for iri in namesakes:
        card = objects.cards[iri]
        spellings = (one for one in card["spellings"] if search_key(one[-1]) == last_part)
        fit = max((_fit(mention, spelling) for spelling in spellings), default=0)
        is_near = _is_in(objects, card, mention.namespace)
        # Only a name with its database can lead out of a script's namespace.
        if fit and card["type"] not in _NEVER_NAMED and (is_near or len(mention.qualifiers) > 1):
            fits[iri] = (is_near, fit)
    best = max(fits.values(), default=None)
    return [iri for iri, fit in fits.items() if fit == best]


def _is_in(objects: Objects, card: Card, namespace: str | None) -> bool:
    own = (card["namespace"], *card.get("also_in", ()))
    return namespace is None or namespace in own or objects.mappings.bound_to(namespace) in own


@cache
def _built_in() -> frozenset[str]:
    return frozenset(map(part_digest, _BUILT_IN_SCHEMAS))


def _fit(mention: PackedMention, spelling: Sequence[str]) -> int:
    """Return 0 if the two names cannot be one table, 2 if they are the same, and 1 if one says less than the other."""
    written, known = mention.qualifiers, [part_digest(part) for part in spelling[:-1]]
    if not all(map(str.__eq__, reversed(written), reversed(known))):
        return 0
    if written and not known:
        return 2 * (written[-1] in _built_in())
    if known and not written and known[-1] in _built_in():
        return 2
    return 2 if len(written) == len(known) or (mention.is_open and len(written) < len(known)) else 1
