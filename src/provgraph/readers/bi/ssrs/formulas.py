"""Reads the Visual Basic of a report's expressions."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Protocol

from provgraph.readers.etl.findings import Findings
from provgraph.readers.etl.formulas import Language, Names, branching, choosing, either, evaluate, functions, plain
from provgraph.readers.flow.nodes import Node, Origin, computed

_STRING = r'"(?:[^"]|"")*+"'
_COLLECTIONS = "fields|parameters|reportitems|variables|globals|user|datasets|datasources"
_ITEM = (
    rf'(?:report\.)?({_COLLECTIONS})\s*(?:!\s*\[?(\w+)\]?|(?:\.item)?\(\s*"([^"]*)"\s*\)|\.(\w+))'
    r"(?:\.(value|label|count|ismissing|ismultivalue)\b)?"
)
ITEM = re.compile(_ITEM, re.IGNORECASE)
_METHODS = """
    tostring substring trim trimstart trimend toupper tolower toupperinvariant tolowerinvariant replace split contains
    startswith endswith indexof lastindexof padleft padright remove insert equals compareto chars length adddays
    addmonths addyears addhours addminutes addseconds addmilliseconds addticks add subtract toshortdatestring
    tolongdatestring toshorttimestring tolongtimestring tolocaltime touniversaltime tooadate gettype getvalue
    tochararray
"""
_TOKENS = re.compile(
    r"(?P<skip>\s+|_(?=\s*\n)|'[^\n]*)"
    r"|(?P<literal>#[^#\n]*#|&h[\da-f]+\b|(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?[dflrs]?|(?:true|false|nothing)\b)"
    r"|(?P<infix>[<>]\s*=|=\s*[<>]|<\s*>|<<|>>|[-+*/\\^&<>=]|(?:and|andalso|or|orelse|xor|mod|like|is|isnot)\b)"
    rf"|(?P<prefix>(?:not|new|typeof)\b)|(?P<name>{_STRING}c?|{_ITEM}|\w+(?:\.\w+)*\$?)|(?P<postfix>\.\w+)|(?P<mark>[(),])",
    re.IGNORECASE,
)
_AGGREGATES = """
    sum avg min max count countdistinct first last stdev stdevp var varp aggregate union previous runningvalue
"""
_PLAIN = """
    cbool cbyte cchar cdate cdbl cdec cint clng cobj cshort csng cstr ctype directcast trycast fix hex int oct str val
    asc ascw chr chrw filter format formatcurrency formatdatetime formatnumber formatpercent getchar instr instrrev
    join lcase left len lset ltrim mid replace right rset rtrim space split strcomp strconv strdup strreverse trim
    ucase dateadd datediff datepart dateserial datestring datevalue day hour minute month monthname now second
    timeofday timer timeserial timestring timevalue today weekday weekdayname year abs acos asin atan atan2 bigmul
    ceiling cos cosh exp floor log log10 pow rnd round sign sin sinh sqrt tan tanh truncate isarray isdate isnothing
    isnumeric isdbnull iserror ddb fv ipmt nper pmt ppmt pv rate sln syd rgb qbcolor ubound lbound typename vartype
    partition inscope level rownumber minvalue maxvalue gettype date datetime timespan
"""
# The classes of .NET and of Visual Basic, whose functions read nothing but their arguments.
_BUILT_IN = re.compile(
    r"(?:system|microsoft\.visualbasic|math|string|strings|convert|date|datetime|dateandtime|timespan|decimal|double"
    r"|integer|int16|int32|int64|char|array|environment|regex|guid|uri|globalization|timezone|timezoneinfo|financial"
    r"|conversion|information|now|today|dateinterval|dateformat|firstdayofweek|firstweekofyear|dayofweek|tristate"
    r"|vbstrconv|comparemethod|midpointrounding|controlchars|constants|stringcomparison|renderformat)(?:\..+)?"
    r"|vb\w+|recursive|simple|boolean|long|single|object"
)
_LANGUAGE = Language(
    _TOKENS,
    functions(plain, _PLAIN + _AGGREGATES + " ".join(f".{name}" for name in _METHODS.split()))
    | functions(branching, "iif switch")
    | functions(choosing, "choose")
    | functions(lambda arguments: (either if len(arguments) == 2 else branching)(arguments), "if"),
)
_LOOKUPS = ("lookup", "lookupset", "multilookup")


class ReportNames(Protocol):
    """Resolves the names in a report."""

    def dataset_of(self, scope: str) -> str | None: ...

    def field(self, dataset: str | None, name: str, origin: Origin) -> Node: ...

    def whole(self, dataset: str | None, counted: bool) -> Node: ...

    def item(self, collection: str, name: str, part: str) -> Node | None: ...


def is_expression(text: str | None) -> bool:
    return (text or "").lstrip().startswith("=")


def formula(origin: Origin, dataset: str | None, report: ReportNames, findings: Findings) -> Node:
    """Return the value of an expression. Fields belong to `dataset`, unless a call gives them another scope."""
    if not is_expression(origin.text):
        return Node(origin=origin)
    origin = origin._replace(text=origin.text.lstrip()[1:])
    words = _WordResolver(origin, report)
    names = Names(words.value, words.call, lambda: [report.whole(dataset, counted=False)])
    # A list is indexed as a function is called.
    node = evaluate(
        _LANGUAGE,
        names,
        origin,
        findings,
        re.sub(r"\)\s*\(", ").GetValue(", origin.text) if re.search(r"\)\s*\(", origin.text) else None,
    )
    words.resolve_fields(list(words.open), dataset)
    return node


class _WordResolver:
    """Resolves an expression's words.

    A call is read after its arguments, so a field stays open until a call names its scope.
    """

    def __init__(self, origin: Origin, report: ReportNames) -> None:
        self.open: dict[Node, Callable[[str | None], Node]] = {}
        self._origin = origin
        self._report = report
        self._strings: dict[Node, str] = {}
        self._closed: set[Node] = set()

    def resolve_fields(self, nodes: list[Node], dataset: str | None) -> None:
        for node in list(self._within(nodes)):
            if node in self.open:
                node.data.append(self.open.pop(node)(dataset))
                self._closed.add(node)

    def _within(self, nodes: list[Node]) -> Iterator[Node]:
        pending = list(nodes)
        while pending:
            yield (node := pending.pop())
            pending += () if node in self._closed else node.data + node.control

    def _opened(self, meaning: Callable[[str | None], Node]) -> Node:
        self.open[node := Node()] = meaning
        return node

    def value(self, word: str) -> Node | None:
        if word.startswith('"'):
            self._strings[node := Node()] = word[1:-1]
            return node
        if not (item := ITEM.fullmatch(word)):
            known = _BUILT_IN.fullmatch(word.lower()) or word.lower() in _LANGUAGE.functions
            return Node() if known or word.lower() == "me.value" or word.lower().startswith("code.") else None
        collection, name = item[1].lower(), item[2] or item[3] or item[4] or ""
        if collection == "fields":
            return self._opened(lambda dataset: self._report.field(dataset, name, self._origin))
        value = self._report.item(collection, name, (item[5] or "value").lower())
        self._closed.update(filter(None, [value]))
        return value

    def call(self, word: str, arguments: list[Node]) -> Node | None:
        name = word.lower().removesuffix("$").removeprefix("microsoft.visualbasic.").removeprefix("interaction.")
        if name in ("fields", "fields.item"):  # the field is chosen when the report runs
            return Node([self._opened(lambda dataset: self._report.whole(dataset, counted=False))], arguments)
        if ITEM.fullmatch(word):
            return computed(filter(None, [self.value(word)]), arguments)
        if name in _LOOKUPS and len(arguments) == 4:
            self.resolve_fields(arguments[1:3], self._scope(arguments[3:]))
            return Node(arguments[2:3], arguments[:2])
        if name == "countrows":
            arguments = [self._opened(lambda dataset: self._report.whole(dataset, counted=True)), *arguments]
        if name == "countrows" or name in _AGGREGATES.split():
            if scope := self._scope(arguments[1:]):
                self.resolve_fields(arguments[:1], scope)
            return computed(arguments[:1])
        if function := _LANGUAGE.functions.get(name):
            return function(arguments)
        if _BUILT_IN.fullmatch(name):
            return computed(arguments)
        # The report's own code cannot reach a field that it is not given.
        reads_some = any(node in self.open or (node in self._closed and node.data) for node in self._within(arguments))
        return Node() if name.startswith("code.") and not reads_some else None

    def _scope(self, arguments: list[Node]) -> str | None:
        texts = (self._strings.get(node) for node in self._within(arguments))
        return next(filter(None, (self._report.dataset_of(text) for text in texts if text)), None)


def joined_parts(text: str) -> list[str]:
    """Return the parts that `&` and `+` join outside brackets, each as an expression.

    >>> joined_parts('="a & " & F(1 + 2)')
    ['="a & "', '=F(1 + 2)']
    """
    text, depth, cuts = text.lstrip()[1:], 0, [-1]
    for token in re.finditer(rf"{_STRING}|[()&+]", text):
        depth += (token[0] == "(") - (token[0] == ")")
        cuts += [token.start()] * (token[0] in "&+" and not depth)
    return [f"={text[start + 1 : end].strip()}" for start, end in pairwise([*cuts, len(text)])]


def constant(text: str, parameter: Callable[[str], str]) -> str | None:
    """Return the text that an expression makes by joining strings and parameters, or None if it does more.

    >>> constant('="Server=" & Parameters!Host.Value.ToString() + ";"', str.upper)
    'Server=HOST;'
    """
    if not is_expression(text):
        return text
    pieces = []
    for token in re.finditer(rf"(?i){_STRING}|{_ITEM}|\.tostring(?:\(\))?|cstr\b|[\w.]+|\S", text.lstrip()[1:]):
        word = token[0].lower()
        if word.startswith('"') and len(word) > 1:
            pieces.append(token[0][1:-1].replace('""', '"'))
        elif token[1] and token[1].lower() == "parameters":
            pieces.append(parameter(token[2] or token[3] or token[4] or ""))
        elif word in ("vbcrlf", "vblf", "vbnewline", "vbtab", "environment.newline"):
            pieces.append("\n")
        elif word not in ("&", "+", "_", "(", ")", "cstr") and not word.startswith(".tostring"):
            return None
    return "".join(pieces)
