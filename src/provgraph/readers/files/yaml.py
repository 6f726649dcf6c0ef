"""Reads YAML into plain values. Mappings remember the line on which they start."""

from collections.abc import Iterator
from typing import Any

import yaml

from provgraph.model.errors import InputError
from provgraph.readers.files.text import decode

MAX_VALUES = 2_000_000  # with aliases expanded, as a few lines of them can expand to billions
MAX_DEPTH = 100


class Located(dict[str, Any]):
    """A mapping, with the line of its first key."""

    line = 1


class _Loader(yaml.CSafeLoader):
    pass


def _mapping(loader: _Loader, node: yaml.MappingNode) -> Iterator[Located]:
    mapping = Located()
    mapping.line = node.start_mark.line + 1
    yield mapping
    mapping.update((str(key), value) for key, value in loader.construct_mapping(node).items())


def _text(loader: _Loader, node: yaml.ScalarNode) -> str:
    return str(node.value)


_Loader.add_constructor("tag:yaml.org,2002:map", _mapping)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", _text)
_Loader.add_constructor("tag:yaml.org,2002:value", _text)


def parse_yaml(content: bytes, encoding: str | None = None) -> Any:
    """Return the file's one document. Keys are always text, and dates stay text."""
    text = decode(content, encoding)
    try:
        _check_size(text)
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"the YAML is malformed: {error.problem}.", line) from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"the YAML is malformed: {str(error).splitlines()[0]}.") from None


def _check_size(text: str) -> None:
    """Raise `InputError` if the document is too deep, or too large once its aliases are expanded."""
    sizes: dict[str | None, int] = {}  # by anchor
    opened: list[tuple[str | None, int]] = []
    count = 0
    for event in yaml.parse(text, _Loader):
        count += sizes.get(event.anchor, MAX_VALUES) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = count - before
        if count > MAX_VALUES or len(opened) > MAX_DEPTH:
            limits = f"{MAX_VALUES:,} values, {MAX_DEPTH} levels deep"
            raise InputError(
                f"the YAML has an unknown alias, or is past the limit of {limits}.",
                event.start_mark.line + 1 if event.start_mark else 1,
            )
