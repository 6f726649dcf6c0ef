"""Follows a column's value into SQL whose text a tool builds from variables."""

import re
from collections.abc import Mapping
from dataclasses import replace

from provgraph.readers.etl.embedded_sql import Sql, placeholder
from provgraph.readers.etl.fields import Node, computed, has_sources
from provgraph.readers.etl.findings import Findings

_FORM = re.compile(r"\$\{\w+\}")
_PLACE = re.compile(
    r"--[^\n]*|/\*.*?(?:\*/|\Z)|(?P<string>(?:\b(?:n|date\s*|timestamp\s*))?'(?:[^']|'')*+')"
    r"|(?<![\w.\[\"])(?P<bare>\$\{\w+\})(?![\w.$\]\"])",
    re.IGNORECASE | re.DOTALL,
)
_BEFORE_A_VALUE = re.compile(r"(?i)(?:[-=<>+*/(,]|\b(?:select|like|then|else|between(?:\s+\S+\s+and)?))\s*\Z")
_STATEMENT = re.compile(r"(?i)\b(?:select|insert|update|delete|merge)\s")


def pasted(sql: Sql, values: Mapping[str, Node], findings: Findings) -> Sql:
    """Each `${name}` whose value comes from a column is bound, where it stands for a value. Others are reported."""
    sourced = {form: values[form] for form in _FORM.findall(sql.text) if form in values and has_sources([values[form]])}
    if not sourced:
        return sql
    bound = list(sql.bound)

    def bind(found: re.Match[str]) -> str:
        inputs = [sourced[form] for form in _FORM.findall(found[0]) if form in sourced]
        before = sql.text[max(found.start() - 200, 0) : found.start()]
        is_value = (
            not _STATEMENT.search(found[0]) if found["string"] else found["bare"] and _BEFORE_A_VALUE.search(before)
        )
        if not inputs or not is_value:
            return found[0]
        bound.append((found[0], computed(inputs)))
        return placeholder(len(bound) - 1)

    text = _PLACE.sub(bind, sql.text)
    report_unbound(sql, [sql.shown(form) for form in sourced if form in text], findings)
    return replace(sql, text=text, bound=bound)


def report_unbound(sql: Sql, names: list[str], findings: Findings) -> None:
    for name in names:
        message = f"{sql.scope}: {name} comes from a column and shapes the text of its SQL, which is not traced."
        findings.missing(sql.line, message)
