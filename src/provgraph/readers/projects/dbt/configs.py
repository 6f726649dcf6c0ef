"""Merges a node's configuration from all its sources, as dbt does."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from provgraph.readers.files.json import Object, object_at

HOOKS = ("pre-hook", "post-hook")
_ALIASES = {"pre_hook": "pre-hook", "post_hook": "post-hook", "project": "database", "catalog": "database"}
_ALIASES["dataset"] = "schema"
_UPDATED = ("meta", "quoting", "column_types", "snapshot_meta_column_names")


def levels(section: Any, path: Sequence[str]) -> Iterator[Object]:
    """Yield the settings at each level of a section of dbt_project.yml, from the top down to the node at `path`."""
    for part in (*path, None):
        if not isinstance(section, dict):
            return
        settings = {key: value for key, value in section.items() if key.startswith("+") or not isinstance(value, dict)}
        yield {key.removeprefix("+").strip(): value for key, value in settings.items()}
        section = section.get(part)


def merged_config(configs: Iterable[Object]) -> Object:
    """Merge configurations. A later value wins, except that tags and hooks accumulate and a few mappings merge."""
    result: Object = {}
    for key, value in ((_ALIASES.get(key, key), value) for config in configs for key, value in config.items()):
        if key == "tags" or key in HOOKS:
            items = value if isinstance(value, list) else [] if value is None else [value]
            items = [item if key == "tags" or isinstance(item, dict) else {"sql": item} for item in items]
            result[key] = [*result.get(key, ()), *items]
        elif key in _UPDATED and isinstance(value, dict):
            result[key] = object_at(result, key) | value
        else:
            result[key] = value
    return result


def is_enabled(config: Object) -> bool:
    """Return whether a node is enabled. An unknown value counts as enabled."""
    return str(config.get("enabled", True)).strip().lower() not in ("false", "0", "none", "")
