"""Text that a query builds, such as its SQL or a path, kept as far as it is constant."""

from collections.abc import Sequence

from provgraph.readers.bi.powerbi.m.values import Items, Scalar, Value, constant
from provgraph.readers.flow.nodes import computed

MAX_TEXT = 2**20
_MAX_PIECES = 1000


def joined(parts: Sequence[Value]) -> Scalar | None:
    """None where a part is not text, or the result is too long to keep."""
    scalars = [one for one in parts if isinstance(one, Scalar)]
    if len(parts) > _MAX_PIECES:
        return None
    pieces = [piece for one in scalars for piece in one.pieces or [one]]
    if len(scalars) < len(parts) or sum(len(one.text or "") for one in pieces) > MAX_TEXT:
        return None
    if all(one.text is not None for one in pieces):
        return constant("".join(one.text or "" for one in pieces))
    return Scalar(computed(one.node for one in scalars), pieces=tuple(pieces)) if len(pieces) <= _MAX_PIECES else None


def built(function: str, arguments: Sequence[Value]) -> Scalar | None:
    """What `Text.Combine` and `Text.Replace` make of text that is written in the query."""
    match function, arguments:
        case "Text.Combine", [Items(values), *separator]:
            return joined([part for one in values for part in (*separator, one)][len(separator) :])
        case "Text.Replace", [Scalar() as whole, Scalar(text=str(old)), new] if old and (whole.text or whole.pieces):
            parts: list[Value] = []
            for piece in whole.pieces or [whole]:
                texts = [] if piece.text is None else piece.text.split(old, _MAX_PIECES)
                parts += [part for text in texts for part in (new, constant(text))][1:] or [piece]
            return joined(parts)
    return None


def choice_of(value: Scalar, options: Sequence[Value]) -> Scalar:
    """A choice between clauses that start with a space does not run on into the word before it."""
    texts = [one.text if isinstance(one, Scalar) else None for one in options]
    is_apart = all(text is not None and not text[:1].strip() for text in texts)
    return value._replace(pieces=(constant(" "), value)) if is_apart else value
