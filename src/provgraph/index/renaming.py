"""Puts a claim under the names of the current graph."""

from collections import defaultdict

from provgraph.index.assertions import Said
from provgraph.index.canonical_names import Naming
from provgraph.index.merge_edges import MergedEdges, pooled
from provgraph.index.rows import CONNECTED, MARKS, SYMLINKED, Cover, Mention, Origin, PackedEdge, Writing, column_key
from provgraph.model.connections import is_connection
from provgraph.model.names import Name
from provgraph.records.terms import dataset_iri, object_iri


def named_by(mention: Mention) -> Name:
    return Name(mention["namespace"], tuple(mention["key"]))


def renamed(said: Said, naming: Naming) -> Said:
    """The same object, if nothing in it changes."""
    mentions = [_mention(mention, naming) for mention in said.mentions]
    if all(new is old for new, old in zip(mentions, said.mentions, strict=True)):
        return said
    iris = {old: new for one in mentions if "origin" in one for old, new in one["origin"]["iris"].items()}
    hidden = {object_iri(named_by(mention)) for mention in mentions if "hidden" in mention}
    reads, writes = (
        [iri for iri in dict.fromkeys(iris.get(old, old) for old in some) if iri not in hidden]
        for some in (said.reads, said.writes)
    )
    return Said(said.job_name, mentions, _writings(said.writings, iris, set(hidden)), reads, writes)


def _mention(mention: Mention, naming: Naming) -> Mention:
    written = named_by(mention)
    mapped = naming.mappings.mapped(written, mention["parts"])
    own = mapped.name if mapped else written
    shown = naming.groups.get(own)
    name = shown.name if shown else own
    if mapped is None and shown is None:
        return {**mention, "hidden": True} if name in naming.hidden else mention
    folds = naming.folds(mapped, shown)
    iris: dict[str, str] = {object_iri(written): object_iri(name)}
    columns: dict[str, str] = {}
    keys: dict[str, str] = {}
    for old, spelling in mention["columns"].items():
        key = column_key(mention, old).lower() if folds else column_key(mention, old)
        new = iris[old] = object_iri(name.child(key))
        if key != columns.setdefault(new, spelling).lower():
            keys[new] = key
    parts = list(mapped.parts) if mapped else mention["parts"]
    result: Mention = {
        **mention,
        "rank": max(mention["rank"], SYMLINKED if name != own else CONNECTED if is_connection(written[0]) else 0),
        "namespace": name.namespace,
        "key": list(name.dataset),
        "parts": list(shown.parts) if shown and name != own else parts,
        "type": mention["type"] if name == own else "dataset",
        "columns": columns,
        "keys": keys,
        "descriptions": {iris.get(old, old): text for old, text in mention["descriptions"].items()},
        "references": [(iris.get(old, old), line) for old, line in mention["references"]],
    }
    for marks in MARKS:
        if marks in mention:
            result[marks] = pooled((iris.get(old, old), texts) for old, texts in mention[marks].items())
    spellings = [mention["parts"], parts, list(mapped.full)] if mapped else [parts]
    if result == mention and all(spelling == mention["parts"] for spelling in spellings) and name not in naming.hidden:
        return mention
    result["origin"] = Origin(
        namespace=mention["namespace"],
        key=mention["key"],
        parts=mention["parts"],
        shown_in=own.namespace,
        spellings=[list(spelling) for spelling in dict.fromkeys(map(tuple, spellings))],
        iris={old: new for old, new in iris.items() if old != new},
    )
    if name in naming.hidden:
        result["hidden"] = True
    return result


def _cover(cover: Cover, iris: dict[str, str]) -> Cover:
    def renamed(columns: list[str]) -> list[str]:
        return sorted({iris.get(iri, iri) for iri in columns})

    return Cover._make(renamed(part) if isinstance(part, list) else part for part in cover)


def _writings(written: dict[str, Writing], iris: dict[str, str], hidden: set[str]) -> dict[str, Writing]:
    """Edges that two names told apart may be one now."""
    heads: dict[str, Writing] = {}
    merged: defaultdict[str, MergedEdges] = defaultdict(MergedEdges)
    for old, writing in sorted(written.items()):
        dataset = iris.get(old, old)
        heads.setdefault(dataset, writing)
        for edge in map(PackedEdge._make, writing["edges"]):
            source, target = iris.get(edge.source, edge.source), iris.get(edge.target, edge.target)
            if dataset not in hidden and dataset_iri(source) not in hidden:
                covers = edge.covers and [_cover(Cover(*cover), iris) for cover in edge.covers]
                texts = [writing["texts"][place] for place in edge.places]
                merged[dataset].add(edge._replace(source=source, target=target, covers=covers), texts)
    return {
        dataset: {**heads[dataset], "texts": list(own.texts), "edges": list(own.edges.values())}
        for dataset, own in merged.items()
    }
