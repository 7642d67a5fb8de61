"""Put a model's reply together from the chunks of OpenAI's protocol, however a server cuts them."""

import json
from dataclasses import dataclass, field
from typing import Any

from eagle_rag.errors import Unavailable
from eagle_rag.models.protocols import Refused, TooLong, Usage

_WHOLE = {"stop", "tool_calls", "function_call", "eos", "eos_token", "stop_sequence", "end_turn"}
_CUT = {"length", "model_length"}
_FILTERED = ("content_filter", "safety", "sensitive")


@dataclass(slots=True)
class Call:
    index: int | None
    id: str = ""
    name: str = ""
    arguments: str = ""
    signed: dict[str, Any] = field(default_factory=dict)


class Reply:
    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.usage: Usage | None = None
        self.finish = ""
        self.thought_apart = False  # the server has sent reasoning in a field of its own
        self.reasoning: dict[str, Any] = {}  # the fields that servers want back with the calls
        self._refused = False

    @property
    def cut(self) -> bool:
        return self.finish in _CUT

    def add(self, chunk: Any) -> str:
        """Take a chunk, or None for the stream's end, and give its text."""
        if chunk is None:
            self.finish = self.finish or "stop"
            return ""
        counts = chunk.get("usage") or {}
        if any(tokens := [counts.get(f"{kind}_tokens") or 0 for kind in ("prompt", "completion")]):
            self.usage = Usage(*map(int, tokens))
        choice = (chunk.get("choices") or [{}])[0]  # the chunk that counts tokens has no choice
        self.finish = (choice.get("finish_reason") or self.finish).lower()
        delta = choice.get("delta") or {}
        self._refused |= bool(delta.get("refusal"))
        self._add_reasoning(delta)
        for part in delta.get("tool_calls") or ():
            self._add_to_call(part)
        text = delta.get("content") or ""
        if isinstance(text, list):  # Mistral sends thinking and text as parts
            text = "".join(part["text"] for part in text if part["type"] == "text")
        return text.encode(errors="replace").decode()

    def failure(self) -> Unavailable | None:
        """Why a reply that has ended is not whole."""
        if self._refused or self.finish == "refusal":
            return Refused("llm", "The model refused to answer.")
        if self.finish.startswith(_FILTERED):
            return Refused("llm", "The provider's content filter stopped the answer.")
        if self.cut:
            return TooLong("llm", "The answer was cut at its limit. Raise llm.max_tokens.")
        if self.finish not in _WHOLE:
            return Unavailable("llm", "The server broke off its reply.")
        return None

    def _add_reasoning(self, delta: Any) -> None:
        self.thought_apart |= bool(delta.get("reasoning_content") or delta.get("reasoning"))
        if more := delta.get("reasoning_content"):  # DeepSeek, Kimi
            self.reasoning["reasoning_content"] = self.reasoning.get("reasoning_content", "") + more
        for part in delta.get("reasoning_details") or ():  # OpenRouter
            blocks = self.reasoning.setdefault("reasoning_details", [])
            last = blocks[-1] if blocks else {}
            goes_on = all(last.get(name) == part.get(name) for name in ("type", "index"))
            if not (last and goes_on) or "data" in part:  # encrypted blocks come whole
                blocks.append(dict(part))
                continue
            for name, value in part.items():
                if value and name in ("text", "summary"):
                    last[name] = (last.get(name) or "") + value
                elif value:
                    last[name] = value

    def _add_to_call(self, part: Any) -> None:
        function, index = part.get("function") or {}, part.get("index")
        given, name = str(part.get("id") or ""), str(function.get("name") or "")
        call = next((c for c in reversed(self.calls) if index in (None, c.index)), None)
        # Gemini gives every call the same index, or none, and may give no id either.
        if call is None or (name and call.name and _is_another(call, given, name)):
            self.calls.append(call := Call(index))
        call.id, call.name = call.id or given, call.name or name
        if (arguments := function.get("arguments")) is not None:
            call.arguments += arguments if isinstance(arguments, str) else json.dumps(arguments)
        if signature := part.get("extra_content"):  # Gemini
            call.signed = {"extra_content": signature}


def _is_another(call: Call, given: str, name: str) -> bool:
    """Some servers repeat the name in every piece of a call, so a name alone starts no new one."""
    if name != call.name or (given and given != call.id):
        return True
    return parsed(call.arguments) is not None


def parsed(arguments: str) -> dict[str, Any] | None:
    """A call's arguments, if they are the JSON object that they should be."""
    try:
        value = json.loads(arguments)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
