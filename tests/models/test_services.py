"""Where particular services depart from OpenAI's protocol, or from one another."""

import numpy as np
import pytest

from eagle_rag.config.models import Rerank, TextEmbedding, VisualEmbedding
from eagle_rag.errors import Unavailable
from eagle_rag.models import get_visual_encoder, reranker, text_encoder
from eagle_rag.models.protocols import NoTools, ToolCall, TooLong, TooMuch, Usage
from tests.models import services
from tests.models.chatting import QUESTION, TOOLS, llm, reply, stream, with_results
from tests.models.drawings import drawing
from tests.models.services import Ollama, error
from tests.providers import send


def test_deepseeks_default_exists_and_an_unknown_model_names_those_that_do(provider):
    provider.always = services.deepseek
    assert reply(llm(provider, provider="deepseek", model=None))
    retired = llm(provider, provider="deepseek", model="deepseek-chat")
    for call in (retired.probe, lambda: reply(retired)):
        with pytest.raises(Unavailable, match="It lists deepseek-flash, deepseek-v4-pro"):
            call()


def test_deepseek_gets_its_reasoning_back(provider):
    provider.always = services.deepseek
    thinking = {"thinking": {"type": "enabled"}}
    model = llm(provider, provider="deepseek", model=None, extra_body=thinking)
    chat = [*QUESTION, {"role": "assistant", "content": "Of what?"}, *QUESTION]
    calls = reply(model, chat, kind=ToolCall, tools=TOOLS)
    assert reply(model, with_results(calls, chat), tools=TOOLS) == "The documents say so [1]."
    assert provider.requests[-1].body["messages"][3]["reasoning_content"] == "Hm."


def test_gemini_gets_its_signature_back(provider):
    provider.always = services.gemini
    model = llm(provider, api_key="good")
    calls = reply(model, kind=ToolCall, tools=TOOLS)
    assert [call.arguments for call in calls] == ['{"query": "kettle"}', '{"query": "toaster"}']
    assert reply(model, with_results(calls), tools=TOOLS)


def test_geminis_bad_request_for_a_bad_key_blames_the_key(provider):
    provider.always = services.gemini
    with pytest.raises(Unavailable, match=r"refused the key.*Check llm\.api_key\.$") as caught:
        reply(llm(provider, api_key="wrong"))
    assert caught.value.certain


def test_azures_errors_teach_the_form_that_it_takes(provider):
    provider.always = services.azure
    llm(provider).probe()
    model = llm(provider)
    assert reply(model, kind=Usage, tools=TOOLS)
    provider.requests.clear()
    assert reply(model, tools=TOOLS)
    (request,) = provider.requests
    assert request.body["max_completion_tokens"] == model.settings.max_tokens


def ollama(provider, tools=True, **settings):
    provider.always = Ollama(tools)
    return llm(provider, **{"provider": "ollama", "model": "qwen3"} | settings)


def test_ollama_reads_a_long_prompt_whole_or_says_that_it_cannot(provider):
    prompt = [{"role": "system", "content": "Cite."}, {"role": "user", "content": "row " * 7839}]
    assert list(stream(ollama(provider), prompt)) == ["Two\u2028", "years.", Usage(7840, 3)]
    assert provider.always.read == prompt
    with pytest.raises(TooMuch, match=r"llm\.context_tokens"):
        reply(ollama(provider, context_tokens=4096), prompt)


def test_ollama_thinks_only_when_asked_to(provider):
    assert reply(ollama(provider)) == "Two\u2028years."
    with pytest.raises(TooLong):
        next(i for i in stream(ollama(provider, extra_body={"think": True})) if isinstance(i, str))


def test_ollama_gets_tools_pictures_and_options_in_its_own_form(provider):
    model = ollama(provider, base_url=provider.url[:-3], extra_body={"temperature": 0})
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,cGFnZQ=="}}
    chat = [{"role": "user", "content": [picture, {"type": "text", "text": "How long?"}]}]
    (call,) = reply(model, chat, kind=ToolCall, tools=TOOLS)
    assert (call.name, call.arguments) == ("search", '{"query": "kettle"}')
    assert reply(model, with_results([call], chat), tools=TOOLS)
    asked, _, result = provider.always.read
    assert asked == {"role": "user", "content": "How long?", "images": ["cGFnZQ=="]}
    assert result["tool_name"] == "search"
    options = {"num_ctx": 16_384, "num_predict": model.settings.max_tokens, "temperature": 0}
    assert provider.requests[-1].body["options"] == options
    assert model.context_size() == 16_384
    assert ollama(provider, context_tokens=100_000).context_size() == 40_960


def test_ollama_without_tools_or_without_the_model(provider):
    model = ollama(provider, tools=False)
    model.probe()
    with pytest.raises(NoTools):
        next(stream(model, tools=TOOLS))
    with pytest.raises(Unavailable, match="It lists qwen3:latest"):
        ollama(provider, model="qwen9").probe()


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "This model's maximum context length is 512 tokens.", code=400),
        error(500, "input is too large to process. increase the physical batch size", code=500),
        send({"message": "`inputs` must have less than 512 tokens. Given: 587"}, 422),
    ],
    ids=["vLLM", "llama.cpp", "TEI"],
)
def test_a_text_that_is_too_long_to_embed_is_split_and_averaged(provider, model, refusal):
    encoder = text_encoder(TextEmbedding(**model, passage_prefix="passage: "), 1)
    texts = ["a cat", "north " * 600 + "south " * 600, "a dog"]
    unlimited = encoder.encode(texts)
    provider.always = services.short_encoder(refusal)
    vectors = encoder.encode(texts)
    assert np.allclose(vectors, unlimited, atol=0.01)
    assert all(t.startswith("passage: ") for r in provider.requests for t in r.body["input"])
    assert encoder.encode_query(texts[1]) @ vectors[1] > 0.99


def test_splitting_ends_if_nothing_fits(provider, model):
    provider.always = error(400, "This model's maximum context length is 512 tokens.")
    with pytest.raises(TooMuch):
        text_encoder(TextEmbedding(**model), 1).encode(["word " * 600] * 32)
    assert len(provider.requests) < 32


def test_vllm_reads_a_pictures_vector_where_qwen_was_trained_to_put_it(provider):
    provider.always = services.vllm_visual
    encoder = get_visual_encoder(VisualEmbedding(provider="vllm", base_url=provider.url))
    vectors = encoder.encode_images([drawing("red"), drawing("blue")])
    red, blue = vectors @ encoder.encode_query("blue")
    assert blue > 0.9 > red


def test_dashscopes_insufficient_quota_passes_unless_the_free_one_is_spent(provider):
    encoder = text_encoder(TextEmbedding(provider="dashscope", base_url=provider.url), 1)
    provider.then(error(429, "Allocated quota exceeded.", code="insufficient_quota"))
    assert len(encoder.encode(["a"])) == 1
    provider.then(error(429, "Free allocated quota exceeded.", code="insufficient_quota"))
    with pytest.raises(Unavailable, match="spent") as caught:
        encoder.encode(["a"])
    assert caught.value.certain


@pytest.mark.parametrize("chosen", [{}, {"model": "gte-rerank-v2"}])
def test_each_of_dashscopes_rerankers_gets_its_own_form(provider, chosen):
    provider.always, url = services.dashscope_rerank, provider.url.replace("/v1", "/api/v1")
    ranker = reranker(Rerank(provider="dashscope", base_url=url, **chosen))
    assert list(ranker.score("red fox", ["a dog", "a red fox"])) == [0, 2]


def test_tei_reranks_many_texts_and_long_ones(provider):
    provider.always = services.tei
    ranker = reranker(Rerank(provider="api", model="any", base_url=provider.url))
    counts = [*range(40), 600]
    for _ in range(2):
        assert list(ranker.score("fox", ["fox " * count for count in counts])) == counts
    assert sum("documents" in request.body for request in provider.requests) == 1
