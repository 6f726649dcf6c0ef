"""Databases' own spellings that sqlglot refuses, each with a form of the same lineage. They apply at any depth."""

import re
from typing import NamedTuple

from sqlglot.tokenizer_core import TokenType

from provgraph.readers.sql.grammar.words import ANY, NAME, WORD, Words, one_of


class Rewrite(NamedTuple):
    pattern: str
    form: str = ""  # `{name}` stands for a group of the pattern
    call: str = ""  # the functions in whose arguments alone it applies


_GROUP = re.compile(r"\{(\w+)\}")
_B = r"\(\) "
_HINT = one_of(
    "NOLOCK HOLDLOCK (?:TAB|ROW|PAG|UPD|X)LOCKX? READ(?:PAST|(?:UN)?COMMITTED\\w*) REPEATABLEREAD SERIALIZABLE NOEXPAND"
    " NOWAIT FORCES(?:EEK|CAN) FASTFIRSTROW"
)
_UNIT = one_of("YEAR MONTH DAY HOUR MINUTE SECOND")
_INDEX_HINT = r"INDEX (?:= )?\S+ "
_AFTER_SCRIPT = one_of(["FROM", "WHERE", "ROW", "RECORDREADER", "INSERT", "UNION", "LIMIT", r"\w+ BY"])
_SPACED = [Rewrite("< > ", "<>"), Rewrite("< = ", "<="), Rewrite("> = ", ">="), Rewrite(r"[!^~] = ", "<>")]
_JSON_OPTIONS = Rewrite(
    r"(?:ERROR|NULL|TRUE|FALSE|EMPTY(?: ARRAY| OBJECT)?|DEFAULT (?:'|\d+)) ON (?:ERROR|EMPTY|MISMATCH) |FORMAT JSON "
    r"|WITH(?:OUT)? (?:\w+ ){0,2}WRAPPER |(?<=[^,] )(?:PRETTY|ASCII|TRUNCATE) |EXISTS (?=PATH )"
    rf"|(?:KEEP|OMIT) QUOTES (?:ON SCALAR STRING )?|(?:ABSENT|NULL) ON NULL |RETURNING {WORD}(?:{_B})?",
    call=r"JSON_\w+|COLUMNS",
)
_MERGED_JOIN = Rewrite(
    rf"^(?P<head>{ANY}MERGE {ANY}USING )(?P<tables>{ANY}(?:JOIN|APPLY) {ANY})"
    r"(?=ON (?:(?!ON )\S+ )*?WHEN (?:NOT )?MATCHED )",
    "{head} ({tables})",
)
_REWRITES = {
    "tsql": [
        _MERGED_JOIN,
        Rewrite(rf"WITH XMLNAMESPACES {_B}, ", "WITH"),
        Rewrite(rf"WITH XMLNAMESPACES {_B}"),
        Rewrite(rf"^(?=.*{_HINT}|INDEX )(?:{_HINT}(?:{_B})?|{_INDEX_HINT}|, )+$", "NOLOCK"),
        Rewrite(r"(?P<left>[^\s,]+ )(?:\* = |= \* )", "{left} ="),  # the old outer joins
        Rewrite(rf"(?P<into>INTO {NAME})ON {WORD}(?=FROM )", "{into}"),
        Rewrite("^CHANGES ", "", "CHANGETABLE"),
        Rewrite("! < ", ">="),
        Rewrite("! > ", "<="),
        Rewrite(rf"OPENXML (?P<arguments>{_B})(?=WITH {_B})", "OPENJSON({arguments})"),
        *_SPACED,
    ],
    "oracle": [
        Rewrite(r"(?:NOT )?(?:MEMBER|SUBMULTISET) OF ", "="),
        Rewrite(r"MULTISET (?:UNION|INTERSECT|EXCEPT) (?:ALL |DISTINCT )?", "||"),
        Rewrite("AT LOCAL "),
        Rewrite("LIKE[C24] ", "LIKE"),
        _JSON_OPTIONS,
        Rewrite(rf"(?:SUB)?PARTITION FOR {_B}"),
        Rewrite(r"VERSIONS BETWEEN (?:SCN|TIMESTAMP) MINVALUE AND MAXVALUE "),
        Rewrite(r"USING N?CHAR_CS $", ", '', ''", "TRANSLATE"),
        Rewrite(rf"^(?P<value>{ANY})AS (?:REF )?{NAME}$", "{value}", "TREAT|VALIDATE_CONVERSION"),
        Rewrite(r"PASSING (?:BY VALUE )?", ",", "XMLQUERY|XMLEXISTS"),
        Rewrite(rf"AS {WORD}|RETURNING CONTENT (?:NULL ON EMPTY )?", "", "XMLQUERY|XMLEXISTS"),
        Rewrite(r"^(?:CONTENT|DOCUMENT) (?=\S)|WELLFORMED $|(?<= )AS .*", "", "XMLPARSE|XMLSERIALIZE|XMLCAST"),
        *_SPACED,
    ],
    "postgres": [
        _JSON_OPTIONS,
        _MERGED_JOIN,
        Rewrite("(?<=BIT )VARYING |AT LOCAL "),
        Rewrite(r"(?:(?<=:: )|(?<=AS ))(?P<type>OID |REG\w+ )(?:\[\] )+", "{type}"),
        Rewrite(rf"SIMILAR (?P<pattern>{ANY})ESCAPE ", "FROM {pattern} FOR", "SUBSTRING"),
        Rewrite(r"^(?:CONTENT|DOCUMENT) (?=\S)|(?<= )AS .*", "", "XMLPARSE|XMLSERIALIZE"),
        Rewrite(r"PASSING (?:BY \w+ )?", ",", "XMLEXISTS"),
        Rewrite(r"REMOVE DUPLICATES $", "WHEN NOT MATCHED THEN INSERT ROW"),  # Redshift's MERGE
    ],
    "mysql": [
        _JSON_OPTIONS,
        Rewrite("DISTINCTROW ", "DISTINCT"),
        Rewrite(r"(?:SQL_\w+ |HIGH_PRIORITY )+(?=DISTINCT )"),
    ],
    "hive": [
        Rewrite(rf"(?P<partition>PARTITION {_B})IF NOT EXISTS ", "{partition}"),
        Rewrite(rf"(?:MAP|REDUCE) (?!{_B})(?P<values>{ANY})(?=USING ' )", "SELECT TRANSFORM({values})"),
        Rewrite(
            rf"(?P<script>TRANSFORM {_B}{ANY}USING ' AS )(?!{_B})(?P<list>{ANY})(?={_AFTER_SCRIPT}|$)",
            "{script} ({list})",
        ),
    ],
    "teradata": [
        Rewrite(r"IS (?=(?:NOT )?IN )"),
        Rewrite(r"(?<=\(\) )CHARACTER SET \w+ "),
        Rewrite("RESET WHEN ", ","),
        Rewrite(rf"(?<=\(\) ){_UNIT}(?:{_B}(?:TO {_UNIT}(?:{_B})?)?|TO {_UNIT}(?:{_B})?)"),  # a difference's unit
        Rewrite(r"(?<=' )X[BC][FV]? "),
        Rewrite("(?:ASC|DESC) ", "", "RANK|CSUM|MAVG|MSUM|MDIFF|MLINREG"),
        Rewrite(r"IN (?P<list>(?:(?:'|\d+) , )+(?:'|\d+) )", "IN ({list})"),
        *_SPACED,
    ],
}


def rewritten(words: Words, call: str = "") -> Words:
    """The same words if nothing applies. `call` is the word before the bracket that they stand in."""
    rewrites = _REWRITES.get(words.rules.family)
    if not rewrites:
        return words
    words = _inside_brackets(words)
    for rewrite in rewrites:
        if not rewrite.call or re.fullmatch(rewrite.call, call):
            words = _applied(rewrite, words)
    return words


def _inside_brackets(words: Words) -> Words:
    parts: list[Words] = []
    done = index = 0
    while index < len(words):
        if words.tokens[index].token_type is not TokenType.L_PAREN:
            index += 1
            continue
        end = words.group_end(index)
        inner = words[index + 1 : end - 1]
        if (new := rewritten(inner, words.tokens[index - 1].text.upper() if index else "")) is not inner:
            parts += (words[done : index + 1], new)
            done = end - 1
        index = end
    return words.of(*parts, words[done:]) if parts else words


def _applied(rewrite: Rewrite, words: Words) -> Words:
    parts: list[Words | str] = []
    done = 0
    for found in words.all(rewrite.pattern):
        parts.append(words.between(done, found.match.start()))
        text, *rest = _GROUP.split(rewrite.form)
        parts.append(text)
        for name, text in zip(rest[::2], rest[1::2], strict=True):
            parts += (found[name], text)
        done = found.match.end()
    return words.of(*parts, words.between(done, len(words.outline))) if parts else words
