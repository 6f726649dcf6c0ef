"""Asks a language model, at an OpenAI-compatible address that the user gives, to turn a file into plain SQL."""

import json
import os
import re
import time
from collections.abc import Iterable
from hashlib import sha256
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from provgraph.model.errors import InputError
from provgraph.model.lineage import Rewrite, Rule
from provgraph.model.secrets import MASK
from provgraph.readers.secrets import masked_text

KEY_VARIABLE = "PROVGRAPH_MODEL_KEY"
SECONDS = 120
MAX_CHARACTERS = 200_000
_MAX_REPLY_BYTES = 8 * 2**20
_INSTRUCTIONS = (
    "Rewrite the user's file as plain {} SQL statements that read and write the same tables and columns. "
    "Keep every name, expression and condition, and keep the order. Invent nothing. Answer with the SQL alone."
)
_FENCED = re.compile(r"^```[\w-]*[ \t]*\n(.*?)\n?```", re.DOTALL | re.MULTILINE)


class _NoRedirects(HTTPRedirectHandler):
    """Refuses redirects, so that the key and the file go only to the configured address."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def rewritten(rule: Rule, text: str, dialect: str | None, earlier: Iterable[Rewrite]) -> Rewrite:
    """Return the model's rewrite of a text. An earlier answer to the same request is reused."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"the file is over {MAX_CHARACTERS:,} characters, which is the limit for a model. Split it.")
    instructions = f"{_INSTRUCTIONS.format(dialect or 'standard')}\n{rule.option('instructions', '')}".strip()
    messages = [{"role": "system", "content": instructions}, {"role": "user", "content": masked_text(text)}]
    body = json.dumps({"model": rule.option("model"), "messages": messages, "temperature": 0}).encode()
    request = sha256(body).hexdigest()
    return next((rewrite for rewrite in earlier if rewrite.request == request), None) or Rewrite(
        request, _ask(rule, body)
    )


def sql_of(rewrite: Rewrite) -> str:
    """Return the SQL in a model's answer, without its reasoning and code fences."""
    reply = re.sub(r"\A\s*<think>.*?</think>", "", rewrite.text.replace("\r\n", "\n"), flags=re.DOTALL)
    return "\n".join(_FENCED.findall(reply)) or reply


def _ask(rule: Rule, body: bytes) -> str:
    """Send a request and return the model's answer. Neither the answer nor an error shows the key."""
    variable = rule.option("key_variable", KEY_VARIABLE)
    key = os.environ.get(variable, "").strip()
    if not key and rule.option("key_variable"):
        raise InputError(f"the model's key is not set. Put it in the environment variable {variable}.")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds characters that are not valid in a key.")
    parts = urlsplit(rule.option("url"))
    url = parts._replace(path=parts.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions").geturl()
    headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})

    def without_key(text: str) -> str:
        return text.replace(key, MASK) if len(key) >= 8 else text  # local servers take any word, such as "none"

    try:
        answer = _post(Request(url, body, headers), rule.option("seconds", SECONDS))
    except HTTPError as error:
        error.close()  # its body may quote the key, in part or in another form
        advice = f" Check the key in {variable}." if error.code in (401, 403) else ""
        raise InputError(f"the model at {url} answered with HTTP status {error.code}.{advice}") from None
    except (OSError, HTTPException, ValueError) as error:
        cause = without_key(str(getattr(error, "reason", error)))[:200]
        raise InputError(f"the model at {url} gave no answer: {cause}.") from None
    try:
        choice = json.loads(answer)["choices"][0]
        reply: str = choice["message"]["content"].encode(errors="replace").decode()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InputError(f"the answer from {url} is not a chat completion.") from None
    if choice.get("finish_reason") in ("length", "content_filter"):
        raise InputError("the model's answer was cut short. Split the file, or use a model with a longer output.")
    return without_key(reply)


def _post(request: Request, seconds: float) -> bytes:
    deadline = time.monotonic() + seconds
    answer = b""
    with build_opener(_NoRedirects).open(request, timeout=seconds) as response:
        while chunk := response.read1(2**16):
            answer += chunk
            if time.monotonic() > deadline:
                raise TimeoutError("timed out")
            if len(answer) > _MAX_REPLY_BYTES:
                raise ValueError(f"it sent more than {_MAX_REPLY_BYTES // 2**20} MiB")
    return answer
