"""Finds the macros in a file, and those that a template may call."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib.resources import files

Library = Mapping[str, Mapping[str, str]]  # sources, by package and name

_TAG = re.compile(
    r"\{#.*?#\}|\{%[-+]?\s*raw\s*[-+]?%\}.*?\{%[-+]?\s*endraw\s*[-+]?%\}"
    r"|\{%[-+]?\s*(?:(?P<kind>macro|snapshot|docs|test)\s+(?P<name>\w+)|end(?P<end>macro|snapshot|docs|test)\s*[-+]?%\})",
    re.DOTALL,
)
_WORD = re.compile(r"\w+")


def blocks_in(text: str, kind: str) -> Iterator[tuple[str, int, int]]:
    """Yield the name, start and end of each outermost block of one kind."""
    opened: list[re.Match[str]] = []
    for tag in _TAG.finditer(text):
        if tag["kind"] == kind:
            opened.append(tag)
        elif tag["end"] == kind and opened and (first := opened.pop()) and not opened:
            yield first["name"], first.start(), tag.end()


def macros_in(text: str) -> dict[str, str]:
    """Return the source of each macro in a file, by name."""
    return {name: text[start:end] for name, start, end in blocks_in(text, "macro")}


@cache
def stand_ins() -> Library:
    """Return provgraph's versions of the macros of dbt and some packages.

    They give the same lineage, not the same SQL.
    """
    jinja_files = (files(__package__) / "stand_ins").iterdir()
    return {file.name.removesuffix(".jinja"): macros_in(file.read_text(encoding="utf-8")) for file in jinja_files}


class MacroUsage:
    """Finds the macros that a text may call, by the words in it. A name also covers its dispatched versions."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._by_word: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        self._words: dict[tuple[str, str], set[str]] = {}
        for package, macros in library.items():
            for name in macros:
                for word in {name, name.partition("__")[2]} - {""}:
                    self._by_word[word].append((package, name))

    def reached(self, texts: Iterable[str]) -> tuple[tuple[tuple[str, str], ...], bool]:
        """Return the package and name of each macro that may be called, and whether dbt's `graph` is mentioned."""
        pending = list(_code_words(" ".join(texts)))
        words, macros = set(pending), set()
        for word in pending:
            keys = self._by_word.get(word, [])
            macros.update(keys)
            new_words = set().union(*map(self._words_of, keys), _stand_in_words().get(word, ())) - words
            words |= new_words
            pending += new_words
        return tuple(sorted(macros)), "graph" in words

    def _words_of(self, key: tuple[str, str]) -> set[str]:
        if key not in self._words:
            self._words[key] = _code_words(self._library[key[0]][key[1]])
        return self._words[key]


def _code_words(text: str) -> set[str]:
    """Return the words inside Jinja tags, as only those can call a macro."""
    return {word for tag in re.findall(r"\{\{.*?\}\}(?!\})|\{%.*?%\}", text, re.DOTALL) for word in _WORD.findall(tag)}


@cache
def _stand_in_words() -> dict[str, set[str]]:
    return {name: _code_words(source) for macros in stand_ins().values() for name, source in macros.items()}
