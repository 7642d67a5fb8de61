import pytest

from tests.models import services
from tests.providers import Provider, say, use

pytestmark = pytest.mark.usefixtures("scripted_encoder")


def variables(section, server, **settings):
    given = {"provider": "openai", "model": "scripted", "base_url": server.url} | settings
    return {f"EAGLE_RAG_{section}__{name.upper()}": value for name, value in given.items()}


@pytest.mark.parametrize(
    ("behaviour", "tools", "context", "calls"),
    [
        (use(("search", {"query": "kettle"})), "called", None, 1),
        (say("I would rather not."), "ignored", None, 1),
        (services.vllm_chat, "refused", 8192, 2),
    ],
)
def test_each_model_is_called_and_what_works_is_shown(
    command, provider, behaviour, tools, context, calls
):
    with Provider(key="good") as server:
        server.always = behaviour
        settings = variables("LLM", server, api_key="good")
        settings |= variables("RERANK", provider, provider="api")
        encoder, reranker, llm = command.rows("models", "check", **settings)
    assert (encoder["ok"], encoder["dimensions"], reranker["ok"]) == (True, 64, True)
    assert (llm["key"], llm["tools"], llm["context_tokens"]) == ("accepted", tools, context)
    assert len(provider.requests) == 2
    assert sum(request.path.endswith("/completions") for request in server.requests) == calls


def test_a_failure_exits_with_1_and_the_other_models_are_still_checked(command, provider):
    with Provider(key="good") as server:
        settings = variables("RERANK", server, provider="api", api_key="sk-wrong")
        done = command("models", "check", status=1, **settings, **variables("LLM", provider))
    rows = {line.split()[0]: line.split()[2:] for line in done.stdout.splitlines()}
    assert (rows["reranker"], rows["llm"]) == (["no", "refused"], ["yes", "ignored"])
    assert "rerank.api_key" in done.stderr and "sk-wrong" not in done.stdout + done.stderr
