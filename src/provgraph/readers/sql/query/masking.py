"""Recognises the functions that mask a value, and those that unmask it. A suggestive name is not enough."""

import re

from sqlglot import exp

from provgraph.model.lineage import MASKED, UNMASKED
from provgraph.readers.sql.query.context import Context

_DECRYPTIONS = (exp.Decrypt, exp.DecryptRaw)
PARSED = (
    *(exp.MD5, exp.MD5Digest, exp.SHA, exp.SHA2, exp.SHA1Digest, exp.SHA2Digest),
    *(exp.StandardHash, exp.FarmFingerprint, exp.Encrypt, exp.EncryptRaw, *_DECRYPTIONS),
)
_HASH = re.compile(
    r"hash(?:bytes|text|textextended)?|(?:ora|stable|fnv|murmur3?(?:_32)?|mask)_hash|(?:xx|city|sip|farm|murmur)hash\d+(?:_\d+)?"
    r"|(?:md5|sha(?:1|2|3|224|256|384|512))(?:_(?:hex|binary|number|number_(?:low|upp)er64|\d+))?"
    r"|hash_(?:md5|sha\d+)|digest|crypt|hmac(?:_(?:md5|sha\d+))?|blake3|halfmd5"
)
_CIPHER = re.compile(
    r"(?:try_?)?(?:(?:aes|des|asymmetric|deterministic|pgp_sym|pgp_pub)_)?(?P<way>en|de)crypt"
    r"(?:_(?:iv|raw|bytea|bytes|string|mysql)|by(?:key|asymkey|cert|passphrase|keyautocert|keyautoasymkey))?"
)
# The schemas of built-in functions and extensions. In any other, the function is a user's.
_BUILT_IN_SCHEMA = re.compile(
    r"(?:\w+\.)?(?:pg_catalog|public|extensions|pgcrypto)|(?:sys\.)?(?:dbms_crypto|dbms_obfuscation_toolkit|standard)"
    r"|sys|sysibm|sysfun|syslib|td_sysfnlib|(?:system\.)?builtin|system(?:\.main)?|safe|(?:safe\.)?aead|"
)


def effect_of(syntax: exp.Expr, context: "Context", may_reveal: bool = False) -> str:
    """Return MASKED for a known hash, cipher or declared function, UNMASKED for a decryption, or else "".

    `may_reveal` says that the function is loaded, and that its body may return a value in the clear.
    """
    if isinstance(syntax, PARSED):
        return UNMASKED if isinstance(syntax, _DECRYPTIONS) else MASKED
    call = syntax.expression if isinstance(syntax, exp.Dot) else syntax
    if not isinstance(call, exp.Anonymous):
        return ""
    name = call.name.lower().rpartition(".")[2]
    cipher = _CIPHER.fullmatch(name)
    if cipher and cipher["way"] == "de":  # in any schema: a tag that spreads too far does less harm
        return UNMASKED
    known = cipher or _HASH.fullmatch(name) or (name == "mask" and context.rules.mask_function)
    if known and not may_reveal and _BUILT_IN_SCHEMA.fullmatch(".".join(_name_parts(call)[:-1])):
        return MASKED
    return MASKED if _is_declared(call, context.tables.masking) else ""


def _name_parts(call: exp.Anonymous) -> list[str]:
    """Return the parts of a function's name. BigQuery may quote them all at once."""
    parent = call.parent
    qualifier = parent.this if isinstance(parent, exp.Dot) and parent.expression is call else exp.Null()
    schemas = (part.name.lower() for part in qualifier.find_all(exp.Identifier, bfs=False))
    return [*schemas, *call.name.lower().split(".")]


def _is_declared(call: exp.Anonymous, declared: list[list[str]]) -> bool:
    """Return whether the user has declared the function as masking. Either name may leave out the schema."""
    return any(all(map(str.__eq__, reversed(_name_parts(call)), reversed(parts))) for parts in declared)
