"""Runs dbt's templates to parse a model, name its table and compile it. This runs inside the sandbox.

Data that many nodes share is passed by its digest, and fetched once with `ask("shared", digest)`.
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
from provgraph.readers.projects.jinja.runner import RefusedError, rendered, run_all_branches, template_errors
from provgraph.readers.sandbox import Ask
from provgraph.readers.sql import lexer
from provgraph.readers.sql.preprocess.lines import MappedText, all_at, edited, joined, starting_at

_CACHE_SIZE = 64
_NAME_CONFIGS = ("database", "schema", "alias")
_WITH = re.compile(rf"{lexer.GAP}with\b(?:\s+recursive\b)?", re.IGNORECASE | re.DOTALL)
# The project's target is not known, so its tables are named without it.
_TARGET = re.compile(r"""["`\[]?\{\{ target\.(?:database|project|catalog|schema|dataset) \}\}(?:["`\]]?\.)""")
_shared: dict[str, Object] = {}


class Shared(NamedTuple):
    """The digests of the data that a project's nodes share."""

    settings: str
    macros: str
    graph: str = ""


class Parsed(NamedTuple):
    """What a model's template declares when it is run without `execute`."""

    configs: list[Object]
    refs: list[Ref]
    refusal: tuple[str, int] | None
    name_varies: bool  # its table's name depends on an unknown condition


class Compiled(NamedTuple):
    """A node's rendered SQL, and what rendering it found out."""

    renderings: Renderings
    partly_known: list[str]  # the tables whose columns it listed, although not all are known
    statements: list[str]  # what it would send to the warehouse while it compiles
    lines: dict[Ref, int]
    defaulted: list[str]  # the variables whose defaults it has taken


def _fetched(ask: Ask, digest: str) -> Object:
    """Return shared data by its digest, from a cache of the most recently used."""
    if digest and digest not in _shared:
        if len(_shared) >= _CACHE_SIZE:
            del _shared[next(iter(_shared))]
        _shared[digest] = json.loads(ask("shared", digest))
    _shared[digest] = value = _shared.pop(digest, {})  # move it to the end, as the most recently used
    return value


def _parse_scope(ask: Ask, shared: Shared, node: DbtNode) -> Scope:
    return Scope(_fetched(ask, shared.settings), _fetched(ask, shared.macros), node, {})


def parse(ask: Ask, shared: Shared, node: DbtNode) -> Parsed:
    """Return a model's configuration and references.

    Only a refusal is returned as an error. A template that fails here may still compile, and is reported if it does
    not.
    """
    scopes: list[Scope] = []

    def run() -> MappedText:
        scopes.append(_parse_scope(ask, shared, node))
        return rendered(node.raw, scopes[-1])

    refusal = None
    try:
        run_all_branches(run)
    except InputError as error:
        refusal = (str(error), error.line) if isinstance(error, RefusedError) else None
    configs = json.loads(json.dumps(scopes[0].configs, default=str, skipkeys=True))
    names = {
        str([config.get(key) for config in scope.configs for key in _NAME_CONFIGS if key in config]) for scope in scopes
    }
    return Parsed(configs, list({ref: None for scope in scopes for ref in scope.refs}), refusal, len(names) > 1)


def _first_output(run: Callable[[], object]) -> str:
    """Return the output of the first run that succeeds, as a name or a setting has only one value."""
    with template_errors():
        return run_all_branches(lambda: all_at(str(run()).strip(), 1), once=True).texts[0].text


def setting(ask: Ask, shared: Shared, package: str, template: str) -> str:
    """Render the template in a setting."""
    scope = _parse_scope(ask, shared, DbtNode("", {"package_name": package}))
    return _first_output(lambda: rendered(template, scope).text)


def table_name(ask: Ask, shared: Shared, node: DbtNode) -> tuple[str, ...]:
    """Return a node's database, schema and alias, from the project's macros. An unknown target counts as `prod`."""
    settings = _fetched(ask, shared.settings)
    settings = settings | {"target": {"name": "prod"} | settings["target"]}
    scope = Scope(settings, _fetched(ask, shared.macros), node, {})

    def generated(part: str) -> str:
        with template_errors():
            value = scope.call(f"generate_{part}_name", member(node.fields, "config", part), node.fields)
        return "" if value is None else str(value)

    return tuple(_first_output(partial(generated, part)) for part in ("database", "schema", "alias"))


def compile_node(ask: Ask, shared: Shared, node: DbtNode, source: str, related: Mapping[str, DbtNode]) -> Compiled:
    """Render a node along each branch, with its ephemeral models as CTEs.

    `ask("columns", name)` returns the columns of a table or a query, and whether they are complete.
    """
    settings, library = _fetched(ask, shared.settings), _fetched(ask, shared.macros)
    cached_columns: Callable[[str], Any] = cache(lambda relation: ask("columns", relation))
    scopes: list[Scope] = []
    main_scopes: list[Scope] = []

    def run(node: DbtNode, source: str, is_main: bool = False) -> MappedText:
        ctes: dict[str, MappedText | None] = {}

        def text_of(model: DbtNode, source: str, line: int | None) -> MappedText:
            scope = Scope(settings, library, model, related, columns, lambda: _fetched(ask, shared.graph))
            scopes.append(scope)
            main_scopes.extend([scope] if is_main and line is None else [])
            text = rendered(source, scope)
            for key, place in scope.ephemeral.items():
                if ctes.get(name := (inner := related[key]).cte_name, "") is None:
                    raise InputError(f"the ephemeral model {inner.name} refers to itself.", line or place)
                if name not in ctes:
                    ctes[name] = None
                    body = _ephemeral_text(inner, line or place, text_of)
                    del ctes[name]
                    ctes[name] = body
            return text

        text = _with_ctes(text_of(node, source, None), {name: body for name, body in ctes.items() if body})
        return text.then(edited(text.text, ((*match.span(), "") for match in _TARGET.finditer(text.text))))

    def columns(relation: str) -> Any:
        inner = next((model for model in related.values() if model.is_ephemeral and model.cte_name == relation), None)
        return cached_columns(f"({run(inner, inner.raw or inner.compiled).text}\n)" if inner else relation)

    renderings = run_all_branches(lambda: run(node, source, is_main=True))
    return Compiled(
        renderings,
        list({name: None for scope in scopes for name in scope.adapter.partly_known}),
        list({sql: None for scope in main_scopes for sql in scope.statements}),
        {ref: line for scope in reversed(main_scopes) for ref, line in scope.refs.items()},
        list({name: None for scope in scopes for name in scope.defaulted}),
    )


def _ephemeral_text(node: DbtNode, line: int, text_of: Callable[[DbtNode, str, int], MappedText]) -> MappedText:
    """Render an ephemeral model, with all its lines mapped to the `ref` that brings it in."""
    try:
        return all_at(text_of(node, node.raw or node.compiled, line).text.strip().rstrip(";"), line)
    except InputError as error:
        raise type(error)(f"in the ephemeral model {node.name}, {error}", line) from error.__cause__


def _with_ctes(query: MappedText, ctes: Mapping[str, MappedText]) -> MappedText:
    """Put CTEs in front of a query, joining its own WITH clause if it has one."""
    if not ctes:
        return query
    start = match.end() if (match := _WITH.match(query.text)) else 0
    head, tail = query.text[:start], query.text[start:]
    parts = [query.then(starting_at(head + ("\n" if start else "WITH\n")))]
    for position, (name, body) in enumerate(ctes.items(), 1):
        comma = "," if start or position < len(ctes) else ""
        parts.append(all_at(f"{name} AS (\n{body.text}\n){comma}\n", body.lines[0]))
    return joined([*parts, query.then(starting_at(tail, head.count("\n") + 1))])
