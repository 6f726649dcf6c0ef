"""A generated warehouse: marts that share nothing, of a little over 100,000 data edges each."""

import random
from pathlib import Path

TABLES = 510  # of one mart
VALUES = 49  # a table's columns, beside its id
_RECENT = 100  # a table is made from two of this many before it


def script(mart, number, chance):
    """A value comes from four others, and all of a mart comes from `seed` in its table 0."""
    name = f"m{mart}_t{number}"
    if number == 0:
        return f"CREATE TABLE {name} (seed int);\n"
    if number == 1:
        items = ", ".join(f"seed + {n} AS c{n}" for n in range(VALUES))
        return f"CREATE TABLE {name} AS SELECT seed AS id, {items} FROM m{mart}_t0;\n"
    one, other = (chance.randrange(max(1, number - _RECENT), number) for _ in range(2))
    shifted = [[(n + shift) % VALUES for shift in (0, *chance.sample(range(1, VALUES), 3))] for n in range(VALUES)]
    items = ",\n  ".join(f"a.c{n} * a.c{o} + b.c{p} * b.c{q} AS c{n}" for n, o, p, q in shifted)
    sources = f"m{mart}_t{one} a JOIN m{mart}_t{other} b ON a.id = b.id"
    return f"CREATE TABLE {name} AS SELECT a.id,\n  {items}\nFROM {sources};\n"


def write_warehouse(folder, marts, tables=TABLES):
    """A script for each table. A mart is the same, however many there are."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    for mart in range(marts):
        chance = random.Random(mart)
        for number in range(tables):
            Path(folder, f"m{mart}_t{number}.sql").write_text(script(mart, number, chance))
