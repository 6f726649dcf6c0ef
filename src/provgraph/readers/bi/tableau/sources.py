"""Traces a data source: its fields, calculations, sets and filters."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property

from provgraph.readers.bi.publication import Publication, field
from provgraph.readers.bi.tableau.formulas import REFERENCE, formula, parts_of
from provgraph.readers.bi.tableau.relations import Relations, infix, stored_fields, unbracketed
from provgraph.readers.etl.findings import Table
from provgraph.readers.files.safe_xml import Element, line_of
from provgraph.readers.flow.collapse import DatasetWrite
from provgraph.readers.flow.nodes import (
    EXPRESSION,
    OPAQUE,
    Node,
    Origin,
    computed,
    condition,
    leaf,
    rows_of,
)

PARAMETERS = "Parameters"
_OBJECTS = "__tableau_internal_object_id__"
_LISTED = 5  # members in the text of a filter

Lookup = Callable[[list[str]], Node | None]


def member_of(choice: Element) -> str:
    """Return a filter's member, without the backslash before such characters as `%` and `#`."""
    return re.sub(r"\\(\W)", r"\1", choice.get("member", ""))


def plain_text(holder: Element | None) -> str:
    return "".join(run.text or "" for run in holder.iter("run")).replace("Æ\n", "\n") if holder is not None else ""


class DataSource:
    def __init__(self, publication: Publication, element: Element, table: Table, others: dict[str, "DataSource"]):
        self.publication = publication
        self.element = element
        self.table = table
        self.label = table.parts[-1]
        self.others = others
        self.columns: dict[str, Element | None] = {}  # by Tableau's own name for the field
        self.instances: dict[str, Element] = {}
        self.sets = {unbracketed(group.get("name")): group for group in element.iterfind("group")}
        self._relations: Relations | None = None
        self._inner: dict[str, Node] = {}
        self._sets: dict[tuple[str, bool], Node] = {}
        self.declare(element)
        stored = (name for connection in element.iterfind("connection") for name in stored_fields(connection))
        self.columns |= {name: None for name in stored if name not in self.columns}

    def declare(self, holder: Element) -> None:
        """Add the fields that an element lists.

        A sheet repeats those that it uses, and alone holds the calculations that were typed on its shelves.
        """
        for child in holder.iterfind("column"):
            name = unbracketed(child.get("name"))
            if name and not name.startswith(":") and child.get("datatype") != "table":
                self.columns.setdefault(name, child)
        for child in holder.iterfind("column-instance"):
            self.instances.setdefault(unbracketed(child.get("name")), child)

    @cached_property
    def captions(self) -> dict[str, str]:
        """The caption of each field. Two fields with one caption are shown by their names."""
        captions = {
            name: name if column is None else column.get("caption") or name for name, column in self.columns.items()
        }
        counts = Counter(captions.values())
        return {name: caption if counts[caption] == 1 else name for name, caption in captions.items()}

    def write(self) -> None:
        connection = self.element.find("connection")
        self._relations = None if connection is None else Relations(self.publication, connection, self.label)
        fields = []
        for name, column in self.columns.items():
            target = field(self.table, name, self.captions[name])
            fields.append((target, self._definition(name, self.value)))
            self.publication.describe(target, plain_text(column.find("desc")) if column is not None else "")
        filters = [*self.element.iterfind("filter"), *self.element.iterfind("extract[@enabled='true']/filter")]
        conditions = [self.filter(element, self._inner_value, self.label) for element in filters]
        for relationship in self.element.iterfind("object-graph/relationships/relationship/expression"):
            conditions.append(
                self._formula(Origin("join", infix(relationship), line_of(relationship), self.label), self._inner_value)
            )
        unplaced = [self._whole()] if self._relations and not self._relations.fields else []
        rows = rows_of(*([self._relations.rows] if self._relations else []), *conditions)
        self.publication.writes.append(DatasetWrite(self.table.name, fields, rows, unplaced))

    def field_of(self, name: str) -> str | None:
        """Return the field or set that a name means. It may name an instance on a shelf, as in `sum:Sales:qk`."""
        if name in self.instances:
            name = unbracketed(self.instances[name].get("column"))
        parts = name.split(":")[:20]
        inner = (":".join(parts[start:end]) for start in range(1, len(parts)) for end in range(len(parts), start, -1))
        return next(
            (candidate for candidate in (name, *inner) if candidate in self.columns or candidate in self.sets), None
        )

    def caption(self, parts: list[str]) -> str | None:
        source = self.others.get(parts[0], self) if len(parts) > 1 else self
        name = source.field_of(parts[-1])
        caption = source.sets[name].get("caption", name) if name in source.sets else source.captions.get(name or "")
        return f"{source.label}].[{caption}" if caption and source is not self else caption

    def value(self, parts: list[str]) -> Node | None:
        """Return the data source's column for a name. A set is passed through, and a parameter comes from no column."""
        if len(parts) > 1 and parts[0] == PARAMETERS:
            return Node()
        if _OBJECTS in parts[:-1]:
            return leaf(self.table.name)
        if len(parts) > 1 and self.others.get(parts[0], self) is not self:
            return self.others[parts[0]].value(parts[1:])
        name = self.field_of(parts[-1]) or next(
            (key for key, shown in self.captions.items() if shown == parts[-1]), None
        )
        if name is None:
            return Node() if parts[-1].startswith(":") or "(generated)" in parts[-1] else None
        if name in self.sets:
            return self._set(name, inner=False)
        return leaf(field(self.table, name, self.captions.get(name, name)))

    def _inner_value(self, parts: list[str]) -> Node | None:
        """Return what lies behind a field, as the data source's own filters apply before its columns exist."""
        name = self.field_of(parts[-1]) if len(parts) == 1 or self.others.get(parts[0]) is self else None
        if name is None:
            return self.value(parts)
        if name in self.sets:
            return self._set(name, inner=True)
        if name not in self._inner:
            self._inner[name] = Node()
            self._inner[name].data.append(self._definition(name, self._inner_value))
        return self._inner[name]

    def _whole(self) -> Node:
        return self._relations.whole() if self._relations else Node()

    def _definition(self, name: str, value: Lookup) -> Node:
        column = self.columns[name]
        calculation = column.find("calculation") if column is not None else None
        line = line_of(self.element if column is None else column)
        origin = Origin(EXPRESSION, name, line, self.label, self.captions.get(name, name))
        stored = self._relations.value(name) if self._relations else None
        is_published = self.element.find("connection[@class='sqlproxy']") is not None
        if column is not None and column.get("auto-column") == "numrec":
            counted = self._relations.counted.values() if self._relations else ()
            return computed((table for tables in counted for table in tables), origin=origin._replace(text="1"))
        if calculation is not None and not (is_published and self._relations and name in self._relations.fields):
            return self._calculation(calculation, origin, value)
        if stored is None:
            self.publication.report_missing(
                line, f'{self.label}: the file does not say which column "{origin.name}" is.'
            )
            # Where the file lists all the columns, a field that is not among them has lost its own.
            stored = Node() if self.element.find("connection/metadata-records/*") is not None else self._whole()
        return Node([stored], origin=origin)

    def _calculation(self, calculation: Element, origin: Origin, value: Lookup) -> Node:
        kind = calculation.get("class", "tableau")
        text = calculation.get("formula") or calculation.get("column") or ""
        node = self._formula(origin._replace(text=text), value)
        if kind in ("bin", "categorical-bin") and node.origin:
            words = "bins of" if kind == "bin" else "groups of"
            return computed(node.data, origin=origin._replace(text=f"{words} {node.origin.text}"))
        return Node([node], self.ordering(calculation, value))

    def ordering(self, holder: Element, value: Lookup) -> list[Node]:
        """Return the fields that a table calculation is computed along."""
        conditions = []
        for element in holder.iterfind("table-calc"):
            texts = [part.get(key, "") for part in element.iter() for key in ("ordering-field", "level-break", "using")]
            texts += (order.get("field", "") for order in element.iterfind("order"))
            if names := [parts_of(text) for text in texts if text]:
                shown = ", ".join(f"[{self.caption(parts) or parts[-1]}]" for parts in names)
                origin = Origin("order-by", shown, line_of(element), self.label)
                conditions.append(condition(filter(None, map(value, names)), origin))
        return conditions

    def _formula(self, origin: Origin, value: Lookup) -> Node:
        return formula(origin, value, self.publication, self.caption, leaf(self.table.name, OPAQUE))

    def _set(self, name: str, inner: bool) -> Node:
        if (name, inner) not in self._sets:
            group = self.sets[name]
            node = self._sets[name, inner] = computed([])
            node.data += self._members(group, self._inner_value if inner else self.value, self.label)
            text = " and ".join(map(self._choice_text, group.iterfind("groupfilter")))
            node.origin = Origin(EXPRESSION, text, line_of(group), self.label, group.get("caption", name))
        return self._sets[name, inner]

    def filter(self, element: Element, value: Lookup, scope: str) -> Node:
        parts = parts_of(element.get("column", ""))
        subject = f"[{self.caption(parts) or parts[-1]}]"
        limits = [
            f"{subject} {sign} {element.findtext(tag)}"
            for tag, sign in (("min", ">="), ("max", "<="))
            if element.findtext(tag)
        ]
        if element.get("period-type-v2") or element.get("period-type"):
            period = element.get("period-type-v2") or element.get("period-type")
            limits.append(f"{subject} from {period} {element.get('first-period')} to {element.get('last-period')}")
        text = " and ".join([*limits, *map(self._choice_text, element.iterfind("groupfilter"))]) or subject
        inputs = [self.known(parts, value, element, scope), *self._members(element, value, scope)]
        return condition(inputs, Origin("filter", text, line_of(element), scope))

    def known(self, parts: list[str], value: Lookup, element: Element, scope: str) -> Node:
        node = value(parts)
        if node is None:
            self.publication.report_missing(line_of(element), f'{scope}: "{parts[-1]}" is not a field of {self.label}.')
        return node or leaf(self.table.name, OPAQUE)

    def _members(self, holder: Element, value: Lookup, scope: str) -> Iterator[Node]:
        levels = {choice.get(key, ""): None for choice in holder.iter("groupfilter") for key in ("level", "field")}
        for level in filter(REFERENCE.fullmatch, levels):
            yield self.known(parts_of(level), value, holder, scope)
        for choice in holder.iter("groupfilter"):
            if text := choice.get("expression"):
                yield from self._formula(Origin(EXPRESSION, text, line_of(choice), scope), value).data

    def _choice_text(self, choice: Element) -> str:
        function, inner = choice.get("function", ""), choice.findall("groupfilter")
        parts = parts_of(choice.get("level") or choice.get("field") or "")
        subject = f"[{self.caption(parts) or parts[-1]}]"
        if function == "member":
            return f"{subject} = {member_of(choice)}"
        if function == "range":
            return f"{subject} from {choice.get('from')} to {choice.get('to')}"
        if not inner:
            return f"any {subject}"
        texts = [*map(self._choice_text, inner[:_LISTED]), *["..."] * (len(inner) > _LISTED)]
        if function == "end":
            return f"{choice.get('end')} {choice.get('count')} of {texts[0]}"
        if expression := choice.get("expression"):
            shown = REFERENCE.sub(
                lambda match: f"[{self.caption(parts_of(match[0])) or parts_of(match[0])[-1]}]", expression
            )
            return f"{texts[0]} {'by' if function == 'order' else 'where'} {shown}"
        return {"union": " or ", "except": " except "}.get(function, " and ").join(texts)
