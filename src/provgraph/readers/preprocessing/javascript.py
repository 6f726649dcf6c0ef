"""Runs a user's JavaScript on a file's text. The engine has no file, network or process functions."""

import json
from collections.abc import Mapping
from typing import Any

from provgraph.model.errors import InputError, needs_extra
from provgraph.model.revisions import Rule

SECONDS = 5
MEGABYTES = 128
_CALL = """(argumentsAsJson => {
  const result = transform(...JSON.parse(argumentsAsJson));
  if (typeof result !== "string") throw new TypeError("transform returned " + typeof result + ", not a string");
  return result.toWellFormed();
})"""


def check(rule: Rule) -> None:
    _run(rule, None)


def transformed(rule: Rule, text: str, path: str, variables: Mapping[str, str]) -> str:
    return _run(rule, json.dumps([text, path, variables]))


def _run(rule: Rule, arguments: str | None) -> str:
    """Each file gets a new engine, so that the order of files cannot matter."""
    try:
        import quickjs  # type: ignore[import-untyped, import-not-found, unused-ignore]
    except ImportError:
        raise InputError(needs_extra("a JavaScript rule", "javascript")) from None
    seconds, megabytes = rule.option("seconds", SECONDS), rule.option("megabytes", MEGABYTES)
    engine: Any = quickjs.Context()
    engine.set_time_limit(seconds)
    engine.set_memory_limit(int(megabytes * 2**20))
    try:
        engine.eval(rule.option("code") + "\n;undefined")
        if engine.eval("typeof transform") != "function":
            raise InputError("the JavaScript rule must define a function transform(text, path, variables).")
        return "" if arguments is None else str(engine.eval(_CALL)(arguments))
    except (quickjs.JSException, MemoryError, ValueError) as error:
        first, _, stack = str(error).partition("\n")
        if first == "InternalError: interrupted":
            cause = f'ran for more than {seconds} s. Mend it, or raise its "seconds"'
        elif first in ("InternalError: out of memory", "null", "") or first.startswith("(Failed obtaining"):
            cause = f'needed more than {megabytes} MB. Mend it, or raise its "megabytes"'
        else:
            place = stack.strip().partition("\n")[0].replace("<input>:", "line ")
            cause = f"failed: {first[:200]} {place}".strip()
        raise InputError(f"the JavaScript rule {cause}.") from None
