"""UNION, INTERSECT and EXCEPT."""

from collections.abc import Sequence

from sqlglot import exp

from provgraph.model.names import Column
from provgraph.readers.sql import expressions, queries
from provgraph.readers.sql.flow import Alignment, Field, Gap, Item, Node, Relation, align, blurred
from provgraph.readers.sql.scopes import Scope


def combine(syntax: exp.SetOperation, scope: Scope) -> Relation:
    """A long chain is a tree as deep as it is long, so it is walked in a loop."""
    chain = [syntax]
    while isinstance(chain[-1].this, exp.SetOperation) and not chain[-1].this.args.get("with_"):
        chain.append(chain[-1].this)
    chain.reverse()
    branches = [
        queries.query(part, scope.beside(scope.label)) for part in (chain[0].this, *(o.expression for o in chain))
    ]
    terms = [branches[0]]
    operations: list[exp.SetOperation] = []
    # The parser reads left to right, but most databases bind INTERSECT tighter.
    tighter = scope.context.rules.family not in ("oracle", "sqlite")
    for operation, branch in zip(chain, branches[1:], strict=True):
        if tighter and isinstance(operation, exp.Intersect):
            terms[-1] = apply(operation, terms[-1], branch, scope)
        else:
            terms.append(branch)
            operations.append(operation)
    result = terms[0]
    for index, operation in enumerate(operations):
        following = operations[index + 1] if index + 1 < len(operations) else None
        # The next UNION's de-duplication covers this one's.
        covered = isinstance(operation, exp.Union) and isinstance(following, exp.Union) and following.args["distinct"]
        result = apply(operation, result, terms[index + 1], scope, compare=not covered)
    return result


def apply(operation: exp.SetOperation, left: Relation, right: Relation, scope: Scope, compare: bool = True) -> Relation:
    rows = [left.rows, right.rows]
    union = isinstance(operation, exp.Union)
    if compare and (not union or operation.args.get("distinct")):
        words = operation.key.upper() + ("" if operation.args.get("distinct") else " ALL")
        origin = scope.context.origin("distinct" if union else operation.key, operation.expression, scope.label, words)
        rows.append(expressions.deciding((item.node for item in (*left.items, *right.items)), origin))
    items = _by_name(left, right) if operation.args.get("by_name") else _by_position(operation, left, right, scope)
    if isinstance(operation, exp.Except):
        return Relation(left.items, Node(control=rows), left.counted)
    return Relation(items, Node(control=rows), Node([left.counted, right.counted]))


def _by_position(operation: exp.SetOperation, left: Relation, right: Relation, scope: Scope) -> list[Item]:
    context = scope.context
    aligned = align(left.items, right.items)
    if not left.gaps and not right.gaps and len(left.items) != len(right.items):
        sizes = f"{len(left.items)} and {len(right.items)}"
        context.report(operation.expression, f"the sides of {operation.key.upper()} have {sizes} columns.")
        aligned = Alignment([], [], left.items, right.items)
    elif (aligned.left or aligned.right) and not isinstance(operation, exp.Except):
        labels = " and ".join(dict.fromkeys(gap.label for gap in (*left.gaps, *right.gaps) if gap.label))
        context.report(operation.expression, f"the columns of {labels} cannot be matched by position. Load their DDL.")
    unknown = blurred(item.node for item in aligned.right)
    return [*_merged(aligned.front), *(_widened(item, unknown) for item in aligned.left), *_merged(aligned.back)]


def _merged(pairs: Sequence[tuple[Field, Field]]) -> list[Field]:
    return [Field(one.column, Node([one.node, other.node])) for one, other in pairs]


def _widened(item: Item, other: Node) -> Item:
    if isinstance(item, Field):
        return Field(item.column, Node([item.node, other]))
    resolve = item.resolve
    return item._replace(node=Node([item.node, other]), resolve=lambda column: Node([resolve(column), other]))


def _by_name(left: Relation, right: Relation) -> list[Item]:
    def value(column: Column) -> Node:
        # A side without DDL may or may not have the column.
        return Node(part.node for side in (left, right) for part in (side.named(column.key) or side.gaps))

    columns = {
        item.column.key: item.column for item in reversed((*left.items, *right.items)) if isinstance(item, Field)
    }
    order = dict.fromkeys(item.column.key for item in (*left.items, *right.items) if isinstance(item, Field))
    gaps: list[Gap] = [*left.gaps, *right.gaps]
    return [*(Field(columns[key], value(columns[key])) for key in order), *gaps]
