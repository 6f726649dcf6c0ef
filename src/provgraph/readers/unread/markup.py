"""Finds the names of tables in the XML, JSON, YAML, TMDL or cells of a damaged file."""

import html
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress

from provgraph.model.errors import InputError
from provgraph.readers.files.archives import MAX_MEMBERS, MAX_UNPACKED_BYTES, is_archive
from provgraph.readers.files.text import decode
from provgraph.readers.unread.scripts import ANY, Parts, holds_sql, split_name, table_names

_KEY = (
    r"(?:\w*(?:table|relation|view|entity|rowset|file)(?:_?name)?|lookup table name|item(?=\s*=)|identifier"
    r"|transformation_name|(?<=<)(?:source|target)\s[^<>]{0,400}?\bname)"
)
# A key, perhaps as the name of a property, and its value.
_NAMED = re.compile(
    rf"""(?:(?<![\w/]){_KEY}["']?(?:\s*[=:>]|\s+value\s*=|\s[^<>=]{{0,80}}=[^<>]{{0,200}}(?<!/)>)|\[name\s*=(?=[^\]]{{0,200}}\]\}}))"""
    r"""[ \t]*(?:"([^"<\n]{1,300})"|'([^'<\n]{1,300})'|([^<>\n,{}=]{1,300}?)(?=<|\s*$|[,}]))""",
    re.IGNORECASE | re.MULTILINE,
)
_IN_YAML = re.compile(r"^ {0,6}- name:[ \t]*['\"]?([\w.$-]+)", re.MULTILINE)
_PIECE = re.compile(r"""<!\[CDATA\[(.*?)(?:\]\]>|\Z)|>([^<]+)|=\s*"([^"<]*)|=\s*'([^'<]*)""", re.DOTALL)
_STRING = re.compile(r'"((?>(?:[^"\\]|\\.|"")*))', re.DOTALL)
_BREAK = re.compile(r'\\[nrt]|#\((?:lf|cr|tab|cr,lf)\)|"\s*,\s*\n\s*"')
_CELL = re.compile(r"""(?:^|[,;\t|>])[ "]*([^,;\t|<>"\n]{1,300})""", re.MULTILINE)
_MEMBER = re.compile(rb"PK\x03\x04.{4}(?P<method>.).{17}(?P<name>..)(?P<extra>..)", re.DOTALL)
_DEFINITIONS = re.compile(rb"(?i)(?:\.(?:twb|tds|dtsx|xml|json|tmdl|bim|m|rdl)|schema|layout)\Z")


def text_of(content: bytes, encoding: str | None) -> str:
    """Return whatever text the bytes hold, or that of the files in an archive."""
    if is_archive(content):
        return "\n".join(_leniently(member, None) for member in _members(content))
    return _leniently(content, encoding)


def _leniently(content: bytes, encoding: str | None) -> str:
    try:
        return decode(content, encoding)
    except (InputError, LookupError):
        return content.replace(b"\0", b"").decode("utf-8", "ignore").replace("\r\n", "\n").replace("\r", "\n")


def _members(content: bytes) -> Iterator[bytes]:
    """Yield an archive's members by their local headers, as a truncated archive has lost its directory."""
    room = MAX_UNPACKED_BYTES
    for _, header in zip(range(MAX_MEMBERS), _MEMBER.finditer(content), strict=False):
        name_end = header.end() + int.from_bytes(header["name"], "little")
        start = name_end + int.from_bytes(header["extra"], "little")
        if room > 0 and _DEFINITIONS.search(content[header.end() : name_end]):
            with suppress(zlib.error):
                if header["method"] == b"\0":
                    end = content.find(b"PK\x03\x04", start)
                    member = content[start : end if end >= 0 else None][:room]
                else:
                    member = zlib.decompressobj(-zlib.MAX_WBITS).decompress(memoryview(content)[start:], room)
                room -= len(member)
                yield member


def markup_names(text: str) -> set[Parts]:
    """Return the values of keys such as `table`, and the tables of the SQL in any value.

    >>> sorted(markup_names('<step><table>s</table><field name="t"/><sql>select a from raw.u where a &lt; 1'))
    [('*', 'raw', 'u'), ('*', 's')]
    """
    is_xml = "</" in text or "/>" in text or text.lstrip().startswith("<")
    values = {"".join(piece) for piece in _PIECE.findall(text)} if is_xml else set()
    plain = text if is_xml else _BREAK.sub("\n", text)
    values.update(() if is_xml else _STRING.findall(plain))
    plain = plain.replace('\\"', '"')
    names = {
        name for value in values if holds_sql(sql := html.unescape(value)) for name in table_names(sql, None, True)
    }
    names |= table_names(plain, None, True) if not is_xml and holds_sql(plain) else set()
    named = {html.unescape("".join(value)) for value in _NAMED.findall(plain)} | {*_IN_YAML.findall(plain)}
    return {(ANY, *name[name[0] == ANY :]) for name in names} | _as_names(named)


def cell_names(text: str) -> set[Parts]:
    """Return what each cell of a sheet would name, as a table or as a table's column."""
    names = _as_names({html.unescape(cell) for cell in _CELL.findall(text)})
    return names | {name[:-1] for name in names if len(name) > 2}


def _as_names(values: set[str]) -> set[Parts]:
    names = set()
    for value in filter(None, map(str.strip, values)):
        if " " not in value or value[0] in '["`':
            names.add(split_name(value))
        if value[0] not in '["`':
            names.add((value.replace("\\", "/").rpartition("/")[2],))
    return {(ANY, *name[name[0] == ANY :]) for name in names if name and name[-1]}
