"""Whether a column's new type holds every value of its old one."""

import re

_SYNONYMS = {
    "int": ("integer", "int4", "serial"),
    "smallint": ("int2", "smallserial"),
    "bigint": ("int8", "int64", "bigserial"),
    "decimal": ("numeric", "number", "dec"),
    "real": ("float4",),
    "double": ("double precision", "float8", "float64"),
    "boolean": ("bool",),
    "char": ("character", "bpchar"),
    "varchar": ("character varying", "varchar2"),
    "nvarchar": ("nvarchar2",),
    "text": ("string", "clob", "longtext"),
    "timestamp": ("timestamp without time zone", "timestamp_ntz", "datetime2"),
    "timestamptz": ("timestamp with time zone", "timestamp_tz", "datetimeoffset"),
}
_USUAL = {word: usual for usual, words in _SYNONYMS.items() for word in words}
_DIGITS = {"tinyint": 3, "smallint": 5, "mediumint": 7, "int": 10, "bigint": 19, "hugeint": 39}
# Each type holds every value of those before it.
_LADDERS = (
    (*_DIGITS, "decimal"),
    ("real", "float", "double"),
    ("tinyint", "smallint", "mediumint", "int", "double"),
    ("char", "varchar", "text"),
    ("char", "varchar", "nvarchar"),
    ("char", "nchar", "nvarchar"),
    ("date", "smalldatetime", "datetime", "timestamp", "timestamptz"),
)


def holds(new: str, old: str) -> bool:
    """Return whether the new type holds every value of the old one. If either is unknown, assume that it does.

    >>> holds("VARCHAR(80)", "VARCHAR(40)"), holds("DECIMAL(10, 4)", "DECIMAL(10, 2)"), holds("NUMERIC(12)", "INT")
    (True, False, True)
    """
    if not (new and old):
        return True
    (new_base, new_size), (old_base, old_size) = _parts(new), _parts(old)
    if (new_base, new_size, old_base) == ("varchar", [], "text"):  # without a length it has no limit
        return True
    if new_base != old_base and not any(
        old_base in rungs and new_base in rungs[rungs.index(old_base) :] for rungs in _LADDERS
    ):
        return False
    if new_base in _DIGITS or not new_size or (old_base != new_base and "date" in old_base):
        return True
    if old_base in _DIGITS:
        old_size = [_DIGITS[old_base]]
    if not old_size:
        return False
    (new_digits, new_scale), (old_digits, old_scale) = ((*size, 0)[:2] for size in (new_size, old_size))
    return new_scale >= old_scale and new_digits - new_scale >= old_digits - old_scale


def _parts(text: str) -> tuple[str, list[int]]:
    base = " ".join(re.sub(r"\(.*\)|[\[\]]", " ", text.lower()).split())
    return _USUAL.get(base, base), [int(number) for number in re.findall(r"\d+", text.partition("(")[2])]
