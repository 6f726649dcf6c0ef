"""What loads remember of a space besides its lineage. It is no event, so it is kept in the store's settings."""

import json
from collections.abc import Mapping
from typing import Any

from provgraph.storage.log import Log

PROJECTS = "projects"  # by the name of the top folder
FOLDERS = "folders"  # those that have been loaded with options, whose new files are read like their others
CONFIRMED = "confirmed"  # by job: the revision that a later edition of its reader has read alike, and that edition


def recalled(log: Log, space: int, kind: str) -> dict[str, Any]:
    name = f"load/{space}/{kind}"
    return dict(json.loads(log.settings(name).get(name, "{}")))


def remember(log: Log, space: int, kind: str, values: Mapping[str, Any]) -> None:
    if not values.items() <= recalled(log, space, kind).items():
        log.change_setting(f"load/{space}/{kind}", lambda old: json.dumps(json.loads(old or "{}") | dict(values)))
