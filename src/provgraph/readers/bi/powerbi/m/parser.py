"""The grammar of M."""

import re

from provgraph.readers.bi.powerbi.syntax import Parser, Term

_ESCAPE = re.compile(r"#\(((?:cr|lf|tab|#|[0-9A-Fa-f]{4})(?:,(?:cr|lf|tab|#|[0-9A-Fa-f]{4}))*)\)")
_ESCAPED = {"cr": "\r", "lf": "\n", "tab": "\t", "#": "#"}
_KEYWORDS = {"in", "then", "else", "otherwise", "and", "or", "meta", "as", "is"}
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


def unquoted(text: str) -> str:
    """Return the content of a string or a quoted name.

    >>> unquoted('#"a ""b""#(tab)c"')
    'a "b"\\tc'
    """
    if not text.endswith('"'):
        return text

    def character(code: str) -> str:
        return _ESCAPED.get(code) or (chr(int(code, 16)) if " " <= chr(int(code, 16)) < "\ud800" else "\ufffd")

    inner = text.removeprefix("#")[1:-1].replace('""', '"')
    return _ESCAPE.sub(lambda match: "".join(map(character, match[1].split(","))), inner)


class MParser(Parser):
    TOKENS = re.compile(
        r'(?P<skip>\s+)|(?P<comment>//[^\n]*|/\*.*?(?:\*/|\Z))|(?P<string>"(?:[^"]|"")*+")'
        r"|(?P<number>0[xX][\da-fA-F]+|(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d+)?)"
        r'|(?P<name>#"(?:[^"]|"")*+"|#?[^\W\d]\w*(?:\.\w+)*)|(?P<mark>=>|<=|>=|<>|\?\?|\.\.\.?|.)',
        re.DOTALL,
    )
    INFIX = frozenset(("+", "-", "*", "/", "&", "=", "<>", "<", ">", "<=", ">=", "and", "or", "??", ".."))
    PREFIX = frozenset(("+", "-", "not", "error"))

    def operand(self) -> Term:
        start = self.next().start
        term = self._primary()
        for _ in range(200):
            if self.take("("):
                term = self.term("call", start, "", term, *self._listed(")"))
            elif self.take("{"):
                term = self.term("item", start, "", term, *self._listed("}"))
            elif self.take("["):
                term = self._access(term, start)
            elif self.take("meta"):
                self.expect("[")
                self._bindings("]")
            elif self.take("as"):
                self._type()
            elif self.take("is"):
                self._type()
                term = self.term("operation", start, "is", term)
            elif not self.take("?"):
                return term
        raise self.unexpected()

    def _primary(self) -> Term:
        if (self.next().kind == "mark" and not self.sees("(", "{", "[", "@", "...")) or self.sees(*_KEYWORDS):
            raise self.unexpected()
        if self.sees("(") and self._is_function():
            return self._function()
        token = self.advance()
        start = token.start
        match token.text:
            case "let":
                return self.term("let", start, "", *self._bindings("in"), self.expression())
            case "if":
                return self._conditional(start)
            case "each":
                return self.term("function", start, "", Term("name", "_"), self.expression())
            case "try":
                parts = [self.expression()]
                parts += [self.expression()] if self.take("otherwise", "catch") else []
                return self.term("operation", start, "try", *parts)
            case "type":
                self._type()
                return self.term("constant", start)
            case "(":
                inner = self.expression()
                self.expect(")")
                return inner._replace(start=start, end=self.term("", start).end)
            case "{":
                return self.term("list", start, "", *self._listed("}"))
            case "[" if self._is_record():
                return self.term("record", start, "", *self._bindings("]"))
            case "[":
                return self._access(Term("name", "_"), start)
            case "@":
                return self.term("name", start, unquoted(self.advance().text))
            case "null" | "true" | "false" | "...":
                return self.term("constant", start)
        return self.term("constant" if token.kind == "number" else token.kind, start, unquoted(token.text))

    def _conditional(self, start: int) -> Term:
        """Parse an `if`. A chain of `else if` is one term, however long."""
        parts = []
        while True:
            parts.append(self.expression())
            self.expect("then")
            parts.append(self.expression())
            self.expect("else")
            if not self.take("if"):
                return self.term("if", start, "", *parts, self.expression())

    def _listed(self, closer: str) -> list[Term]:
        parts: list[Term] = []
        while not self.take(closer):
            if parts:
                self.expect(",")
            parts.append(self.expression())
        return parts

    def _bindings(self, closer: str) -> list[Term]:
        parts: list[Term] = []
        while not self.take(closer):
            if parts:
                self.expect(",")
            start, name = self.next().start, self._field_name()
            self.expect("=")
            parts.append(self.term("binding", start, name, self.expression()))
        return parts

    def _field_name(self) -> str:
        """Parse a field's name, which may be several words."""
        start = self.next().start
        while not self.sees("=", "]", ","):
            self.advance()
        return unquoted(self.text[start : self.term("", start).end])

    def _access(self, holder: Term, start: int) -> Term:
        if not self.sees("["):
            name = self._field_name()
            self.expect("]")
            return self.term("field", start, name, holder)
        names = []
        while self.take("["):
            names.append(Term("string", self._field_name()))
            self.expect("]")
            self.take(",")
        self.expect("]")
        return self.term("projection", start, "", holder, *names)

    def _is_record(self) -> bool:
        ahead = 0
        while self.next(ahead).text not in ("=", "]", "[", ""):
            ahead += 1
        return self.next(ahead).text == "=" or (ahead == 0 and self.sees("]"))

    def _is_function(self) -> bool:
        ahead = 1
        while self.next(ahead).kind == "name" or self.next(ahead).text == ",":
            ahead += 1
        return self.next(ahead).text == ")" and any(
            self.next(ahead + step).text == "=>" and (step == 1 or self.next(ahead + 1).text == "as")
            for step in (1, 3, 4)
        )

    def _function(self) -> Term:
        start, names = self.advance().start, []
        while not self.take(")"):
            self.take("optional")
            names.append(Term("name", unquoted(self.advance().text)))
            if self.take("as"):
                self._type()
            self.take(",")
        if self.take("as"):
            self._type()
        self.expect("=>")
        return self.term("function", start, "", *names, self.expression())

    def _type(self) -> None:
        """Skip a type, as it says nothing of lineage."""
        while self.take("nullable"):
            continue
        is_bracketed = self.sees(*_CLOSERS)
        word = "" if is_bracketed else self.advance().text
        if is_bracketed or (word in ("table", "function") and self.sees("[", "(")):
            closers = [_CLOSERS[self.advance().text]]
            while closers:
                text = self.advance().text
                closers = (
                    [*closers, _CLOSERS[text]] if text in _CLOSERS else closers[:-1] if text == closers[-1] else closers
                )
