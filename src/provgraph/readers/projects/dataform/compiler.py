"""Runs a Dataform file's JavaScript in the sandbox, with its project's settings and includes."""

import json
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from provgraph.model.errors import InputError
from provgraph.readers.files.json import Object, object_at, parse_object
from provgraph.readers.files.text import decode
from provgraph.readers.files.yaml import parse_yaml
from provgraph.readers.projects.dataform.sqlx import parse_sqlx
from provgraph.readers.projects.scripts.paths import folders_of, stem_of
from provgraph.readers.registry import Source
from provgraph.readers.sql.preprocess.javascript import sandbox

SETTINGS_FILES = ("workflow_settings.yaml", "dataform.json")
_INCLUDES = ("includes/*.js*", "includes/*/*.js*", "includes/*/*/*.js*")
_NEW_NAMES = {
    "defaultProject": "defaultDatabase",
    "defaultDataset": "defaultSchema",
    "defaultAssertionDataset": "assertionSchema",
    "projectSuffix": "databaseSuffix",
    "datasetSuffix": "schemaSuffix",
    "namePrefix": "tablePrefix",
}


class Project(NamedTuple):
    root: str  # from the file's folder, such as ../../
    settings: Object  # under the names that `dataform.projectConfig` has


def project_of(source: Source) -> Project | None:
    """Return the project whose `definitions` folder holds the file."""
    folders = folders_of(source.job)[::-1]
    levels = [level for level, folder in enumerate(folders, 1) if folder == "definitions"]
    for level in levels or range(len(folders) + 3):  # a load may start inside that folder
        for name in SETTINGS_FILES:
            for path, content in source.nearby("../" * level + name).items():
                try:
                    stated = parse_object(decode(content)) if name.endswith(".json") else parse_yaml(content)
                except InputError as error:
                    raise InputError(f"{path}:{error.line}, which it needs, cannot be read: {error}") from None
                return Project(
                    "../" * level, {_NEW_NAMES.get(key, key): value for key, value in object_at(stated).items()}
                )
    return None


@cache
def _runtime() -> str:
    return files(__package__).joinpath("runtime.js").read_text(encoding="utf-8")


def compiled(text: str, source: Source, project: Project | None) -> Object:
    """Return the file's `actions`, the `refs` that their SQL has markers for, and its JavaScript errors as `faults`."""
    root, settings = project or ("", {})
    includes = {
        path: content for pattern in _INCLUDES if project for path, content in source.nearby(root + pattern).items()
    }
    given: dict[str, Any] = {
        "settings": settings | {"vars": object_at(settings, "vars") | dict(source.settings.variables)},
        "modules": {path.removeprefix(root): decode(content) for path, content in includes.items()},
        "path": "/".join(source.job.split("/")[-root.count("/") - 1 :]),
    }
    is_script = source.job.lower().endswith(".js")
    if not is_script:
        sqlx = parse_sqlx(text)
        given["sqlx"] = {
            "name": stem_of(source.job),
            "config": sqlx.config,
            "javascript": sqlx.javascript,
            "sections": sqlx.sections,
        }
    with sandbox("its JavaScript") as engine:
        finish = engine.eval(_runtime())(json.dumps(given, default=str))
        if is_script:
            engine.eval(f"(function (module, exports) {{{text}\n}})({{}}, {{}})")
        return parse_object(finish())
