"""Traces UNION, INTERSECT and EXCEPT."""

from collections.abc import Sequence
from itertools import groupby

from sqlglot import exp

from provgraph.model.evidence import PROVED
from provgraph.model.names import Column, Name
from provgraph.readers.flow.nodes import Alignment, Field, Gap, Item, Node, Relation, align, blurred, labels_of
from provgraph.readers.sql.query import conventions, expressions, structs
from provgraph.readers.sql.query.scopes import Scope


def combine(syntax: exp.SetOperation, scope: Scope) -> Relation:
    """Return the relation of a chain of set operations. It does not recurse, because a long chain is a deep tree."""
    chain = [syntax]
    while isinstance(chain[-1].this, exp.SetOperation) and not chain[-1].this.args.get("with_"):
        chain.append(chain[-1].this)
    chain.reverse()
    branches = [
        scope.context.trace_query(part, scope.beside(scope.label))
        for part in (chain[0].this, *(o.expression for o in chain))
    ]
    terms = [branches[0]]
    operations: list[exp.SetOperation] = []
    # sqlglot reads left to right, but most databases bind INTERSECT tighter.
    tighter = scope.context.rules.intersect_binds_tighter
    for operation, branch in zip(chain, branches[1:], strict=True):
        if tighter and isinstance(operation, exp.Intersect):
            terms[-1] = apply(operation, terms[-1], branch, scope)
        else:
            terms.append(branch)
            operations.append(operation)
    result, rest = terms[0], iter(terms[1:])
    for kind, run in groupby(operations, key=_kind):
        alike_operations = list(run)
        if kind is None:
            for operation in alike_operations:
                result = apply(operation, result, next(rest), scope)
        else:
            result = _union_of(alike_operations, [result, *(next(rest) for _ in alike_operations)], scope, True)
    return result


def _kind(operation: exp.SetOperation) -> bool | None:
    """Return whether a plain UNION is DISTINCT, or None for any other operation.

    Unions of one kind can be regrouped.
    """
    plain = isinstance(operation, exp.Union) and not operation.args.get("by_name")
    return bool(operation.args.get("distinct")) if plain else None


def _union_of(operations: Sequence[exp.SetOperation], terms: Sequence[Relation], scope: Scope, last: bool) -> Relation:
    """Unite terms by halves, which keeps the graph shallow. Only the last union needs to remove duplicates."""
    if not operations:
        return terms[0]
    middle = len(operations) // 2
    left = _union_of(operations[:middle], terms[: middle + 1], scope, False)
    right = _union_of(operations[middle + 1 :], terms[middle + 1 :], scope, False)
    return apply(operations[middle], left, right, scope, compare=last)


def alike(relations: Sequence[Relation]) -> Relation:
    """Return the union of relations that have the same columns, even if it is not known which."""
    if len(relations) == 1:
        return relations[0]

    def value(column: Column) -> Node:
        values = [
            [item.node for item in relation.named(column.key)] or [relation.gaps[0].resolve(column)]
            for relation in holders(column)
        ]
        return Node(node for nodes in values for node in nodes)

    def holders(column: Column) -> list[Relation]:
        return [relation for relation in relations if relation.gaps or relation.named(column.key)]

    items: list[Item] = [
        Field(item.column, value(item.column)) for item in relations[0].items if isinstance(item, Field)
    ]
    if relations[0].gaps:
        whole = Node(item.node for relation in relations for item in relation.items)
        items.append(Gap(labels_of(gap for relation in relations for gap in relation.gaps), blurred([whole]), value))
    return Relation(
        items, Node(control=[relation.rows for relation in relations]), Node(relation.counted for relation in relations)
    )


def apply(operation: exp.SetOperation, left: Relation, right: Relation, scope: Scope, compare: bool = True) -> Relation:
    """Return the result of one set operation. Without `compare`, removing duplicates adds no condition."""
    rows = [left.rows, right.rows]
    union = isinstance(operation, exp.Union)
    if operation.args.get("by_name"):
        left, right = _corresponding(operation, left, right, scope)
    if compare and (not union or operation.args.get("distinct")):
        words = operation.key.upper() + ("" if operation.args.get("distinct") else " ALL")
        origin = scope.context.origin("distinct" if union else operation.key, operation.expression, scope.label, words)
        rows.append(expressions.deciding((item.node for item in (*left.items, *right.items)), origin))
    items = (_by_name if operation.args.get("by_name") else _by_position)(operation, left, right, scope)
    if isinstance(operation, exp.Except):
        return Relation(left.items, Node(control=rows), left.counted)
    return Relation(items, Node(control=rows), Node([left.counted, right.counted]))


def _by_position(operation: exp.SetOperation, left: Relation, right: Relation, scope: Scope) -> list[Item]:
    context = scope.context
    aligned = align(left.items, right.items)
    same = None
    if not left.gaps and not right.gaps and len(left.items) != len(right.items):
        sizes = f"{len(left.items)} and {len(right.items)}"
        context.report(operation.expression, f"the sides of {operation.key.upper()} have {sizes} columns.")
        aligned = Alignment([], [], left.items, right.items)
    elif (aligned.left or aligned.right) and not isinstance(operation, exp.Except):
        same = conventions.SameNames(aligned.right, context)
        labels, outcome = (
            labels_of((*left.gaps, *right.gaps)) or "its sides",
            ", and are assumed to match by name" if same else "",
        )
        message = f"the columns of {labels} cannot be matched by position{outcome}. Load their DDL."
        context.report(operation.expression, message)
    unknown = blurred(item.node for item in aligned.right)
    return [
        *_merged(aligned.front, scope),
        *(_widened(item, unknown, same) for item in aligned.left),
        *_merged(aligned.back, scope),
    ]


def _merged(pairs: Sequence[tuple[Field, Field]], scope: Scope) -> list[Field]:
    return [
        Field(left.column, Node(structs.alike([left.node, right.node], scope.context.rules))) for left, right in pairs
    ]


def _widened(item: Item, other: Node, same: conventions.SameNames | None) -> Item:
    """Return an item of the first side, with the values of the other side whose positions are not known."""

    def value(column: Column, first: Node) -> Node:
        return Node([first, *(same.value(column) if same else ()), other])

    if isinstance(item, Field):
        return Field(item.column, value(item.column, item.node))
    return item._replace(
        node=Node([item.node, other]),
        resolve=lambda column: value(column, item.resolve(column)),
        namesakes=_tables_of([item._replace(table=None), *(same.gaps if same and len(same.items) == 1 else ())]),
    )


def _tables_of(gaps: Sequence[Gap]) -> tuple[Name, ...]:
    return tuple(dict.fromkeys(table for gap in gaps for table in (gap.table, *gap.namesakes) if table))


def _corresponding(operation: exp.SetOperation, left: Relation, right: Relation, scope: Scope) -> list[Relation]:
    """Return the two sides without the columns that INNER, LEFT or a list of names leaves out."""
    kept: list[Column] | None = None
    left_columns = [item.column for item in left.items if isinstance(item, Field)]
    if names := operation.args.get("on"):
        kept = [scope.context.rules.column(name.this) for name in names]
    elif operation.side == "LEFT" and not left.gaps:
        kept = left_columns
    elif operation.kind == "INNER" and not left.gaps and not right.gaps:
        kept = [column for column in left_columns if right.named(column.key)]
    if kept is None:
        return [left, right]
    keys = {column.key for column in kept}
    return [
        side.with_items(
            [*(i for i in side.items if isinstance(i, Field) and i.column.key in keys), *map(Gap.filtered, side.gaps)]
        )
        for side in (left, right)
    ]


def _by_name(operation: exp.SetOperation, left: Relation, right: Relation, scope: Scope) -> list[Item]:
    if left.gaps or right.gaps:
        labels = labels_of((*left.gaps, *right.gaps))
        message = f"BY NAME needs the columns of {labels}. Each is assumed to have those that are read of the result."
        scope.context.report(operation.expression, f"{message} Load their DDL.")
    evidence = scope.context.tables.evidence
    sides = [(side, conventions.SameNames(side.gaps, scope.context)) for side in (left, right)]

    def value(column: Column, listed: bool = False) -> Node:
        """Return a column of the result. A side without DDL may lack it, and seldom has one that the other lists."""
        nodes = []
        for side, same in sides:
            choice = evidence.choose([gap for gap in side.gaps if gap.may_hold(column.key)], column.key)
            guessed = [] if listed or side.named(column.key) else same.value(column)
            if side.named(column.key):
                nodes += [item.node for item in side.named(column.key)]
            elif choice and choice.reason == PROVED:
                nodes.append(evidence.value(choice, column))
            else:
                nodes += [*guessed, *(gap.node for gap in side.gaps)]
        return Node(nodes)

    columns = {
        item.column.key: item.column for item in reversed((*left.items, *right.items)) if isinstance(item, Field)
    }
    order = dict.fromkeys(item.column.key for item in (*left.items, *right.items) if isinstance(item, Field))
    items: list[Item] = [Field(columns[key], value(columns[key], listed=True)) for key in order]
    if gaps := [*left.gaps, *right.gaps]:
        hidden = frozenset.intersection(*(gap.hidden for gap in gaps))
        namesakes = _tables_of([side.gaps[0] for side in (left, right) if len(side.gaps) == 1])
        items.append(Gap(labels_of(gaps), Node(gap.node for gap in gaps), value, hidden, namesakes=namesakes))
    return items
