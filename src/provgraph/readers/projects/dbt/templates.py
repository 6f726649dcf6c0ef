"""What dbt does with templates: it parses a model, names its table, and compiles it. This runs inside the sandbox.

What many nodes share is passed by its digest. `ask("shared", digest)` fetches it, once.
"""

import json
import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any, NamedTuple

from provgraph.model.errors import InputError
from provgraph.readers.files.json import Object, member
from provgraph.readers.projects.dbt.nodes import DbtNode, Ref
from provgraph.readers.projects.dbt.scope import Scope
from provgraph.readers.projects.jinja.renderings import Renderings
from provgraph.readers.projects.jinja.runner import RefusedError, errors_placed, every_way, rendered
from provgraph.readers.projects.jinja.sandbox import Ask
from provgraph.readers.sql.preprocess.lines import Text, all_at, edited, joined, starting_at

_KEPT = 64
_NAMING = ("database", "schema", "alias")
_WITH = re.compile(r"(?:\s|--[^\n]*|/\*.*?\*/)*+with\b(?:\s+recursive\b)?", re.IGNORECASE | re.DOTALL)
# The project's target is not known, so its tables are named without it.
_TARGET = re.compile(r"""["`\[]?\{\{ target\.(?:database|project|catalog|schema|dataset) \}\}(?:["`\]]?\.)""")
_shared: dict[str, Object] = {}


class Shared(NamedTuple):
    """Digests."""

    settings: str
    macros: str
    graph: str = ""


class Parsed(NamedTuple):
    configs: list[Object]
    refs: list[Ref]
    refusal: tuple[str, int] | None
    name_varies: bool  # a condition that cannot be known decides its table's name


class Compiled(NamedTuple):
    renderings: Renderings
    partly_known: list[str]  # the tables whose columns it listed, although not all are known
    statements: list[str]  # what it would send to the warehouse meanwhile
    lines: dict[Ref, int]
    defaulted: list[str]  # the variables whose defaults it has taken


def _fetched(ask: Ask, digest: str) -> Object:
    if digest and digest not in _shared:
        if len(_shared) >= _KEPT:
            del _shared[next(iter(_shared))]
        _shared[digest] = json.loads(ask("shared", digest))
    _shared[digest] = value = _shared.pop(digest, {})  # the last to be used is the last to go
    return value


def _parsing(ask: Ask, shared: Shared, node: DbtNode) -> Scope:
    return Scope(_fetched(ask, shared.settings), _fetched(ask, shared.macros), node, {})


def parse(ask: Ask, shared: Shared, node: DbtNode) -> Parsed:
    """A template that fails may yet compile, and compiling it will report what does not."""
    scopes: list[Scope] = []

    def run() -> Text:
        scopes.append(_parsing(ask, shared, node))
        return rendered(node.raw, scopes[-1])

    refusal = None
    try:
        every_way(run)
    except InputError as error:
        refusal = (str(error), error.line) if isinstance(error, RefusedError) else None
    configs = json.loads(json.dumps(scopes[0].configs, default=str, skipkeys=True))
    names = {str([config.get(key) for config in scope.configs for key in _NAMING if key in config]) for scope in scopes}
    return Parsed(configs, list({ref: None for scope in scopes for ref in scope.refs}), refusal, len(names) > 1)


def _first(run: Callable[[], object]) -> str:
    """A name or a setting has one value, whatever is unknown."""
    with errors_placed():
        return every_way(lambda: all_at(str(run()).strip(), 1), once=True).texts[0].text


def setting(ask: Ask, shared: Shared, package: str, template: str) -> str:
    scope = _parsing(ask, shared, DbtNode("", {"package_name": package}))
    return _first(lambda: rendered(template, scope).text)


def table_name(ask: Ask, shared: Shared, node: DbtNode) -> tuple[str, ...]:
    """Its database, schema and alias, by the project's own macros. A target that is not known counts as `prod`."""
    settings = _fetched(ask, shared.settings)
    settings = settings | {"target": {"name": "prod"} | settings["target"]}
    scope = Scope(settings, _fetched(ask, shared.macros), node, {})

    def generated(part: str) -> str:
        with errors_placed():
            value = scope.call(f"generate_{part}_name", member(node.fields, "config", part), node.fields)
        return "" if value is None else str(value)

    return tuple(_first(partial(generated, part)) for part in ("database", "schema", "alias"))


def compile_node(ask: Ask, shared: Shared, node: DbtNode, source: str, related: Mapping[str, DbtNode]) -> Compiled:
    """`ask("columns", name)` gives the columns of a table, or of a query, and whether those are all."""
    settings, library = _fetched(ask, shared.settings), _fetched(ask, shared.macros)
    asked: Callable[[str], Any] = cache(lambda relation: ask("columns", relation))
    scopes: list[Scope] = []
    own_scopes: list[Scope] = []

    def run(node: DbtNode, source: str, own: bool = False) -> Text:
        ctes: dict[str, Text | None] = {}

        def text_of(one: DbtNode, source: str, line: int | None) -> Text:
            scope = Scope(settings, library, one, related, columns, lambda: _fetched(ask, shared.graph))
            scopes.append(scope)
            own_scopes.extend([scope] if own and line is None else [])
            text = rendered(source, scope)
            for key, place in scope.ephemeral.items():
                if ctes.get(name := (inner := related[key]).cte_name, "") is None:
                    raise InputError(f"the ephemeral model {inner.name} refers to itself.", line or place)
                if name not in ctes:
                    ctes[name] = None
                    body = _inner(inner, line or place, text_of)
                    del ctes[name]
                    ctes[name] = body
            return text

        text = _with_ctes(text_of(node, source, None), {name: body for name, body in ctes.items() if body})
        return text.then(edited(text.text, ((*found.span(), "") for found in _TARGET.finditer(text.text))))

    def columns(relation: str) -> Any:
        inner = next((one for one in related.values() if one.is_ephemeral and one.cte_name == relation), None)
        return asked(f"({run(inner, inner.raw or inner.compiled).text}\n)" if inner else relation)

    renderings = every_way(lambda: run(node, source, own=True))
    return Compiled(
        renderings,
        list({name: None for scope in scopes for name in scope.adapter.partly_known}),
        list({sql: None for scope in own_scopes for sql in scope.statements}),
        {ref: line for scope in reversed(own_scopes) for ref, line in scope.refs.items()},
        list({name: None for scope in scopes for name in scope.defaulted}),
    )


def _inner(node: DbtNode, line: int, text_of: Callable[[DbtNode, str, int], Text]) -> Text:
    """An ephemeral model's lines all point at the `ref` that brings it in."""
    try:
        return all_at(text_of(node, node.raw or node.compiled, line).text.strip().rstrip(";"), line)
    except InputError as error:
        raise type(error)(f"in the ephemeral model {node.name}, {error}", line) from error.__cause__


def _with_ctes(query: Text, ctes: Mapping[str, Text]) -> Text:
    if not ctes:
        return query
    start = found.end() if (found := _WITH.match(query.text)) else 0
    head, tail = query.text[:start], query.text[start:]
    parts = [query.then(starting_at(head + ("\n" if start else "WITH\n")))]
    for position, (name, body) in enumerate(ctes.items(), 1):
        comma = "," if start or position < len(ctes) else ""
        parts.append(all_at(f"{name} AS (\n{body.text}\n){comma}\n", body.lines[0]))
    return joined([*parts, query.then(starting_at(tail, head.count("\n") + 1))])
