import time

from eagle_rag.config.models import Llm
from eagle_rag.models import language_model

QUESTION = [{"role": "user", "content": "How long is the warranty?"}]
TOOLS = [{"type": "function", "function": {"name": "search", "parameters": {"type": "object"}}}]


def llm(server, /, **settings):
    given = {"provider": "openai", "model": "scripted", "base_url": server.url} | settings
    return language_model(
        Llm(**{name: value for name, value in given.items() if value is not None})
    )


def stream(model, messages=QUESTION, **options):
    return model.stream(messages, time.monotonic() + 60, **options)


def reply(model, messages=QUESTION, *, kind=str, **options):
    """The text of a reply, or else its items of another kind."""
    items = [item for item in stream(model, messages, **options) if isinstance(item, kind)]
    return "".join(items) if kind is str else items


def with_results(calls, before=QUESTION):
    """The conversation as a caller goes on with it, knowing nothing of any provider."""
    made = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
        for c in calls
    ]
    results = [{"role": "tool", "tool_call_id": c.id, "content": "Two years."} for c in calls]
    return [*before, {"role": "assistant", "content": None, "tool_calls": made}, *results]
