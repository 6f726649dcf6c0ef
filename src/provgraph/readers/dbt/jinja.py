"""Compiles the SQL of a model whose only Jinja is comments, `config`, `ref`, `source` and `this`. Nothing is run."""

import re
from collections.abc import Callable

from provgraph.readers.dbt.manifest import Manifest, Node

MAX_LENGTH = 2**20
_MAX_DEPTH = 20  # of ephemeral models inside each other
_TAG = re.compile(
    r"""\{#.*?(?:#\}|\Z)|\{%(?P<block>.*?)(?:%\}|\Z)"""
    r"""|\{\{[-+]?(?P<value>(?:"[^"]*"|'[^']*'|(?![-+]?\}\}).)*+)(?:[-+]?\}\}|\Z)""",
    re.DOTALL,
)
_QUOTED = r"""\s*['"]([^'"]+)['"]\s*"""
_REF = re.compile(rf"""ref\s*\((?:{_QUOTED},)?{_QUOTED}(?:,\s*v(?:ersion)?\s*=\s*['"]?([\w.]+)['"]?\s*)?\)""")
_SOURCE = re.compile(rf"source\s*\({_QUOTED},{_QUOTED}\)")
_SILENT = re.compile(r"config\s*\(.*\)", re.DOTALL)
_WRAPPER = re.compile(r"[-+]?\s*(?:end)?snapshot\b")


class NeedsDbtError(Exception):
    """Holds the first tag that only dbt can compile."""


def compiled(raw: str, node: Node, manifest: Manifest, relation: Callable[[Node], str], depth: int = 0) -> str:
    length = len(raw)

    def replacement(tag: re.Match[str]) -> str:
        nonlocal length
        value = (tag["value"] or "").strip()
        if tag[0].startswith("{#") or _SILENT.fullmatch(value) or _WRAPPER.match(tag["block"] or ""):
            return "\n" * tag[0].count("\n")
        meant = [node] if value == "this" else _meant(value, node, manifest)
        if len(meant) != 1 or depth > _MAX_DEPTH or length > MAX_LENGTH:
            raise NeedsDbtError(" ".join(tag[0].split())[:80])
        if meant[0].has_table:
            return relation(meant[0]) + "\n" * tag[0].count("\n")
        inner = meant[0].compiled or compiled(meant[0].raw, meant[0], manifest, relation, depth + 1)
        length += len(inner)
        return f"({inner}\n)"

    return _TAG.sub(replacement, raw)


def _meant(call: str, node: Node, manifest: Manifest) -> list[Node]:
    """dbt has resolved the call already, so it is one of the node's parents."""
    parents = [manifest.nodes[key] for key in node.parents if key in manifest.nodes]
    if source := _SOURCE.fullmatch(call):
        return [one for one in parents if (one.text("source_name"), one.name) == source.groups()]
    if ref := _REF.fullmatch(call):
        package, name, version = ref.groups()
        return [
            one
            for one in parents
            if one.kind != "source"
            and one.name == name
            and package in (None, one.text("package_name"))
            and version in (None, str(one.fields.get("version")))
        ]
    return []
