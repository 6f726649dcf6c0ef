"""Traces SQL that the code builds as a string, if constants decide its structure."""

import re
from dataclasses import dataclass, field

from provgraph.model.errors import InputError
from provgraph.readers.flow.nodes import Node, Relation, computed
from provgraph.readers.sql import lexer
from provgraph.readers.sql.dialects import Rules
from provgraph.readers.sql.lexer import Piece, SqlText
from provgraph.readers.sql.parse.statement import holds_no_lineage
from provgraph.readers.sql.routines import assignments
from provgraph.readers.sql.routines.blocks import Dynamic, ScriptStep, Sql
from provgraph.readers.sql.routines.dynamic_names import HOLE, MARK, with_stand_ins
from provgraph.readers.sql.routines.grammars import steps_of
from provgraph.readers.sql.routines.interpreter import Interpreter
from provgraph.readers.sql.routines.state import UNKNOWN_KIND, State, Variable, merged
from provgraph.readers.sql.routines.syntax import embedded
from provgraph.readers.sql.routines.syntax.tokens import Tokens
from provgraph.readers.sql.routines.values import MAX_TEXTS, Choice, Form, Hole, Value, Written

MAX_DEPTH = 4  # of dynamic SQL that runs dynamic SQL
_QUOTED = re.compile(rf"{lexer.LINE_COMMENT}|(?<!\w)[nN]?{lexer.STRING}|{lexer.STRING}|" + MARK + r"\d+" + MARK)
_ALSO_DOUBLE_QUOTED = re.compile(rf"{lexer.DOUBLE_QUOTED}|" + _QUOTED.pattern)
# Only a value can follow these, so an unknown part there changes no name and no clause.
_BEFORE_VALUE = re.compile(
    r"(?:[=<>+/%-]|\b(?:like|between|limit|offset|top|interval)|\b(?:in|top)\s*\(|\bbetween\s+\S+\s+and"
    r"|\b(?:values|in)\s*\((?:[^()]*,)?)\s*\Z",
    re.IGNORECASE,
)
_REMOVES = re.compile(r"\s*(?:drop|truncate)\s[^;]*;?\s*\Z", re.IGNORECASE)


@dataclass(slots=True)
class _Script:
    """One form of a dynamic statement, with variables in place of its unknown values."""

    text: str
    lines: list[int]
    values: dict[str, Node] = field(default_factory=dict)
    conditions: list[Node] = field(default_factory=list)
    known: bool = True
    stand_ins: list[str] = field(default_factory=list)  # the tables whose names are known only in part


def execute(run: Interpreter, step: Dynamic, captures: bool) -> list[Relation]:
    """Trace each form that the text may take. Return the results of its queries if `captures` is set."""
    ledger, machine = run.script.ledger, run.machine
    text = run.value(step.piece, step.text, "EXECUTE")
    if text is None:
        return []
    if not text.texts or run.depth >= MAX_DEPTH:
        limits = f"its text is not made of constants, or has more than {MAX_TEXTS} forms"
        limits = f"it is nested more than {MAX_DEPTH} deep" if text.texts else limits
        ledger.fail(step.piece, InputError(f"this dynamic SQL is not known until it runs: {limits}.", 0), step.text)
        return []
    bound = [(argument, run.value(step.piece, argument.value, "EXECUTE") or Value(Node())) for argument in step.using]
    results: list[Relation] = []
    before, ends = machine.snapshot(), list[State]()
    outputs: list[dict[int, Value]] = []
    for form in text.texts:
        script = _assembled(form, step.piece.line, run.rules)
        matters = not (_REMOVES.match(script.text) or holds_no_lineage(Piece(script.text.strip(), 1, 0)))
        if not script.known or (script.stand_ins and not matters):
            if matters:
                shown = " ".join(HOLE.sub("?", script.text).split())[:200]
                message = "this dynamic SQL is not known until it runs: a name or a clause in it is not a constant."
                ledger.fail(step.piece, InputError(message, step.piece.line, shown))
            ends.append(before)
            continue
        if script.stand_ins:
            names = list(dict.fromkeys(script.stand_ins))
            listed = ", ".join(names[:3]) + " and more" * (len(names) > 3)
            ledger.missing(step.piece, f"a part of a name is not known until this runs, so it is kept as {listed}.")
        machine.restore(before)
        with run.apart(script.conditions, results if captures else None):
            for name, node in script.values.items():
                machine.declare(Variable(name), Value(node))
            piece = Piece(script.text, ledger.lines_for(script.lines), 0)
            piece, names = _with_variables(run, piece, [argument.name for argument, _ in bound])
            variables = [
                machine.declare(Variable(name, UNKNOWN_KIND), value)
                for name, (_, value) in zip(names, bound, strict=True)
            ]
            run.script_steps(_steps(run, piece))
            outputs.append(
                {index: machine.read(variable) for index, variable in enumerate(variables) if bound[index][0].out}
            )
        ends.append(machine.snapshot())
    machine.restore(merged(ends))
    for changed in outputs:
        for index, value in changed.items():
            assignments.assign_to(run, bound[index][0].value, value)
    return results


def _steps(run: Interpreter, piece: Piece) -> list[ScriptStep]:
    steps = steps_of(SqlText(piece.text, run.rules, piece.line))
    if run.rules.dynamic_returning:
        return [
            Sql(embedded.with_variables(inner.piece, run.rules, True).piece) if isinstance(inner, Sql) else inner
            for inner in steps
        ]
    return steps


def _assembled(form: Form, line: int, rules: Rules) -> _Script:
    """Join the parts of a form. Each line of the text is mapped to the line of the file that has its constant."""
    script, sigil = _Script("", [0]), rules.variable_prefix
    holes: list[Hole] = []
    for part in form:
        if isinstance(part, Choice):
            script.conditions += part.conditions
        elif isinstance(part, Hole):
            script.text += f"{MARK}{len(holes)}{MARK}"
            holes.append(part)
        elif part.text:
            _append(script, part)
    script.lines = [line := given or line for given in script.lines]
    script.text, script.stand_ins = with_stand_ins(script.text, holes, rules)

    def as_variable(match: re.Match[str]) -> str:
        inside = [holes[int(number)] for number in HOLE.findall(match[0]) if int(number) < len(holes)]
        if not inside or match[0].startswith("--"):
            return match[0]
        before, after = match.string[max(match.start() - 300, 0) : match.start()], match.string[match.end() :][:1]
        if match[0][0] == MARK and not inside[0].literal:
            script.known &= bool(_BEFORE_VALUE.search(before)) and not re.match(r"[\w.(]", after)
        name = f"{sigil}value_{len(script.values) + 1}__"
        script.values[name] = computed(hole.node for hole in inside)
        return (f" {name} " if script.known else match[0]) + "\n" * match[0].count("\n")

    quoted = _ALSO_DOUBLE_QUOTED if rules.double_quotes_hold_values else _QUOTED
    script.text = quoted.sub(as_variable, script.text)
    return script


def _append(script: _Script, part: Written) -> None:
    last = script.text[script.text.rfind("\n") + 1 :]
    spaced = last[-1:].isspace() or part.text[0].isspace()
    moved = part.line and script.lines[-1] and part.line != script.lines[-1]
    if moved and spaced and "--" not in last and script.text.count("'") % 2 == 0:
        script.text += "\n"
        script.lines.append(0)
    if not (script.lines[-1] and last.strip()):
        script.lines[-1] = part.line or script.lines[-1]
    script.lines += [part.line and part.line + n for n in range(1, part.text.count("\n") + 1)]
    script.text += part.text


def _with_variables(run: Interpreter, piece: Piece, given: list[str]) -> tuple[Piece, list[str]]:
    """Rewrite `?`, `:1` and `$1` as variables. Also return the variable's name for each bound value."""
    rules = run.rules
    sigil = rules.variable_prefix
    names = [name if name.startswith("@") else f"@{name}" if name else "" for name in given]
    names = [
        name or (f"${n}" if rules.numbered_parameters else f"{sigil}bound_{n}__") for n, name in enumerate(names, 1)
    ]
    if not given or rules.numbered_parameters:
        return piece, names
    tokens = Tokens.of(piece, run.rules)
    by_name = tokens.word in ("begin", "declare")  # in a block, a repeated name is bound once
    numbers: dict[str, int] = {}
    edits = []
    for token in tokens:
        named = token.word == ":" and (rules.named_binds or rules.numbered_binds) and tokens.next.start == token.end
        if token.word == "?" or (named and (rules.named_binds or tokens.next.kind == "number")):
            end = tokens.next.end if named else token.end
            key = piece.text[token.start : end].lower() if named and by_name else str(token.start)
            number = numbers.setdefault(key, len(numbers) + 1)
            number = int(float(tokens.spelled(tokens.next))) if named and rules.numbered_binds else number
            edits.append((token.start, end, f" {sigil}bound_{number}__ "))
    return embedded.edited(piece, edits), names
