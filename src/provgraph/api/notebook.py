"""The `%%sparql` cell magic, which `%load_ext provgraph` adds."""

import argparse
import shlex
from collections.abc import Mapping
from typing import Any, NoReturn

from provgraph.api.rows import Rows
from provgraph.api.space import Space
from provgraph.api.space import open as open_space
from provgraph.model.errors import ProvgraphError, UsageError


class _Options(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__("%%sparql", add_help=False)
        self.add_argument("space", nargs="?")
        self.add_argument("--scope", default="all")
        self.add_argument("-p", "--parameter", action="append", default=[], metavar="K=V")
        self.add_argument("-o", "--output", metavar="VARIABLE")

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. {' '.join(self.format_usage().split())}")


def register(shell: Any) -> None:
    from IPython.core.error import UsageError as ShortError
    from IPython.core.magic import no_var_expand

    def sparql(line: str, cell: str) -> Rows | None:
        """Run the cell as SPARQL. The prefixes pg, id, attr, prov, rdf, rdfs and xsd are known.

        %%sparql [SPACE] [--scope all|current] [-p K=V]... [-o VARIABLE]

        SPACE is the variable that holds an open space: by default the only one, or else the command line's store.
        -p fills a line `VALUES ?K { UNDEF }`, and `-p K=$name` takes the value of a variable.
        -o keeps the rows in a variable.
        """
        try:
            return _run(line, cell, shell.user_ns)
        except ProvgraphError as error:
            raise ShortError(str(error)) from None  # which IPython shows without a traceback

    shell.register_magic_function(no_var_expand(sparql), "cell")


def _run(line: str, cell: str, variables: dict[str, Any]) -> Rows | None:
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise UsageError(f"The options of %%sparql cannot be read: {error}.") from None
    options = _Options().parse_args(words)
    parameters = {}
    for name, equals, value in (pair.partition("=") for pair in options.parameter):
        if not equals:
            raise UsageError(f'A parameter is written K=V. "{name}" has no value.')
        parameters[name] = _variable(variables, value[1:]) if value.startswith("$") else value
    if (space := _find_space(variables, options.space)) is not None:
        rows: Rows = space.query(cell, parameters=parameters, scope=options.scope)
    else:
        with open_space() as space:
            rows = space.query(cell, parameters=parameters, scope=options.scope)
    if options.output is None:
        return rows
    variables[options.output] = rows
    return None


def _variable(variables: Mapping[str, Any], name: str) -> Any:
    if name not in variables:
        raise UsageError(f'There is no variable "{name}".')
    return variables[name]


def _find_space(variables: Mapping[str, Any], name: str | None) -> Space | None:
    if name is not None:
        if not isinstance(space := _variable(variables, name), Space):
            raise UsageError(f'"{name}" is not a space. Open one with provgraph.open().')
        return space
    spaces = {name: value for name, value in variables.items() if isinstance(value, Space) and not name.startswith("_")}
    if len(set(map(id, spaces.values()))) > 1:
        raise UsageError(f"Several spaces are open. Name one after %%sparql: {', '.join(spaces)}.")
    return next(iter(spaces.values()), None)
