"""Jinja2's sandboxed environment, extended to compute with unknown values."""

import operator
from collections.abc import Callable, Iterable
from inspect import isbuiltin
from typing import Any, NoReturn

from jinja2 import Undefined, pass_context
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment, safe_range

from provgraph.readers.projects.jinja.unknown import Unknown, decide, derived, is_unknown, text_of

SCOPE = "pg scope"  # the variable that holds the function which looks up all others; no template can name it

_MAX_CHOICES = 30
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "gt": operator.gt,
    "gteq": operator.ge,
    "lt": operator.lt,
    "lteq": operator.le,
    "in": lambda left, right: left in right,
    "notin": lambda left, right: left not in right,
}
# These filters leave an unknown value unchanged, so that `{{ db }}` and `{{ db | lower }}` give the same name.
_FORMATTING_FILTERS = {
    "lower",
    "upper",
    "trim",
    "strip",
    "string",
    "safe",
    "sqlsafe",
    "as_text",
    "as_native",
    "as_bool",
    "list",
}


class _Context(Context):
    def resolve_or_missing(self, key: str) -> Any:
        if key in self.vars or key in self.parent:
            return super().resolve_or_missing(key)
        return self.parent[SCOPE](key)


class Environment(SandboxedEnvironment):
    context_class = _Context
    intercepted_binops = frozenset(SandboxedEnvironment.default_binop_table)
    intercepted_unops = frozenset(SandboxedEnvironment.default_unop_table)

    def __init__(self) -> None:
        extensions = ["jinja2.ext.do", "jinja2.ext.loopcontrols"]
        super().__init__(extensions=extensions, optimized=False, cache_size=0, keep_trailing_newline=True)
        del self.globals["lipsum"], self.filters["random"]  # the same file must give the same text
        self.filters |= {"as_text": str, "as_native": _identity, "as_number": _identity, "as_bool": _as_bool}
        self.filters = {name: _wrap_filter(name, function) for name, function in self.filters.items()}
        self.tests = {name: _wrap_test(name, function) for name, function in self.tests.items()}
        self.filters |= {"pg_compare": _compare, "pg_rows": _rows, "pg_row": _row, "pg_filter": _unknown_filter}
        self.filters["pg_slice"] = _slice
        self.tests["pg_test"] = pass_context(lambda _, value, name, *rest: decide(text_of(value), name))

    def unsafe_undefined(self, obj: Any, attribute: str) -> NoReturn:
        raise SecurityError(f'it accesses "{attribute}", which is one of Python\'s internals')

    def getattr(self, obj: Any, attribute: str) -> Any:
        if attribute.startswith("__"):
            self.unsafe_undefined(obj, attribute)
        if isinstance(obj, Unknown):
            return (lambda *_: obj) if attribute in _FORMATTING_FILTERS else obj[attribute]
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, Unknown) and isinstance(argument, str):
            return self.getattr(obj, argument)
        value = super().getitem(obj, argument)
        if isinstance(value, Undefined) and is_unknown(argument):
            return self._item_for(obj, argument)
        return value

    def _item_for(self, obj: Any, key: Any) -> Any:
        """Look up an unknown key. For a small dictionary, each value becomes a branch."""
        if not isinstance(obj, dict) or not obj or len(obj) > _MAX_CHOICES:
            return derived(f"{text_of(key)} | lookup", key)
        *others, last = obj
        return obj[next((candidate for candidate in others if decide(text_of(key), f"== {text_of(candidate)}")), last)]

    def call(self, context: Context, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        try:
            return super().call(context, function, *arguments, **keywords)
        except (TypeError, ValueError):
            unknown = _unknown_among([*arguments, *keywords.values()])
            if not unknown or not (isbuiltin(function) or function is safe_range):
                raise
            return derived(f"{getattr(function, '__name__', 'call')}({text_of(unknown[0])})", *unknown)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if not isinstance(left, Unknown) and not isinstance(right, Unknown):
            return super().call_binop(context, operator, left, right)
        if operator in "+%" and (isinstance(left, str) or isinstance(right, str)):
            return super().call_binop(context, operator, str(left), str(right))
        if operator == "+" and (isinstance(left, list) or isinstance(right, list)):
            return [*left, *right]
        return derived(f"{text_of(left)} {operator} {text_of(right)}", left, right)

    def call_unop(self, context: Context, operator: str, arg: Any) -> Any:
        return arg if isinstance(arg, Unknown) else super().call_unop(context, operator, arg)


def _identity(value: Any) -> Any:
    return value


def _as_bool(value: Any) -> Any:
    return {"true": True, "false": False}.get(value.strip().lower(), value) if isinstance(value, str) else value


def _unknown_among(values: Iterable[Any]) -> list[Any]:
    flat = (inner for value in values for inner in (value if isinstance(value, list | tuple) else [value]))
    return [value for value in flat if is_unknown(value)]


def _wrap_filter(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a filter so that unknown input gives unknown output."""
    mark = getattr(function, "jinja_pass_arg", None)  # then Jinja puts one argument before the value

    def apply(*arguments: Any, **keywords: Any) -> Any:
        value, *rest = arguments[1:] if mark else arguments
        if isinstance(value, Unknown):
            if name in ("default", "d"):
                return rest[0] if rest else keywords.get("default_value", "")
            return value if name in _FORMATTING_FILTERS else derived(f"{text_of(value)} | {name}", value)
        try:
            return function(*arguments, **keywords)
        except TypeError:
            if unknown := _unknown_among([value, *rest, *keywords.values()]):
                return derived(f"{text_of(unknown[0])} | {name}", *unknown)
            raise

    if mark:
        apply.jinja_pass_arg = mark  # type: ignore[attr-defined]
    return apply


def _wrap_test(name: str, function: Any) -> Any:
    """Wrap a test so that it becomes a branch for an unknown value."""
    if hasattr(function, "jinja_pass_arg"):
        return function

    def apply(value: Any, *rest: Any, **keywords: Any) -> Any:
        if not isinstance(value, Unknown):
            return function(value, *rest, **keywords)
        if name == "undefined":
            return not decide(text_of(value), "defined")
        return decide(text_of(value), " ".join([name, *map(text_of, rest)]))

    return apply


@pass_context  # which keeps Jinja from calling it while it compiles
def _compare(_: Context, left: Any, comparison: str, right: Any) -> Any:
    """Compare two values. If one is unknown, the comparison becomes a branch."""
    if comparison in ("ne", "notin"):
        return not _compare(_, left, "eq" if comparison == "ne" else "in", right)
    if comparison == "in" and isinstance(right, list | tuple | set | dict) and is_unknown(left):
        return left in right or any(_compare(_, left, "eq", item) for item in right)
    if comparison == "eq" and (is_unknown(left) or is_unknown(right)):
        unknown, other = (left, right) if is_unknown(left) else (right, left)
        if isinstance(unknown, str) and other in ("", None):
            return False
        return unknown == other or decide(text_of(unknown), f"== {text_of(other)}")
    if isinstance(left, Unknown) or isinstance(right, Unknown):
        return decide(text_of(left), f"{comparison} {text_of(right)}")
    return _COMPARISONS[comparison](left, right)


@pass_context
def _rows(_: Context, rows: Any, width: int) -> Any:
    """Prepare the items of a loop that unpacks each of them."""
    return (_row(_, row, width) for row in rows)


@pass_context
def _row(_: Context, row: Any, width: int) -> Any:
    """Expand an unknown value into as many items as it is unpacked into."""
    return [row[position] for position in range(width)] if isinstance(row, Unknown) else row


@pass_context
def _slice(_: Context, value: Any, *bounds: Any) -> Any:
    if unknown := [operand for operand in (value, *bounds) if isinstance(operand, Unknown)]:
        return derived(f"part of {text_of(unknown[0])}", *unknown)
    return value[slice(*bounds)]


@pass_context
def _unknown_filter(_: Context, value: Any, name: str, *rest: Any, **keywords: Any) -> Unknown:
    """Apply a filter that is not defined, as if it were an unknown macro."""
    if isinstance(value, Unknown):
        return value if name in _FORMATTING_FILTERS else derived(f"{text_of(value)} | {name}", value)
    return Unknown(name)(value, *rest, **keywords)


ENVIRONMENT = Environment()
