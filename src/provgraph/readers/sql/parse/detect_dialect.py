"""Detects a file's dialect from the words and marks that only one database, or a few, use."""

import re
from collections import defaultdict
from functools import cache, lru_cache

from provgraph.readers.sql.dialects import GENERIC
from provgraph.readers.sql.lexer import COMMENT, LINE_STRING

# The dialects that use a sign share its weight. Where they tie, the one listed first here wins.
_ORDER = ("postgres", "tsql", "oracle", "mysql", "hive", "snowflake", "bigquery", "spark", "redshift", "duckdb")
_SIGNS = {
    "postgres": r"^\\\w+|\bplpgsql\b|\b(?:big)?serial\b|\bjsonb\w*|\bunlogged\b|\bbytea\b|\bregclass\b|\bpg_\w+"
    r"|\bwithout time zone\b|\bowner to\b|\bfrom stdin\b|\bcharacter varying\b|\bdo \$|\binherits\b",
    "postgres redshift": r"\bsearch_path\b",
    "postgres duckdb": r"\bdistinct on\b|\bgenerate_series\b|\barray\[",
    "postgres duckdb sqlite": r"\bon conflict\b",
    "postgres snowflake redshift duckdb": r"::\w|\bilike\b",
    "postgres snowflake redshift": r"\$\$",
    "tsql": r"^ ?go ?$|(?<![\w\])])\[[a-z_][\w ]*\](?= ?\.| ?\[?n?(?:var)?char| ?\[?int| as )|\bdbo\.|\bnocount\b"
    r"|\bdeclare @|(?:into|from|join|table) ##?\w|\bnolock\b|\bdatetime2\b|\buniqueidentifier\b|\bcreate proc\b"
    r"|\bnonclustered\b|\bsp_\w+|\b(?:cross|outer) apply\b|\bisnull ?\([^(),]*,|\bconvert ?\( ?n?(?:var)?char"
    r"|\(max\)|@@(?:rowcount|error|fetch_status)|\b(?:inserted|deleted)\.|\bbulk insert\b|(?:from|join) \[",
    "tsql snowflake redshift": r"\bgetdate\(|\bselect (?:distinct )?top\b|\bdate(?:add|diff) ?\( ?[a-z]+ ?,[^()]*,"
    r"|\bidentity ?\( ?\d",
    "tsql sqlite": r"\bnvarchar\b",
    "oracle": r"\bn?varchar2\b|\(\+\)|^ ?/ ?$|\bdbms_\w+|\bpls_integer\b|\bpackage\b (?:body )?\S+ [ai]s\b|\brownum\b"
    r"|\bbulk collect\b|\bsystimestamp\b|^(?:prompt|rem|spool|whenever)\b|:(?:new|old)\.|\bpctfree\b|\bnologging\b"
    r"|^ ?conn(?:ect)? [\w$#&]+/",
    "oracle snowflake": r"\bnumber ?[(,]|\bconnect by\b|\.nextval\b|\binsert (?:all|first)\b|\bminus\b",
    "oracle mysql": r"\bfrom dual\b",
    "oracle redshift": r"\bsysdate\b",
    "oracle postgres": r"%(?:row)?type\b",
    "mysql": r"\bauto_increment\b|\bengine ?= ?(?:innodb|myisam)|^delimiter\b|\bon duplicate key\b|\bunsigned\b"
    r"|\binsert ignore\b|\b(?:in|out)file\b|\bcharset\b|\bstr_to_date\b"
    r"|\bsql_(?:calc_found_rows|no_cache|\w+_result)\b|\bdistinctrow\b|\bstraight_join\b|\bhigh_priority\b",
    "mysql sqlite": r"\bgroup_concat\b|\breplace into\b",
    "mysql hive spark bigquery": r"`[^`\n]+`",
    "hive": r"\$\{hive|\bset hive\.|\bserde\b",
    "hive spark": r"\blateral view\b|\bstored as\b|\brow format\b|\binsert overwrite (?:table|local|directory)\b"
    r"|\btblproperties\b|\bpartitioned by\b|\binpath\b|\bcollect_(?:list|set)\b|\bexplode ?\(",
    "spark": r"\busing (?:delta|parquet|csv|json|orc|iceberg)\b|\bcache table\b|\bspark\.sql\.|\bzorder\b",
    "databricks": r"\buse catalog\b|\bstreaming (?:live )?table\b|\bread_files ?\(|\b(?:deep|shallow) clone\b"
    r"|\blive (?:table|view)\b|\bapply changes into\b|\bauto cdc into\b|\bcreate or refresh\b",
    "snowflake": r"\bflatten ?\( ?input|\blateral flatten\b|\biff ?\(|\bvariant\b|\btimestamp_[nl]?tz\b|\btransient\b"
    r"|\buse (?:warehouse|role|schema|database)\b|\bcopy into\b|\bswap with\b|\bdynamic table\b|\w:\w+(?:\.\w+)*::"
    r"|\bsemantic view \S+ tables\b|\bsemantic_view ?\(",
    "snowflake bigquery duckdb teradata": r"\bqualify\b",
    "bigquery": r"`[\w{}$ -]+\.[\w{}$ .*-]+`|\b(?:int|float)64\b|\bsafe_\w+ ?\("
    r"|\* except ?\(|\bwith offset\b|\bexport data\b"
    r"|\[(?:offset|ordinal)\(|\bas struct\b|\b_table_suffix\b",
    "redshift": r"\b(?:dist|sort)key\b|\bdiststyle\b|\biam_role\b|\bunload ?\(|\bno schema binding\b|"
    r"\bencode (?:raw|az64|bytedict|delta\w*|lzo|mostly\d+|runlength|text\d+k?|zstd|auto)\b",
    "duckdb": r"\bread_(?:csv|parquet|json)\w* ?\(|\bhugeint\b|\bcolumns ?\(\*|\bunion (?:all )?by name\b",
    "teradata": r"\bmultiset (?:volatile )?table\b|\bvolatile table\b|\bprimary index\b|^ ?sel |\bno fallback\b"
    r"|^\.(?:logon|quit|if)\b|\bcollect stat|\bfor access\b|^ ?replace view\b",
    "sqlite": r"\bautoincrement\b|^ ?pragma \w+ ?=|\bwithout rowid\b|\binsert or (?:replace|ignore)\b",
    "clickhouse": r"\b\w*mergetree\b|\barray join\b|\blowcardinality\b|\bu?int(?:16|32)\b|\bprewhere\b",
    "trino": r"\bexternal_location\b|\bwith ?\( ?format ?=|\bapprox_distinct\b",
}
_NOT_CODE = re.compile(f"{COMMENT}|{LINE_STRING}")
_ENCLOSED = re.compile(r"\\.|\[[^\\\[\]]*\]|\([^\\\[()]*\)")
_SAMPLE = 60_000
_MAX_SIGNS = 4


@cache
def _patterns(signs: str) -> list[tuple[str, re.Pattern[str]]]:
    """Return each alternative of a pattern, with a word that it needs. Looking for that first is many times quicker."""
    flat, before = signs, ""
    while flat != before:  # blank out escapes, classes and groups, innermost first
        before, flat = flat, _ENCLOSED.sub(lambda match: "." * len(match[0]), flat, count=1)
    patterns = []
    for alternative in re.finditer(r"[^|]+", flat):
        word = max(re.findall(r"[a-z_]+(?![?*])", alternative[0]), key=len, default="")
        patterns.append((word, re.compile(signs[alternative.start() : alternative.end()], re.MULTILINE)))
    return patterns


def detect_dialect(text: str) -> str:
    """Return the dialect that the text's words point to most, or `ansi` if they point to none."""
    scores = dialect_scores(text)
    return max(scores, key=scores.__getitem__, default=GENERIC)


def dialect_scores(text: str) -> dict[str, float]:
    """Return the weight of the signs found for each dialect. Scores of several files can be added up."""
    if text.startswith("-- Databricks notebook source"):
        return {"databricks": _MAX_SIGNS}
    sample = text if len(text) <= _SAMPLE else text[: _SAMPLE // 2] + "\n" + text[-_SAMPLE // 2 :]
    return dict(_scores_of(sample))


@lru_cache(maxsize=256)  # a text is scored for its file, for each of its template's branches, and in each round
def _scores_of(sample: str) -> dict[str, float]:
    code = re.sub(r"[^\S\n]+", " ", _NOT_CODE.sub(" ", sample)).lower()
    scores: defaultdict[str, float] = defaultdict(float)
    for dialects, signs in _SIGNS.items():
        matches = {sign for word, pattern in _patterns(signs) if word in code for sign in pattern.findall(code)}
        for name in dialects.split() if matches else ():
            scores[name] += min(len(matches), _MAX_SIGNS) / len(dialects.split())
    ranked = sorted(scores, key=lambda name: _ORDER.index(name) if name in _ORDER else len(_ORDER))
    return {name: scores[name] for name in ranked}
