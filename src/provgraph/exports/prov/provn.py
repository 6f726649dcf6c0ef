"""Writes statements as PROV-N. The `prov` library cannot, as it has no dictionaries."""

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
    """Writes PROV-N, collecting prefixes in `names`. Anything that is not a PROV statement becomes a comment."""

    def __init__(self, names: Names) -> None:
        self.names = names

    def name(self, iri: str) -> str:
        """Return an IRI as a qualified name. If PROV-N cannot write its local part, the whole IRI is the namespace."""
        iri = valid_iri(iri) if _NOT_IN_IRI.search(iri) else iri
        namespace, local = self.names.as_written(iri) or (iri, "")
        if not _LOCAL.fullmatch(local) or "//" in local or "/*" in local:
            namespace, local = iri, ""
        return self.names.qualified(namespace, _TO_ESCAPE.sub(r"\\\g<0>", local))

    def statements(self, statements: Iterable[Statement], indent: str) -> Iterator[str]:
        for statement in statements:
            parts = [
                "-" if argument is None else argument if name in TIMES else self.name(argument)
                for name, argument in zip(KINDS[statement.kind].arguments, statement.arguments, strict=True)
            ]
            if statement.kind == "hadDictionaryMember":
                members = (f"{self.name(entity)}, {self._value(key)}" for key, entity in statement.entries if entity)
                yield from (f"{indent}prov:{statement.kind}({parts[0]}, {member})" for member in members)
                continue
            if statement.kind in DICTIONARY_KINDS:
                keys = (f"({self._value(k)}, {self.name(e)})" if e else self._value(k) for k, e in statement.entries)
                parts.append("{" + ", ".join(keys) + "}")
            if statement.attributes:
                parts.append(
                    f"[{', '.join(f'{self.name(key)}={self._value(value)}' for key, value in statement.attributes)}]"
                )
            lead = ""
            if statement.id is not None and statement.kind in (*ELEMENTS, "description"):
                parts.insert(0, self.name(statement.id))
            elif statement.id is not None:
                lead = f"{self.name(statement.id)}; "
            mark = (
                "// "
                if statement.kind in ("description", "other")
                else "prov:" * (statement.kind in (*DICTIONARY_KINDS, "mentionOf"))
            )
            yield f"{indent}{mark}{statement.kind}({lead}{', '.join(parts)})"

    def _value(self, value: Value) -> str:
        if isinstance(value, str):
            return f"'{self.name(value)}'"
        text = f'"{value.text.translate(_ESCAPES)}"'
        if value.language:
            return f"{text}@{value.language}"
        return f"{text} %% {self.name(value.datatype)}" if value.datatype else text
