"""Reads the expression language of SSIS."""

import re
from collections.abc import Callable

from provgraph.readers.etl import formulas
from provgraph.readers.etl.findings import Findings
from provgraph.readers.etl.formulas import Language, Names, functions
from provgraph.readers.etl.ssis.variables import CAST, STRING, VARIABLE, Variables
from provgraph.readers.flow.nodes import Node, Origin

_FUNCTIONS = {"replacenull": formulas.either} | functions(
    formulas.plain,
    """abs ceiling codepoint dateadd datediff datepart day exp findstring floor getdate getutcdate hex isnull left len
    ln log lower ltrim month null power replace replicate reverse right round rtrim sign sqrt square substring token
    tokencount trim upper year""",
)
_NAME = r"(?:\[[^\]]+\]|[^\W\d][\w$#@]*)"
_LANGUAGE = Language(
    re.compile(
        rf"(?P<skip>\s+)|(?P<prefix>(?<!null)(?<!null\]){CAST}|!(?!=)|~)"
        rf"|(?P<literal>{STRING}|0x[\da-f]+[ul]*|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?[ulf]*|(?:true|false|dt_\w+)\b)"
        r"|(?P<infix>&&|\|\||[=!<>]=|[-+*/%<>&|^])"
        rf"|(?P<name>#\{{.*?\]\}}|#\d+|{VARIABLE}|{_NAME}(?:\.{_NAME})?)|(?P<mark>[(),?:])",
        re.IGNORECASE | re.DOTALL,
    ),
    _FUNCTIONS | {f"[{name}]": function for name, function in _FUNCTIONS.items()},  # as the designer saves them
)


def evaluate(
    origin: Origin,
    text: str,
    variables: Variables,
    findings: Findings,
    column: Callable[[str], Node | None] = lambda name: None,
    everything: Callable[[], list[Node]] = list,
) -> Node:
    def value(name: str) -> Node | None:
        return variables.value(name) if name.startswith("@") else column(name)

    return formulas.evaluate(_LANGUAGE, Names(value, everything=everything), origin, findings, text)
