"""Reads Tableau's calculation language."""

import re
from collections.abc import Callable

from provgraph.readers.etl.findings import Findings
from provgraph.readers.etl.formulas import Language, Names, branching, decoding, either, evaluate, functions, plain
from provgraph.readers.flow.nodes import Node, Origin, computed

_BRACKETED = r"\[(?:[^\]]|\]\])*+\]"
REFERENCE = re.compile(rf"{_BRACKETED}(?:\.{_BRACKETED})*")
_COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
# A backslash escapes a quote, unless the string plainly ends there, as in SPLIT([Path], '\', 1).
_STRING = "|".join(
    rf"{mark}(?:{mark}{mark}|\\{mark}(?!\s*(?:[,)+]|\Z|(?:then|else|end)\b))|[^{mark}])*+{mark}" for mark in "\"'#"
)
_TOKENS = re.compile(
    rf"(?P<skip>\s+|{_COMMENT})|(?P<literal>{_STRING}|(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|(?:true|false|null)\b)"
    rf"|(?P<infix>[<>!=]=|<>|&&|\|\||[-+*/%^<>=]|(?:and|or|in)\b)|(?P<prefix>not\b|!)"
    rf"|(?P<name>{REFERENCE.pattern}|\w+)|(?P<mark>[(),])",
    re.IGNORECASE | re.DOTALL,
)
_PIECE = re.compile(
    rf"(?P<comment>{_COMMENT})|{_STRING}|(?P<reference>{REFERENCE.pattern})"
    r"|(?P<brace>\{\s*(?:(?:fixed|include|exclude)\b|(?P<window>(?:orderby|partition)\b))?)|\w+|[:}]",
    re.IGNORECASE | re.DOTALL,
)
# Blocks are respelled as calls, which the shared reader of expressions follows.
_AS_CALLS = {"if": "_if(", "case": "_case(", "end": ")", "}": ")", "asc": "", "desc": ""}
_AS_CALLS |= dict.fromkeys(("then", "elseif", "else", "when", ":"), ",")
_PLAIN = """
    abs acos asin atan atan2 ceiling cos cot degrees div exp floor hexbinx hexbiny ln log max min pi power radians
    round sign sin sqrt square tan zn random ascii char contains endswith find findnth left len lower ltrim mid proper
    replace right rtrim space split startswith trim upper dateadd datediff datename dateparse datepart datetrunc day
    isdate isoquarter isoweek isoweekday isoyear makedate makedatetime maketime month now quarter today week year date
    datetime float int str isnull attr avg collect corr count countd covar covarp median percentile stdev stdevp sum
    var varp fullname isfullname ismemberof isusername userdomain username userattribute userattributeincludes first
    index last size previous_value total rank rank_dense rank_modified rank_percentile rank_unique running_avg
    running_count running_max running_min running_sum model_percentile model_quantile area buffer difference distance
    intersection intersects length makeline makepoint outline shapetype symdifference validate regexp_extract
    regexp_extract_nth regexp_match regexp_replace domain group_concat host log2 ltrim_this rtrim_this tld
    timestamp_to_usec usec_to_timestamp get_json_object parse_url parse_url_query xpath_boolean xpath_double
    xpath_float xpath_int xpath_long xpath_short xpath_string
"""
_WINDOWS = "avg count max median min stdev stdevp sum var varp"


def _windowed(values: int) -> Callable[[list[Node]], Node]:
    """Return a window function of so many values. The arguments after them say which rows they are taken from."""
    return lambda arguments: computed(arguments[:values], arguments[values:])


_LANGUAGE = Language(
    _TOKENS,
    functions(plain, _PLAIN)
    | functions(either, "ifnull")
    | functions(branching, "_if")
    | functions(decoding, "_case")
    | functions(lambda arguments: Node(arguments[1:], arguments[:1]), "iif")
    | functions(lambda arguments: Node(arguments[-1:], arguments[:-1]), "_level")
    | functions(_windowed(1), "lookup " + " ".join(f"window_{name}" for name in _WINDOWS.split()))
    | functions(_windowed(2), "window_corr window_covar window_covarp window_percentile"),
)


def parts_of(reference: str) -> list[str]:
    """Return the parts of a bracketed name.

    >>> parts_of("[Sales].[a.b [c]]]")
    ['Sales', 'a.b [c]']
    """
    if not REFERENCE.fullmatch(reference):
        return [reference]
    return [part[1:-1].replace("]]", "]") for part in re.findall(_BRACKETED, reference)]


def formula(
    origin: Origin,
    value: Callable[[list[str]], Node | None],
    findings: Findings,
    caption: Callable[[list[str]], str | None],
    whole: Node,
) -> Node:
    """Return the value of a calculation, which is shown with captions as in Tableau.

    `whole` stands for all that an unknown name could mean.
    """

    def shown(piece: re.Match[str]) -> str:
        name = caption(parts_of(piece[0])) if piece["reference"] else None
        return f"[{name}]" if name else " " if piece["comment"] else piece[0]

    calls = _PIECE.sub(
        lambda piece: "_level(" if piece["brace"] else _AS_CALLS.get(piece[0].lower(), piece[0]), origin.text
    )
    names = Names(lambda word: value(parts_of(word)), everything=lambda: [whole])
    return evaluate(_LANGUAGE, names, origin._replace(text=_PIECE.sub(shown, origin.text)), findings, calls)
