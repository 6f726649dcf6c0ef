"""Writes small PowerCenter exports."""

from xml.sax.saxutils import quoteattr


def tag(element, *children, **attributes):
    written = "".join(f" {name} ={quoteattr(value)}" for name, value in attributes.items())
    return f"<{element}{written}>{''.join(children)}</{element}>\n"


def settings(values, element="TABLEATTRIBUTE"):
    return "".join(tag(element, NAME=name, VALUE=value) for name, value in values.items())


def source(name, columns, kind="Oracle", **attributes):
    fields = (tag("SOURCEFIELD", NAME=column) for column in columns.split())
    return tag("SOURCE", *fields, NAME=name, DATABASETYPE=kind, **attributes)


def target(name, columns):
    """A star marks a key."""
    fields = (
        tag("TARGETFIELD", NAME=one.rstrip("*"), KEYTYPE="PRIMARY KEY" if "*" in one else "NOT A KEY")
        for one in columns.split()
    )
    return tag("TARGET", *fields, NAME=name, DATABASETYPE="Oracle")


def ports(names, kind="INPUT/OUTPUT", **attributes):
    return "".join(tag("TRANSFORMFIELD", NAME=name, PORTTYPE=kind, **attributes) for name in names.split())


def output(name, expression, kind="OUTPUT"):
    return ports(name, kind, EXPRESSION=expression)


def instance(name, kind, of=None):
    group = {"Source Definition": "SOURCE", "Target Definition": "TARGET", "Mapplet": "MAPPLET"}
    return tag(
        "INSTANCE",
        NAME=name,
        TRANSFORMATION_NAME=of or name,
        TRANSFORMATION_TYPE=kind,
        TYPE=group.get(kind, "TRANSFORMATION"),
    )


def step(name, kind, *children, **attributes):
    return tag("TRANSFORMATION", *children, NAME=name, TYPE=kind, **attributes) + instance(name, kind)


def links(start, end, fields):
    """`a b>c` connects a to a, and b to c."""
    pairs = ((one.split(">")[0], one.split(">")[-1]) for one in fields.split())
    return "".join(tag("CONNECTOR", FROMINSTANCE=start, FROMFIELD=a, TOINSTANCE=end, TOFIELD=b) for a, b in pairs)


def export(*objects):
    folder = tag("FOLDER", *objects, NAME="F")
    return f'<!DOCTYPE POWERMART SYSTEM "powrmart.dtd">\n<POWERMART><REPOSITORY>{folder}</REPOSITORY></POWERMART>'


def mapping(*parts, qualifier=None, folder=()):
    """From S(A, B, C, K) through SQ to whatever the parts connect to T(X, Y, ID)."""
    ends = instance("S", "Source Definition") + instance("T", "Target Definition")
    reader = step("SQ", "Source Qualifier", ports("A B C K"), settings(qualifier or {})) + links("S", "SQ", "A B C K")
    return export(
        source("S", "A B C K"), target("T", "X Y ID*"), *folder, tag("MAPPING", ends, reader, *parts, NAME="m")
    )


def connection(name, kind, link):
    reference = tag(
        "CONNECTIONREFERENCE", CONNECTIONSUBTYPE="Oracle", **{"VARIABLE" if "$" in link else "CONNECTIONNAME": link}
    )
    return tag("SESSIONEXTENSION", reference, SINSTANCENAME=name, TRANSFORMATIONTYPE=kind)


def overrides(name, kind, values):
    return tag("SESSTRANSFORMATIONINST", settings(values, "ATTRIBUTE"), SINSTANCENAME=name, TRANSFORMATIONTYPE=kind)


def workflow(*session, task=(), **attributes):
    used = tag("TASKINSTANCE", *task, NAME="s", TASKNAME="s", TASKTYPE="Session", **attributes)
    return tag("WORKFLOW", tag("SESSION", *session, NAME="s", MAPPINGNAME="m"), used, NAME="wf")
