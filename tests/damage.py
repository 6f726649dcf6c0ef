"""Seeded damage to texts and JSON values, for the fuzz tests. `--faults 50` runs those long."""

import copy
import random
import re
import traceback

from provgraph.model.errors import ProvgraphError

SCRAPS = [*"\"'`\\()[]{}<>&$%#@:;,.=*?/|-+ \n\r\t\0", "", "é", "İ", "²", "😀", "\uffff", "-1", "1e999", "9" * 5000]
SCRAPS += ["${", "$(", "<<", "{{", "%s", "\\u", "\\ud800", "&#0;", "0001-01-01T00:00:00+14:00", "9999-12-31T24:00:00Z"]
VALUES = [None, True, 0, -1, 1.5, 10**30, [], {}, [[]], [None], [{}], [1], {"": None}, "a.b.c.d.e", "\ud800", *SCRAPS]
# How Python's own exceptions show, where a reader has caught one to save the rest of a load.
CRASH = re.compile(r"reader failed on|\b(?:[A-Z][a-z]+)+Error\b")


def damaged_text(text, chance):
    pieces = re.findall(r"\w+|\s+|.", text)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(pieces))
        if chance.random() < 0.5:  # a word for a word leaves the syntax whole, and so reaches deeper
            words = [n for n, piece in enumerate(pieces) if piece[:1].isalnum()] or [at]
            pieces[chance.choice(words)] = chance.choice([pieces[chance.choice(words)], chance.choice(SCRAPS)])
        else:
            pieces[at : at + chance.choice((0, 1, 1, 4, 30))] = [chance.choice(chance.choice((SCRAPS, pieces)))]
    return "".join(pieces)


def damaged_value(value, chance, values=VALUES):
    value = copy.deepcopy(value)
    for _ in range(chance.randint(1, 3)):
        places = list(_places(value))
        if not places:
            break
        (holder, key), (other, other_key), how = chance.choice(places), chance.choice(places), chance.random()
        if how < 0.2:
            del holder[key]
        elif how < 0.5 and isinstance(holder[key], str) and holder[key]:
            holder[key] = damaged_text(holder[key], chance)
        else:
            holder[key] = copy.deepcopy(other[other_key] if how > 0.8 else chance.choice(values))
    return value


def _places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


def fuzz(work, sound, times, damage=damaged_text):
    """`work` takes the sound input. For a damaged one it may raise a clear error. All other outcomes are listed."""
    work(sound)
    crashes = {}
    for seed in range(times):
        given = damage(sound, random.Random(seed))
        try:
            work(given)
        except Exception as error:
            if not isinstance(error, ProvgraphError) or not str(error) or CRASH.search(str(error)):
                place = "".join(traceback.format_tb(error.__traceback__)[-3:])
                crashes.setdefault(place, f"Seed {seed}: {error!r:.400}\n{place}{given!r:.700}")
    assert not crashes, "\n\n".join(crashes.values())
