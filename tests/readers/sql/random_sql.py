"""Random, deterministic, standard SQL that SQLite runs. Every value is a small integer or NULL."""

from itertools import count

TABLES = {"a": ("k", "p", "q", "r"), "b": ("k", "p", "s", "t"), "c": ("k", "u", "v", "w")}


class Writer:
    def __init__(self, random):
        self.random = random
        self.pick = random.choice
        self.names = count()
        self.relations = dict(TABLES)

    def chance(self, odds):
        return self.random.random() < odds

    def fresh(self, prefix):
        return f"{prefix}{next(self.names)}"

    def value(self, columns, depth):
        if depth <= 0 or self.chance(0.45):
            return self.pick(columns) if self.chance(0.93) else f"({self.random.randrange(3)} + 0)"

        def value():
            return self.value(columns, depth - 1)

        return self.pick(
            [
                lambda: f"({value()} {self.pick('+-*')} {value()})",
                lambda: f"{self.pick(['coalesce', 'nullif'])}({value()}, {value()})",
                lambda: f"CAST(abs({value()}) AS INTEGER)",
                lambda: f"CASE WHEN {self.test(columns, depth - 1)} THEN {value()} ELSE {value()} END",
                lambda: f"CASE {value()} WHEN {value()} THEN 1 WHEN 2 THEN {value()} END",
                lambda: self.scalar(columns, depth - 1),
            ]
        )()

    def test(self, columns, depth):
        def value():
            return self.value(columns, depth - 1)

        forms = [
            lambda: f"{value()} {self.pick(['=', '<', '>=', '<>'])} {value()}",
            lambda: f"{value()} IS {self.pick(['', 'NOT '])}NULL",
            lambda: f"{value()} BETWEEN 1 AND {value()}",
            lambda: f"{value()} IN (1, {value()})",
        ]
        if depth > 0:
            forms += [
                lambda: f"({self.test(columns, depth - 1)} {self.pick(['AND', 'OR'])} {self.test(columns, depth - 1)})",
                lambda: f"{value()} {self.pick(['', 'NOT '])}IN ({self.query(depth - 1, 1, columns)[0]})",
                lambda: f"{self.pick(['', 'NOT '])}EXISTS ({self.query(depth - 1, 1, columns)[0]})",
            ]
        return self.pick(forms)()

    def scalar(self, outer, depth):
        source, columns, _ = self.source(depth)
        return f"(SELECT {self.aggregate(columns)} FROM {source} WHERE {self.test(columns + outer, depth)})"

    def aggregate(self, columns):
        call = f"{self.pick(['sum', 'min', 'max', 'count'])}({self.pick(['', 'DISTINCT '])}{self.pick(columns)})"
        call = "count(*)" if self.chance(0.3) else call
        return call + (f" FILTER (WHERE {self.test(columns, 0)})" if self.chance(0.2) else "")

    def window(self, columns):
        call = self.pick(["rank()", "dense_rank()", "count(*)", f"sum({self.pick(columns)})"])
        return f"{call} OVER (PARTITION BY {self.pick(columns)} ORDER BY {self.pick(columns)})"

    def item(self, depth):
        alias = self.fresh("t")
        if depth > 0 and self.chance(0.3):
            query, names = self.query(depth - 1)
            return f"({query}) AS {alias}", alias, names
        table = self.pick(list(self.relations))
        return f"{table} AS {alias}", alias, self.relations[table]

    def source(self, depth):
        """A FROM clause, its columns, and its items' aliases with their columns."""
        text, alias, names = self.item(depth)
        items = {alias: names}
        columns = [f"{alias}.{name}" for name in names]
        joins = self.pick([0, 0, 1, 1, 2])
        for _ in range(joins):
            other, alias, names = self.item(depth)
            joinable = joins == 1 and "k" in names and "k" in next(iter(items.values()))
            items[alias] = names
            own = [f"{alias}.{name}" for name in names]
            kind = self.pick(["JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"])
            if joinable and self.chance(0.4):
                text += self.pick([f" {kind} {other} USING (k)", f" NATURAL {kind} {other}"])
            elif len(items) == 2 and self.chance(0.15):
                text += f" CROSS JOIN {other}"
            else:
                text += f" {kind} {other} ON {self.pick(columns)} = {self.pick(own)}"
            columns += own
        every = [name for names in items.values() for name in names]
        self.unique = [name for name in every if every.count(name) == 1 or (name == "k" and "USING (k)" in text[-9:])]
        return text, columns, items

    def select(self, depth, width, outer):
        source, columns, items = self.source(depth)
        usable = columns + (self.unique if not outer and self.chance(0.3) and depth == 0 else [])
        where = f" WHERE {self.test(columns + outer, depth)}" if self.chance(0.5) else ""
        distinct = "DISTINCT " if self.chance(0.15) else ""
        if width is None and self.chance(0.2):
            alias = self.pick(list(items))
            return f"SELECT {distinct}{alias}.* FROM {source}{where}", items[alias]
        names = [self.fresh("x") for _ in range(width or self.pick([1, 2, 3]))]
        if self.chance(0.25):
            key = self.value(columns, 0)
            values = [self.pick([key, self.aggregate(columns), self.aggregate(columns)]) for _ in names]
            by = self.pick([key, "1", names[0]]) if values[0] == key else key
            where += f" GROUP BY {by}" + (f" HAVING {self.aggregate(columns)} > 1" if self.chance(0.4) else "")
        else:
            values = [self.window(columns) if self.chance(0.15) else self.value(usable, depth) for _ in names]
        listed = ", ".join(f"{value} AS {name}" for value, name in zip(values, names, strict=True))
        return f"SELECT {distinct}{listed} FROM {source}{where}", names

    def query(self, depth, width=None, outer=()):
        """A query, and the names of its columns."""
        before = dict(self.relations)
        ctes = []
        while depth > 0 and len(ctes) < 2 and self.chance(0.25):
            ctes.append(self.cte(depth - 1))
        text, names = self.select(depth, width, list(outer))
        operator = self.pick(["UNION", "UNION ALL", "EXCEPT", "INTERSECT"])
        while self.chance(0.18):
            text += f" {operator} {self.select(depth - 1, len(names), list(outer))[0]}"
            operator = self.pick(["UNION", "UNION ALL", "EXCEPT"])  # INTERSECT binds differently from one to another
        if self.chance(0.12):  # ordered by everything, so that the same rows are kept each time
            text += f" ORDER BY {', '.join(str(n + 1) for n in range(len(names)))} LIMIT 3"
        self.relations = before
        return (f"WITH RECURSIVE {', '.join(ctes)} {text}" if ctes else text), names

    def cte(self, depth):
        name = self.fresh("w")
        if self.chance(0.25):
            anchor, _ = self.select(0, 2, [])
            step = f"SELECT {name}.m, c.{self.pick(TABLES['c'])} FROM {name} JOIN c ON c.k = {name}.n"
            self.relations[name] = ("n", "m")
            return f"{name} (n, m) AS ({anchor} UNION {step})"
        query, self.relations[name] = self.query(depth)
        return f"{name} AS ({query})"

    def script(self):
        """Statements that leave a table `o`, and its columns."""
        statements = []
        if self.chance(0.3):
            query, self.relations["m"] = self.query(1)
            statements.append(f"CREATE {self.pick(['VIEW', 'TABLE', 'TEMP TABLE'])} m AS {query}")
        query, names = self.query(2)
        target = self.pick(["o", "staged"])
        statements.append(f"CREATE {'TEMP ' * (target != 'o')}TABLE {target} AS {query}")
        own = [f"{target}.{name}" for name in names]
        while self.chance(0.3):
            where = f" WHERE {self.test(own, 1)}"
            statements.append(
                self.pick(
                    [
                        f"INSERT INTO {target} {self.query(1, len(names))[0]}",
                        f"UPDATE {target} SET {self.pick(names)} = {self.value(own, 1)}{self.pick([where, ''])}",
                        f"DELETE FROM {target}{where}",
                    ]
                )
            )
        if target != "o":
            statements.append("CREATE TABLE o AS SELECT * FROM staged")
        return statements, names
