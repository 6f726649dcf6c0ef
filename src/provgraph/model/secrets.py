"""Decides what is secret: in the name of a variable or a setting, in free text, in SQL and in an address.

Readers know where their format's strings are, and ask here which of them to hide. `readers.secrets` does so for SQL and
for free text. Every pattern is bounded or possessive, so the time is linear in the length of the text.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from urllib.parse import unquote_plus

from provgraph.model.lineage import Settings

MASK = "***"
WITHHELD = "withheld:"  # in a record, before the digest of the stored file that holds a variable's value

Span = tuple[int, int]

# Names

_SECRET_NAME = re.compile(
    r"(?:pass_?(?:word|phrase)|passwd|pwd|credentials?|secret|(?:db|user|admin|ftp|smtp|sql|store|key)_?pass"
    r"|(?:access|secret|account|master|api|private|encryption|signing|hmac|subscription)_?key(?:_?id)?"
    r"|(?:sas|session|access|auth|api|bearer|refresh|security)_?token)\Z"
    # Hadoop's settings end in the name of an account or a bucket.
    r"|(?:\A|_)fs_\w*?(?:account_key|sas|secret|password|refresh_token)_(?!provider)"
)
_SUGGESTIVE_NAME = re.compile(
    r"(?:token|authorization|cookie|(?:\A|_)(?:pass|pw|auth|sas|sig|signature|auth_user_info)"
    r"|(?:app|auth|client|crypt|license|ssh|storage|functions)_?key|(?:password|secret|token|key)_(?:value|base64))\Z"
)
_POSSIBLE_NAME = re.compile(r"(?i)pass|pwd|secret|token|credential|auth|(?<![a-z])(?:pw|sas|sig)(?![a-z])|key\Z")
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")
_FLAG = re.compile(r"|.|true|false|null|none|yes|no|\*+", re.IGNORECASE)
_PLAIN_VALUE = re.compile(r"[A-Za-z_. ]{1,15}|\d{1,4}")


@lru_cache(maxsize=4096)
def _snake_case(name: str) -> str:
    return _WORD_BREAK.sub("_", name[-300:]).lower().rstrip("_0123456789")


def names_a_secret(name: str) -> bool:
    """Return whether a variable or a setting of this name holds a secret, whatever its value.

    >>> [names_a_secret(name) for name in ("dbPassword", "fs.azure.account.key.lake", "password_file", "token")]
    [True, True, False, False]
    """
    return _SECRET_NAME.search(_snake_case(name)) is not None


def suggests_a_secret(name: str) -> bool:
    """Return whether a setting of this name holds a secret. A column or a variable of this name may not."""
    return names_a_secret(name) or _SUGGESTIVE_NAME.search(_snake_case(name)) is not None


def is_secret(name: str, value: str) -> bool:
    """Return whether a variable or a column with this value holds a secret.

    >>> is_secret("token", "usdc"), is_secret("token", "k8Zq41xw"), is_secret("secret", "usdc")
    (False, True, True)
    """
    return names_a_secret(name) or (suggests_a_secret(name) and not _PLAIN_VALUE.fullmatch(value))


def may_name_a_secret(name: str) -> bool:
    """Return whether a value should not be taken from a settings file. Leaving one out only causes a report."""
    return suggests_a_secret(name) or _POSSIBLE_NAME.search(name) is not None


def is_flag(value: str) -> bool:
    """Return whether a value is too plain to hide, as in `has_password = 'Y'`."""
    return _FLAG.fullmatch(value) is not None


# A quick test, which nearly every file and event fails. Each word is looked for first, and then its pattern, if any.

_HINTS = {
    **dict.fromkeys(("secret", "credential", "identified", "token", "crypt", "hmac", "bearer ", "cookie"), ""),
    **dict.fromkeys(("openrowset", "curl", "akia", "xox", "sk_live_", "github_pat_", "eyj", "logon"), ""),
    "pass": r"pass(?:w|_w|_?phrase|(?![a-z]))",
    "pw": r"pw(?:d|(?![a-z]))",
    "auth": r"auth(?:orization|(?![a-z]))",
    "key": "key(?:{})".format(
        "|".join(
            f"(?<={kind}key)|(?<={kind}.key)"
            for kind in "ess unt ter api ate ion ing app uth ent nse ssh age ons".split()  # noqa: SIM905
        )
    ),
    "sig": r"sig(?:nature)?\W{1,3}[=:]|sig(?:nature)?[=:]",
    "sas": r"sas(?![a-z])",
    "conn": r"conn(?:ect)?[ \t]",
    "gh": r"gh[pousr]_",
    "pg_": r"pg_[0-9a-f]{16}_",
    "@": r"://[^\s/:@\"]*+:[^\s\"]{1,500}@|jdbc:oracle",
    "code=": r"code=(?<=[?&]code=)",
    "hook": r"hooks\.slack|webhook(?:s|b2)/",
    "-p": r"-p(?<=[\s\"']-p)",
    "sqlplus": "",
    "sqlldr": "",
    "pdp ": "",
    "redis-cli": "",
}
_HINT_PATTERNS = [(word, re.compile(pattern or re.escape(word))) for word, pattern in _HINTS.items()]


def may_hold_secrets(text: str) -> bool:
    """Return False only if nothing in the text would be masked."""
    return bool(_hints_in(text.lower()))


@lru_cache(maxsize=2)  # a file is searched before it is read, and again afterwards
def _hints_in(lowered: str) -> list[re.Pattern[str]]:
    return [pattern for word, pattern in _HINT_PATTERNS if word in lowered and pattern.search(lowered)]


# Free text: commands, settings, connection strings, messages, and SQL that may not be whole

_FLAGS = re.IGNORECASE | re.MULTILINE
_IDENTIFIED = r"\bidentified\s++(?:with\s++\S++\s++)?(?:by|as)\s++(?:(?:values|password)\s++)?"
BARE_PASSWORD_LEAD = r"\bidentified\s+by\s+(?!values\b|password\b)"
LOGIN = (  # of SQL*Plus, Db2, BTEQ and sqlcmd, up to the password
    r"^[ \t]*+(?:conn(?:ect)?[ \t]++(?:[\w$#&\"\[\]@.]++/|to[ \t][^\n;]{0,200}?\busing[ \t]++)"
    r"|\.logon[ \t]++[^,\n]*+,[ \t]*+|:connect\b[^\n]{0,500}?-P[ \t]*+)"
)
_CONTINUATION = r"[ \t]*+\\\r?\n[ \t]*+"  # a command, on its next line
_IN_COMMAND = r"\b(?:[^\n|;]|(?<=\\)\n|(?<=\\\r)\n){0,500}?\s"
_IN_URL = (  # the group is the secret
    # A password with a slash. What follows a port, a drive or an ARN is a path.
    r"://[^\s/:@'\"\[]{2,}+:(?!\d{1,5}[/;?,]|[$%{<])([^\s/:'\"]*+/[^\s@'\"]{0,500}+)@",
    r"(?:hooks\.slack\.com/(?:services|workflows|triggers)|discord(?:app)?\.com/api/webhooks|office\.com/webhookb2)"
    r"/([\w/@-]++)",
    r"\.azurewebsites\.net/[^\s'\"]{0,500}?[?&]code=([\w%+/=-]++)|[?&]code=([\w%+/=-]{40,}+)",
)
_AFTER_LEAD = [  # a quoted value or a word follows each
    re.compile(pattern, _FLAGS)
    for pattern in (
        _IDENTIFIED,
        LOGIN,
        rf"\b(?:sqlplus|sqlldr|expdp|impdp){_IN_COMMAND}(?:userid=)?['\"]?[\w$#]++/",
        rf"\b(?:mysql\w*+|mariadb|beeline|mongo\w*+|sshpass|docker\s++login|az\s++login){_IN_COMMAND}(?-i:-p)"
        rf"(?:{_CONTINUATION}| ?)",
        rf"\b(?:[io]sql|sqlcmd|bcp){_IN_COMMAND}(?-i:-P)(?:{_CONTINUATION}| ?)",
        rf"\bredis-cli{_IN_COMMAND}-a(?:{_CONTINUATION}| )",
        r"\bauthorization\W{1,8}(?:bearer|basic|token|digest|negotiate|api-?key)[ \t]++(?!['\"])",
    )
]
_SELF_EVIDENT = [  # the group is the secret
    re.compile(pattern, re.DOTALL)
    for pattern in (
        r"://[^\s/:@'\"]*+:([^\s/'\"]{1,500})@",
        *_IN_URL,
        # A user and a password as a pair, as Python's clients take them.
        r"(?i:auth\\*+['\"]?\s*+[:=]\s*+[(\[]|(?:basic|digest)_?auth\()\s*+(?:[\w.]++|\\*+['\"][^,\n]{0,200}+)\s*+,\s*+"
        r"(?:'([^'\n]++)'|\"([^\"\n]++)\"|\\++\"([^\"\\\n]++))",
        r"jdbc:oracle:\w++:\w++/([^\s/'\"]{1,500})@",
        rf"\bcurl{_IN_COMMAND}(?:-[a-zA-Z]{{0,5}}[uU]|--(?:proxy-)?user)(?:{_CONTINUATION}|[ =]*+)"
        r"(?:'[^\s:']*+:([^'\n]++)|\"[^\s:\"]*+:([^\"\n]++)|[^\s:'\"]*+:([^\s'\"]++))",
        r"\b[Bb]earer ++((?=[\w.~+/-]{0,40}\d|[\w.~+/-]{16})[\w.~+/=-]{6,}+)",
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----([^-'\"]++)",
        # Tokens that say what they are: provgraph's own, AWS's, GitHub's, Slack's, Stripe's, and JSON web tokens.
        r"\b(pg_[0-9a-f]{16}_[0-9a-f]{64}|AKIA[A-Z0-9]{16}\b|gh[pousr]_[A-Za-z0-9]{30,}+|github_pat_\w{30,}+"
        r"|xox[abprs]-[\w-]{20,}+|sk_live_\w{16,}+|(?<!-)eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]++)",
    )
]
_NAME = r"(?<![\w.-])(?=[\w.-]*?(?i:pass|pw|secret|cred|key|token|auth|cookie|sas|sig))(?P<name>[\w.-]++)"
_NAMED = re.compile(
    rf"{_NAME}(?:\\*+['\"\]])?(?P<sign>[ \t]*+(?::=|=>?|:(?!:))\s*+|{_CONTINUATION}|\s++)",
    re.ASCII,
)
_QUOTED = re.compile(
    r"""[nNeE]?(?:'+((?>(?:[^'\n]|''(?=\w))+))('?)|\\+"([^"\\\n]*+)(\\?)|"((?>(?:[^"\\\n]|\\.)*))("?))"""
)
_BARE = re.compile(r"\{[^}\n]{0,500}\}|(?>(?:[^\s;&'\"\\]|\\[^\s'\"\\])+)")
_TO_SEMICOLON = re.compile(r"[^;'\"\n={]{1,200}(?=;)")
_ARGUMENT = re.compile(r"[^\s@;'\"]++")
_REFERENCE = re.compile(r"[$%]\(|\$\{|\{\{|\$[A-Za-z_]+\Z|[@:][A-Za-z_]+\Z|[?=(<]|%s\Z")  # a value is put in later
_SCHEME = re.compile(r"(?:bearer|basic|token|digest|negotiate|api-?key)\s*\Z", re.IGNORECASE)
_RANDOM = re.compile(r"(?=.*[0-9])(?=.*[A-Za-z])[^.,()]{6,}")
_SETS_VARIABLE = re.compile(r"(?:setvar|\\set|(?P<command>config(?:ure)? set|setenv|setx))[ \t]+\Z")


def with_masks(text: str, spans: Iterable[Span]) -> str:
    """Return the text with a mask in place of each span. It keeps its lines."""
    parts, position = [], 0
    for start, end in sorted(spans):
        if start >= position and end > start:
            parts += [text[position:start], MASK]
            position = start
        parts.append("\n" * text.count("\n", position, end))
        position = max(position, end) if end > start else position
    return "".join([*parts, text[position:]])


def spans_in_text(text: str, in_string: bool, secret_quotes: Iterable[int]) -> Iterator[Span]:
    """Yield the spans of the secrets in a text, in no order.

    A text `in_string` of SQL may be run as SQL, so there nothing is yielded that could be a name. `secret_quotes` has
    the offsets of quotes that are already known to be secret.
    """
    is_code = in_string and SQL_STATEMENT.search(text) is not None
    for pattern in _SELF_EVIDENT:
        yield from (match.span(match.lastindex or 0) for match in pattern.finditer(text))
    for pattern in _AFTER_LEAD:
        for lead in pattern.finditer(text):
            if _QUOTED.match(text, lead.end()):
                yield from _quoted(text, lead.end(), in_string)
            elif word := _ARGUMENT.match(text, lead.end()):
                yield word.span()
    position = 0
    for named in _NAMED.finditer(text):
        if named.start() >= position and suggests_a_secret(named["name"]):
            for span in _named_value(named, in_string, is_code):
                position = span[1]
                yield span
    for start in secret_quotes:
        if not (is_code and text[start] == '"'):
            yield from _quoted(text, start, in_string)


def _quoted(text: str, start: int, must_close: bool) -> Iterator[Span]:
    if match := _QUOTED.match(text, start):
        closing = match.lastindex or 0
        if match[closing] or not must_close:
            yield match.span(closing - 1)


def _named_value(named: re.Match[str], in_string: bool, is_code: bool) -> Iterator[Span]:
    """Yield the span of the value that follows a secret's name, unless it is harmless."""
    text, name, sign, start = named.string, named["name"], named["sign"].replace("\\", ""), named.end()
    before = text[max(named.start() - 20, 0) : named.start()]
    is_option = name.startswith("-") and not name.startswith("--no-")
    setting = _SETS_VARIABLE.search(before)
    is_option = is_option or bool(setting and setting["command"])
    is_given = sign.strip() or is_option or setting
    if not is_given and not names_a_secret(name):
        return
    if _QUOTED.match(text, start):
        if not (is_code and text[start] == '"'):
            spans = _quoted(text, start, in_string)
            yield from (span for span in spans if not is_harmless(text[span[0] : span[1]].strip()))
        return
    match = _BARE.match(text, start, start + 100)  # its start decides, and only a secret is followed to its end
    if not match or not is_given or is_code or is_harmless(match[0]) or (is_option and match[0][0] == "-"):
        return
    if before.endswith("/") and not names_a_secret(name):  # a partition in a path
        return
    if sign == "=" and before.endswith(";"):  # in a connection string, a value may hold spaces
        yield (_TO_SEMICOLON.match(text, start) or _BARE.match(text, start) or match).span()
    elif sign == "=" and "." in match[0] and suggests_a_secret(match[0]):  # a.password=b.password
        return
    elif sign == "=" or is_option or _RANDOM.fullmatch(match[0]) or (sign == ": " and "-" in name):
        yield (_BARE.match(text, start) or match).span()


def is_harmless(value: str) -> bool:
    """Return whether a value is a flag, a reference to a variable, or only the name of an authentication scheme."""
    return is_flag(value) or _REFERENCE.match(value) is not None or _SCHEME.match(value) is not None


def hinted_lines(text: str) -> Iterator[str]:
    """Yield the lines that may hold a secret."""
    lowered = text.lower()
    offsets = sorted(match.start() for pattern in _hints_in(lowered) for match in pattern.finditer(lowered))
    lines, number, position, last = text.split("\n") if offsets else [], 0, 0, -1
    for offset in offsets:
        number, position = number + lowered.count("\n", position, offset), offset
        if number != last:
            yield lines[last := number]


def is_distinctive(value: str, is_quoted: bool) -> bool:
    """Return whether a secret can be told from other text, and so can be masked elsewhere in its file.

    It needs six characters or more, no space or opening parenthesis, and must not be a short plain word.
    """
    if len(value) < 6 or _PLAIN_VALUE.fullmatch(value) or _REFERENCE.match(value) or re.search(r"[\s(]", value):
        return False
    return is_quoted or not re.fullmatch(r"[A-Za-z_]++(?:(?<=_)\d++)?[:,]?", value)  # another variable, or prose


# SQL, and formulas

SQL_STATEMENT = re.compile(r"\b(?:select|update|where|insert)\s", re.IGNORECASE)
KEYED_CALL = re.compile(
    r"(?:(?P<cipher>crypt\w{0,30}+|hmac\w{0,20}+|crypto\.mac)"
    r"|object(?:_construct\w*+)?|struct|\bmap|header|set_config|\boption|conf\.set)\s*+\(",
    re.IGNORECASE,
)
CIPHER_CALL = re.compile(
    r"(?:(?:en|de)crypt(?:_\w{1,30}+|by\w{1,30}+)?|\bcrypt|hmac\w{0,20}+|crypto\.mac)\s*+\(", re.IGNORECASE
)
TAKES_KEY_FIRST = re.compile(r"passphrase\s*\(\Z|(?:aead\.|deterministic_)\w+\s*\(\Z", re.IGNORECASE)
ALGORITHM = re.compile(  # the one argument of a cipher that is known not to be a key
    r"(?>(?:(?:hmac|aes|sha|md|bf|x?des|3des|rc|gcm|ecb|cbc|pkcs|pad|none|default|hex|base|utf|ripemd|rsa|oaep|ctr|cfb"
    r"|ofb)[\d_/:-]*+)+)",
    re.IGNORECASE,
)
_INTRODUCED = re.compile(
    rf"(?:(?P<identified>{_IDENTIFIED})|(?P<sure>credentials\s++as\s*+|(?:bearer|basic) '\s*+(?:\|\||\+|,)\s*+)"
    rf"|{_NAME}(?:['\"`\]]?\s*+:?=>?|['\"]\s*+:|\s*+\(|\s++\w++(?:\(\w++\))?\s*+(?::?=|default)"
    r"|(?P<bare>['\"]?))\s*+)(?:(?<=[\s=(>])[ne])?\Z",
    re.IGNORECASE,
)
_GENERATED = re.compile(r"\d[A-Za-z]++\d++[A-Za-z]|\A(?=.*[a-z])(?=.*[A-Z])(?=.*\d[a-z])[^_]{8,}\Z")
_ALIAS = re.compile(r"(?:::\w++)?\s++as\s++[\"`\[]?(\w++)", re.IGNORECASE)
_LISTED = re.compile(r"\s*(?:,|from\b)", re.IGNORECASE)
_TAKES_CREDENTIALS = re.compile(
    r"credential|secret|passw|pwd\s*=|identified\s+by|_token|key_id|iam_role|authorization|[?&]sig|x-amz-"
    r"|(?:access|private|account|master|symmetric|api|encryption)[_.]?key|sp_add\w{0,10}login"
    r"|://[^\s/@:]*+:[^\s@]{0,500}@"
)
_CALL_WITH_CREDENTIALS = re.compile(
    r"(?=[sgarmpjod])\b(?:s3\w*|gcs|azure\w+|remote\w*|mysql|postgres\w*|mongodb|[jo]dbc|dblink\w*"
    r"|openrowset|opendatasource)\s*\("
)


def linked_password_lead(string: str) -> str:
    """Return a pattern for what precedes the password in OPENROWSET's login, given the pattern of a SQL string."""
    return rf"openrowset\s*\(\s*n?{string}\s*,(?:\s*n?{string}\s*;){{2}}\s*n?\Z"


def is_bare_key(variable: str, value: str) -> bool:
    """Return whether a variable's unquoted value in a key's position is the key itself, and not a column.

    >>> [is_bare_key(*pair) for pair in [("x", "k8Zq41xw"), ("pw", "hunter2"), ("x", "salt2"), ("pw", "pw_hash")]]
    [True, True, False, False]
    """
    if suggests_a_secret(variable):
        return re.fullmatch(r"[^\W\d]++|\w+_\w+", value) is None or _GENERATED.search(value) is not None
    return _GENERATED.search(value) is not None


def is_secret_literal(text: str, start: int, end: int, is_name: bool) -> bool:
    """Return whether the SQL around a quoted text marks it as a secret. A quoted name is one only as a password."""
    value = text[start + 1 : end - 1]
    if not is_name and (alias := _ALIAS.match(text, end)) and is_secret(alias[1], value) and not is_flag(value):
        return not _PLAIN_VALUE.fullmatch(value)  # in a pivot, a plain word is the name of a column
    before = text[max(start - 200, 0) : start]
    if not may_hold_secrets(before):
        return False
    lead = _INTRODUCED.search(before, max(len(before) - 120, 0))
    if lead is None or lead["identified"]:
        return lead is not None
    if is_name or is_flag(value) or SQL_STATEMENT.match(value) or _SCHEME.match(value):
        return False
    if lead["sure"] or (lead["name"].lower().endswith("authorization") and lead["bare"] is None):
        return True
    if lead["bare"] is None:
        return is_secret(lead["name"], value)
    if not names_a_secret(lead["name"]) and re.search(r"\s", value):
        return False
    statement = text[max(start - 2000, 0) : start].rpartition(";")[2]
    is_alias = _LISTED.match(text, end) and SQL_STATEMENT.search(statement)
    return is_secret(lead["name"], value) and not is_alias


def may_take_credentials(statement: str) -> bool:
    """Return whether any string of a statement may be a secret, as some take theirs by position."""
    folded = statement.casefold()  # several times as quick as a search that ignores case
    return bool(_TAKES_CREDENTIALS.search(folded) or _CALL_WITH_CREDENTIALS.search(folded))


# Variables


def withheld_digest(text: str) -> str | None:
    """Return the digest that a stored value refers to, or None if it is not a reference."""
    return text[len(WITHHELD) :] if re.fullmatch(rf"{WITHHELD}[0-9a-f]{{64}}", text) else None


def true_value(text: str, original: Callable[[str], bytes]) -> str:
    """Return the real value behind a stored one. `original` returns a stored file by its digest."""
    digest = withheld_digest(text)
    return original(digest).decode().partition("\n")[2] if digest else text


def withheld_digests(settings: Settings) -> set[str]:
    """Return the digests of the stored files that hold the values of recorded settings."""
    options = [pair for rule in settings.rules for pair in (*rule.options, *rule.option("values", ()))]
    texts = (value for _, value in (*settings.variables, *options) if isinstance(value, str))
    return set(filter(None, map(withheld_digest, texts)))


# Addresses

_IN_ADDRESS = re.compile(r"(?<=://)[^/@:]*+:(?!\d*+/).*@|(?<=\w)\?[^/=]*+=.*", re.DOTALL)
_SIGNED = re.compile(
    r"://[^/:@]*+:([^/]+)@|[?&](?:sig|[\w-]*signature|password|api_?key|(?:access_|x-amz-security-)token)=([^&#]++)|"
    + "|".join(_IN_URL),
    re.IGNORECASE,
)
_LOGIN_IN_ADDRESS = re.compile(r"://[^/@:]*+:.*@", re.DOTALL)


def bare_address(address: str) -> str:
    """Return a file's address without its login and its query, which may be a signature.

    >>> bare_address("https://me:k@host/a.csv?sig=k"), bare_address("abfss://lake@host/a?.csv")
    ('https://host/a.csv', 'abfss://lake@host/a?.csv')
    """
    return _IN_ADDRESS.sub("", address)


def masked_address(address: str) -> str:
    """Return a document's address with a mask for its password or signature. The rest of a query may identify it.

    >>> masked_address("https://me:k1@host/a?page_token=7&sig=k2")
    'https://me:***@host/a?page_token=7&sig=***'
    """
    return with_masks(address, (match.span(match.lastindex or 0) for match in _SIGNED.finditer(address)))


def address_holds_secret(address: str) -> bool:
    """Return whether an address or a connection string holds a password, a key or a token."""
    settings = re.findall(r"(?<![\w.-])([\w.-]++)\s*=", unquote_plus(address))
    return _LOGIN_IN_ADDRESS.search(address) is not None or any(map(suggests_a_secret, settings))
