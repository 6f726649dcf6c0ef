"""The syntaxes that the `prov` library reads for us: PROV-N, and PROV-JSONLD, whose context it knows."""

import re
import warnings

from provgraph.model.errors import InputError
from provgraph.model.prov import Bundle, Document, Statement
from provgraph.readers.prov import json_text
from provgraph.readers.prov.names import Scope, too_deep
from provgraph.readers.prov.provjson import read_json

_NAMES = {"provn": "PROV-N", "jsonld": "PROV-JSONLD"}


def read_with_prov(text: str, syntax: str, scope: Scope) -> Document:
    import prov
    from prov.model import ProvDocument, ProvWarning

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", ProvWarning)  # it warns of what it skips
            converted = ProvDocument.deserialize(content=text, format=syntax).serialize(format="json")
    except RecursionError:
        raise too_deep(1) from None
    except (prov.Error, ProvWarning) as error:
        line = re.search(r"\bline (\d+)", str(error))
        cause = re.sub(r"^line \d+, column \d+: ", "", str(error)).rstrip(".")
        raise InputError(f"the {_NAMES[syntax]} is malformed: {cause}.", int(line.group(1)) if line else 1) from None
    document = read_json(json_text.parse(converted or ""), scope)
    bundles = tuple(Bundle(name, _unplaced(statements)) for name, statements in document.bundles)
    return Document(_unplaced(document.statements), bundles, document.prefixes)


def _unplaced(statements: tuple[Statement, ...]) -> tuple[Statement, ...]:
    """The lines of the JSON in between are not the file's."""
    return tuple(one._replace(line=1) for one in statements)
