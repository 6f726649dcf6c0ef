"""Finds where a script uses and defines its client's variables, and the grammatical position of each use."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from provgraph.readers.sql.dialect_syntax import Syntax
from provgraph.readers.sql.dialects import rules_for
from provgraph.readers.sql.lexer import (
    ANY_BATCH_SEPARATOR,
    DOLLAR_TAG,
    LINE_DOUBLE_QUOTED,
    LINE_STRING,
    TOKEN_START,
    Lexer,
    raw_marks,
)
from provgraph.readers.sql.preprocess.positions import Position, Walker

# Each of these starts with a plain character, which the regular expression engine looks for quickly.
_SIGNS = [
    re.compile(sign)
    for sign in (
        r"\$[{(]",
        r"&[&{\w]",
        r"\{(?:\{|[^\W\d]\w*\})",
        r"<%",
        r"@(?<![\w@]@)\w+`?\.",
        r":(?<![:0-9]:)(?!\d)[\"'\w]",
        r"\\set\b",
        r"!define",
    )
]
_VARIABLE = (
    r"\$\{(?P<braces>[^{}\n'\"]{1,200})\}|\$\((?P<parens>[^\W\d][\w-]*)\)"
    r"|\{\{-?\s*\.?(?P<jinja>[^\W\d](?:(?!\{\{).){0,4000}?)\s*-?\}\}"
    r"|(?<![{#\\])\{(?P<format>[^\W\d]\w*)\}|<%\s*(?:ctx\.env\.)?(?P<snowcli>\w+)\s*%>"
    r"|(?<![\w@])@(?P<at>[^\W\d]\w*)(?=`\Z|`?\.(?:[@`\[\"]|\w++(?!/|\s*\(\s*N?')))"
    r"|&\{(?P<snowsql>\w+)\}|&&?(?P<ampersand>\w+)"
    r"|(?<![:\[\])'\"])(?<![^\W_]):(?P<colon_quote>['\"]?)(?P<colon>[^\W\d]\w*)(?P=colon_quote)"
)
_USE = re.compile(_VARIABLE, re.DOTALL)
_DIRECTIVE = (
    r"^[ \t]*(?P<directive>(?i:(?P<verb>!?def(?:ine)?(?=[ \t]+\w+[ \t]*=)|:setvar|\\set|\\unset|undef(?:ine)?|accept"
    r"|col(?:umn)?[ \t]+\S+[^\n]*?[ \t]new_v(?:alue)?|set[ \t]+(?:define|scan)(?=[ \t]+o(?:n|ff)\b)))"
    r"[ \t]+(?P<name>[\w-]+)(?P<value>[^\n]*))"
)
_PLAIN = r"[,().=]|(?!^|(?i:from))\w++(?!')"  # most tokens, which can start nothing else, and so are tried first
_HIVE_SET = re.compile(
    rf"\s+((?:hivevar:|hiveconf:|var:)?[\w.]+)\s*=((?>(?:{LINE_STRING}|{LINE_DOUBLE_QUOTED}|[^;])*));?", re.I
)
_MAX_REMEMBERED = 50_000  # characters
_SIGILS = {"braces": "${", "parens": "$(", "jinja": "{{", "snowsql": "${", "ampersand": "&", "colon": ":"}
_SIGILS |= {"format": "{", "snowcli": "{{", "at": "@"}


class Use(NamedTuple):
    """A use of a client's variable."""

    start: int
    end: int
    sigil: str  # ${, $(, {{, {, &, @ or :
    name: str
    default: str | None = None
    quote: str = ""  # that psql's :'x' and :"x" put around the value
    position: Position | None = None  # None inside quotes
    opening: int = 0  # where its statement starts
    doubtful: bool = False  # it may be an operator, as in `flags &mask`, or a bind variable


class Assignment(NamedTuple):
    """A client's command that sets a variable. One without a name sets nothing."""

    start: int
    end: int
    sigil: str = ""
    name: str = ""
    value: str | None = None  # as it is written, or None if it is not known from here on


def may_have_variables(text: str) -> bool:
    return any(sign.search(text) for sign in _SIGNS)


@cache
def _scanner(syntax: Syntax) -> re.Pattern[str]:
    return re.compile(
        rf"{TOKEN_START}(?:(?P<plain>{_PLAIN})|{raw_marks(syntax, dollars=False)}|{_DIRECTIVE}"
        rf"|(?P<variable>{_VARIABLE})|(?P<dollar>{DOLLAR_TAG}(?!\{{\w))"
        rf"|(?P<end>;|{ANY_BATCH_SEPARATOR})|(?P<token>\w+|\S))",
        re.DOTALL | re.MULTILINE,
    )


def scan(text: str, dialect: str) -> Iterable[Use | Assignment]:
    """Return the uses and assignments of variables, in the order of the text. Comments are skipped."""
    return _remembered(text, dialect) if len(text) <= _MAX_REMEMBERED else _scan(text, dialect)


@lru_cache(maxsize=512)  # a text is scanned for values and for stand-ins, and again in each round of a load
def _remembered(text: str, dialect: str) -> tuple[Use | Assignment, ...]:
    return tuple(_scan(text, dialect))


def _scan(text: str, dialect: str) -> Iterator[Use | Assignment]:
    syntax = rules_for(dialect).syntax
    scanner, lexer, walker = _scanner(syntax), Lexer(text, syntax, templates=True), Walker()
    mentioned = {name.lower() for name in re.findall(r"\$\{(?:hiveconf:)?([\w.]+)\}", text)}
    position, ampersands = 0, True
    joining = (-1, walker.position())  # the end and position of a word that a variable may continue: `sales_${year}`
    bodies: list[tuple[int, int]] = []  # the closing tags of dollar quotes, in which a stray apostrophe must stay
    while (match := scanner.search(text, position, bodies[-1][0] if bodies else len(text))) or bodies:
        if match is None:
            position = bodies.pop()[1]
            walker.take("'", position)
            continue
        kind, (start, position) = match.lastgroup, match.span()
        if kind in ("quote", "block", "rows"):
            end = lexer.end_of(match, bodies[-1][0] if bodies else len(text))
            position, kind = (end, kind) if end is not None else (start + 1, "token")
        if kind in ("plain", "token"):
            word = text[start:position].lower()
            if word == "set" and not walker.before and (setting := _HIVE_SET.match(text, position)):
                name = setting[1].lower()
                if ":" in name or name in mentioned:
                    position = setting.end()
                    yield Assignment(
                        start, position, "${", setting[1] if ":" in name else f"hiveconf:{setting[1]}", setting[2]
                    )
                    continue
            if text[position : position + 1] in "$&{:" and (word[0].isalnum() or word[0] == "_"):
                joining = (position, walker.position())
            walker.take(word, start)
        elif kind == "end":
            walker = Walker(position)
        elif kind == "quote":
            walker.take("'", start)
            for use in uses_in(text, syntax, start, position):
                if _counts_in_quotes(use, text, ampersands, match.group()):
                    yield use._replace(
                        opening=walker.opening, doubtful=use.sigil == "&" and not syntax.ampersand_variables
                    )
        elif kind == "variable":
            use = _use(match, syntax)
            position = use.end
            place = joining[1] if joining[0] == start else walker.position()
            doubtful = _is_doubtful(use, text, syntax, place, walker.after_operand())
            walker.take("'", start)
            if (ampersands or use.sigil != "&") and not (use.sigil == ":" and use.name.lower() in ("new", "old")):
                yield use._replace(position=place, opening=walker.opening, doubtful=doubtful)
        elif kind == "dollar":
            if end := lexer.quote_end(match.group(), position, bodies[-1][0] if bodies else len(text)):
                bodies.append((end - len(match.group()), end))
                walker = Walker(position)
        elif kind == "directive":
            verb = match["verb"].lower()
            if verb.startswith("set"):
                ampersands = match["name"].lower() == "on"
            elif verb.startswith(("\\", ":", "!", "def")) or walker.before in ("", "on") or walker.after_operand():
                yield _assignment(match, verb)
            else:  # a column that is named like a command
                position = match.end("verb")


def uses_in(text: str, syntax: Syntax, start: int = 0, end: int | None = None) -> Iterator[Use]:
    """Yield whatever looks like a variable, regardless of its context."""
    return (_use(match, syntax) for match in _USE.finditer(text, start, len(text) if end is None else end))


def _is_doubtful(use: Use, text: str, syntax: Syntax, place: Position, after_operand: bool) -> bool:
    """Return whether what looks like a client's variable may be SQL's own syntax."""
    if use.sigil == "@":  # a stage in Snowflake, and elsewhere outside a table's name a variable of SQL
        return syntax.stages or place.role != "table"
    if place.role == "table":
        return False
    if use.sigil == ":":
        return not use.quote and not syntax.colon_variables and text[use.end : use.end + 1] != "."
    if use.sigil != "&" or not syntax.ampersand_operator:
        return False
    if syntax.ampersand_variables:
        return after_operand and text[use.start - 1] != "_"
    return after_operand or text[use.start - 1].isalnum() or place.before not in ("=", "<", ">", "(", ",")


def _counts_in_quotes(use: Use, text: str, ampersands: bool, quoted: str) -> bool:
    """Return whether a use inside a string or a quoted name is a variable."""
    if use.sigil == "@" and not text.startswith((".", "`."), use.end):
        return False  # a column such as `@timestamp`
    if use.sigil in ("{", "@"):
        return quoted[0] == "`"  # in a string it may be an array, a pattern or an address
    if use.sigil == "&":
        return ampersands and not text[use.start - 1].isalnum()  # 'R&D', and a URL's parameters
    return use.sigil != ":" and (use.sigil != "{{" or not re.search(r"[{}]|\|\|", use.name))


def _assignment(match: re.Match[str], verb: str) -> Assignment:
    sigil = ":" if verb.startswith("\\") else "$(" if verb == ":setvar" else "&"
    value = match["value"] if verb in ("\\set", ":setvar") or "def" in verb[:4] else None
    if value is not None and sigil == "&":
        value = value.partition("=")[2]
    return Assignment(*match.span(), sigil, match["name"], value)


def _use(match: re.Match[str], syntax: Syntax) -> Use:
    group = next(group for group in _SIGILS if match[group])
    name, default, (start, end) = match[group].strip(), None, match.span()
    if group == "braces" and ":-" in name:
        name, _, default = name.partition(":-")
    elif group == "ampersand" and syntax.dot_ends_variable and match.string[end : end + 1] == ".":
        end += 1  # SQL*Plus ends a name with a dot, hence `&owner..orders`
    elif group == "jinja":
        name = " ".join(name.split())
    return Use(start, end, _SIGILS[group], name, default, match["colon_quote"] or "")
