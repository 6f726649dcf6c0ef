"""Small random projects with stars, tables without DDL, cycles, fields and filters, and random edits of them."""

import random

COLUMNS = "abcd"
_FORMS = (
    "CREATE TABLE {t} ({c} int, {d}2 {kind}, {d}3 jsonb)",
    "CREATE TABLE {t} (a int, b {kind}, c int, d jsonb)",
    "CREATE VIEW {t} AS SELECT * FROM {s}",
    "CREATE VIEW {t} AS SELECT * FROM {s}",
    "CREATE VIEW {t} AS SELECT * FROM {s} WHERE {c} > 0",
    "CREATE VIEW {t} AS SELECT x.*, y.{c} AS e FROM {s} x JOIN {r} y ON x.{d} = y.{d}",
    "CREATE TABLE {t} AS SELECT a, CAST({c} AS {kind}) AS b, CASE WHEN {d} > 0 THEN 1 END AS c, d FROM {s}",
    "CREATE VIEW {t} AS SELECT {c} AS a, {d} AS b FROM {s}, {r}",
    "CREATE VIEW {t} AS SELECT d -> 'x' AS d, d -> 'y' ->> 'z' AS a, count(*) AS b FROM {s} GROUP BY d",
    "INSERT INTO {t} SELECT * FROM {any}",
    "INSERT INTO {t} (a, b) SELECT {c}, {d} FROM {any}",
    "ALTER TABLE {s} DROP COLUMN {c}",
    "SELECT {c} FROM {s}; TRUNCATE {r}; DELETE FROM {r} WHERE {d} = 1",
    "CREATE VIEW {t} AS SELECT {c} FROM {s} WHERE )",
)


def _script(chance, number, size):
    c, d = chance.sample(COLUMNS, 2)
    s, r = (f"t{chance.randrange(max(-1, number - 3), number)}".replace("-", "_") for _ in range(2))
    names = {"t": f"t{number}", "s": s, "r": r, "any": f"t{chance.randrange(size)}"}
    form = chance.choice(_FORMS[:3] if number == 0 else _FORMS)
    return form.format(c=c, d=d, kind=chance.choice(["int", "bigint", "text"]), **names) + ";\n"


def edited_project(seed, size=9):
    """Return a project's files before and after one or two of them are replaced or deleted."""
    chance = random.Random(seed)
    before = {f"t{number}.sql": _script(chance, number, size) for number in range(size)}
    after = dict(before)
    for number in chance.sample(range(size - 3), chance.choice([1, 1, 2])):
        after[f"t{number}.sql"] = _script(chance, number, size)
        if chance.random() < 0.15:
            del after[f"t{number}.sql"]
    return before, after
