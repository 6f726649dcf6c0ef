"""Parses Snowflake's CREATE SEMANTIC VIEW, and the SEMANTIC_VIEW(...) clause that queries one."""

from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from provgraph.readers.sql.parse import repairs
from provgraph.readers.sql.parse.words import ANY, NAME, WORD, Words

KIND = "SEMANTIC VIEW"
QUERY_MARK = "semantic_view__"  # the alias of the view in the query that a SEMANTIC_VIEW clause becomes

_HEAD = rf"CREATE (?:OR \w+ )?SEMANTIC VIEW (?:IF NOT EXISTS )?(?P<name>{NAME})"
_TABLE = rf"(?:(?P<alias>{WORD})AS )?(?:(?P<query>\(\) )|(?P<name>{NAME}))"
_RELATIONSHIP = rf"(?:{WORD}AS )?(?P<table>{WORD})(?P<keys>\(\) )REFERENCES (?P<other>{WORD})(?P<referenced>\(\) )?$"
_MEMBER = (
    rf"(?:(?:PUBLIC|PRIVATE) (?!\. |AS ))?(?:(?P<table>{WORD})\. )?(?P<name>{WORD})(?P<options>{ANY})AS "
    rf"(?P<value>\S+ {ANY})(?=WITH (?:SYNONYMS|CORTEX|TAG) |(?:SYNONYMS|TAG|SAMPLE_VALUES) (?:= )?\(\) "
    r"|COMMENT (?:= )?' |IS_ENUM |LABELS = |$)"
)
_SECTION = r"(?<!\. )(?:METRICS|DIMENSIONS|FACTS|WHERE) (?!\. )"


def create(words: Words) -> exp.Expr | None:
    """Return a `Create` with the logical tables, their keys, and an `Alias` for each fact, dimension and metric."""
    head = words.match(_HEAD)
    if head is None:
        return None
    if clone := head.after.match(rf"CLONE (?P<name>{NAME})"):
        return exp.Create(this=head["name"].table(), kind="VIEW", expression=clone["name"].table())
    tables, keys = [], []
    primary_keys: dict[str, list[exp.Identifier]] = {}
    for item in _section(head.after, "TABLES"):
        tables.append(table := _logical_table(item))
        if primary := item.search(r"PRIMARY KEY (?P<list>\(\) )"):
            primary_keys[table.alias.lower()] = _names(primary["list"])
    if not tables:
        raise head["name"].error("TABLES (...) must follow it")
    for item in _section(head.after, "RELATIONSHIPS"):
        if not (parts := item.match(_RELATIONSHIP)):
            raise item.error("a relationship is written `table (columns) REFERENCES table`")
        referencing, other = parts["table"].identifier(), parts["other"].identifier()
        referenced = _names(parts["referenced"]) or primary_keys.get(other.name.lower(), [])
        keys += [exp.Column(this=name, table=referencing.copy()) for name in _names(parts["keys"])]
        keys += [exp.Column(this=name.copy(), table=other.copy()) for name in referenced]
    members = [
        _member(item, kind) for kind in ("FACTS", "DIMENSIONS", "METRICS") for item in _section(head.after, kind)
    ]
    model = exp.Select(expressions=members, joins=[exp.Join(this=table) for table in tables])
    model.set("where", exp.Where(this=exp.Tuple(expressions=keys)))
    return exp.Create(this=head["name"].table(), kind=KIND, expression=model)


def _section(words: Words, keyword: str) -> list[Words]:
    parts = words.search(rf"{keyword} (?P<list>\(\) )")
    return list(parts["list"].inside().split()) if parts else []


def _names(listed: Words) -> list[exp.Identifier]:
    """Return the columns of a key, without the keywords of an ASOF or a range join."""
    items = (item.without(r"^(?:ASOF|BETWEEN) (?=\S)|(?<=\S )(?:AND|EXCLUSIVE) ") for item in listed.inside().split())
    return [item[index:].identifier() for item in items for index in range(len(item))]


def _logical_table(item: Words) -> exp.Expr:
    parts = item.match(_TABLE)
    if parts is None or (parts["query"] and not parts["alias"]):
        raise item.error("a table was expected")
    table = exp.Subquery(this=repairs.parse(parts["query"].inside())) if parts["query"] else parts["name"].table()
    table.set("alias", exp.TableAlias(this=(parts["alias"] or parts["name"][-1:]).identifier()))
    return table


def _member(item: Words, kind: str) -> exp.Expr:
    parts = item.match(_MEMBER)
    if parts is None:
        raise item.error(f"each of the {kind} is written `table.name AS expression`")
    tokens = [token for token in parts["value"].tokens if token.text.upper() != "EXCLUDING"]
    value = repairs.parse(item.of("SELECT", Words(tokens, item.piece, item.rules))).expressions[0]
    if order := parts["options"].search(r"NON ADDITIVE BY (?P<list>\(\) )"):  # the last row in that order counts
        keys = repairs.parse(item.of("SELECT 1 ORDER BY", order["list"].inside())).args["order"]
        value = exp.Order(this=value, expressions=keys.expressions)
    member = exp.Alias(this=value, alias=parts["name"].identifier())
    member.meta.update(section=kind, table=parts["table"].identifier() if parts["table"] else None)
    return member


def with_plain_queries(words: Words) -> Words:
    """Rewrite each `SEMANTIC_VIEW(v DIMENSIONS d METRICS m)` as `(SELECT d, m FROM v GROUP BY d)`."""
    tokens = words.tokens
    for index in range(len(tokens) - 2, 0, -1) if "semantic_view" in words.piece.text.lower() else ():
        if tokens[index].text.upper() == "SEMANTIC_VIEW" and tokens[index + 1].token_type is TokenType.L_PAREN:
            end = words.group_end(index + 1)
            words = words.of(words[:index], "(", _query(words[index + 2 : end - 1]), ")", words[end:])
    return words


def _query(clause: Words) -> Words:
    """Return the plain query for the contents of a SEMANTIC_VIEW clause."""
    name = clause.match(NAME)
    sections = list(name.after.all(_SECTION)) if name else []
    if not name or not sections:
        raise clause.error("METRICS, DIMENSIONS or FACTS must follow the semantic view")
    items: list[Words | str] = []
    keys: list[Words | str] = []
    where: list[Words] = []
    for section, following in zip(sections, [*sections[1:], None], strict=True):
        rest = section.words
        listed = rest.between(section.match.end(), following.match.start() if following else len(rest.outline))
        keyword = section.match[0].strip()
        where += (section[0], listed) if keyword == "WHERE" else ()
        for item in listed.split() if keyword != "WHERE" else ():
            # `orders.*` is all of one section, so the section stays with it.
            items += (",", f"{keyword}__.", item) if item.match(rf"{WORD}\. \* $") else (",", item)
            keys += (
                (",", items[-2] if items[-2] != "," else "", _without_alias(item)) if keyword == "DIMENSIONS" else ()
            )
    grouping = ("GROUP BY", *keys[1:]) if keys and not clause.search(r"(?<!\. )FACTS (?!\. )") else ()
    return clause.of("SELECT", *items[1:], "FROM", name[0], QUERY_MARK, *where, *grouping)


def _without_alias(item: Words) -> Words:
    aliased = item.match(r"(?P<value>.*(?<!\. )(?<!:: )(?<!AS )(?<=[\w)\"'] ))(?:AS )?(?!END )[\w\"]+ $")
    return aliased["value"] if aliased else item
