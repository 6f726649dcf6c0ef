"""Runs a user's JavaScript on a file's text. The engine has no file, network or process functions."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from provgraph.model.errors import InputError, needs_extra
from provgraph.model.lineage import Rule

SECONDS = 5
MEGABYTES = 128
_CALL = """(argumentsAsJson => {
  const result = transform(...JSON.parse(argumentsAsJson));
  if (typeof result !== "string") throw new TypeError("transform returned " + typeof result + ", not a string");
  return result.toWellFormed();
})"""


def check(rule: Rule) -> None:
    """Raise `InputError` unless the rule's code runs and defines `transform`."""
    _run(rule, None)


def transformed(rule: Rule, text: str, path: str, variables: Mapping[str, str]) -> str:
    """Return what the rule's `transform` makes of the text."""
    return _run(rule, json.dumps([text, path, variables]))


def _run(rule: Rule, arguments: str | None) -> str:
    limits = rule.option("seconds", SECONDS), rule.option("megabytes", MEGABYTES)
    with sandbox("the JavaScript rule", *limits, adjustable=True) as engine:
        engine.eval(rule.option("code") + "\n;undefined")
        if engine.eval("typeof transform") != "function":
            raise InputError("the JavaScript rule must define a function transform(text, path, variables).")
        return "" if arguments is None else str(engine.eval(_CALL)(arguments))


@contextmanager
def sandbox(
    what: str, seconds: float = SECONDS, megabytes: float = MEGABYTES, adjustable: bool = False
) -> Iterator[Any]:
    """Yield a new engine, so that the order of files cannot matter. Its failures become `InputError`."""
    try:
        import quickjs  # type: ignore[import-untyped, import-not-found, unused-ignore]
    except ImportError:
        raise InputError(needs_extra("a JavaScript rule" if adjustable else what, "javascript")) from None
    engine: Any = quickjs.Context()
    engine.set_time_limit(seconds)
    engine.set_memory_limit(int(megabytes * 2**20))
    try:
        yield engine
    except (quickjs.JSException, MemoryError, ValueError) as error:
        first, _, stack = str(error).partition("\n")
        advice = '. Fix it, or raise its "{}"' if adjustable else ", which is the limit"
        if first == "InternalError: interrupted":
            cause = f"ran for more than {seconds} s{advice.format('seconds')}"
        elif first in ("InternalError: out of memory", "null", "") or first.startswith("(Failed obtaining"):
            cause = f"needed more than {megabytes} MB{advice.format('megabytes')}"
        else:
            place = stack.strip().partition("\n")[0].replace("<input>:", "line ")
            cause = f"failed: {first[:200]} {place}".strip()
        raise InputError(f"{what} {cause}.") from None
