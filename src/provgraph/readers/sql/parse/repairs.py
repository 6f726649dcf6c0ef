"""Rewrites valid queries and changes that sqlglot refuses into forms of the same lineage that it accepts."""

import re

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from provgraph.readers.sql.parse import respelling, strictness, vendors
from provgraph.readers.sql.parse.fragments import SqlSyntaxError
from provgraph.readers.sql.parse.words import ANY, NAME, WORD, Found, Words, one_of

OUTPUT_INTO = "output_into"  # the argument of a change that holds its OUTPUT ... INTO

_AFTER_VERB = "(?:" + "|".join(f"(?<={verb} )" for verb in ("INSERT", "UPDATE", "DELETE", "MERGE", "REPLACE")) + ")"
_MODIFIER = _AFTER_VERB + r"(?:TOP \(\) (?:PERCENT )?|" + one_of("LOW_PRIORITY HIGH_PRIORITY DELAYED QUICK") + ")"
_MODIFIED = re.compile(r"(?:delete|update)\s+(?:top|low_priority|quick)\b", re.IGNORECASE)
_IDLE = "|".join(
    (
        f"{_MODIFIER}|{_AFTER_VERB}IGNORE ",
        r"(?<=UPDATE )OR \w+ |(?<=MERGE )WITH SCHEMA EVOLUTION |OVERRIDING \w+ VALUE |OPTION \(\) $|LOG ERRORS .*",
        r"^EXPLAIN (?:ANALY[SZ]E (?:VERBOSE )?|\(\) )|WITH (?:UR|CS|RS|RR) $",
        rf"(?<=DIRECTORY ' )USING {ANY}(?=SELECT |WITH |FROM )",
    )
)
# What must be rewritten first: RESET WHEN has no THEN, and the parser takes a script's columns for select items.
_MISREAD = {
    "teradata": re.compile(
        r"\b(?:reset|normalize|validtime|transactiontime|nontemporal|expand)\s|\b(?:begin|end)\s*\(", re.IGNORECASE
    ),
    **dict.fromkeys(("ansi", "oracle"), re.compile(r"\b(?:from|join|update)\s+only\b", re.IGNORECASE)),
    "hive": re.compile(r"""\busing\s+['"]""", re.IGNORECASE),
}
_ATTRIBUTES = {"FORMAT", "NAMED", "TITLE", "CASESPECIFIC", "UPPERCASE"}
_VALUE_ENDS = {TokenType.VAR, TokenType.IDENTIFIER, TokenType.R_PAREN, TokenType.NUMBER, TokenType.STRING}
_VALUE_ENDS |= {TokenType.END}
_INTO_BRACKET = re.compile(r"insert\s+into\s*\(", re.IGNORECASE)
_OUTPUT = (
    rf"(?<![.@=,+*/-] )(?<!SET )OUTPUT (?![=,.] |FROM |WHERE |AS )"
    rf"(?P<list>\S+ {ANY})(?:INTO (?P<name>{NAME})(?P<columns>\(\) )?)?"
    r"(?=(?:FROM|WHERE|VALUES|SELECT|DEFAULT|EXEC|EXECUTE|OUTPUT|OPTION) |(?<=\(\) )\(\) $|$)"
)


def parse(words: Words) -> exp.Expr:
    if words.rules.family == "tsql" and ";" in words.piece.text:
        words = _logins_with_commas(words)
    if (misread := _MISREAD.get(words.rules.family)) and misread.search(words.piece.text):
        words = vendors.rewritten(words)
    words = respelling.without_prefix_operators(respelling.with_keyword_aliases(words))
    strictness.check(words)
    bracketed = words.rules.family == "oracle" and _INTO_BRACKET.match(words.piece.text)
    if bracketed and (found := words.match(r"INSERT INTO (?P<query>\(\) )(?=\S)")):
        return _into_subquery(found)
    outputs = words.rules.family == "tsql" and "output" in words.piece.text.lower() and words.search(_OUTPUT)
    if outputs and words.search(one_of("INSERT UPDATE DELETE MERGE")):
        return _with_outputs(words)
    if words.rules.family == "teradata":
        words = _without_attributes(words)
        if found := words.match(rf"(?:UPDATE|UPD) (?P<name>{NAME})(?P<from>FROM {ANY})(?=SET )"):
            return _update_from(found)
        found = words.match(rf"INS(?:ERT)? (?:INTO )?(?P<name>{NAME})(?P<row>\(\) )$")
        if found and not found["row"].inside().match(r"SELECT |SEL |WITH |\(\) (?:UNION |$)"):
            words = words.of("INSERT INTO", found["name"], "VALUES", found["row"])
    if (
        words.rules.family in ("tsql", "mysql", "ansi")
        and _MODIFIED.search(words.piece.text)
        and words.search(_MODIFIER)
    ):
        repaired = _repaired(words)  # the parser would take the modifier for a table
    else:
        try:
            return respelling.parse(words)
        except SqlSyntaxError:
            repaired = _repaired(words)
            if repaired is words:
                raise
    tree = respelling.parse(repaired)
    tree.meta["top"] = bool(words.search(_AFTER_VERB + "TOP "))  # so not every row is changed
    return tree


def _logins_with_commas(words: Words) -> Words:
    """Only `OPENROWSET('provider', 'server';'user';'password', ...)` leaves a semicolon in a statement."""
    for index in [index for index, token in enumerate(words.tokens) if token.token_type is TokenType.SEMICOLON]:
        words = words.of(words[:index], ",", words[index + 1 :])
    return words


def _without_attributes(words: Words) -> Words:
    """Teradata's `x (INTEGER)` and `x (FORMAT '99', NAMED y)`, which the parser would take for calls of `x`."""
    tokens, parser = words.tokens, words.rules.parser.parser_class
    first = next((index for index, token in enumerate(tokens) if token.token_type is TokenType.SELECT), len(tokens))
    for index in range(len(tokens) - 3, first, -1):
        before, bracket, word, after = tokens[index - 1 : index + 3]
        if bracket.token_type is not TokenType.L_PAREN or before.token_type not in _VALUE_ENDS:
            continue
        typed = word.token_type in parser.TYPE_TOKENS and after.text in ("(", ")", ",")
        if (typed and before.text.upper() not in parser.FUNCTIONS) or _is_attribute(word.text, after.text):
            end = words.group_end(index)
            named = words[index + 1 : end - 1].search(rf"NAMED (?P<name>{WORD})")
            words = words.of(words[:index], *(("AS", named["name"]) if named else ()), words[end:])
    return words


def _is_attribute(word: str, following: str) -> bool:
    if word.upper() == "NOT":
        return following.upper() in ("CASESPECIFIC", "CS")
    return word.upper() in _ATTRIBUTES


def _update_from(found: Found) -> exp.Expr:
    """Teradata's `UPDATE name FROM tables SET ...`."""
    update = found.words.of("UPDATE", found["name"], found.after).parse()
    tables = found.words.of("SELECT 1", found["from"]).parse()
    tables.args["from_"].this.set("joins", tables.args.get("joins"))
    update.set("from_", tables.args["from_"])
    return update


def _into_subquery(found: Found) -> exp.Expr:
    """Oracle's `INSERT INTO (SELECT ...)`."""
    insert = parse(found.words.of("INSERT INTO subquery", found.after))
    name = insert.this.this if isinstance(insert.this, exp.Schema) else insert.this
    query = parse(found["query"].inside())
    name.replace(exp.Subquery(this=query, alias=name.args.get("alias")))
    return insert


def _with_outputs(words: Words) -> exp.Expr:
    clauses = []
    while found := words.search(_OUTPUT):
        clause = exp.Returning(expressions=words.of("SELECT", found["list"]).parse().expressions)
        if found["name"]:
            listed = [column.identifier() for column in found["columns"].inside().split()]
            clause.set("into", exp.Schema(this=found["name"].table(), expressions=listed))
        clauses.append(clause)
        words = words.of(found.before, found.after)
    tree = parse(words)
    for clause in clauses:
        tree.set(OUTPUT_INTO if clause.args.get("into") else "returning", clause)
    return tree


def _repaired(words: Words) -> Words:
    words = respelling.without_idle_words(_bulk_rowsets(words.without(_IDLE)))
    if found := words.match(r"INSERT (?P<name>FIRST )(?!WHEN |INTO )"):
        words = words.of("INSERT INTO", found["name"], found.after)
    if found := words.match(r"(?:REPLACE|UPSERT) (?:INTO )?"):
        words = words.of("INSERT INTO", found.after)
    if found := words.match(rf"(?:DEL|DELETE) (?:FROM )?(?P<rest>{ANY})(?:ALL )?$"):
        words = words.of("DELETE FROM", found["rest"]) if words.rules.family == "teradata" else words
    if found := words.search(rf"(?P<target>(?:INSERT|MERGE) (?:INTO )?{NAME})WITH \(\) "):  # table hints
        words = words.of(found.before, found["target"], found.after)
    if found := words.match(rf"(?P<target>INSERT INTO (?:TABLE )?{NAME})(?P<columns>\(\) )(?P<part>PARTITION \(\) )"):
        words = words.of(found["target"], found["part"], found["columns"], found.after)
    if found := words.match(
        rf"(?P<target>INSERT INTO {NAME})(?!VALUES |SELECT |PARTITION ){WORD}(?P<columns>\(\) )(?=\S)"
    ):
        names = [part for column in found["columns"].inside().split() for part in (",", column[-1:])]
        words = words.of(found["target"], "(", *names[1:], ")", found.after)
    if words.rules.family == "postgres":
        words = respelling.with_named_operators(_into_whole_columns(words))
    if found := words.match(r"UPDATE \(\) (?=SET )"):
        words = words.of(found[0], "subquery", found.after)
    if words.match("MERGE ") and (found := words.search(rf"DELETE WHERE (?P<test>{ANY})(?=WHEN NOT MATCHED |$)")):
        words = words.of(found.before, "WHEN MATCHED AND", found["test"], "THEN DELETE", found.after)
    while found := words.search(rf"(?:(?<=SET )|(?<=, )|(?<=SELECT ))(?P<name>{NAME})(?P<sign>[-+*/%&|^] )= "):
        words = words.of(found.before, found["name"], "=", found["name"], found["sign"], found.after)
    return vendors.rewritten(words)


def _into_whole_columns(words: Words) -> Words:
    """`INSERT INTO t (a[1], b.c)` writes `a` and `b`."""
    found = words.search(rf"(?P<target>INSERT INTO {NAME})(?P<columns>\(\) )(?=\S)")
    columns = list(found["columns"].inside().split()) if found else []
    if not found or not any(len(one) > 1 for one in columns):
        return words
    if not all(one.match(rf"{WORD}(?:\[\] |\. {WORD})*$") for one in columns):
        return words
    names = [part for column in columns for part in (",", column[:1])]
    return words.of(found.before, found["target"], "(", *names[1:], ")", found.after)


def _bulk_rowsets(words: Words) -> Words:
    """`OPENROWSET(BULK 'file', options)` reads a file, and so does `read_text('file')`."""
    texts = [token.text.upper() for token in words.tokens]
    for index in reversed(range(len(texts) - 3)):
        if texts[index : index + 3] == ["OPENROWSET", "(", "BULK"]:
            end = words.group_end(index + 1)
            if texts[end : end + 2] == ["WITH", "("]:
                end = words.group_end(end + 1)
            words = words.of(words[:index], "read_text(", words[index + 3 : index + 4], ")", words[end:])
    return words


def locations(words: Words) -> list[str]:
    """The files that the words start with: a string, a list of strings, or a stage such as `@name/path`."""
    if not words:
        return []
    first = words.tokens[0]
    if first.token_type in (TokenType.L_PAREN, TokenType.L_BRACKET):
        return words[: words.group_end(0)].strings()
    if first.token_type is TokenType.IDENTIFIER:
        return [first.text]
    if words[:1].strings() or not first.text.startswith("@"):
        return words[:1].strings()
    return [words.piece.text[first.start :].split(maxsplit=1)[0].rstrip(",)")]
