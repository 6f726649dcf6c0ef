"""Finds the object that a user's name means."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

from provgraph.index.datasets import columns_named, datasets_named
from provgraph.index.rows import search_key
from provgraph.lineage.documents import lookup as documents
from provgraph.lineage.documents.cards import latest_versions
from provgraph.lineage.objects import Objects
from provgraph.lineage.templates import run
from provgraph.lineage.unread.lookup import naming
from provgraph.model.allocating import rarer_collections
from provgraph.model.errors import AmbiguousNameError, UnknownNameError, UsageError
from provgraph.model.names import typeable
from provgraph.model.results import Found, Object
from provgraph.records.documents.names import is_versioned
from provgraph.records.terms import ID, dataset_iri

_LISTED = 20
_MOST_PARTS = 8  # of the name of a column, where a field may follow it
_DOCUMENTS_TRIED = 2000  # for near matches
_PART = r'"(?:[^"]|"")+"|`[^`]+`|\[(?:[^\]]|\]\])+\]|[^.]+'
_OUR_IRI = re.compile(rf"<?(?:{re.escape(ID)}|id:)([a-z][0-9a-f]+)>?")


class _Match(NamedTuple):
    """Sorts the better first."""

    assumed: bool  # a property that no record names
    only_ending: bool
    lone_column: bool  # `sofa` is the table, though that has a column of the same name
    other_case: bool
    iri: str


def find(objects: Objects, name: str, namespace: str | None = None, terms_first: bool = False) -> Object:
    """A glossary term is meant only if nothing else is, unless `terms_first`."""
    if not isinstance(name, str):
        raise UsageError(f"A name must be text. It is {name!r}.")
    if iri := _OUR_IRI.fullmatch(name.strip()):
        given = ID + iri.group(1)
        given = next((latest for *_, latest in latest_versions(objects.graphs, [given]).values()), given)
        objects.fetch([given])
        if objects.has(given) or documents.borrow_property(objects, given):
            return objects[given]
    matches = _all_matches(objects, name, namespace)
    inside = sorted(match for match in matches if namespace is None or _is_in(objects, match.iri, namespace))
    inside = [match for match in inside if _is_term(objects, match.iri) == terms_first] or inside
    best = list(dict.fromkeys(match.iri for match in inside if match[:4] == inside[0][:4]))
    # Case settles a doubt only between names that differ in nothing else.
    rivals = list(dict.fromkeys(match.iri for match in inside if match[:3] == inside[0][:3]))
    if len({(objects[iri].namespace, search_key(objects[iri].name)) for iri in rivals}) > 1:
        best = rivals
    if len(best) == 1:
        return objects[best[0]]
    if best:
        raise _ambiguous(objects, name, best)
    if matches:
        others = ", ".join(sorted({objects[match.iri].namespace for match in matches}))
        raise UnknownNameError(f'Nothing in the namespace "{namespace}" is named "{name}". It is in: {others}.')
    raise documents.unknown_property(objects, name, namespace) or _unknown(objects, name, namespace)


def find_field(
    objects: Objects, name: str, namespace: str | None = None, terms_first: bool = False
) -> tuple[Object, str]:
    """Return the object that a name means, and the path of a field if the name goes on after a column's."""
    try:
        return find(objects, name, namespace, terms_first), ""
    except UnknownNameError:
        parts = re.findall(_PART, name.strip())
        for cut in reversed(range(1, min(len(parts), _MOST_PARTS))) if ".".join(parts) == name.strip() else ():
            start = ".".join(parts[:cut])
            if _OUR_IRI.fullmatch(start) or (cut > 1 and _all_matches(objects, start, namespace)):
                found = find(objects, start, namespace)
                if found.type != "column":
                    break
                return found, typeable(map(_unquoted, parts[cut:]))
        raise


def _all_matches(objects: Objects, name: str, namespace: str | None) -> list[_Match]:
    matches = _matches(objects, name) or _matches(objects, name.strip())
    for colon in re.finditer(":", name if not matches and namespace is None else ""):  # as a tree shows a name
        own, rest = name[: colon.start()], name[colon.end() :]
        matches += (match for match in _matches(objects, rest) if _is_in(objects, match.iri, own))
    return matches


def _is_term(objects: Objects, iri: str) -> bool:
    return objects.cards[dataset_iri(iri)]["type"] == "term"


def _is_in(objects: Objects, iri: str, namespace: str) -> bool:
    """By its own namespace, that of a symlink, or a connection or alias that is bound to one of them."""
    card = objects.cards[dataset_iri(iri)]
    own = (card["namespace"], *card.get("also_in", ()))
    return namespace in own or objects.mappings.bound_to(namespace) in own


def _readings(name: str) -> Iterator[tuple[list[str], bool]]:
    """The parts of a name as typed with quotes, if it has any; and as plain text, in which any dot may be a name's."""
    parts = re.findall(_PART, name)
    if ".".join(parts) == name and any(part[0] in '"`[' for part in parts):
        yield [_unquoted(part) for part in parts], True
    yield name.split("."), False


def _unquoted(part: str) -> str:
    closing = {'"': '"', "`": "`", "[": "]"}.get(part[0])
    return part[1:-1].replace(closing * 2, closing) if closing and len(part) > 2 and part[-1] == closing else part


def _matches(objects: Objects, name: str) -> list[_Match]:
    found: list[_Match] = []
    for parts, quoted in _readings(name):
        for cut in range(len(parts) - 1 if quoted else 0, len(parts) + 1):
            found += _split_matches(objects, parts[:cut], ".".join(parts[cut:]) if parts[cut:] else None, quoted)
        if found:
            break
    return found + [
        _Match(iri in objects.assumed, ending, False, case, iri)
        for ending, case, iri in documents.matches(objects, name)
    ]


def _split_matches(objects: Objects, dataset: list[str], column: str | None, quoted: bool) -> Iterator[_Match]:
    lasts = [".".join(dataset[start:]) for start in range(len(dataset))]
    if dataset:
        iris = set[str]().union(*datasets_named(objects.index, map(search_key, lasts)).values())
    else:
        iris = columns_named(objects.index, search_key(column or ""))
    objects.fetch(iris)
    if not dataset:
        yield from (_Match(False, True, True, objects[iri].column != column, iri) for iri in iris)
        return
    for iri in iris:
        card = objects.cards[iri]
        for spelling in card["spellings"]:
            for start in range(len(spelling)):
                ending = spelling[start:]
                if search_key(".".join(ending)) != search_key(".".join(dataset)) or (
                    quoted and len(ending) != len(dataset)
                ):
                    continue
                # A result that is shown by its path has left its short name to the table of that name.
                stands_back = (
                    card["type"] == "result" and spelling != card["parts"] and card["parts"] != card["spellings"][0]
                )
                only_ending, other_case = start > 0 or stands_back, ".".join(ending) != ".".join(dataset)
                if column is None:
                    yield _Match(False, only_ending, stands_back, other_case, iri)
                for own, spelled in card["columns"].items() if column is not None else ():
                    if search_key(spelled) == search_key(column or ""):
                        yield _Match(False, only_ending, stands_back, other_case or spelled != column, own)


def typed_name(objects: Objects, iri: str) -> str:
    if is_versioned(iri):
        return objects[iri].name
    card, column = objects.cards[dataset_iri(iri)], objects[iri].column
    return typeable(card["parts"] if column is None else [*card["parts"], column])


def _other_name(objects: Objects, iri: str) -> str:
    """An imported entity's own IRI, or else ours."""
    spellings = objects.cards[iri]["spellings"] if iri in objects.cards else []
    return next((one[0] for one in spellings if re.match(r"\w+://|urn:", one[0])), iri)


def _ambiguous(objects: Objects, name: str, iris: list[str]) -> AmbiguousNameError:
    several = len({objects[iri].namespace for iri in iris}) > 1
    shown = {
        iri: typed_name(objects, iri) + (f" (namespace {objects[iri].namespace})" if several else "") for iri in iris
    }
    alike = Counter(shown.values())
    names = sorted(name if alike[name] == 1 else f"{name} <{_other_name(objects, iri)}>" for iri, name in shown.items())
    lines = names[:_LISTED] + ([f"and {len(names) - _LISTED} more"] if len(names) > _LISTED else [])
    advice = "Type more of the name" + (", or give --namespace" if several else "")
    return AmbiguousNameError(f'"{name}" could be any of these. {advice}:\n  ' + "\n  ".join(lines), names)


def _everything(
    objects: Objects, namespace: str | None, documents_like: Callable[[str, str], bool]
) -> Iterator[Object]:
    """All datasets and columns, and the latest versions of the chosen documents with their properties."""
    objects.fetch()
    datasets = [iri for iri in objects.cards if not is_versioned(iri)]
    versions = [latest for _, uri, latest in latest_versions(objects.graphs).values() if documents_like(uri, latest)]
    objects.fetch(versions)
    for iri in (*datasets, *versions):
        card = objects.cards[iri]
        if namespace is None or _is_in(objects, iri, namespace):
            yield objects[iri]
            yield from (objects[column] for column in card["columns"])


def _unknown(objects: Objects, name: str, namespace: str | None) -> UnknownNameError:
    from difflib import get_close_matches

    length = name.count(".") + 1
    endings: dict[str, list[str]] = {}
    taken = count()
    start = search_key(name)[: max(name.rfind("/"), 0)]
    for one in _everything(
        objects, namespace, lambda uri, _: start in search_key(uri) and next(taken) < _DOCUMENTS_TRIED
    ):
        endings.setdefault(search_key(".".join(one.name.split(".")[-length:])), []).append(one.id)
    close = get_close_matches(search_key(name), endings, 5, 0.7)
    near = [name for ending in close for name in sorted(typed_name(objects, iri) for iri in endings[ending])][:5]
    advice = "Did you mean:\n  " + "\n  ".join(near) if near else "Find names with `provgraph search TEXT`."
    if files := naming(objects, next(_readings(name.strip()))[0], namespace):
        listed = "".join(f"  {file}\n" for file in files[:_LISTED])
        listed += f"  and {len(files) - _LISTED} more\n" * (len(files) > _LISTED)
        advice = f"It may be in what could not be read:\n{listed}`provgraph report` says why." + f" {advice}" * bool(
            near
        )
    return UnknownNameError(f'Nothing is named "{name}". {advice}', near)


def _also_named(objects: Objects, one: Object, words: list[str]) -> bool:
    """A dataset is also found by its symlinks, and an imported entity by its IRI, labels and locations."""
    card = objects.cards.get(one.id)
    others = card["spellings"] if card and (card.get("also_in") or card["type"] == "entity") else ()
    return any(all(word in search_key(".".join(other)) for word in words) for other in others)


@rarer_collections()
def search(objects: Objects, text: str, namespace: str | None = None) -> list[Found]:
    """The objects whose full name holds every word of the text. Those whose own name is the text come first."""
    key = search_key(text.strip())
    words = key.split()
    ranked = []
    described = {version for (version,) in run(objects.graphs, "internal/described")}

    def may_match(uri: str, version: str) -> bool:
        return version in described or all(word in search_key(uri) for word in words)

    for one in _everything(objects, namespace, may_match):
        name = search_key(one.name)
        if all(word in name for word in words) or _also_named(objects, one, words):
            own = search_key(one.column or one.dataset)
            ranked.append((not f".{name}".endswith(f".{key}"), key not in own, name, one.namespace, one.id))
    return [
        Found(iri, one.namespace, one.dataset, one.column, one.type, one.version, one.state, *remarks)
        for *_, iri in sorted(ranked)
        for one, remarks in [(objects[iri], (objects.description(iri), objects.tags(iri), objects.owners(iri)))]
    ]
