"""Writes small SSIS packages. A column's lineage id is `component.column`, and a component's output `component>0`."""

from itertools import pairwise
from xml.sax.saxutils import escape, quoteattr

NAMESPACE = 'xmlns:DTS="www.microsoft.com/SqlServer/Dts"'
SERVER = "Data Source=db1;User ID=me;Password=hunter2;Initial Catalog=Sales;Provider=SQLNCLI11.1"


def tag(element, *children, **attributes):
    prefix = "DTS:" if element.startswith("DTS:") else ""
    written = "".join(f" {prefix}{name}={quoteattr(str(value))}" for name, value in attributes.items())
    return f"<{element}{written}>{''.join(children)}</{element}>\n"


def properties(values):
    return tag("properties", *(tag("property", escape(str(value)), name=name) for name, value in values.items()))


def takes(lineage, external=None, writable=False, **values):
    more = {"externalMetadataColumnId": f"x:{external}"} if external else {}
    more |= {"usageType": "readWrite"} if writable else {}
    return tag("inputColumn", properties(values), refId=f"in:{lineage}", lineageId=lineage, **more)


def gives(lineage, external=None, position=0, **values):
    more = {"externalMetadataColumnId": f"x:{external}"} if external else {}
    name = lineage.rpartition(".")[2]
    return tag("outputColumn", properties(values), lineageId=lineage, name=name, sortKeyPosition=position, **more)


def externals(names):
    return tag("externalMetadataColumns", *(tag("externalMetadataColumn", refId=f"x:{one}", name=one) for one in names))


def output(*columns, settings=None, external=(), synchronous=True, **attributes):
    return tag("outputColumns", *columns) + properties(settings or {}) + externals(external), synchronous, attributes


def component(name, kind, inputs=None, outputs=(), external=(), connection="DB", **values):
    """`inputs` gives the columns that it lists of each output that feeds it."""
    inputs = inputs or {}
    ins = (
        tag("input", tag("inputColumns", *columns), externals(external), refId=f"{name}<{n}")
        for n, columns in enumerate(inputs.values())
    )
    outs = (
        tag(
            "output", body, refId=f"{name}>{n}", name=f"out{n}", synchronousInputId=f"{name}<0" if tied else "0", **more
        )
        for n, (body, tied, more) in enumerate(outputs)
    )
    link = tag("connections", tag("connection", connectionManagerRefId=f"Project.ConnectionManagers[{connection}]"))
    parts = properties(values), link, tag("inputs", *ins), tag("outputs", *outs)
    paths = "".join(tag("path", startId=start, endId=f"{name}<{n}") for n, start in enumerate(inputs))
    return tag("component", *parts, name=name, componentClassID=kind if "." in kind else f"Microsoft.{kind}"), paths


def source(name="S", columns="a b c k", kind="OLEDBSource", **values):
    own = (gives(f"{name}.{one}", one, position=int(one == "k")) for one in columns.split())
    values = values or {"OpenRowset": f"[{name}]", "AccessMode": 0, "SqlCommand": "SELECT stale FROM old"}
    return component(name, kind, outputs=[output(*own, external=columns.split(), synchronous=False)], **values)


def target(start, kind="OLEDBDestination", settings=None, **columns):
    taken = {start: [takes(lineage, name) for name, lineage in columns.items()]}
    return component("T", kind, taken, external=columns, **(settings or {"OpenRowset": "T", "AccessMode": 3}))


def task(name, kind, data, *more, **attributes):
    return tag(
        "DTS:Executable",
        *more,
        tag("DTS:ObjectData", data),
        refId=name,
        ObjectName=name,
        CreationName=kind,
        **attributes,
    )


def flow(*components, name="Flow", more=""):
    parts = tag("components", *(one for one, _ in components)) + tag("paths", *(paths for _, paths in components))
    return task(name, "Microsoft.Pipeline", tag("pipeline", parts), more)


def sql_task(name, text, *bindings, more="", **attributes):
    return task(
        name,
        "Microsoft.ExecuteSQLTask",
        tag("SqlTaskData", *bindings, Connection="{DB}", SqlStatementSource=text, **attributes),
        more,
    )


def expression(name, text):
    return tag("DTS:PropertyExpression", escape(text), Name=name)


def manager(name, text, kind="OLEDB", more=""):
    data = tag("DTS:ObjectData", tag("DTS:ConnectionManager", ConnectionString=text))
    return tag("DTS:ConnectionManager", more, data, ObjectName=name, DTSID=f"{{{name}}}", CreationName=kind)


def variable(name, value="", **attributes):
    return tag(
        "DTS:Variable",
        tag("DTS:VariableValue", escape(value)),
        Namespace="User",
        ObjectName=name,
        DTSID=f"{{{name}}}",
        **attributes,
    )


def declared(xml):
    return xml.replace(" ", f" {NAMESPACE} ", 1)


_MANAGERS = (manager("DB", SERVER),)


def package(*tasks, managers=_MANAGERS, variables=(), order=()):
    constraints = (tag("DTS:PrecedenceConstraint", From=a, To=b) for a, b in pairwise(order))
    parts = tag("DTS:ConnectionManagers", *managers), tag("DTS:Variables", *variables), tag("DTS:Executables", *tasks)
    return declared(
        tag("DTS:Executable", *parts, tag("DTS:PrecedenceConstraints", *constraints), CreationName="Microsoft.Package")
    )
