"""Statements as PROV-N. It is written here because the `prov` library has no dictionaries."""

import re
from collections.abc import Iterable, Iterator

from provgraph.model.prov import DICTIONARY_KINDS, ELEMENTS, KINDS, TIMES, Statement, Value
from provgraph.records.imported.qnames import Names
from provgraph.records.imported.quads import valid_iri

_LOCAL = re.compile(r"(?:[A-Za-z0-9_/@~&+*?#$!=',:;\[\]().-]|%[0-9A-Fa-f]{2})+")
_TO_ESCAPE = re.compile(r"[=',:;\[\]()]|^[.-]|\.$")
_NOT_IN_IRI = re.compile(r"[\x00-\x20<>\"{}|^`\\]")
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t", "\b": "\\b", "\f": "\\f"})


def opening(names: Names) -> str:
    prefixes = (f"  prefix {prefix} <{iri}>\n" for prefix, iri in names.used.items() if prefix not in ("prov", "xsd"))
    return f"document\n{''.join(prefixes)}\n"


class ProvnWriter:
    """What is no PROV statement is written as a comment."""

    def __init__(self, names: Names) -> None:
        self.names = names

    def name(self, iri: str) -> str:
        """An IRI that leaves no local part that PROV-N can write is a namespace of its own."""
        iri = valid_iri(iri) if _NOT_IN_IRI.search(iri) else iri
        namespace, local = self.names.as_written(iri) or (iri, "")
        if not _LOCAL.fullmatch(local) or "//" in local or "/*" in local:
            namespace, local = iri, ""
        return self.names.qualified(namespace, _TO_ESCAPE.sub(r"\\\g<0>", local))

    def statements(self, statements: Iterable[Statement], indent: str) -> Iterator[str]:
        for one in statements:
            parts = [
                "-" if argument is None else argument if name in TIMES else self.name(argument)
                for name, argument in zip(KINDS[one.kind].arguments, one.arguments, strict=True)
            ]
            if one.kind == "hadDictionaryMember":
                members = (f"{self.name(entity)}, {self._value(key)}" for key, entity in one.entries if entity)
                yield from (f"{indent}prov:{one.kind}({parts[0]}, {member})" for member in members)
                continue
            if one.kind in DICTIONARY_KINDS:
                keys = (f"({self._value(k)}, {self.name(e)})" if e else self._value(k) for k, e in one.entries)
                parts.append("{" + ", ".join(keys) + "}")
            if one.attributes:
                parts.append(
                    f"[{', '.join(f'{self.name(key)}={self._value(value)}' for key, value in one.attributes)}]"
                )
            lead = ""
            if one.id is not None and one.kind in (*ELEMENTS, "description"):
                parts.insert(0, self.name(one.id))
            elif one.id is not None:
                lead = f"{self.name(one.id)}; "
            mark = (
                "// "
                if one.kind in ("description", "other")
                else "prov:" * (one.kind in (*DICTIONARY_KINDS, "mentionOf"))
            )
            yield f"{indent}{mark}{one.kind}({lead}{', '.join(parts)})"

    def _value(self, value: Value) -> str:
        if isinstance(value, str):
            return f"'{self.name(value)}'"
        text = f'"{value.text.translate(_ESCAPES)}"'
        if value.language:
            return f"{text}@{value.language}"
        return f"{text} %% {self.name(value.datatype)}" if value.datatype else text
