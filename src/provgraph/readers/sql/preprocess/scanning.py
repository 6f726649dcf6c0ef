"""Finds where a script uses and defines its client's variables, and what stands before each use."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from provgraph.readers.sql.dialects import GENERIC
from provgraph.readers.sql.preprocess.grammar import Position, Walker
from provgraph.readers.sql.preprocess.quoting import comment_pattern, quote_pattern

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
    r"|(?<![:\[\])'\"])(?<![^\W_]):(?P<quote>['\"]?)(?P<colon>[^\W\d]\w*)(?P=quote)"
)
_USE = re.compile(_VARIABLE, re.DOTALL)
_DIRECTIVE = (
    r"^[ \t]*(?P<directive>(?i:(?P<verb>!?def(?:ine)?(?=[ \t]+\w+[ \t]*=)|:setvar|\\set|\\unset|undef(?:ine)?|accept"
    r"|col(?:umn)?[ \t]+\S+[^\n]*?[ \t]new_v(?:alue)?|set[ \t]+(?:define|scan)(?=[ \t]+o(?:n|ff)\b)))"
    r"[ \t]+(?P<name>[\w-]+)(?P<value>[^\n]*))"
)
_HIVE_SET = re.compile(r"\s+((?:hivevar:|hiveconf:|var:)?[\w.]+)\s*=((?:'[^'\n]*'|\"[^\"\n]*\"|[^;])*+);?", re.I)
_AMPERSANDS = {"oracle", "snowflake", GENERIC}  # the families whose clients have such variables
_COLONS = {"postgres", GENERIC}
_SIGILS = {"braces": "${", "parens": "$(", "jinja": "{{", "snowsql": "${", "ampersand": "&", "colon": ":"}
_SIGILS |= {"format": "{", "snowcli": "{{", "at": "@"}


class Use(NamedTuple):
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
    """A command of the client, which is no SQL. One without a name sets nothing."""

    start: int
    end: int
    sigil: str = ""
    name: str = ""
    value: str | None = None  # as it is written, or None if it is not known from here on


def may_have_variables(text: str) -> bool:
    return any(sign.search(text) for sign in _SIGNS)


@cache
def _scanner(family: str) -> re.Pattern[str]:
    return re.compile(
        rf"(?P<comment>{comment_pattern(family)})|{_DIRECTIVE}|(?P<quoted>{quote_pattern(family)})"
        rf"|(?P<variable>{_VARIABLE})|(?P<dollar>(?<![\w$])\$(?:[^\W\d]\w*)?\$(?!\{{\w))"
        r"|(?P<end>;|^[ \t]*(?i:go|/)[ \t]*$)|(?P<token>\w+|\S)",
        re.DOTALL | re.MULTILINE,
    )


def scan(text: str, family: str) -> Iterator[Use | Assignment]:
    """In the order of the text. Comments are left out."""
    scanner, walker = _scanner(family), Walker()
    mentioned = {name.lower() for name in re.findall(r"\$\{(?:hiveconf:)?([\w.]+)\}", text)}
    position, ampersands = 0, True
    joining = (
        -1,
        walker.position(),
    )  # the end and the place of a word that a variable may go on, as in `sales_${year}`
    bodies: list[tuple[int, int]] = []  # the closing tags of dollar quotes, in which a stray apostrophe must stay
    while (match := scanner.search(text, position, bodies[-1][0] if bodies else len(text))) or bodies:
        if match is None:
            position = bodies.pop()[1]
            walker.take("'", position)
            continue
        kind, (start, position) = match.lastgroup, match.span()
        if kind == "token":
            word = match.group().lower()
            if word == "set" and not walker.before and (found := _HIVE_SET.match(text, position)):
                name = found[1].lower()
                if ":" in name or name in mentioned:
                    position = found.end()
                    yield Assignment(
                        start, position, "${", found[1] if ":" in name else f"hiveconf:{found[1]}", found[2]
                    )
                    continue
            if text[position : position + 1] in "$&{:" and (word[0].isalnum() or word[0] == "_"):
                joining = (position, walker.position())
            walker.take(word, start)
        elif kind == "end":
            walker = Walker(position)
        elif kind == "quoted":
            walker.take("'", start)
            for use in uses_in(text, family, start, position):
                if _counts_in_quotes(use, text, ampersands, match.group()):
                    yield use._replace(opening=walker.opening, doubtful=use.sigil == "&" and family not in _AMPERSANDS)
        elif kind == "variable":
            use = _use(match, family)
            position = use.end
            place = joining[1] if joining[0] == start else walker.position()
            doubtful = _is_doubtful(use, text, family, place, walker.after_operand())
            walker.take("'", start)
            if (ampersands or use.sigil != "&") and not (use.sigil == ":" and use.name.lower() in ("new", "old")):
                yield use._replace(position=place, opening=walker.opening, doubtful=doubtful)
        elif kind == "dollar":
            closing = text.find(match.group(), position, bodies[-1][0] if bodies else len(text))
            if closing >= 0:
                bodies.append((closing, closing + len(match.group())))
                walker = Walker(position)
        elif kind == "directive":
            verb = match["verb"].lower()
            if verb.startswith("set"):
                ampersands = match["name"].lower() == "on"
            elif verb.startswith(("\\", ":", "!", "def")) or walker.before in ("", "on") or walker.after_operand():
                yield _assignment(match, verb)
            else:  # a column that is named like a command
                position = match.end("verb")


def uses_in(text: str, family: str, start: int = 0, end: int | None = None) -> Iterator[Use]:
    """Whatever looks like a variable, with no regard to what is around it."""
    return (_use(match, family) for match in _USE.finditer(text, start, len(text) if end is None else end))


def _is_doubtful(use: Use, text: str, family: str, place: Position, after_operand: bool) -> bool:
    if use.sigil == "@":  # a stage in Snowflake, and elsewhere outside a table's name a variable of SQL
        return family == "snowflake" or place.role != "table"
    if place.role == "table":
        return False
    if use.sigil == ":":
        return not use.quote and family not in _COLONS and text[use.end : use.end + 1] != "."
    if use.sigil != "&" or family == "oracle":
        return False
    if family in _AMPERSANDS:
        return after_operand and text[use.start - 1] != "_"
    return after_operand or text[use.start - 1].isalnum() or place.before not in ("=", "<", ">", "(", ",")


def _counts_in_quotes(use: Use, text: str, ampersands: bool, quoted: str) -> bool:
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


def _use(match: re.Match[str], family: str) -> Use:
    group = next(group for group in _SIGILS if match[group])
    name, default, (start, end) = match[group].strip(), None, match.span()
    if group == "braces" and ":-" in name:
        name, _, default = name.partition(":-")
    elif group == "ampersand" and family != "snowflake" and match.string[end : end + 1] == ".":
        end += 1  # SQL*Plus ends a name with a dot, hence `&owner..orders`
    elif group == "jinja":
        name = " ".join(name.split())
    return Use(start, end, _SIGILS[group], name, default, match["quote"] or "")
