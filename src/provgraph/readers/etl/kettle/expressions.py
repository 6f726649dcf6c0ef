"""Reads Kettle's formulas, its Java expressions, and the conditions that filters store as trees."""

import re

from provgraph.model.secrets import MASK, is_secret
from provgraph.readers.etl import formulas
from provgraph.readers.etl.formulas import Language, Names, functions
from provgraph.readers.etl.kettle.projects import is_on, text_of
from provgraph.readers.etl.kettle.steps import KettleStep
from provgraph.readers.etl.rows import Rows
from provgraph.readers.files.safe_xml import Element
from provgraph.readers.flow.nodes import Node, Origin, condition

FORMULA = Language(
    re.compile(
        r'(?P<skip>\s+)|(?P<literal>"[^"]*"(?:"[^"]*")*|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|(?:true|false)\b(?!\s*\()'
        r"|\$\{[^}]*\})|(?P<name>\[[^\]]+\]|[^\W\d][\w.]*)|(?P<infix><>|[<>]=|[-+*/^&=<>])|(?P<postfix>%)"
        r"|(?P<mark>[(),;])",
        re.IGNORECASE,
    ),
    functions(
        formulas.plain,
        """abs acos acosh and asin atan atan2 average averagea beginswith ceiling char clean code concat concatenate
        contains cos count counta countblank date datedif datetimevalue datevalue day days days360 edate endswith
        eomonth equals even exact exp false find fixed floor hour in int isblank iserr iserror iseven islogical isna
        isnontext isnumber isodd isref istext left len like ln log log10 lower max maxa mid min mina minute mod month
        monthend n na not now null odd or pi power prevweekday product proper rand replace rept right round rounddown
        roundup search second sign sin sqrt stringcount substitute sum suma t tan text time timevalue today trim true
        trunc unichar unicode upper urlencode value var weekday weeknum xor year yesterday""",
    )
    | functions(formulas.branching, "if ifs")
    | functions(formulas.either, "iferror ifna")
    | {"choose": formulas.choosing, "switch": formulas.decoding},
)
JAVA = Language(
    re.compile(
        r"(?P<skip>\s+|//[^\n]*|/\*.*?\*/)|(?P<stray>/\*.*)"
        r"|(?P<literal>\"(?:[^\"\\]|\\.)*+\"|'(?:[^'\\]|\\.)+'|\d[\d.]*(?:[eE][-+]?\d+)?[LlFfDd]?|(?:true|false|null)\b"
        r"|\$\{[^}]*\})|(?P<prefix>new\b|!(?!=)|~|\((?:int|long|double|float|String|Long|Double|Integer)\))"
        r"|(?P<infix>&&|\|\||[=!<>]=|<<|>>>?|[-+*/%<>&|^])|(?P<name>(?:java(?:\.[a-z]+)+\.)?[^\W\d][\w$]*)"
        r"|(?P<postfix>\.[^\W\d]\w*)|(?P<mark>[(),?:])",
        re.DOTALL,
    ),
    functions(
        formulas.plain,
        """.abs .add .after .before .ceil .charAt .compareTo .concat .contains .divide .doubleValue .endsWith .equals
        .equalsIgnoreCase .floor .format .getTime .indexOf .intValue .isEmpty .lastIndexOf .length .longValue .matches
        .max .min .multiply .parse .parseDouble .parseInt .parseLong .pow .replace .replaceAll .replaceFirst .round
        .setScale .sqrt .startsWith .substring .subtract .toLowerCase .toString .toUpperCase .trim .valueOf""",
    ),
)
_CLASS = re.compile(r"java\..*|Math|String|Integer|Long|Double|Float|Boolean|BigDecimal|Date|SimpleDateFormat")


def evaluate(step: KettleStep, language: Language, origin: Origin, rows: Rows) -> Node:
    def is_class(name: str) -> bool:
        return language is JAVA and bool(_CLASS.fullmatch(name))

    def value(name: str) -> Node | None:
        if language is FORMULA and not name.startswith("["):
            return None
        return Node() if is_class(name) else rows.find(name.removeprefix("[").removesuffix("]"))

    names = Names(value, lambda name, arguments: formulas.plain(arguments) if is_class(name) else None, rows.values)
    return formulas.evaluate(language, names, origin, step.findings)


def condition_tree(step: KettleStep, role: str, rows: Rows) -> Node:
    """Return the condition that a step stores as a tree of comparisons."""
    root = step.element.find("compare/condition")
    tags = ("leftvalue", "rightvalue")
    names = [] if root is None else [name for operand in root.iter(*tags) if (name := (operand.text or "").strip())]
    text = _written(root) if root is not None and names else "TRUE"
    return condition((step.value(name, rows) for name in names), step.origin(role, text, at=root))


def _written(part: Element) -> str:
    if inner := part.findall("conditions/condition"):
        joints = ["", *(f" {text_of(child, 'operator')} " for child in inner[1:])]
        text = "".join(
            joint + (f"({_written(child)})" if child.find("conditions/*") is not None else _written(child))
            for joint, child in zip(joints, inner, strict=True)
        )
    else:
        left, function, constant = text_of(part, "leftvalue"), text_of(part, "function"), text_of(part, "value/text")
        constant = MASK if is_secret(left, constant) else constant
        constant = f"'{constant}'" if text_of(part, "value/type") == "String" else constant
        right = "" if function.endswith("NULL") or function == "TRUE" else text_of(part, "rightvalue") or constant
        text = f"{left} {function} {right}".strip()
    return f"NOT ({text})" if is_on(part, "negated") else text
