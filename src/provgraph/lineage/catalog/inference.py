"""Infers the columns of tables without DDL from the facts that all the files of a space state."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Sequence, Set

from provgraph.model.evidence import (
    FILLED,
    ONLY_CANDIDATE,
    PREFIX,
    PROVED,
    REASONS,
    SAME_NAME,
    UNQUALIFIED,
    Candidates,
    ColumnFact,
    Holds,
    Star,
    StarSource,
)
from provgraph.model.names import Column, Name

_MAX_INITIALS = 3
_WORDS = {"is", "has", "no", "id", "as", "to", "in", "on", "at", "num"}  # these start names in any table


def inferred_columns(facts: Sequence[ColumnFact], removed: Callable[[Name], Set[str]]) -> dict[Name, dict[str, Column]]:
    """Return the columns that each table is proved or assumed to have, each with its reason as its type.

    `removed` gives the keys of the columns that some file drops from a table or renames. Ties go to earlier facts.
    """
    inference = _Inference([fact for fact in facts if isinstance(fact, Star)], removed)
    for fact in facts:
        if isinstance(fact, Candidates):
            inference.add_candidates(fact)
    inference.add(fact for fact in facts if isinstance(fact, Holds))
    inference.add(inference.only_candidates())
    inference.add(inference.by_prefix())
    inference.add(inference.unqualified())
    return inference.columns


class _Inference:
    """The columns inferred so far, and the facts that are still ambiguous."""

    def __init__(self, stars: Sequence[Star], removed: Callable[[Name], Set[str]]) -> None:
        self.columns: defaultdict[Name, dict[str, Column]] = defaultdict(dict)
        self._removed = removed
        self._past: set[tuple[str, Name]] = set()
        self._ambiguities: defaultdict[str, dict[Candidates, None]] = defaultdict(dict)  # by the column's key
        self._writers: defaultdict[Name, list[Star]] = defaultdict(list)
        self._readers: defaultdict[Name, list[tuple[Star, StarSource]]] = defaultdict(list)
        self._creators = Counter(star.table for star in stars if star.creates)
        for star in stars:
            self._writers[star.table].append(star)
            for source in star.sources:
                for table in filter(None, (source.table, *source.namesakes)):
                    self._readers[table].append((star, source))

    def add_candidates(self, candidates: Candidates) -> None:
        self._ambiguities[candidates.column.key][candidates] = None

    def add(self, facts: Iterable[Holds]) -> None:
        """Take in the facts, and all that follows from them through stars, both ways."""
        pending = deque(facts)
        while pending:
            column, table, reason = pending.popleft()
            known = self.columns[table].get(column.key)
            if known and REASONS.index(known.type) <= REASONS.index(reason):
                continue
            if column.key in self._removed(table):  # it had the column once, and so had what its `*` read
                if reason == PROVED and (column.key, table) not in self._past:
                    self._past.add((column.key, table))
                    stars = (star for star in self._writers.get(table, ()) if star.creates)
                    pending += (fact for star in stars for fact in self._upstream(star, column, reason))
                continue
            self.columns[table][column.key] = Column(column.key, column.name, reason)
            for star in self._writers.get(table, ()) if reason != FILLED else ():
                pending += self._upstream(star, column, reason)
            for star, source in self._readers.get(table, ()):
                # A name that several statements create may stand for unrelated tables.
                if column.key not in source.hidden and self._creators[star.table] < 2:
                    certain = star.creates and table == source.table
                    pending.append(Holds(column, star.table, reason if certain else FILLED))

    def _upstream(self, star: Star, column: Column, reason: str) -> list[Holds]:
        """Return what a column of a table shows about the sources of the `*` that fills the table."""
        sources = [source for source in star.sources if column.key not in source.hidden]
        if len(sources) != 1:
            tables = tuple(source.table for source in sources if source.table)
            if tables and len(tables) == len(sources):
                self.add_candidates(Candidates(column, tables))
            return []
        table, namesakes, _ = sources[0]
        certain = star.creates and self._creators[star.table] == 1
        direct = [Holds(column, table, reason or (PROVED if certain else SAME_NAME))] if table else []
        return [*direct, *(Holds(column, other, reason or SAME_NAME) for other in namesakes)]

    def _holders(self, ambiguity: Candidates) -> list[Name]:
        return [table for table in ambiguity.tables if ambiguity.column.key in self.columns.get(table, ())]

    def only_candidates(self) -> list[Holds]:
        """Return the columns for which one table is left once all the statements that name them are compared."""
        facts = []
        for key, ambiguities in self._ambiguities.items():
            lacking = {
                table
                for ambiguity in ambiguities
                if not ambiguity.nested and any(self.columns[t][key].type == PROVED for t in self._holders(ambiguity))
                for table in ambiguity.tables
            }
            unsettled = [ambiguity for ambiguity in ambiguities if not self._holders(ambiguity)]
            common = (
                set.intersection(*(set(ambiguity.tables) for ambiguity in unsettled)) - lacking if unsettled else set()
            )
            if len(common) == 1:
                facts.append(Holds(unsettled[0].column, common.pop(), ONLY_CANDIDATE))
        return facts

    def by_prefix(self) -> list[Holds]:
        """Return the columns that start as those of one candidate do, or else with one candidate's initials."""
        usual = {table: _usual_prefix(columns) for table, columns in self.columns.items()}
        facts = []
        for key, ambiguities in self._ambiguities.items():
            prefix = _prefix(key)
            for ambiguity in ambiguities if prefix else ():
                tables = [table for table in ambiguity.tables if usual.get(table) == prefix]
                tables = tables or [t for t in ambiguity.tables if not usual.get(t) and _initials(t) == prefix]
                if len(set(tables)) == 1 and not self._holders(ambiguity):
                    facts.append(Holds(ambiguity.column, tables[0], PREFIX))
        return facts

    def unqualified(self) -> list[Holds]:
        """Return the columns of queries that qualify what they select from all their tables but one."""
        ambiguities = (
            ambiguity for listed in self._ambiguities.values() for ambiguity in listed if not self._holders(ambiguity)
        )
        return [
            Holds(ambiguity.column, ambiguity.unqualified, UNQUALIFIED)
            for ambiguity in ambiguities
            if ambiguity.unqualified
        ]


def _prefix(key: str) -> str:
    """Return the prefix of a column's name, unless it is a word that starts names in any table.

    >>> _prefix("ss_item_sk"), _prefix("price"), _prefix("is_open")
    ('ss', '', '')
    """
    prefix, mark, _ = key.lower().partition("_")
    return prefix if mark and prefix not in _WORDS else ""


def _usual_prefix(keys: Iterable[str]) -> str:
    """Return the prefix that most of a table's columns share. One key such as `customer_id` is not a pattern."""
    counts = Counter(map(_prefix, keys))
    prefix, count = max(counts.items(), key=lambda pair: pair[1], default=("", 0))
    return prefix if count * 3 > counts.total() * 2 and (count > 1 or len(prefix) <= _MAX_INITIALS) else ""


def _initials(table: Name) -> str:
    return "".join(word[:1] for word in table.dataset[-1].lower().split("_"))
