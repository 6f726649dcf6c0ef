"""Writes small Kettle transformations. A dictionary is an element, and a list repeats one."""

from itertools import pairwise
from xml.sax.saxutils import escape


def xml(content):
    if not isinstance(content, dict):
        return escape(str(content))
    listed = ((tag, one) for tag, own in content.items() for one in (own if isinstance(own, list) else [own]))
    return "".join(f"<{tag}>{xml(one)}</{tag}>\n" for tag, one in listed)


def step(name, kind, **content):
    return {"name": name, "type": kind, **content}


def fields(*listed):
    return {"field": [{"name": one} if isinstance(one, str) else one for one in listed]}


def query(name="S", sql="SELECT a, b, c, k FROM s"):
    return step(name, "TableInput", connection="DB", sql=sql)


def table(name="T", **columns):
    listed = fields(*({"column_name": column, "stream_name": field} for column, field in columns.items()))
    return step(name, "TableOutput", connection="DB", table=name, specify_fields="Y" if columns else "N", fields=listed)


def transformation(*steps, hops=None, root="transformation", **more):
    """Without `hops`, each step feeds the next."""
    hops = pairwise(one["name"] for one in steps) if hops is None else (one.split(">") for one in hops.split())
    order = [{"from": a, "to": b.rstrip("!"), "enabled": "N" if "!" in b else "Y"} for a, b in hops]
    own = "step" if root == "transformation" else "transform"
    return xml(
        {root: {"info": {"name": "load", **more.pop("info", {})}, **more, "order": {"hop": order}, own: list(steps)}}
    )
