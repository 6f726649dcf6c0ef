"""Gives tags to objects, and takes them away."""

from collections.abc import Sequence

from provgraph.curation.links import mention
from provgraph.index.settings import Value, declaration_records
from provgraph.lineage import lookup
from provgraph.lineage.objects import Objects
from provgraph.lineage.tags import KIND, all_markings, markings
from provgraph.model.errors import UsageError
from provgraph.model.manual_links import Mentioned
from provgraph.storage.store import Store


def _checked(tag: str, names: Sequence[str]) -> str:
    if not isinstance(tag, str) or not tag.strip():
        raise UsageError("A tag needs a name.")
    if not names:
        raise UsageError("Name at least one column or dataset.")
    return " ".join(tag.split())


def add(store: Store, tag: str, names: Sequence[str], namespace: str | None, stop: bool) -> str:
    """Gives the tag as it is spelled in the space: "pii" is the "PII" that is there already."""
    tag = _checked(tag, names)
    store.space_id()
    with store.writing() as snapshot:
        objects = Objects(snapshot)
        given = [one for one in markings(objects) if one.tag.casefold() == tag.casefold()]
        tag = next((one.tag for one in all_markings(objects) if one.tag.casefold() == tag.casefold()), tag)
        values: dict[str, Value | None] = {}
        for one in (lookup.find(objects, name, namespace) for name in names):
            name = mention(objects, named := Mentioned(), one)
            values |= {old.key: None for old in given if old.iri == one.id}
            values[f"{tag} {one.id}"] = name._asdict() | {
                "parts": named.parts(name),
                "tag": tag,
                "label": one.name,
                "stop": stop,
            }
        store.append(snapshot, declaration_records(snapshot.index, KIND, values), {})
    return tag


def remove(store: Store, tag: str, names: Sequence[str], namespace: str | None) -> None:
    tag = _checked(tag, names)
    store.space_id()
    with store.writing() as snapshot:
        objects = Objects(snapshot)
        given = [one for one in markings(objects) if one.tag.casefold() == tag.casefold()]
        objects.fetch(one.iri for one in given)
        keys: list[str] = []
        for name in names:
            own = [one for one in given if not objects.has(one.iri) and one.label.casefold() == name.casefold()]
            if not own:  # and so it is not one that has gone
                found = lookup.find(objects, name, namespace)
                if not (own := [one for one in given if one.iri == found.id]):
                    if tag.casefold() in map(str.casefold, objects.tags(found.id)):
                        raise UsageError(
                            f'A loaded file gives {found.name} the tag "{tag}". Remove it there, and load again.'
                        )
                    advice = f"To keep it from inheriting the tag, use `provgraph tag add {tag} NAME --stop`."
                    raise UsageError(f'{found.name} was not given the tag "{tag}". {advice}')
            keys += (one.key for one in own)
        store.append(snapshot, declaration_records(snapshot.index, KIND, dict.fromkeys(keys)), {})
