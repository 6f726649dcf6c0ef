"""The variables and connections that hold in one file, from itself and from its project."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import cached_property

from provgraph.model.connections import Connection
from provgraph.model.errors import InputError
from provgraph.readers.etl.databases import Database
from provgraph.readers.etl.findings import Findings, Table
from provgraph.readers.etl.variables import expanded, standing_in
from provgraph.readers.files.text import decode
from provgraph.readers.files.xml import parse
from provgraph.readers.prov.safe_xml import Element

VARIABLE = re.compile(r"\$\{([^{}\s]+)\}|%%([\w.]+)%%")
_OWN_FOLDER = re.compile(r"Internal\.\w+\.(?:Filename|Current|Repository)\.(?:Directory|Folder)")
_URL = re.compile(r"jdbc:(\w+)[^/@]*(?://|.*@(?://)?)(?:[^/;?]*@)?([^/;?@]+)(?:/([\w.-]+))?", re.DOTALL)
_MAX_LEVELS = 6  # of folders above a file in which its project may start


def text_of(element: Element, *paths: str) -> str:
    """The first that has a value. Versions and tools differ in their tags."""
    return next((text for path in paths if (text := (element.findtext(path) or "").strip())), "")


def is_on(element: Element, *paths: str) -> bool:
    return text_of(element, *paths).upper() in ("Y", "TRUE")


class Project:
    """`folder` is that of the file being traced, from the folder of the file that is loaded."""

    def __init__(self, findings: Findings, root: Element, folder: str = "", passed: Mapping[str, str] | None = None):
        self.findings = findings
        self.root = root
        self.folder = folder
        declared = (one for path in ("info/parameters/*", "parameters/*") for one in root.findall(path))
        defaults = {text_of(one, "name"): value for one in declared if (value := text_of(one, "default_value"))}
        self.values = {**defaults, **(passed or {}), **dict(findings.source.settings.variables)}

    def above(self, pattern: str) -> Iterator[tuple[str, str]]:
        """The path and the text of the nearest files of that name, in this folder or one above."""
        found = (self.findings.source.nearby("../" * level + pattern) for level in range(_MAX_LEVELS))
        for name, content in next(filter(None, found), {}).items():
            try:
                yield name, decode(content)
            except InputError as error:
                self.findings.notes[f"{name} is left out: {error}"] = None

    def _objects(self, pattern: str) -> Iterator[tuple[str, dict[str, object]]]:
        for name, text in self.above(pattern):
            try:
                value = json.loads(text)
            except (ValueError, RecursionError):
                value = None
            if isinstance(value, dict):
                yield name, value
            else:
                self.findings.notes[f"{name} is left out, as it is not a JSON object."] = None

    @cached_property
    def _shared(self) -> dict[str, str]:
        lines = (line.partition("=") for _, text in self.above("kettle.properties") for line in text.split("\n"))
        values = {name.strip(): value.strip() for name, _, value in lines if value and name.strip()[:1] not in "#!"}
        for name, project in self._objects("project-config.json"):
            values["PROJECT_HOME"] = posixpath.join(self._start, posixpath.dirname(name))
            listed = config.get("variables") if isinstance(config := project.get("config"), dict) else None
            declared = [one for one in listed if isinstance(one, dict)] if isinstance(listed, list) else []
            values |= {str(one.get("name")): str(one["value"]) for one in declared if one.get("value")}
        return values

    @property
    def _start(self) -> str:
        return posixpath.dirname(self.findings.source.job) or "."

    def value(self, name: str) -> str | None:
        if name not in self.values and _OWN_FOLDER.fullmatch(name):
            return posixpath.join(self._start, self.folder)
        return self.values.get(name) or self._shared.get(name)

    def expand(self, text: str) -> str:
        return expanded(text, VARIABLE, self.value)

    def for_sql(self, text: str) -> tuple[str, dict[str, str]]:
        return standing_in(self.expand(text), VARIABLE)

    def path(self, text: str) -> str:
        path = self.expand(text).replace("\\", "/")
        return path if "://" in path or "${" in path or not path else posixpath.normpath(path)

    def nearby_path(self, text: str) -> str:
        """The path from the loaded file's folder."""
        path = self.path(text)
        if "${" in path or ":" in path or path.startswith("/"):
            return posixpath.join(self.folder, posixpath.basename(path))
        start = self._start if VARIABLE.match(text) else posixpath.relpath(".", self.folder or ".")
        return posixpath.relpath(posixpath.join("/" + "_/" * 50, path), posixpath.join("/" + "_/" * 50, start))

    def table(self, database: Database, line: int, *parts: str) -> Table:
        """A name that is no word is quoted by the tool."""
        forms = [self.for_sql(part) for part in parts]
        names = (text if re.fullmatch(r"[\w$#@.{}]*|.*[\"\[`].*", text) else f'"{text}"' for text, _ in forms)
        return database.table(*names, line=line, variables={k: v for _, own in forms for k, v in own.items()})

    def database(self, written: str) -> Database:
        name = self.expand(written)
        used = {one.text for one in self.root.iter("connection") if one.text and one.text.strip()}
        fields = (self.expand(one) for one in self._described(name))
        kind, host, port, database = ("" if VARIABLE.search(one) else one for one in fields)
        server = f"{host}:{port}" if host and port.isdecimal() else host
        database = (
            re.split(r"[;?]", database)[0].rpartition("/")[2].lstrip(":")
            if "(" not in database and "@" not in database
            else ""
        )
        return Database.behind(self.findings, Connection(name, kind, server, database), len(used) <= 1)

    def _described(self, name: str) -> tuple[str, str, str, str]:
        """Its kind, host, port and database. Nothing else of a connection is ever read."""
        for one in self._connections():
            if text_of(one, "name").lower() == name.lower():
                urls = (
                    text_of(own, "attribute") for own in one.iter("attribute") if text_of(own, "code") == "CUSTOM_URL"
                )
                kind, host, port, database = (text_of(one, tag) for tag in ("type", "server", "port", "database"))
                return (kind == "GENERIC" and _from_url(next(urls, ""))) or (kind, host, port, database)
        for _, described in self._objects("metadata/rdbms/*.json"):
            products = described.get("rdbms")
            if described.get("name") == name and isinstance(products, dict):
                for kind, own in ((kind, own) for kind, own in products.items() if isinstance(own, dict)):
                    host, port, database, url = (
                        str(own.get(key) or "") for key in ("hostname", "port", "databaseName", "manualUrl")
                    )
                    return _from_url(self.expand(url)) or (kind, host, port, database)
        return "", "", "", ""

    def _connections(self) -> Iterator[Element]:
        yield from self.root.findall("connection")
        for name, text in self.above("shared.xml"):
            try:
                yield from parse(text.encode()).findall("connection")
            except InputError as error:
                self.findings.notes[f"{name} is left out: {error}"] = None


def _from_url(url: str) -> tuple[str, str, str, str] | None:
    """
    >>> _from_url("jdbc:postgresql://db1:5432/sales?password=x")
    ('postgresql', 'db1:5432', '', 'sales')
    """
    found = _URL.match(url if url.startswith("jdbc:oracle") else re.split(r"[;?]", url)[0])
    named = re.search(r";databaseName=([\w.-]+)", url, re.IGNORECASE)
    return (found[1], found[2], "", named[1] if named else found[3] or "") if found else None
