"""The patterns of SQL's comments and quotes, for what must tell code from text before there is a parser."""

_BACKSLASHES = {"mysql", "hive", "bigquery", "snowflake", "clickhouse"}
DOUBLE_QUOTED_STRINGS = {"mysql", "hive", "bigquery"}


def comment_pattern(family: str) -> str:
    """Also what a client prints or copies, where an apostrophe opens no string. Needs DOTALL and MULTILINE."""
    patterns = [
        r"--[^\n]*",
        r"/\*.*?(?:\*/|\Z)",
        r"^[ \t]*(?i:rem|remark|prompt|\\q?echo|\\warn)[ \t](?![ \t]*[=,:])[^\n]*",
        r"\b(?i:from[ \t]+stdin)\b[^\n]*\n.*?^\\\.",
    ]
    patterns += {"mysql": [r"#[^\n]*"], "bigquery": [r"#[^\n]*"], "snowflake": [r"//[^\n]*"]}.get(family, [])
    return "|".join(patterns)


def quote_pattern(family: str) -> str:
    """A string or a quoted name. A template's own quotes, as in `'{{ var('day') }}'`, do not end it."""

    def quoted(mark: str, escapes: bool) -> str:
        inner = rf"[^{mark}{{\\]++|\{{\{{[^{{}}\n]{{0,200}}\}}\}}|\{{|{mark}{mark}|" + (r"\\." if escapes else r"\\")
        return f"{mark}(?:{inner})*+{mark}"

    escapes = family in _BACKSLASHES
    patterns = [quoted("'", escapes), quoted('"', family in DOUBLE_QUOTED_STRINGS), "`[^`\n]*`"]
    if family in {"postgres", "duckdb"}:
        patterns.append(r"(?<!\w)[eE]" + quoted("'", True))
    if family == "oracle":
        patterns.append(r"(?<!\w)[nN]?[qQ]'(?:\[.*?\]|\{.*?\}|\(.*?\)|<.*?>|(?P<mark>\S).*?(?P=mark))'")
    if family in {"tsql", "sqlite"}:
        patterns.append(r"\[[^\]\n]*\]")
    return "|".join(patterns)
