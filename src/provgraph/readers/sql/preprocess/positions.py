"""Follows just enough of SQL's grammar to tell what a variable stands for: a table, a name, a value or a clause."""

from typing import NamedTuple


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_CLAUSES = _words(
    "select from join where on having qualify by set values into table view update insert merge using limit returning"
)
_BEFORE_TABLE = _words("from join table view update exists use database schema truncate references search_path")
_BEFORE_NAME = _words("as . procedure proc function call exec index sequence synonym column with merge insert using")
BEFORE_NUMBER = _words("top first next limit offset sample")
BEFORE_LIST = _words("in values")
_BEFORE_VALUE = _words(
    "= < > + - * / % | ^ ~ ! & [ like ilike rlike regexp between interval date timestamp location inpath directory"
    " comment escape zone default return print then else to"
)
_BEFORE_CODE = _words("select distinct all where on having qualify by and or not when case if while set into ( ,")
_BEFORE_OTHER_LIST = _words("as by with options tblproperties properties partition")
_TAKES_FROM = _words("extract substring substr trim overlay")
_NO_OPERAND = _BEFORE_TABLE | _BEFORE_NAME | BEFORE_NUMBER | BEFORE_LIST | _BEFORE_VALUE | _BEFORE_CODE | {""}


class Position(NamedTuple):
    """The grammatical position of a variable."""

    role: str  # table, name, type, value, item (of a list of columns or conditions), columns (to create), or clause
    before: str  # the word or mark before it, in lower case


class Walker:
    """Follows a statement's tokens one by one, to tell the position of the next."""

    def __init__(self, opening: int = 0) -> None:
        self.opening = opening
        self.before = ""
        self._clauses = [""]  # one for each open parenthesis
        self._between = False
        self._awaits_columns = False  # in CREATE TABLE, before the first parenthesis

    def take(self, token: str, start: int) -> None:
        """Advance over a token in lower case. Any operand may be passed as `'`."""
        before, clause = self.before, self._clauses[-1]
        if not before:
            self.opening = start
            self._awaits_columns = token == "create"
        if token == "(":
            self._clauses.append(self._opened(before, clause))
            self._awaits_columns = False
        elif token == ")":
            if len(self._clauses) > 1:
                self._clauses.pop()
        elif (token == "from" and (before == "distinct" or clause == "call")) or (token == "and" and self._between):
            token, self._between = "=", False
        elif token == "by" and before in ("identified", "terminated", "escaped", "increment"):
            token = "="
        elif token == "between":
            self._between = True
        elif token in ("into", "overwrite") and before in ("insert", "merge", "copy", "replace", "ignore"):
            token = self._clauses[-1] = "table"
        elif token in ("to", "=") and before == "search_path":
            token, self._clauses[-1] = before, "from"
        elif (token == "like" and clause == "table") or (token == "to" and before == "rename"):
            token = "table"
        elif before == "." and token[0].isalpha():
            token = "'"  # a qualified name is not a keyword
        elif token == "*" and before in ("select", ",", ".", "("):
            token = "'"
        elif token in _CLAUSES:
            self._clauses[-1] = token
        self.before = token

    def _opened(self, before: str, clause: str) -> str:
        """Return the kind of clause that a parenthesis opens."""
        if before.endswith("cast"):
            return "cast"
        if before in _TAKES_FROM:
            return "call"
        if self._awaits_columns and clause == "table" and before not in _BEFORE_OTHER_LIST:
            return "definitions"
        if before in ("partition", "using") or (clause in ("table", "view", "insert") and before != "as"):
            return "columns"
        if before in ("from", "join"):
            return "from"
        return "where" if before in _BEFORE_CODE and clause in ("where", "on", "having") else "arguments"

    def after_operand(self) -> bool:
        return self.before not in _NO_OPERAND

    def position(self) -> Position:
        return Position(self._role(self.before, self._clauses[-1]), self.before)

    def _role(self, before: str, clause: str) -> str:
        """Return the role of whatever comes next, given the word before it and its clause."""
        listed = before in (",", "(")
        if before in _BEFORE_TABLE or before == "." or (listed and clause in ("from", "join")):
            return "table"
        if listed and clause == "definitions":
            return "columns"
        if before == "as" and clause == "cast":
            return "type"
        if before in _BEFORE_NAME or before in ("into", "set") or (listed and clause in ("columns", "set", "into")):
            return "name"
        if not before or self.after_operand():
            return "clause"
        if listed and clause in ("arguments", "call", "cast", "values", "limit", ""):
            return "value"
        return "item" if before in _BEFORE_CODE else "value"
