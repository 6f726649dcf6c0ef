"""Databases' own spellings that sqlglot refuses, each with a form of the same lineage. They apply at any depth."""

import re
from typing import NamedTuple

from sqlglot.tokenizer_core import TokenType

from provgraph.readers.sql.parse.words import ANY, NAME, WORD, Words, one_of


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
_ONLY = Rewrite(
    rf"(?:(?<=FROM )|(?<=JOIN )|(?<=UPDATE ))ONLY (?:(?P<table>{_B})"
    rf"|(?=[\w\"])(?!{one_of('AS WHERE SET ON JOIN LEFT RIGHT INNER CROSS FULL GROUP ORDER UNION LIMIT')}))",
    "{table}",
)
_VERB = one_of(r"SEL(?:ECT)? INS(?:ERT)? UPD(?:ATE)? DEL(?:ETE)? MERGE WITH")
_LOCKS = (
    rf"LOCK(?:ING)? (?:(?:DATABASE|TABLE|VIEW) )?{NAME}(?:(?:FOR|IN) )?"
    r"(?:ACCESS|READ|WRITE|EXCL(?:USIVE)?|SHARE|CHECKSUM|LOAD COMMITTED) (?:(?:OVERRIDE|MODE|NOWAIT) )*"
)
_BEFORE_AN_OPERAND = one_of("AS AND OR NOT IS R?LIKE IN THEN ELSE WHEN DIV BETWEEN DISTINCT INTERVAL")
_BARE_FIELD_NAME = Rewrite(
    rf"(?!{_BEFORE_AN_OPERAND}|(?:\d+|') (?:{_UNIT}|\w+S ))(?P<last>[\w\"'.]+(?<!\.) |{_B}|\[\] )"
    r"(?!END |NULL |TRUE |FALSE )(?P<name>[A-Z_]\w* |\" )(?=, |$)",
    "{last} AS {name}",
    "STRUCT",
)
_REWRITES = {
    "ansi": [_ONLY],
    "snowflake": [Rewrite("(?<=INSERT )OVERWRITE (?=ALL |FIRST )")],
    "bigquery": [
        Rewrite(rf"(?:^|(?<=, )|(?<==> ))TABLE (?P<name>{NAME})(?=, |$)", "(SELECT * FROM {name})", r"\w+"),
        Rewrite(rf"(?<=SELECT )WITH (?:DIFFERENTIAL_PRIVACY|AGGREGATION_THRESHOLD|ANONYMIZATION) (?:OPTIONS {_B})?"),
    ],
    "tsql": [
        _MERGED_JOIN,
        Rewrite(rf"WITH XMLNAMESPACES {_B}, ", "WITH"),
        Rewrite(rf"WITH XMLNAMESPACES {_B}"),
        Rewrite(rf"^(?=.*{_HINT}|INDEX )(?:{_HINT}(?:{_B})?|{_INDEX_HINT}|, )+$", "NOLOCK"),
        Rewrite(r"(?P<left>[^\s,]+ )(?:\* = |= \* )", "{left} ="),  # the old outer joins
        Rewrite(rf"(?P<into>INTO {NAME})ON {WORD}(?=FROM )", "{into}"),
        Rewrite("^CHANGES ", "", "CHANGETABLE"),
        Rewrite("(?<=FROM ):: (?=FN_)", "sys."),
        Rewrite("! < ", ">="),
        Rewrite("! > ", "<="),
        Rewrite(rf"OPENXML (?P<arguments>{_B})(?=WITH {_B})", "OPENJSON({arguments})"),
        *_SPACED,
    ],
    "oracle": [
        Rewrite(r"(?:NOT )?(?:MEMBER|SUBMULTISET) OF ", "="),
        Rewrite(r"MULTISET (?:UNION|INTERSECT|EXCEPT) (?:ALL |DISTINCT )?", "||"),
        _ONLY,
        Rewrite(rf"DEFAULT (?P<value>{ANY})ON CONVERSION ERROR ", "|| {value}", r"TO_\w+"),
        Rewrite(rf"WITH (?:CHECK OPTION|READ ONLY) (?:CONSTRAINT {WORD})?$"),
        Rewrite(rf"PARTITION BY {_B}(?=(?:LEFT|RIGHT|FULL) (?:OUTER )?JOIN |ON )"),  # a partitioned outer join
        Rewrite("AT LOCAL "),
        Rewrite("LIKE[C24] ", "LIKE"),
        Rewrite(rf"(?<=\S )MOD (?!{_B}|, |$)", "%"),  # PL/SQL's operator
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
        Rewrite(rf"(?<=:: )(?:{WORD}\. )?{WORD}(?:\[\] )+", "TEXT"),  # the parser knows arrays only of its own types
        Rewrite(rf"(?<=AS )(?:{WORD}\. )?{WORD}(?:\[\] )+$", "TEXT", "(?:TRY_)?CAST"),
        Rewrite(r"(?<=:: )(?:ACLITEM|ABSTIME|RELTIME|XID|TID|CID|OIDVECTOR|INT2VECTOR) ", "TEXT"),
        Rewrite(rf"SIMILAR (?P<pattern>{ANY})ESCAPE ", "FROM {pattern} FOR", "SUBSTRING"),
        Rewrite(r"^(?:CONTENT|DOCUMENT) (?=\S)|(?<= )AS .*", "", "XMLPARSE|XMLSERIALIZE"),
        Rewrite(r"PASSING (?:BY \w+ )?", ",", "XMLEXISTS"),
        Rewrite(r"REMOVE DUPLICATES $", "WHEN NOT MATCHED THEN INSERT ROW"),  # Redshift's MERGE
    ],
    "mysql": [
        _JSON_OPTIONS,
        Rewrite(  # Doris and StarRocks
            rf"(?P<target>INSERT (?:INTO|OVERWRITE) (?:TABLE )?{NAME})(?:(?:TEMPORARY )?PARTITION {_B})?"
            rf"(?:WITH LABEL (?!AS ){WORD})?(?P<columns>{_B})?(?:WITH LABEL (?!AS ){WORD})?"
            rf"(?:PROPERTIES {_B})?(?:\[\] )?",
            "{target} {columns}",
        ),
        Rewrite(r"(?:^|(?<=UNION )|(?<=ALL ))TABLE (?=\S)", "SELECT * FROM"),
        Rewrite("DISTINCTROW ", "DISTINCT"),
        Rewrite(r"(?:SQL_\w+ |HIGH_PRIORITY )+(?=DISTINCT )"),
    ],
    "hive": [
        _BARE_FIELD_NAME,
        Rewrite(rf"WATERMARK {ANY}DELAY OF INTERVAL (?:' (?:{_UNIT}|(?:{_UNIT[:-2]}S) ))?|(?:\d+ \w+ )+)"),
        Rewrite(rf"(?P<partition>PARTITION {_B})IF NOT EXISTS ", "{partition}"),
        Rewrite(rf"(?:MAP|REDUCE) (?!{_B})(?P<values>{ANY})(?=USING ' )", "SELECT TRANSFORM({values})"),
        Rewrite(
            rf"(?P<script>TRANSFORM {_B}{ANY}USING ' AS )(?!{_B})(?P<list>{ANY})(?={_AFTER_SCRIPT}|$)",
            "{script} ({list})",
        ),
    ],
    "teradata": [
        Rewrite(
            r"(?:(?:CURRENT|(?:NON)?SEQUENCED) (?:VALID|TRANSACTION)TIME "
            r"|(?<!FOR )(?:VALID|TRANSACTION)TIME (?=AS OF |PERIOD "
            rf"|{_VERB})|NONTEMPORAL ){ANY}(?={_VERB})"
        ),
        Rewrite(r"FOR (?:VALID|TRANSACTION)TIME (?=AS OF )", "FOR TIMESTAMP"),
        Rewrite(r"(?:(?<=SEL )|(?<=SELECT ))NORMALIZE (?:ON (?:MEETS|OVERLAPS) (?:OR \w+ )?)?(?!, |FROM )", "DISTINCT"),
        Rewrite(rf"BEGIN (?={_B})", "PERIOD_BEGIN"),
        Rewrite(  # elsewhere it closes a CASE, and a conversion follows
            rf"(?P<before>^|[,=<>+-]+ |{one_of('SEL(?:ECT)? WHERE AND OR ON WHEN THEN ELSE BETWEEN BY')})END (?={_B})",
            "{before} PERIOD_END",
        ),
        Rewrite(rf"^USING {_B}"),  # the fields of a client's record
        Rewrite(r"(?<=\S )(?:P_INTERSECT|P_NORMALIZE|[LR]DIFF) ", "||"),
        Rewrite(r"(?<=\S )(?:NOT )?(?:IMMEDIATELY )?(?:CONTAINS|PRECEDES|SUCCEEDS|MEETS|EQUALS) (?!, |FROM |$)", "="),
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


def without_locks(words: Words) -> Words:
    """Teradata's LOCKING, before a statement or a view's query."""
    return _applied(Rewrite(_LOCKS), words) if "lock" in words.piece.text.lower() else words


def rewritten(words: Words, call: str = "") -> Words:
    """The same words if nothing applies. `call` is the word before the bracket that they stand in."""
    rewrites = _REWRITES.get(words.rules.family)
    if not rewrites:
        return words
    words = _inside_brackets(words)
    if call == "WITH" and words.rules.family == "bigquery" and words:
        return _with_expression(words)
    words = _with_pipes_as_stars(words)
    for rewrite in rewrites:
        if not rewrite.call or re.fullmatch(rewrite.call, call):
            words = _applied(rewrite, words)
    return words


def _with_expression(arguments: Words) -> Words:
    """BigQuery's `WITH(a AS x, a + 1)` is a subquery, with a lateral query for each name."""
    *named, result = arguments.split()
    source: list[Words | str] = []
    for item in named:
        if not (found := item.match(rf"(?P<name>{WORD})AS ")):
            raise item.error("a name and AS were expected")
        source += (", LATERAL" if source else "FROM", "(SELECT", found.after, "AS", found["name"], ")")
    return arguments.of("SELECT", result, *source)


def _with_pipes_as_stars(words: Words) -> Words:
    """The pipe operators SET, DROP and RENAME are `SELECT *` with REPLACE, EXCEPT and RENAME."""
    parts: list[Words | str] = []
    done = 0
    for found in words.all(rf"\|> (?P<verb>SET|DROP|RENAME) (?P<list>{ANY})(?=\|> |$)"):
        verb, items = found.match["verb"], list[Words | str]()
        for item in found["list"].split():
            if verb == "SET":
                items += (",", item[2:], "AS", item[:1])
            else:
                items += (",", item[:1], "AS", item[-1:]) if verb == "RENAME" else (",", item)
        keyword = {"SET": "REPLACE", "DROP": "EXCEPT"}.get(verb, verb)
        parts += (words.between(done, found.match.start()), f"|> SELECT * {keyword} (", *items[1:], ")")
        done = found.match.end()
    return words.of(*parts, words.between(done, len(words.outline))) if parts else words


def _inside_brackets(words: Words) -> Words:
    parts: list[Words] = []
    done = index = 0
    while index < len(words):
        if words.tokens[index].token_type is not TokenType.L_PAREN:
            index += 1
            continue
        end = words.group_end(index)
        inner = words[index + 1 : end - 1]
        call = words.tokens[index - 1].text.upper() if index else ""
        if (new := rewritten(inner, call)) is not inner:
            keyword = call == "WITH" and words.rules.family == "bigquery"
            parts += (words[done : index - keyword], words[index : index + 1], new)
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
