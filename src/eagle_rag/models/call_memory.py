"""Remember what a server wants back with its tool calls, so that callers need not know of it.

DeepSeek and Kimi refuse a conversation that lacks the reasoning behind a call, and Gemini one that
lacks the call's signature. Both are found again by the call's id.
"""

import secrets
import threading
from typing import Any

from cachetools import TTLCache

from eagle_rag.models.protocols import Message, ToolCall
from eagle_rag.models.reply import Reply, parsed

_Fields = dict[str, Any]
_MOST_CALLS = 10_000


class CallMemory:
    def __init__(self, seconds: float) -> None:
        self._lock = threading.Lock()
        self._kept: TTLCache[str, tuple[_Fields, _Fields]] = TTLCache(_MOST_CALLS, seconds)

    def calls_of(self, reply: Reply) -> list[ToolCall]:
        calls = []
        with self._lock:
            for call in reply.calls:
                key = call.id
                # Some servers count from 0 in every reply. One caller must not get the reasoning
                # about another's documents.
                while not key or key in self._kept:
                    key = secrets.token_hex(5)[:9]  # Mistral's templates take only this length
                self._kept[key] = (reply.reasoning, call.signed)
                calls.append(ToolCall(key, call.name, call.arguments or "{}"))
        return calls

    def restored(self, message: Message) -> Message:
        if not message.get("tool_calls"):
            return message
        whole = {**message, "tool_calls": []}
        for call in message["tool_calls"]:
            with self._lock:
                reasoning, signed = self._kept.get(call["id"], ({}, {}))
            function = call["function"]
            if parsed(function["arguments"]) is None:  # vLLM and llama.cpp would refuse them
                function = {**function, "arguments": "{}"}
            whole["tool_calls"].append({**call, **signed, "function": function})
            whole |= reasoning
        return whole
