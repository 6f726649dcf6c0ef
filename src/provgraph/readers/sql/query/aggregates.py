"""Recognises aggregates: for GROUP BY ALL, for those that depend on row order, and with ClickHouse's suffixes."""

import re

from sqlglot import exp

from provgraph.readers.sql.query.scopes import Scope

# Built-in aggregates that sqlglot parses as plain functions.
_UNPARSED = re.compile(
    r"\w+_?agg|approx_\w+|hll_?(?:accumulate|combine|count)?|product|histogram\w*|entropy|mad|geomean|f(?:sum|avg)"
    r"|kahan_sum|sumkahan|weighted_avg|wavg|arbitrary|every|mean|std|try_(?:sum|avg)|arg_?m(?:in|ax)_null|kurtosis_pop"
    r"|reservoir_quantile|percentile(?:_approx)?|collect_(?:list|set)|count_min_sketch|regr_\w+|minhash(?:_combine)?"
)
_IN_ORDER = (exp.ArrayAgg, exp.GroupConcat, exp.JSONArrayAgg, exp.First, exp.Last)
_UNPARSED_IN_ORDER = re.compile(r"jsonb?_agg|xmlagg|collect_list|grouparray|json_group_array|wm_concat")
# ClickHouse's aggregates take suffixes, as in `argMaxIf(value, key, condition)`.
_SUFFIX = re.compile(
    r"(?<=\w)(If|ArgM(?:in|ax)|Resample|Array|Map|SimpleState|State|Merge|ForEach|Distinct|Or(?:Default|Null))\Z"
)
_ADDS_A_KEY = ("If", "ArgMin", "ArgMax", "Resample")  # each takes one more argument, which chooses the rows
_NOT_AGGREGATES = {"multiIf", "nullIf", "throwIf"}


def depends_on_order(item: exp.Expr) -> bool:
    """Return whether the item has an aggregate that depends on row order, and has no ORDER BY of its own."""
    for part in item.walk(prune=lambda part: isinstance(part, exp.Query | exp.Window | exp.WithinGroup)):
        named = isinstance(part, exp.Anonymous | exp.AnonymousAggFunc) and _UNPARSED_IN_ORDER.fullmatch(
            part.name.lower()
        )
        if (named or isinstance(part, _IN_ORDER)) and not part.find(exp.Order):
            return True
    return False


def is_aggregated(item: exp.Expr, scope: Scope) -> bool:
    """Return whether the item holds an aggregate or a window, itself or through the alias of an earlier item."""
    pending, seen = [item], {item.alias.lower()}
    while pending:
        for part in pending.pop().walk(prune=lambda part: isinstance(part, exp.Query)):
            if isinstance(part, exp.AggFunc | exp.Window | exp.Filter | exp.WithinGroup):
                return True
            if isinstance(part, exp.Anonymous) and _UNPARSED.fullmatch(part.name.lower()):
                return True
            if isinstance(part, exp.Column) and not part.table:
                key = scope.context.rules.column(part.this).key
                hidden = any(source.relation.named(key) for source in scope.ranges)
                if key in scope.aliases and key not in seen and not hidden:
                    seen.add(key)
                    pending.append(scope.aliases[key].syntax)
    return False


def has_combinator(name: str) -> bool:
    """Return whether a function's name ends in one of ClickHouse's suffixes."""
    return name not in _NOT_AGGREGATES and bool(_SUFFIX.search(name))


def combinator_arguments(call: exp.Expr) -> list[tuple[exp.Expr, bool]]:
    """Return each argument of such an aggregate, with whether it only chooses the rows."""
    name, keys = call.name, 0
    while suffix := _SUFFIX.search(name):
        name, keys = name[: suffix.start()], keys + (suffix[1] in _ADDS_A_KEY)
    parts = call.args.get("params") or call.expressions  # in `quantileIf(0.5)(x, c)`, the second brackets
    values = 1 if name in ("argMin", "argMax") else max(len(parts) - keys, 1)
    return [(part, index >= values) for index, part in enumerate(parts)]
