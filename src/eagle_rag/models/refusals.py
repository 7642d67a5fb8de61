"""Turn a model server's error into ours, which names the cause and the setting to check.

Servers share few codes, so some causes are known only by their wording. That wording is never
passed on, since it may quote the key or the text that was sent.
"""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from eagle_rag.config.models import Served
from eagle_rag.errors import Unavailable
from eagle_rag.models.files import SECTIONS
from eagle_rag.models.protocols import NoTools, Refused, TooMuch


class BadKey(Unavailable):
    """The server does not accept the key."""


class NoModel(Unavailable):
    """The server has no model of that name."""


class Rejected(Unavailable):
    """The server objects to the request's form. `wanted` is a field that it asked for."""

    wanted = ""


def _any_of(*phrases: str) -> re.Pattern[str]:
    return re.compile("|".join(phrases), re.I)


_BAD_KEY = _any_of(
    r"\binvalid_?api_?key\b",
    r"api key (not valid|expired)|pass a valid api key",  # Gemini, with status 400
)
_SPENT = _any_of(r"\bArrearage\b|AllocationQuota\.FreeTierOnly|free allocated quota exceeded")
_FILTERED = _any_of(
    r"^(content_filter|content_policy_violation|data_?inspection_?failed)\b",
    r"content exists risk",  # DeepSeek
)
_TOO_MUCH = _any_of(
    r"context_length_exceeded|maximum (context|model|input) length",  # OpenAI, vLLM, DeepSeek
    r"(exceeds?|longer than|larger than) the [\w' ]{0,20}context",  # llama.cpp, Ollama, SGLang
    r"too large to process",  # llama.cpp's embeddings, with status 500
    r"must have less than \d+ tokens",  # TEI
    r"range of input length",  # DashScope
    r"input token count.{0,20} exceeds|prompt is too long",  # Gemini, Anthropic
)
_NO_TOOLS = _any_of(
    r"(not|n't|no endpoints found that) support (tool|function)",  # Ollama, OpenRouter
    r"--enable-auto-tool-choice|--jinja",  # vLLM; llama.cpp, with status 500
    r"\b(tools?|tool.(choice|use|calling)|function.call(ing)?)\W{1,3}(is |are )?not (yet )?supp",
    r"(unsupported|unknown|unrecognized|unexpected) [a-z ]{0,30}\W{1,4}tools\b",
    r"\btools\b.{0,20}extra inputs are not permitted",
)
_NO_MODEL = _any_of(
    r"^model_not_found\b",
    r"model not exist|supported api model names",  # DeepSeek, with status 400
)
_WANTED = re.compile(r"(?:use '|missing field `)(\w+)|set (reasoning_effort) to 'none'", re.I)
_LIMITS = ("batch_size", "dimensions", "candidates", "context_chars", "context_tokens", "images")
_OPENING = 400  # characters of a message that are read; a quoted request comes later, if at all
_MOST_NAMED = 12


class Refusals:
    def __init__(self, part: str, settings: Served) -> None:
        self._part, self._settings = part, settings
        self._key = settings.api_key.get_secret_value() if settings.api_key else ""
        host = urlsplit(settings.base_url).hostname or ""
        at_alibaba = host.endswith(".aliyuncs.com")
        self._dashscope = at_alibaba or settings.provider in ("dashscope", "qwen")

    def of(self, status: int, reply: Any) -> Unavailable:
        """`reply` is the body, parsed if it was JSON. An error within a stream has status 200."""
        code, message = _code_and_message(reply)
        words = f"{code} {message[:_OPENING]}"
        said = f"(HTTP {status} {code if self._fit_to_show(code) else ''}".strip() + ")"
        limits = [name for name in _LIMITS if getattr(self._settings, name, None)]
        # At DashScope that code is a limit on tokens a minute, which passes.
        out_of_credit = code == "insufficient_quota" and not self._dashscope
        if status == 402 or out_of_credit or _SPENT.search(words):
            return self.failure(f"says that the quota is spent {said}", "api_key", certain=True)
        if _FILTERED.search(words):
            return self.failure(f"stopped the call with its content filter {said}", kind=Refused)
        if status in (401, 403) or _BAD_KEY.search(words):
            return self.failure(f"refused the key {said}", "api_key", kind=BadKey, certain=True)
        if status == 429 or code.startswith("Throttling") or code == "insufficient_quota":
            return self.failure(f"is over its limit {said}")
        if status == 413 or _TOO_MUCH.search(words):
            what = f"was sent more than the model can read at once {said}"
            return self.failure(what, *limits, kind=TooMuch)
        if self._part == "llm" and _NO_TOOLS.search(words):
            return self.failure(f"takes no tools for {self._settings.model} {said}", kind=NoTools)
        if status == 404 or 300 <= status < 400 or _NO_MODEL.search(words):
            what = f"does not serve {self._settings.model} {said}"
            return self.failure(what, "model", "base_url", kind=NoModel, certain=True)
        if 400 <= status < 500:
            rejected = Rejected(
                self._part, self._reason(f"refused the request {said}", "model", *limits)
            )
            if asked := _WANTED.search(words):
                rejected.wanted = asked[1] or asked[2]
            return rejected
        return self.failure(f"failed {said}")

    def naming(self, error: NoModel, served: Sequence[str]) -> NoModel:
        """The same error, with the models to choose from."""
        names = [name for name in served if self._fit_to_show(name)]
        if not names or self._settings.model in names:
            return error
        more = f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else ""
        reason = f"{error.reason} It lists {', '.join(names[:_MOST_NAMED])}{more}."
        return NoModel(self._part, reason, error.certain)

    def unfit(self) -> Unavailable:
        return self.failure("sent a reply that does not fit the protocol", "base_url")

    def failure(
        self,
        what: str,
        *settings: str,
        kind: type[Unavailable] = Unavailable,
        certain: bool = False,
    ) -> Unavailable:
        return kind(self._part, self._reason(what, *settings), certain)

    def _reason(self, what: str, *settings: str) -> str:
        names = ", ".join(f"{SECTIONS[self._part]}.{name}" for name in settings)
        reason = f"The server at {urlsplit(self._settings.base_url).netloc} {what}."
        return f"{reason} Check {names}." if names else reason

    def _fit_to_show(self, name: str) -> bool:
        return bool(re.fullmatch(r"[\w./:@-]{1,80}", name)) and not (
            self._key and self._key in name
        )


def _code_and_message(reply: Any) -> tuple[str, str]:
    if isinstance(reply, list) and reply:  # Gemini wraps its error in a list
        reply = reply[0]
    error = (reply.get("error") or reply) if isinstance(reply, dict) else reply
    if not isinstance(error, dict):
        return "", str(error)
    codes = (error.get(name) for name in ("code", "type", "status"))
    code = next((code for code in codes if code and isinstance(code, str)), "")
    return code, str(error.get("message") or error.get("detail") or "")
