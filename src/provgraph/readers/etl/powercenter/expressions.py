"""Reads PowerCenter's transformation language."""

import re
from collections.abc import Callable, Mapping

from provgraph.model.errors import InputError
from provgraph.readers.etl import formulas
from provgraph.readers.etl.formulas import Language, Names, evaluate, functions
from provgraph.readers.etl.powercenter.parameters import PARAMETER
from provgraph.readers.etl.powercenter.repository import key_of
from provgraph.readers.etl.powercenter.stages import Stage
from provgraph.readers.etl.variables import expanded
from provgraph.readers.files.xml import line_of
from provgraph.readers.flow.nodes import (
    EXPRESSION,
    Node,
    Origin,
    chosen,
    computed,
    counted,
    opaque,
)

Lookup = Callable[[Stage, list[Node]], Node]


def _filtered(values: int) -> formulas.Function:
    """Return an aggregate of so many values, whose last argument may be a filter."""
    return lambda arguments: computed(arguments[:values], arguments[values:])


_LANGUAGE = Language(
    re.compile(
        r"(?P<skip>\s+|(?:--|//)[^\r\n]*|/\*.*?\*/)|(?P<stray>/\*.*)"
        r"|(?P<literal>'[^']*'(?:'[^']*')*|\"[^\"]*\"|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?(?![\w$#@]))"
        r"|(?P<prefix>not\b|!(?!=))|(?P<infix>(?:and|or)\b|\|\||<>|[<>!^]=|[-+/%=<>]|\*(?!\s*\)))"
        r"|(?P<name>:\w+\s*\.\s*\w+|[\w$#@]+(?:\.\w+)?|\*)|(?P<mark>[(),])",
        re.IGNORECASE | re.DOTALL,
    ),
    functions(
        formulas.plain,
        """abs add_to_date ascii binary_compare binary_concat binary_length binary_section ceil chr chrcode
        compress concat convert_base cos cosh crc32 date_compare date_diff dec_base64 dec_hex decompress
        ebcdic_iso88591 enc_base64 enc_hex exp floor fv get_date_part greatest in indexof initcap instr isnull
        is_date is_number is_spaces last_day least length ln log lower lpad ltrim make_date_time metaphone mod nper pmt
        power pv rand rate reg_extract reg_match reg_replace replacechr replacestr reverse round rpad rtrim
        set_date_part sign sin sinh soundex sql_like sqrt substr systimestamp tan tanh time_range to_bigint to_char
        to_date to_decimal to_decimal38 to_float to_integer to_number trunc upper uuid4 uuid_unparse aes_decrypt
        aes_gcm_decrypt""",
    )
    | functions(lambda _: Node(), "abort error")  # their message goes to the log
    | functions(formulas.masking, "md5 sha256 aes_encrypt aes_gcm_encrypt")
    | functions(_filtered(1), "avg count cume first last max median min stddev sum variance")
    | functions(_filtered(2), "movingavg movingsum percentile")
    | {"iif": formulas.branching, "decode": formulas.decoding, "choose": formulas.choosing},
)
_CONSTANT = re.compile(
    r"true|false|null|sysdate|sessstarttime|workflowstarttime|proc_result|spoutput|dd_(?:insert|update|delete|reject)"
    r"|tc_(?:continue_transaction|(?:commit|rollback)_(?:before|after))"
)
_SETTERS = ("setvariable", "setmaxvariable", "setminvariable", "setcountvariable")
_MAX_CALLS = 2_000  # of users' functions in one expression


class ExpressionScope:
    """The names that a transformation's expressions can use."""

    def __init__(self, stage: Stage, ports: Mapping[str, Node], lookup: Lookup | None = None) -> None:
        self._stage = stage
        self._ports = ports
        self._lookup = lookup
        self._open: list[str] = []  # the users' functions that are being read
        self._calls = 0
        self._saved: dict[Node, Node] = {}  # by each use of a variable, what SETVARIABLE adds to

    def evaluate(self, origin: Origin) -> Node:
        self._calls = self._calls if self._open else 0
        names = Names(self._value, self._call, lambda: [carried.value for carried in self._stage.inputs.values()])
        text = expanded(origin.text, PARAMETER, self._code)
        return evaluate(_LANGUAGE, names, origin._replace(text=text), self._stage.findings)

    def _code(self, name: str) -> str | None:
        """Return the text of a parameter that is marked as an expression.

        Any other parameter is a constant, and gives None.
        """
        diagram = self._stage.diagram
        declared = (
            variable for variable in diagram.element.iterchildren("MAPPINGVARIABLE") if key_of(variable) == name.lower()
        )
        if not any(key_of(variable, "ISEXPRESSIONVARIABLE") == "yes" for variable in declared):
            return None
        if (value := diagram.parameters.value(name)) is None:
            message = f"{self._stage.name}: {name} stands for an expression, and has no value. Give it one with --var."
            self._stage.findings.report_missing(self._stage.line, message)
        return value

    def _value(self, name: str) -> Node | None:
        key = name.lower()
        if key in self._ports:
            return self._ports[key]
        if key == "*":
            return computed(counted(self._stage.rows()))
        if key.startswith("$"):
            return self._variable(key)
        return Node() if _CONSTANT.fullmatch(key) else None

    def _variable(self, key: str) -> Node:
        """Return a variable's value at the session's start: the given one, or else what the last run saved."""
        diagram = self._stage.diagram
        saved = diagram.run.saved.setdefault(key, Node())
        is_given = diagram.parameters.value(key) is not None
        value = Node([diagram.run.assigned.get(key) or (Node() if is_given else saved)])
        self._saved[value] = saved
        return value

    def _call(self, name: str, arguments: list[Node]) -> Node | None:
        kind, _, callee = (part.strip() for part in name.lower().partition("."))
        called = self._stage.diagram.stages.get((callee, ""))
        if kind in _SETTERS and arguments:
            return self._set(arguments, kind == "setvariable")
        if kind == ":lkp" and called and self._lookup and called.definition.element is not None:
            return self._lookup(called, arguments)
        if kind == ":udf":
            return self._function(callee, arguments)
        if kind in (":sp", ":ext") and called:
            return opaque(arguments)  # it is reported as an instance
        return None

    def _set(self, arguments: list[Node], plain: bool) -> Node:
        value = chosen(arguments[1:]) if plain else computed(arguments[1:])
        for variable in arguments[0].data:
            self._saved.get(variable, Node()).data.append(value)
        return value

    def _function(self, name: str, arguments: list[Node]) -> Node | None:
        stage = self._stage
        macro = stage.diagram.run.repository.find(stage.element, "EXPRMACRO", name).element
        if macro is None or name in self._open:
            return None
        self._calls += 1
        if self._calls > _MAX_CALLS:
            raise InputError(f"it calls functions more than {_MAX_CALLS:,} times, which is the limit.")
        declared = sorted(macro.findall("MACROARGUMENT"), key=lambda argument: argument.get("ORDER", "").zfill(4))
        outer, self._ports = self._ports, dict(zip(map(key_of, declared), arguments, strict=False))
        self._open.append(name)
        try:
            label = f":UDF.{macro.get('NAME')}"
            return self.evaluate(Origin(EXPRESSION, macro.get("EXPRESSION", ""), line_of(macro), stage.name, label))
        finally:
            self._ports = outer
            self._open.pop()
