"""Detects whether a script is a Jinja template, and renders one that belongs to no project."""

import re
from functools import partial

from provgraph.model.errors import InputError
from provgraph.readers.files.text import decode
from provgraph.readers.projects.jinja.renderings import Renderings
from provgraph.readers.registry import Source
from provgraph.readers.sandbox import sandboxed
from provgraph.readers.sql import lexer

_BLOCK = r"\{%[-+]?\s*(?:if|for|set|macro|include|import|from|raw|do|call|filter|with|block|extends|snapshot)\b"
# A plain `{{ name }}` needs no run: it is a variable like any other.
_EXPRESSION = r"""\{\{(?!\s*[^\W\d]\w*\s*\}\})[-+]?\s*(?:[^\W\d]|[(\['"]|(?<=\s)\{)"""
_TAG = re.compile(rf"{_BLOCK}|\{{#(?=[^\0]*#\}})|{_EXPRESSION}")
_NOT_CODE = re.compile(rf"{lexer.COMMENT}|{lexer.LINE_STRING}|\$(\w*)\$.*?\$\1\$", re.DOTALL)
# A `{#` in these does not make the script a template.
_STRING = re.compile(rf"{lexer.LINE_COMMENT}|{lexer.LINE_STRING}")
_INCLUDABLE = re.compile(r"(?:\./)?((?:\w[\w .-]*/)*\w[\w .-]*\.(?:\w*sql\w*|hql|jinja2?|j2|tpl|tmpl))", re.IGNORECASE)
_FOLDERS = ("", "templates/", "../", "../../")


def script_renderings(text: str, source: Source) -> Renderings | None:
    """Return the template's renderings, or None if the script is not a template."""
    if not _TAG.search(text) or not _TAG.search(_STRING.sub(lambda match: match[0].replace("{#", ""), text)):
        return None
    from provgraph.readers.projects.jinja.plain_scope import run_script

    try:
        return sandboxed(run_script, text, dict(source.settings.variables), answer=partial(_included, source))
    except InputError as error:
        if str(error).startswith("syntax error") and not _TAG.search(_NOT_CODE.sub(" ", text)):
            return None  # braces in comments and strings are only text
        raise


def _included(source: Source, name: str) -> str | None:
    """Return the text of an included template, or None. It must be a nearby template, and its path has no `..`."""
    if path := _INCLUDABLE.fullmatch(name):
        for folder in _FOLDERS:
            for content in source.nearby(folder + path[1]).values():
                return decode(content, source.settings.encoding) if content.strip() else ""
    return None
