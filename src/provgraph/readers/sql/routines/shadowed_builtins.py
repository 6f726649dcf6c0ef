"""Finds calls of a loaded function whose bare name sqlglot parses as a built-in function."""

import re

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from provgraph.model.routines import Signature
from provgraph.readers.sql.parse import misreadings
from provgraph.readers.sql.parse.statement import Statement
from provgraph.readers.sql.parse.words import Words
from provgraph.readers.sql.routines.activation import Activation

# sqlglot knows the functions of all databases. These are the database's own, so no lookup is needed.
_ALWAYS_BUILT_IN = re.compile(
    "COUNT|SUM|MIN|MAX|AVG|COALESCE|NULLIF|GREATEST|LEAST|CAST|EXTRACT|ARRAY|EXISTS|UNNEST|ROW_NUMBER|RANK"
)
_CHOICES = (exp.If, exp.Nvl2, exp.DecodeCase)


def restore(run: Activation, statement: Statement) -> None:
    """Replace each such call in the statement's tree by a plain call."""
    if not run.rules.functions_shadow_builtins:
        return
    tokens, parsed = statement.tokens, run.rules.parser.parser_class.FUNCTIONS
    words = Words(tokens, statement.piece, run.rules)
    loaded = {
        token.start: (index, signatures)
        for index, token in words.before_brackets()
        if (name := token.text.upper()) in parsed
        and not _ALWAYS_BUILT_IN.fullmatch(name)
        and (signatures := _loaded(run, token.text, token.token_type is TokenType.IDENTIFIER))
    }
    while loaded and (
        call := next((function for function in statement.tree.find_all(exp.Func) if _start(function) in loaded), None)
    ):
        index, signatures = loaded.pop(_start(call))
        end = words.group_end(index + 1)
        count = len(list(words[index + 2 : end - 1].split())) if end > index + 3 else 0
        fitting = [signature for signature in signatures if signature.takes([""] * count)]
        # A stand-in for another database's IIF is read better as that, unless it touches a table.
        is_stand_in = isinstance(call, _CHOICES) and not any(
            output.sourced for signature in fitting for output in signature.outputs
        )
        if fitting and not is_stand_in and not isinstance(call, exp.Anonymous):
            call.replace(misreadings.parse(words[index:end], unknown={tokens[index].start}))


def _start(call: exp.Expr) -> int:
    return int(call.meta.get("start", -1))


def _loaded(run: Activation, name: str, quoted: bool) -> list[Signature]:
    if run.routine and run.routine[-1].name.lower() == name.lower():  # it wraps the built-in one for another type
        return []
    signatures = run.script.library.signatures((exp.Identifier(this=name, quoted=quoted),), run.routine)
    return [signature for signature in signatures if signature.kind == "function"]
