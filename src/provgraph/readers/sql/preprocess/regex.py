"""Applies a regex rule. A pattern can take exponential time and cannot be cancelled, so it runs in the sandbox."""

import re

from provgraph.model.lineage import Rule
from provgraph.model.secrets import masked_text
from provgraph.readers.projects.jinja.sandbox import MAX_SECONDS, Ask, Limit, sandboxed
from provgraph.readers.sql.preprocess.lines import Text, edited

_CHARACTERS_PER_SECOND = 1_000_000  # so that a plain pattern passes on a file of any size


def replaced(rule: Rule, text: str) -> Text:
    pattern = rule.option("pattern")
    limit = Limit(f"the regex rule `{masked_text(pattern)[:100]}`", MAX_SECONDS + len(text) // _CHARACTERS_PER_SECOND)
    return sandboxed(_replaced, pattern, rule.option("replacement"), text, limit=limit)


def _replaced(_: Ask, pattern: str, replacement: str, text: str) -> Text:
    matches = re.finditer(pattern, text, re.MULTILINE)
    return edited(text, ((*match.span(), match.expand(replacement)) for match in matches))
