"""Text with slots for what differs between records of one shape. Filling it is far quicker than writing it anew."""

import re
from collections.abc import Sequence
from secrets import token_hex

_MARK = token_hex(16)  # which no event can hold
_SLOTS = re.compile(rf"{_MARK}(\d\d)")

Form = list[str]  # text and the numbers of slots, in turn


def slot(number: int) -> str:
    return f"{_MARK}{number:02}"


def form_of(text: str) -> Form:
    return _SLOTS.split(text)


def filled(form: Form, values: Sequence[str | None]) -> str:
    pieces = form.copy()
    pieces[1::2] = [values[int(number)] or "" for number in form[1::2]]
    return "".join(pieces)
