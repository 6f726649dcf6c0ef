"""Recognises the routines that come with a database.

Some run SQL, some copy a value, and some move data untraceably.
"""

import re

from provgraph.readers.sql.dialects import Rules
from provgraph.readers.sql.lexer import Piece
from provgraph.readers.sql.routines.blocks import Assign, Dynamic, Invoke, ScriptStep
from provgraph.readers.sql.routines.syntax import embedded
from provgraph.readers.sql.routines.syntax.tokens import Tokens

_Parameter = tuple[int, str]  # its position and its name

_RUNS_SQL: dict[str, _Parameter] = {
    "dbms_sql.parse": (1, "statement"),
    "dbms_utility.exec_ddl_statement": (0, "parse_string"),
    "dbc.sysexecsql": (0, ""),
}
_ADDS_TO: dict[str, tuple[_Parameter, _Parameter]] = {  # the variable, and what is put into it
    "dbms_lob.append": ((0, "dest_lob"), (1, "src_lob")),
    "dbms_lob.copy": ((0, "dest_lob"), (1, "src_lob")),
    "dbms_lob.write": ((0, "lob_loc"), (3, "buffer")),
    "dbms_lob.writeappend": ((0, "lob_loc"), (2, "buffer")),
    "dbms_lob.read": ((3, "buffer"), (0, "lob_loc")),
    "sp_xml_preparedocument": ((0, "@hdoc"), (1, "@xmltext")),
}
_MOVES_DATA = re.compile(
    r"(?:^|\.)(?:utl_file\.get_\w+|dbms_sql\.(?:column|variable)_value\w*|dbms_scheduler\.create_(?:job|program)"
    r"|dbms_job\.submit|dbms_parallel_execute\.run_task|dbms_cloud\.(?:copy|export)_data|dbms_aq\.dequeue"
    r"|xp_cmdshell|sp_msforeach\w+|sp_execute_(?:external_script|remote)|sp_prepexec|sp_add_jobstep)\Z",
    re.IGNORECASE,
)
_RUNS_TEXT = re.compile(  # functions that are given a query, or the name of a table, as a string
    r"(?:^|\.)(?:dblink(?:_exec|_open|_send_query)?|cron\.schedule\w*|(?:query|table|cursor)_to_xml|pg_background_launch"
    r"|aws_s3\.\w+_s3|dbms_xmlgen\.(?:getxml\w*|newcontext)|dbms_xmlquery\.getxml)\Z",
    re.IGNORECASE,
)
_SENDS_ARGUMENTS = re.compile(r"(?:^|\.)(?:utl_file\.put\w*|dbms_sql\.bind_\w+|dbms_aq\.enqueue)\Z", re.IGNORECASE)
# Users name their own procedures `sp_...` too.
_PROCEDURE = re.compile(
    r"(?:^|\.)(?:(?:dbms|utl|apex|owa)_\w+\.|htp\.|(?:xp|pg)_|system\$|bq\.|sp_(?:\w+extendedproperty|\w+applock|oa\w+"
    r"|xml_\w+|send_dbmail|(?:start|stop)_job|help\w*|refresh(?:view|sqlmodule)|recompile|updatestats|spaceused"
    r"|set_session_context|(?:add|drop)(?:srv)?rolemember|addmessage|configure|who2?)\Z)|^(?:sys|msdb)\.",
    re.IGNORECASE,
)
_LIBRARY = re.compile(
    r"(?:dbms|utl|apex|owa|sdo|ctx)_\w+|sys|standard|pg_catalog|information_schema|htf|xmltype|anydata|snowflake|system"
    r"|safe|net|ml|ai|keys|aead|hll_count|kll_quantiles|td_sysfnlib|syslib|sysfun|sysibm"
)
# Built-in functions of PostgreSQL, Oracle and MySQL that sqlglot has no class for.
_FUNCTION = re.compile(
    r"(?:pg|st|sys|ora|to|from|is|has|make|array|jsonb?|xml|regexp|reg|quote|current|ts|txid|inet6?|uuid|gen|nls|bit|lo"
    r"|date|time|timestamp|utc|justify|bool|percentile|stats|stddev|var|regr|approx|generate|row|string|empty|convert"
    r"|aes|pgp|enum|num|last|unix|sec|period|str|get|set)_(?:\w*(?:tsquery|tsvector|timestamp|json)\w*|agg|part|trunc|lock"
    r"|bit|byte|config|to_\w+|insert_id|day|format|diff|add|sub|time|date|tz|from|series|subscripts|[bc]lob|\w*nulls)"
    r"|(?:pg|st|sys|ora|array|jsonb?|regexp|quote|current|ts|txid|inet6?|uuid|nls|justify|make|stats|aes|pgp|lo)_\w+"
    r"|xml\w+|\w*to_?ts\w+|\w+range|numto\w+|to_(?:\w*interval|n?[bc]lob|lob|hex|ascii|reg\w+|binary_\w+|seconds)"
    r"|(?:clock|statement|transaction)_timestamp|(?:next|curr|set|last)val|(?:sub|in)str[bc24]?|length[bc24]|[a]?(?:sin|cos|tan)d"
    r"|(?:add|sub|make|cur|sys)(?:date|time)|time(?:diff|stamp\w*|ofday|zone)?|week(?:day)?|yearweek|(?:day|month)name"
    r"|now|age|every|div|mod|mid|row|date|values|user|userenv|database|version|sleep|field|find_in_set|strcmp|conv|bin|oct"
    r"|ord|crc32|crypt|digest|hmac|gen_salt|gen_random_\w+|setweight|setseed|isfinite|isempty|isnull|scale|gcd|lcm|btrim"
    r"|octet_length|width_bucket|cardinality|translate|nanvl|lnnvl|bitand|dump|vsize|rawtohex|hextoraw|asciistr|unistr"
    r"|standard_hash|ratio_to_report|wm_concat|extractvalue|existsnode|new_time|remainder|sqlerrm|updating|cursor|table"
    r"|multiset|collect|treat|value|ref|deref|any|all|some|exists|default|connection_id|name_const|unaccent|similarity"
    r"|format_type|\w+_description|has_\w+_privilege|masklen|parse_ident|to_nchar|to_\w+_byte|chartorowid|bfilename"
    r"|tz_offset|validate_conversion|bin_to_\w+|release_lock|from_days|is_uuid|export_set|microsecond|(?:de)?compose"
    r"|hstore|point|int[248]?|float[48]|text|hashtext|trunc|truncate|quote|char|nchr|log\d*|rownum|rowid\w+|getdate|nvl2?"
)


def is_procedure(label: str) -> bool:
    """Return whether a procedure is built in."""
    return bool(_PROCEDURE.search(label))


def is_function(names: list[str], rules: Rules) -> bool:
    """Return whether a function may be built in. Without a qualifier, that is known for only three databases."""
    if len(names) > 1:
        return any(_LIBRARY.fullmatch(name.lower()) for name in names[:-1])
    return not rules.lists_builtin_functions or bool(_FUNCTION.fullmatch(names[0].lower()))


def runs_text(label: str) -> bool:
    """Return whether a built-in function runs a query, or reads a table, that a string names."""
    return bool(_RUNS_TEXT.search(label))


def hides_data(label: str, step: Invoke, is_given_columns: bool) -> bool:
    """Return whether a call of a built-in procedure moves data in a way that is not traced."""
    sends_query = label.lower().endswith("sp_send_dbmail") and any(
        argument.name == "@query" for argument in step.arguments
    )
    return sends_query or bool(_MOVES_DATA.search(label) or (is_given_columns and _SENDS_ARGUMENTS.search(label)))


def equivalent(step: Invoke, rules: Rules) -> ScriptStep | None:
    """Return a step that has the same lineage as a call of a built-in procedure, if there is one."""
    names = [part.name.lower() for part in step.path]
    name = names[-1] if rules.builtin_procedures_in_any_schema else ".".join(names[-2:])
    if name in _RUNS_SQL and (text := _argument(step, *_RUNS_SQL[name])):
        return Dynamic(step.piece, text)
    if name in _ADDS_TO:
        variable, value = (_argument(step, *parameter) for parameter in _ADDS_TO[name])
        if variable and value:
            both = value._replace(text=f"CONCAT({variable.text}, {value.text})")
            return Assign(step.piece, embedded.target(Tokens.of(variable, rules)), both)
    return None


def _argument(step: Invoke, position: int, name: str) -> Piece | None:
    given = enumerate(step.arguments)
    return next(
        (
            argument.value
            for index, argument in given
            if (argument.name == name if argument.name else index == position)
        ),
        None,
    )
