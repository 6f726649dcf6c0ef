"""Works out a file's dialect from words and marks that only one database uses."""

import re

from provgraph.readers.sql.dialects import GENERIC

_SIGNS = {
    "tsql": r"^\s*go\s*$|\[\w[\w ]*\]\s*\.|\bdbo\.|\bnvarchar\b|\bselect\s+top\b|\bgetdate\(|\bdeclare\s+@|\s#\w+",
    "oracle": r"\bvarchar2\b|\bsysdate\b|\bfrom\s+dual\b|\bconnect\s+by\b|\(\+\)|%(?:row)?type\b|^/\s*$",
    "mysql": r"\bauto_increment\b|\bengine\s*=\s*(?:innodb|myisam)|^delimiter\b|\bon\s+duplicate\s+key\b|`\w+`",
    "hive": r"\blateral\s+view\b|\bstored\s+as\b|\brow\s+format\b|\binsert\s+overwrite\b|\$\{hive",
    "snowflake": r"\bflatten\s*\(|\biff\s*\(|\bvariant\b|\btimestamp_[nl]tz\b|\btransient\b",
    "bigquery": r"`[\w-]+\.[\w.-]+`|\b(?:int|float)64\b|\bsafe_cast\b|\*\s+except\s*\(",
    "postgres": r"::\w|^\\\w|\$\w*\$|\b(?:big)?serial\b|\bsearch_path\b|\bdistinct\s+on\b|\bgenerate_series\b|\bjsonb",
}
_PATTERNS = {name: re.compile(signs, re.IGNORECASE | re.MULTILINE) for name, signs in _SIGNS.items()}
_NOT_CODE = re.compile(r"--[^\n]*|/\*.*?(?:\*/|\Z)|'[^'\n]*'", re.DOTALL)
_SAMPLE = 200_000


def detect_dialect(text: str) -> str:
    code = _NOT_CODE.sub(" ", text[:_SAMPLE])
    signs = {name: len({sign.lower() for sign in pattern.findall(code)}) for name, pattern in _PATTERNS.items()}
    best = max(signs, key=signs.__getitem__)
    return best if signs[best] else GENERIC
