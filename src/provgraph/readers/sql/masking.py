"""Tells the functions that hide a value: hashes, encryption and masks."""

import re

from sqlglot import exp

HASHES = (
    *(exp.MD5, exp.MD5Digest, exp.SHA, exp.SHA2, exp.SHA1Digest, exp.SHA2Digest),
    *(exp.StandardHash, exp.FarmFingerprint, exp.Encrypt, exp.EncryptRaw),
)
_NAMED = re.compile(
    r"hash(?:bytes|text)?|(?:ora|stable|fnv|murmur\w*)_hash|(?:xx|city|sip|farm)hash\d+|sha\d+(?:_\w+)?|md5(?:_\w+)?"
    r"|digest|crypt|hmac|encryptby\w+|(?:\w+_)?(?:encrypt|mask|redact|anonymi[sz]e|pseudonymi[sz]e)(?:_\w+)?"
)


def is_masking(syntax: exp.Expr) -> bool:
    """A user's function counts by its name, as `mask_email` does."""
    call = syntax.expression if isinstance(syntax, exp.Dot) else syntax
    return isinstance(call, exp.Anonymous) and bool(_NAMED.fullmatch(call.name.lower()))
