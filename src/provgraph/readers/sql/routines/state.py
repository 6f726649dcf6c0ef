"""The variables and temporary tables at one point of the code, and the conditions under which it is reached."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass, field

from provgraph.model.names import Column, Name
from provgraph.readers.flow.nodes import Node, Relation, struct
from provgraph.readers.sql.routines import values
from provgraph.readers.sql.routines.blocks import DeclareCursor
from provgraph.readers.sql.routines.values import Feedback, Value
from provgraph.readers.sql.table_state import Table
from provgraph.readers.sql.tables import Tables


@dataclass(frozen=True, slots=True)
class Kind:
    """The structure of a type's values."""

    fields: tuple[Column, ...] | None = None  # none for a scalar, and empty for a type that is not known
    many: bool = False
    table: bool = False  # a T-SQL table type, whose columns carry their definitions
    is_open: bool = False  # a declared type that may have more members: it is not known, or may have methods


FOUND = "%found"  # the variable for what decides whether the last statement met a row
FETCHED = "%fetched"
SCALAR = Kind()
UNKNOWN_KIND = Kind(())


@dataclass(slots=True, eq=False)
class Variable:
    """A declared or implicit variable. Its value at each point of the code is in a `State`."""

    name: str
    kind: Kind = SCALAR
    counter: bool = False  # of a loop
    cursor: DeclareCursor | None = None
    shared: Feedback | None = None  # all that it is ever given, if several routines use it
    changed_by_calls: bool = False
    row_of: Table | None = None  # a trigger's NEW, through which the table is written
    may_lack: frozenset[str] = frozenset()  # the fields that NEW or OLD has only when another table fires the trigger
    type: str = ""  # as it is declared

    def empty(self) -> Value:
        """Return the variable's value before anything is assigned."""
        if self.kind.fields is None:
            return Value(Node(), Node() if self.kind.many else None, None if self.kind.many else ())
        return Value(values.blank(self.kind.fields), Node() if self.kind.many else None)


@dataclass(slots=True, eq=False)
class Frame:
    """A construct that can be left early: a routine, a block or a loop."""

    label: str
    depth: int  # how many guards are outside it
    guard: Node | None = None  # of a loop: all that decides whether the body runs again
    catches: tuple[tuple[str, ...], ...] = ()
    exits: list["State"] = field(default_factory=list)
    repeats: list["State"] = field(default_factory=list)
    misses: list[Node] = field(default_factory=list)  # what decides whether a SELECT INTO in it finds a row
    given: dict[Variable, list[Value]] = field(default_factory=dict)  # an exception may come after any of these


@dataclass(slots=True)
class State:
    """The values of the variables and temporary tables at one point of the code."""

    variables: dict[Variable, Value] = field(default_factory=dict)
    temporary: dict[Name, tuple[Table, Relation]] = field(default_factory=dict)
    escapes: dict[object, tuple[Node, ...]] = field(default_factory=dict)  # conditions under which a frame was left
    alive: bool = True  # otherwise control has gone elsewhere


def table_value(relation: Relation) -> Value:
    """Return a relation as the value of a collection."""
    return Value(struct(Relation(relation.items)), relation.rows)


class Machine:
    """The current state, scopes and conditions of one routine, or of the script itself."""

    def __init__(self, tables: Tables, names: ChainMap[str, Variable] | None = None) -> None:
        self.tables = tables
        self.session: dict[str, Variable] = {}  # the variables that need no declaration
        self.names = ChainMap({}, *(names.maps if names else ()), self.session)
        self.declares = False
        self.state = State()
        self.conditions: list[Node] = []
        self.frames = [Frame("", 0)]
        self.on_the_way: dict[str, list[State]] = {}  # by the label of a GOTO
        self.labels: set[str] = set()

    @property
    def guards(self) -> list[Node]:
        return [*self.conditions, *(node for nodes in self.state.escapes.values() for node in nodes)]

    @property
    def loops(self) -> list[Frame]:
        return [frame for frame in self.frames if frame.guard is not None]

    def declare(self, variable: Variable, value: Value | None = None) -> Variable:
        self.names[variable.name] = variable
        self.declares = True
        self.state.variables[variable] = value or variable.empty()
        return variable

    def variable(self, name: str) -> Variable:
        """Return the variable of this name.

        One that needs no declaration, such as MySQL's `@x`, is created on first use.
        """
        if name not in self.names:
            self.session[name] = Variable(name)
        return self.names[name]

    def read(self, variable: Variable) -> Value:
        if variable not in self.state.variables:
            self.state.variables[variable] = variable.shared.value if variable.shared else variable.empty()
        return self.state.variables[variable]

    def write(self, variable: Variable, value: Value) -> None:
        if variable.shared:
            variable.shared.feed(values.decided(value, self.guards, self.read(variable)))
        for frame in self.frames:
            if frame.catches:
                frame.given.setdefault(variable, []).append(value)
        self.state.variables[variable] = value

    def snapshot(self) -> State:
        tables = self.tables.temporary.items()
        temporary = {name: (table, table.contents) for name, table in tables if table.contents is not None}
        return State(dict(self.state.variables), temporary, dict(self.state.escapes), self.state.alive)

    def restore(self, state: State) -> None:
        self.state = State(dict(state.variables), {}, dict(state.escapes), state.alive)
        self.tables.temporary.clear()
        for name, (table, contents) in state.temporary.items():
            table.contents = contents
            self.tables.temporary[name] = table

    def leave(self, frame: Frame, key: object, states: list[State]) -> list[Node]:
        """Jump to the end of a frame. What follows runs only where the conditions of the jump do not hold."""
        conditions = self.conditions[frame.depth :]
        if self.state.alive:
            states.append(self.snapshot())
            self.state.escapes[key] = tuple(dict.fromkeys((*self.state.escapes.get(key, ()), *conditions)))
            self.state.alive = False
        if states is not frame.repeats:
            for inner in self.frames[self.frames.index(frame) :]:
                if inner.guard is not None:
                    inner.guard.control += self.conditions[inner.depth :]
        return conditions


def merged(states: Sequence[State], control: Sequence[Node] = ()) -> State:
    """Return the state where branches meet. `control` decides which was taken."""
    live = [state for state in states if state.alive] or list(states[-1:])
    result = State(dict(live[0].variables), dict(live[0].temporary), alive=live[0].alive)
    for state in states:
        for key, nodes in state.escapes.items():
            known = result.escapes.setdefault(key, nodes)
            result.escapes[key] = known if known is nodes else tuple(dict.fromkeys((*known, *nodes)))
    if len(live) == 1:
        return result
    for variable in dict.fromkeys(variable for state in live for variable in state.variables):
        held = [state.variables.get(variable) for state in live]
        if any(value is not held[0] for value in held):
            absent = variable.shared.value if variable.shared else variable.empty()
            result.variables[variable] = values.joined([value or absent for value in held], control)
    for name in dict.fromkeys(name for state in live for name in state.temporary):
        pairs = [state.temporary[name] for state in live if name in state.temporary]
        contents = list({id(relation): relation for _, relation in pairs}.values())
        result.temporary[name] = (pairs[0][0], united(contents))
    return result


def united(relations: Sequence[Relation]) -> Relation:
    """Return the contents of a temporary table that may hold any of these."""
    if len(relations) == 1:
        return relations[0]
    items = values.items_of(values.either(table_value(relation).node for relation in relations))
    return Relation(
        items, Node(control=[relation.rows for relation in relations]), Node(relation.counted for relation in relations)
    )


class Cycle:
    """Feeds what a loop's body leaves behind back to the top of the body."""

    def __init__(self, machine: Machine, assigned: set[str]) -> None:
        for word in (*assigned, FOUND, FETCHED):
            if word in machine.names or word.startswith(("@", "%")):
                machine.read(machine.variable(word))
        self.before = machine.snapshot()
        self.variables = {
            variable: Feedback(value, keeps_texts=variable.name not in assigned)
            for variable, value in self.before.variables.items()
        }
        self.tables = {name: Feedback(table_value(held)) for name, (_, held) in self.before.temporary.items()}
        self.top = machine.snapshot()
        self.top.variables = {variable: feedback.value for variable, feedback in self.variables.items()}
        for name, (table, held) in self.before.temporary.items():
            value = self.tables[name].value
            self.top.temporary[name] = (
                table,
                Relation(values.items_of(value.node), value.rows or Node(), Node([held.counted])),
            )
        machine.restore(self.top)

    def close(self, bottom: State, exits: list[State], guard: Node) -> State:
        """Return the state after the loop. Its guard controls each variable that the loop changes."""
        if bottom.alive:
            for variable, feedback in self.variables.items():
                feedback.feed(bottom.variables.get(variable, feedback.value))
            for name in self.tables.keys() & bottom.temporary.keys():
                top, held = self.top.temporary[name][1], bottom.temporary[name][1]
                if held is not top:
                    self.tables[name].feed(table_value(held))
                    top.counted.data.append(held.counted)
        after = merged([State(escapes=bottom.escapes, alive=False), *exits] if exits else [bottom])
        after.alive = after.alive and bool(exits)
        for variable, value in after.variables.items():
            top_value = self.top.variables.get(variable)
            if value is top_value and bottom.variables.get(variable) is top_value:
                after.variables[variable] = self.before.variables[variable]
            else:
                after.variables[variable] = values.decided(value, [guard], None if value is top_value else top_value)
        return after
