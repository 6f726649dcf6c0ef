"""Resolves the names in a dbt template: macros, `ref`, `var`, `adapter` and the rest. This runs inside the sandbox."""

import itertools
import json
import re
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any, NoReturn

import yaml
from jinja2 import Undefined
from jinja2.exceptions import SecurityError

from provgraph.model.errors import InputError
from provgraph.model.secrets import names_a_secret
from provgraph.readers.files.json import Object, object_at
from provgraph.readers.projects.dbt.adapter import Adapter, Column, Columns, Relation, from_warehouse
from provgraph.readers.projects.dbt.macros import Library, stand_ins
from provgraph.readers.projects.dbt.nodes import DbtNode, Index, Ref
from provgraph.readers.projects.jinja.compiler import compiled
from provgraph.readers.projects.jinja.environment import SCOPE
from provgraph.readers.projects.jinja.plain_scope import NO_DEFAULT
from provgraph.readers.projects.jinja.renderings import UnknownCall
from provgraph.readers.projects.jinja.runner import RaisedError
from provgraph.readers.projects.jinja.unknown import Unknown, constant, derived, is_unknown, template_line

_PARENT_ADAPTERS = {"redshift": "postgres", "databricks": "spark", "synapse": "fabric", "sqlserver": "fabric"}
# The installed versions of these ask the warehouse, or fail where a table's columns are not known.
_ALWAYS_REPLACED = re.compile(
    r"star|union_relations|slugify|date_spine|get_(?:column_values|single_value|query_results_as_dict|relations_by_\w+)"
    r"|_is_(?:relation|ephemeral)"
)
_HEADER = re.compile(r"\A(\{%[-+]?\s*macro\s+)\w+")
_REGEX = ("compile", "escape", "findall", "fullmatch", "match", "search", "split", "sub")
_ITERTOOLS = ("chain", "combinations", "islice", "permutations", "product", "zip_longest")


class _Return(Exception):
    """Raised by `return` to leave a macro."""


class _Undefined(Undefined):
    """An undefined name. It prints as nothing, as in dbt. If it is called, it is a missing macro or package."""

    def __call__(self, /, *arguments: object, **keywords: object) -> Any:
        return Unknown(str(self._undefined_name))(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("__", "jinja_")) or name in ("unsafe_callable", "alters_data"):
            raise AttributeError(name)
        return Unknown(str(self._undefined_name))[name]


class _Lookup:
    def __init__(self, find: Callable[[str], object]) -> None:
        self._find = find

    def __getitem__(self, name: str) -> object:
        return self._find(name)


class _Function:
    """A function that has methods too, as `var` and `config` do."""

    def __init__(self, call: Callable[..., object], **methods: object) -> None:
        self.__dict__.update(methods, _call=call)

    def __call__(self, /, *arguments: object, **keywords: object) -> object:
        return self.__dict__["_call"](*arguments, **keywords)


class _Target(dict[str, Any]):
    def __missing__(self, key: str) -> Unknown:
        return constant(f"target.{key}")


class Scope:
    """The names that one node's template sees. Without `columns` the node is being parsed, and `execute` is false."""

    def __init__(
        self,
        settings: Object,
        library: Library,
        node: DbtNode,
        related: Mapping[str, DbtNode],
        columns: Columns | None = None,
        graph: Callable[[], Object] = dict,
    ) -> None:
        self._settings, self._library, self._node, self._related = settings, library, node, related
        self._executes, self._graph = columns is not None, graph
        self._macros: dict[str, Callable[..., object]] = {}
        self._index = Index(related.values(), settings["name"])
        self.configs: list[Object] = []  # the arguments of each call of `config`
        self.refs: dict[Ref, int] = {}  # each with the line of its first call
        self.ephemeral: dict[str, int] = {}  # likewise, by id
        self.statements: list[str] = []  # what it would send to the warehouse while it is compiled
        self.defaulted: dict[str, None] = {}  # the variables whose defaults it has taken
        known = [self._relation(parent) for parent in related.values()]
        sources = [self._relation(parent) for parent in related.values() if parent.kind == "source"]
        columns = columns or (lambda _: ([], True))
        self.adapter = Adapter(settings, self._dispatch, columns, known, sources, self._relation(node))

    def __call__(self, name: str) -> object:
        if name not in self._names or name in ("ref", "source"):
            if macro := self._find(None, name):
                return macro
            if name in self._library or name in stand_ins() or name == self._settings["name"]:
                return _Lookup(lambda inner: self._find(name, inner) or Unknown(f"{name}.{inner}"))
        return self._names[name] if name in self._names else _Undefined(name=name)

    def _find(self, package: str | None, name: str) -> Callable[..., object] | None:
        """Return a macro or its stand-in, or None.

        The project's version for the adapter overrides a stand-in, as in dbt.
        """
        owners = [package] if package else [self._node.package, self._settings["name"], "dbt"]
        for owner in owners:
            is_defined = name in self._library.get(owner, ())
            if name in stand_ins().get(owner, ()) and (not is_defined or _ALWAYS_REPLACED.fullmatch(name)):
                dispatches = f"default__{name}" in stand_ins()[owner]
                others = [] if dispatches else [other for other in self._search_order(owner) if other != owner]
                return self._dispatched(name, others) or self._macro(name, stand_ins()[owner][name])
            if is_defined:
                return self._macro(name, self._library[owner][name])
        if package == "dbt_utils" and package not in self._library and name in stand_ins()["dbt"]:
            return self._find("dbt", name)  # before its version 1.0, it held the macros that dbt has now
        bare = stand_ins().get(owners[-1], {}).get(name.partition("__")[2])
        return self._macro(name, bare) if bare else None

    def _search_order(self, package: str) -> list[str]:
        return list(self._settings["dispatch"].get(package) or (self._settings["name"], package))

    def _dispatched(self, name: str, packages: list[str]) -> Callable[..., object] | None:
        """Return the first version of a macro for the adapter, its parent or `default` in these packages, or None."""
        adapter = self._settings["adapter"]
        for package in packages:
            for prefix in (adapter, _PARENT_ADAPTERS.get(adapter), "default"):
                if source := self._library.get(package, {}).get(f"{prefix}__{name}"):
                    return self._macro(name, source)
        return None

    def _dispatch(self, macro_name: str, macro_namespace: object = None, packages: object = None) -> object:
        if macro_namespace in (*self._library, *self._settings["dispatch"], *stand_ins()):
            order = self._search_order(str(macro_namespace))
        else:
            order = [self._node.package, self._settings["name"], *self._library, "dbt"]
        names = (f"default__{macro_name}", macro_name)
        stand_in_sources = (
            source for package in order for name in names if (source := stand_ins().get(package, {}).get(name))
        )
        macro = self._dispatched(macro_name, order) or next(
            (self._macro(macro_name, stand_in) for stand_in in stand_in_sources), None
        )
        return macro or Unknown(macro_name)

    def _macro(self, name: str, source: str) -> Callable[..., object]:
        """Return a function that runs a macro. If the macro fails, its result is unknown."""

        def call(*arguments: object, **keywords: object) -> object:
            try:
                if source not in self._macros:  # renamed, so that it can call another macro of its name
                    module = compiled(_HEADER.sub(r"\1macro", source)).make_module({SCOPE: self})
                    self._macros[source] = module.macro  # type: ignore[attr-defined]
                return self._macros[source](*arguments, **keywords)
            except _Return as result:
                return result.args[0]
            except (SecurityError, RecursionError, MemoryError, RaisedError, InputError):
                raise
            except Exception as error:  # the rest of the model can still be traced
                cause = f"the macro {name} fails without dbt ({' '.join(str(error).split())[:120].rstrip('.')})"
                return Unknown(name, UnknownCall(cause))(*arguments, **keywords)

        return call

    def call(self, name: str, *arguments: object) -> object:
        macro = self._find(None, name)
        return macro(*arguments) if macro else None

    def _relation(self, node: DbtNode) -> Relation:
        kind = "cte" if node.is_ephemeral else "view" if node.materialized == "view" else "table"
        written = node.cte_name if node.is_ephemeral else node.text("relation_name")
        quotes = self._settings["quotes"] if self._settings["quotes_names"] else ""
        return Relation(
            node.text("database") or None, node.text("schema") or None, node.identifier, quotes, written, kind
        )

    def _ref(self, function: str, /, *names: object, **keywords: object) -> Relation:
        names = (*names, *(value for key, value in keywords.items() if key not in ("v", "version")))
        version = keywords.get("version") or keywords.get("v") or ""
        ref = Ref(function, str(names[0]) if names[1:] else "", str(names[-1]), str(version))
        self.refs.setdefault(ref, template_line())
        node = self._index.find(ref, self._node.package)
        if node is None:
            return self.adapter.named(None, ref.within if function == "source" else None, ref.name)
        if node.is_ephemeral:
            self.ephemeral.setdefault(node.id, template_line())
        return self._relation(node)

    @cached_property
    def _variables(self) -> Object:
        scopes = object_at(self._settings, "vars")
        return scopes.get(self._node.package) or scopes.get(self._settings["name"]) or {}

    def _var(self, name: str, default: Any = NO_DEFAULT) -> object:
        if names_a_secret(name):
            return constant(str(name))
        if name not in self._variables and default is NO_DEFAULT:
            advice = f"Give it one with --var {name}=VALUE."
            return Unknown(str(name), UnknownCall(f"the variable {name} has no value", advice=advice))
        if name not in self._variables:
            self.defaulted[name] = None
            return default
        value = self._variables[name]
        if isinstance(value, dict) and list(value.values()) == [None]:  # `{ENTER_YOUR_VALUE}`
            return constant(str(name))
        if isinstance(value, str) and ("{{" in value or "{%" in value):
            return compiled(value).render({SCOPE: self})
        return json.loads(json.dumps(value))  # a copy, as a template may change it

    def _env_var(self, name: str, default: Any = NO_DEFAULT) -> object:
        """Return the value given with `--var`, or the default. The real environment is never read."""
        value = self._settings["given"].get(name, default)
        return constant(str(name)) if value is NO_DEFAULT or names_a_secret(name) else value

    def _config(self, values: Object | None = None, /, **keywords: object) -> str:
        self.configs.append({**(values or {}), **keywords})
        return ""

    def _config_value(self, name: str, default: object = None, **_: object) -> object:
        configs = [object_at(self._node.fields, "config"), *self.configs]
        return next((config[name] for config in reversed(configs) if config.get(name) is not None), default)

    def _is_incremental(self) -> object:
        materialized = str(self._config_value("materialized", "view"))
        return materialized not in ("view", "table", "ephemeral", "snapshot") and Unknown("is_incremental()")

    def _run_query(self, sql: object) -> Unknown:
        self.statements.append(str(sql))
        return from_warehouse("the result of a query")

    def _statement(self, *_: object, caller: Callable[[], object], **__: object) -> str:
        self._run_query(caller())
        return ""

    @cached_property
    def _names(self) -> dict[str, object]:
        node, get, adapter = self._node, self._config_value, self.adapter
        refs = {function: partial(self._ref, function) for function in ("ref", "source")}
        config = _Function(
            self._config, get=get, require=get, set=_nothing, meta_get=object_at(node.fields, "config", "meta").get
        )
        column = _Function(_column, translate_type=_type, create=_column, string_type=_type, numeric_type=_type)
        return {
            **refs,
            **{name: constant(name) for name in ("flags", "invocation_id", "run_started_at", "selected_resources")},
            **{name: constant(name) for name in ("invocation_args_dict", "results", "schemas", "thread_id")},
            **dict.fromkeys(("log", "print", "set_sql_header"), _nothing),
            **dict.fromkeys(("zip", "zip_strict"), _zip),
            **dict.fromkeys(("set", "set_strict"), _distinct),
            "adapter": adapter,
            "api": {"Relation": {"create": adapter.named}, "Column": column},
            "builtins": {**refs, "config": config},
            "config": config,
            "context": _Function(self, get=lambda name, default=None: self(name) or default),
            "database": node.text("database") or Unknown("target.database"),
            "dbt_version": "1.11.0",
            "env_var": self._env_var,
            "exceptions": _Lookup(lambda name: _nothing if name.startswith("warn") else _raise),
            "execute": self._executes,
            "fromjson": partial(_parsed, json.loads),
            "fromyaml": partial(_parsed, yaml.safe_load),
            "graph": _Lookup(lambda name: self._graph().get(name, {})),
            "is_incremental": self._is_incremental,
            "load_relation": adapter.if_exists,
            "load_cached_relation": adapter.if_exists,
            "load_result": lambda *_: from_warehouse("the result of a query"),
            "local_md5": lambda text: Unknown("local_md5"),
            "model": {"unique_id": node.id, **node.fields},
            "modules": {
                "re": {"I": re.I, "IGNORECASE": re.I, **{name: partial(_regex, name) for name in _REGEX}},
                "itertools": {name: getattr(itertools, name) for name in _ITERTOOLS},
                **{name: constant(name) for name in ("datetime", "pytz")},  # no reading may depend on the day
            },
            "project_name": self._settings["name"],
            "render": lambda text: compiled(str(text)).render({SCOPE: self}),
            "return": _return,
            "run_query": self._run_query,
            "schema": node.text("schema") or Unknown("target.schema"),
            "should_full_refresh": lambda: Unknown("should_full_refresh()"),
            "statement": self._statement,
            "target": _Target(self._settings["target"]),
            "this": self._relation(node),
            "tojson": lambda value, *_, **__: json.dumps(value, default=str),
            "toyaml": lambda value, *_, **__: yaml.safe_dump(json.loads(json.dumps(value, default=str))),
            "var": _Function(self._var, has_var=lambda name: name in self._variables),
            "from_warehouse": from_warehouse,  # these two are for the stand-ins
            "is_unknown": is_unknown,
        }


def _nothing(*_: object, **__: object) -> str:
    return ""


def _column(name: str, dtype: object = "", *_: object, **__: object) -> Column:
    return Column(name, dtype if isinstance(dtype, str) else "")


def _type(name: object = "varchar", *_: object) -> str:
    return name if isinstance(name, str) else "varchar"


def _regex(name: str, *arguments: Any, **keywords: Any) -> object:
    unknown = next(filter(is_unknown, arguments), None)
    if unknown is None:
        return getattr(re, name)(*arguments, **keywords)
    return unknown if name == "sub" else derived(f"re.{name}", unknown)


def _zip(*lists: Any, **_: object) -> list[tuple[Any, ...]]:
    return list(zip(*lists, strict=False))


def _distinct(items: Any, *_: object, **__: object) -> list[Any]:
    """Return the distinct items as a list, since a set's order would differ from run to run."""
    return list(dict.fromkeys(items))


def _parsed(parse: Callable[[str], object], text: object, default: object = None) -> object:
    try:
        return text if isinstance(text, Unknown) else parse(str(text))
    except (ValueError, yaml.YAMLError):
        return default


def _return(value: object = "") -> NoReturn:
    raise _Return(value)


def _raise(message: object = "", *_: object, **__: object) -> NoReturn:
    raise RaisedError(str(message))
