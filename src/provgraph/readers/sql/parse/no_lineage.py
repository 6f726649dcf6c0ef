"""Recognises statements that move no data and define no column. Most are beyond the parser, so their words decide."""

import re

from provgraph.readers.sql.lexer import COMMENT, STRING

_COMMENTS = re.compile(COMMENT)
_HEAD = 400

_VERBS = (
    "grant|revoke|deny|vacuum|analy[sz]e|reindex|cluster|checkpoint|comment on|commit|rollback|savepoint|release|abort"
    "|save tran\\w*|start transaction|show|describe|desc|help|pragma|lock|unlock|reset|unset|discard|listen"
    "|unlisten|notify|print|msck|optimize|refresh|invalidate|compute|collect stat\\w*|update statistics|flush|purge"
    "|uncache|clear cache|repair|dbcc|audit|noaudit|install|attach|detach|reassign|security label|deallocate|bt|et"
    "|put '?file|(?:get|list|ls|remove|rm)(?= '?@)"
    "|alter (?:task|pipe|stage|stream|alert|semantic view|cortex search)|undrop"
    f"|fsck|reorg|load (?=\\w+\\Z)\\w+|load(?= {STRING}\\Z)|(?:create|remove) widget|restore table"
    "|alter table \\S+ cluster by"
    "|collect summary|diagnostic|comment (?=\\S+ (?:[ai]s )?')\\w+|check(?:sum)? table|change (?:master|replication)"
    "|import foreign schema|convert to delta|generate symlink\\w+"
    "|(?:add|delete|list) (?:jar|file|archive)s?|use (?:role|warehouse|secondary)|(?:en|dis)able trigger"
)
_OBJECTS = (
    "(?:(?:unique|clustered|nonclustered|bitmap|columnstore|fulltext|spatial|primary|xml|join|search|vector|hash"
    "|bloomfilter) )*index|(?:transient |versioned )?(?:schema|database)"
    "|catalog|(?:temp\\w* |unlogged )?sequence|role|user|group|extension|domain|type(?! body)"
    "|(?:(?:temporary|undo|bigfile|smallfile) )*tablespace|statistics|policy"
    "|language|collation|warehouse|login|default privileges|session|system|aggregate|operator|cast|server|directory"
    "|(?:temporary )?file format|partition (?:function|scheme)|(?:public )?database link|master key|certificate|secret"
    "|credential|\\w+ integration|(?:masking|row access|security) policy|tag|profile|authorization|text search"
    "|external (?:data source|file format|schema)|foreign data wrapper|materialized view log|procedural language"
    "|(?:external )?volume|external location|publication|subscription|event trigger"
    "|resource monitor|network (?:policy|rule)"
    "|conversion|access method|xml schema collection|(?:fulltext|foreign) (?:catalog|stoplist)|assembly|a?symmetric key"
    "|default|rule(?= \\S+ as (?!on\\b))|queue|service|contract|message type|application role|event session|context"
    "|compute pool|(?:image|git) repository|streamlit|notebook|application(?: package)?|row level security|reservation"
    "|library|dimension|cluster|restore point|(?:data)?share|account|rls policy|connection|error table"
)
_TRANSACTION = (
    r"(?:begin|end)(?: (?:work|deferred|immediate|exclusive|(?:distributed )?tran(?:saction)?(?: \w+)?"
    r"|(?:transaction )?(?:isolation|read) [\w ,]*))?\Z"
)
_OPENING = re.compile(
    rf"(?:{_VERBS})\b|{_TRANSACTION}"
    r"|explain\b(?! ?(?:\((?:[^()]*, ?)? ?)?analy[sz]e\b(?! (?:false|off|0)\b))"
    r"|set (?!(?:local |session |current )?(?:search_path|schema|catalog)\b|@@dataset_id)"
    rf"|(?:create(?: or (?:replace|alter))?|alter) (?:{_OBJECTS})\b"
    r"|drop (?!(?:\w+ )?(?:table|view)\b)\w|drop materialized view log\b"
    r"|alter (?!table\b).*\bowner to \S+\Z"
)
# These make a statement matter although it starts like one that does not.
_EXCEPTIONS = re.compile(
    r"\Aset\b.*\bselect\b|\Aalter\s+session\b.*\bcurrent_schema\b|\Aalter\s+schema\b.*\b(?:transfer|swap|rename)\b"
    r"|\Alock\b.*\b(?:sel(?:ect)?|ins(?:ert)?|del(?:ete)?|merge|upd(?:ate)?(?!\s+(?:exclusive|mode)\b))\s"
    r"|\Acreate\s+(?:or\s+\w+\s+)?(?:transient\s+)?(?:schema|database)\b.*\b(?:create\s+(?:table|view)|clone)\b",
    re.DOTALL | re.IGNORECASE,
)
# After a forgotten semicolon, the next statement would go unseen.
_SWALLOWED = re.compile(
    r"^[ \t]*(?:insert\s+(?:into|overwrite)\s|merge\s+into\s|delete\s+from\s+[^\s;]+\s+where\s|update\s+\S+\s+set\s"
    r"|create\s+(?:or\s+replace\s+)?(?:(?!any\s)\w+\s+)?(?:table|view)\s+(?!to\s)[^\s,])",
    re.MULTILINE | re.IGNORECASE,
)
_NOT_CODE = re.compile(f"{STRING}|{COMMENT}")


def matches(text: str) -> bool:
    """Return whether a statement has no effect on lineage, and hides no other statement."""
    head = " ".join(_COMMENTS.sub(" ", text[:_HEAD]).lower().split())
    if not _OPENING.match(head):
        return False
    code = _NOT_CODE.sub(" ", text)
    return not _EXCEPTIONS.search(code) and (head.startswith("explain") or not _SWALLOWED.search(code, 1))
