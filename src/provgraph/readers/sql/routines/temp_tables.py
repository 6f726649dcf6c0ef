"""Reports temporary tables that outlive the routine which creates them.

In other code their names look like any table's.
"""

from sqlglot import exp

from provgraph.model.names import Column, Name
from provgraph.model.routines import TEMPORARY
from provgraph.model.schemas import UNKNOWN
from provgraph.readers.sql.query.context import Context
from provgraph.readers.sql.routines.activation import Activation

_MARK = Column("#temporary", "")


def publish(run: Activation) -> None:
    """Tell other files of the current temporary tables.

    This is done at a call, and where a routine or a script ends.
    """
    if run.rules.session_temp_tables:
        for name, table in run.tables.temporary.items():
            if table.declared_temporary and len(name.dataset) == 1:
                run.script.library.add([Column(name.path[0], table.label)], TEMPORARY, [_MARK])


def is_left(run: Activation, name: str) -> bool:
    """Return whether other code leaves a temporary table of this name, and no DDL defines a permanent one."""
    library, tables = run.script.library, run.tables
    if not library.exactly(library.name([Column(name, name)], TEMPORARY)):
        return False
    keys = [(name,), *((*(schema.key for schema in prefix), name) for prefix in tables.search_path)]
    return all(tables.catalog.shape(Name(tables.namespace, key)) == UNKNOWN for key in keys)


def check(run: Activation, context: Context) -> None:
    """Report each table without DDL that has the name of another routine's temporary table."""
    if not run.rules.session_temp_tables or not (run.routine or run.script.ledger.calls):
        return
    library, tables = run.script.library, run.tables
    for syntax in context.statement.tree.find_all(exp.Table):
        if not isinstance(syntax.this, exp.Identifier) or syntax.db:
            continue
        part = run.rules.part(syntax.this)
        if Name(tables.namespace, (part.key,)) in tables.temporary:
            continue
        keys = [(*(schema.key for schema in prefix), part.key) for prefix in tables.search_path]
        used = [table for key in (*keys, (part.key,)) if (table := tables.permanent.get(Name(tables.namespace, key)))]
        if used and tables.shape(used[0]) == UNKNOWN and library.exactly(library.name([part], TEMPORARY)):
            message = f"{part.name} is a temporary table of other code, so lineage does not pass through it."
            context.report(syntax, f"{message} If it is a permanent table here, load its DDL.")
