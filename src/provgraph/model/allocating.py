"""Slows the garbage collector down while very many small objects are made."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields, make_dataclass
from functools import cache
from typing import Any

COLLECTION_THRESHOLD = 200_000


@contextmanager
def rarer_collections(threshold: int = COLLECTION_THRESHOLD) -> Iterator[None]:
    """Collect garbage less often inside the block.

    At the usual pace, Python spends a third of a load or of a wide trace scanning objects that are all in use.
    """
    usual = gc.get_threshold()
    if not 0 < usual[0] < COLLECTION_THRESHOLD:  # already slowed, perhaps by another thread
        yield
        return
    gc.set_threshold(threshold, *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@cache
def maker(frozen: Any) -> Callable[..., Any]:
    """Makes a frozen dataclass with slots from all its fields, several times as quickly as its own constructor.

    That one makes a call for each field. This fills a subclass that is not frozen, which then turns into the class.
    """

    def freeze(self: Any) -> None:
        self.__class__ = frozen

    hook = {"__post_init__": freeze}
    plain: Any = make_dataclass("Plain", [one.name for one in fields(frozen)], namespace=hook, repr=False, eq=False)
    setting = {"__setattr__": object.__setattr__, "__delattr__": object.__delattr__}
    return type(frozen.__name__, (frozen,), {"__slots__": (), "__init__": plain.__init__, **setting, **hook})
