"""Summarises a SQLMesh project's configuration and seeds. Connections and seed data are never kept."""

import ast
import csv
import glob
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote

from provgraph.model.errors import InputError
from provgraph.model.secrets import may_name_a_secret
from provgraph.readers.files.companions import Nearby
from provgraph.readers.files.json import member, object_at
from provgraph.readers.files.text import decode
from provgraph.readers.files.yaml import parse_yaml
from provgraph.readers.projects.summaries import summary
from provgraph.readers.secrets import masked_text

_LEVELS = 10  # of folders between a model and its project
_NAMES = ("config.yaml", "config.yml", "config.py")
_HEAD_BYTES = 2**16


def summarise_config(nearby: Nearby, wanted: Sequence[str]) -> dict[str, Any]:
    """Return the nearest project's folder, its defaults for models, and the values of the `wanted` variables."""
    for level in range(_LEVELS + 1):
        for name in _NAMES:
            for path, content in nearby("../" * level + name).items():
                if b"model_defaults" in content or b"gateways" in content:
                    return {"root": "../" * level} | _settings(path, content, wanted)
    return {}


def _settings(path: str, content: bytes, wanted: Sequence[str]) -> dict[str, Any]:
    try:
        config = _python(decode(content)) if path.endswith(".py") else parse_yaml(_without_templates(decode(content)))
    except InputError as error:
        return {"fault": f"{path}:{error.line} is not used, as it cannot be parsed."}
    gateways = object_at(config, "gateways")
    gateway = gateways.get(str(member(config, "default_gateway"))) or next(iter(gateways.values()), None)
    variables = {
        str(name).lower(): value
        for holder in (config, gateway)
        for name, value in object_at(holder, "variables").items()
    }
    defaults = object_at(config, "model_defaults") | object_at(gateway, "model_defaults")
    return {
        "defaults": {key: defaults[key] for key in ("dialect", "kind", "owner") if _is_plain(defaults.get(key))},
        "variables": {
            name: variables[name] for name in wanted if _is_plain(variables.get(name)) and not may_name_a_secret(name)
        },
    }


def _is_plain(value: Any) -> bool:
    """Return whether a value is a constant, or a flat list of them, that holds no secret."""
    if isinstance(value, list):
        return all(not isinstance(item, list) and _is_plain(item) for item in value)
    if isinstance(value, str):
        return "pg_from_environment" not in value and masked_text(value) == value
    return isinstance(value, int | float)


def _without_templates(text: str) -> bytes:
    """Replace `{{ env_var('X', 'default') }}` by its default, and remove other Jinja. The environment is never read."""
    text = re.sub(r"""\{\{\s*env_var\(\s*['"]\w+['"]\s*,\s*['"]([\w.-]+)['"]\s*\)\s*\}\}""", r"\1", text)
    return re.sub(r"\{\{.*?\}\}", "pg_from_environment", re.sub(r"\{%.*?%\}", "", text)).encode()


def _python(text: str) -> dict[str, Any]:
    """Return the constants in the call that is assigned to `config`. Nothing is run."""
    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(text).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise InputError("", getattr(error, "lineno", None) or 1) from None
    names: dict[str, Any] = {}
    for statement in body:
        if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
            target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
            names[ast.unparse(target)] = _constants(statement.value, names)
    return object_at(names, "config")


def _constants(node: ast.expr, names: dict[str, Any]) -> Any:
    """Evaluate the literals, known names and keyword arguments in an expression. Anything else gives None."""
    if isinstance(node, ast.Name):
        return names.get(node.id)
    if isinstance(node, ast.Call):
        settings: dict[str, Any] = {}
        for keyword in node.keywords:
            value = _constants(keyword.value, names)
            settings |= {keyword.arg: value} if keyword.arg else object_at(value)
        return settings
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        return {str(_constants(key, names)): _constants(value, names) for key, value in pairs if key}
    with suppress(ValueError, TypeError):
        return ast.literal_eval(node)
    return None


def seed_columns(nearby: Nearby, path: str, delimiter: str) -> list[str]:
    """Return the columns of the CSV file at this path from the model, or none if it is not there."""
    return list(summary(nearby, "header", quote(path, safe=""), quote(delimiter, safe="")).get("columns", ()))


def summarise_seed(nearby: Nearby, arguments: Sequence[str]) -> dict[str, Any]:
    """Return the column names in a seed's first line. The arguments are its path and delimiter, URL-encoded."""
    path, delimiter = map(unquote, arguments)
    if not path.lower().endswith((".csv", ".tsv", ".txt")):
        return {}
    for content in nearby(glob.escape(path)).values():
        head = content if len(content) <= _HEAD_BYTES else content[: content.rfind(b"\n", 0, _HEAD_BYTES) & ~1]
        try:
            rows = csv.reader(decode(head).strip().splitlines(), delimiter="\t" if delimiter == "\\t" else delimiter)
            return {"columns": [name.strip() for name in next(rows, ()) if name.strip()]}
        except (csv.Error, TypeError, InputError) as error:
            raise InputError(f"the seed {path} cannot be read: {str(error).rstrip('.')}.") from None
    return {}
