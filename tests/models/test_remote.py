import email.utils
import subprocess
import sys
import time
import traceback

import numpy as np
import pytest

from eagle_rag.config import load
from eagle_rag.config.models import Llm, Rerank, TextEmbedding, VisualEmbedding
from eagle_rag.errors import BadFile, BadSetting, Unavailable
from eagle_rag.models import get_visual_encoder, language_model, reranker, text_encoder
from tests.models.drawings import drawing
from tests.providers import Provider, drop, hang, refuse, send

KEY = "sk-very-secret"
CLIENTS = {
    "encoder": (
        lambda **s: text_encoder(TextEmbedding(provider="openai", **s), 1),
        "embedding.text",
    ),
    "visual_encoder": (
        lambda **s: get_visual_encoder(VisualEmbedding(provider="vllm", **s)),
        "embedding.visual",
    ),
    "reranker": (lambda **s: reranker(Rerank(provider="api", **s)), "rerank"),
    "llm": (lambda **s: language_model(Llm(provider="openai", **s)), "llm"),
}


@pytest.fixture
def provider():
    with Provider(key=KEY) as provider:
        yield provider


def client(provider, part="encoder", **settings):
    given = {"model": "scripted", "base_url": provider.url, "api_key": KEY} | settings
    return CLIENTS[part][0](**given)


@pytest.mark.parametrize("part", CLIENTS)
@pytest.mark.parametrize(
    ("reply", "certain", "setting"),
    [
        (refuse(401, KEY), True, "api_key"),
        (refuse(402), True, "api_key"),
        (refuse(429, "insufficient_quota"), True, "api_key"),
        (refuse(400, "Arrearage"), True, "api_key"),
        (send({"code": "InvalidApiKey", "message": KEY}), True, "api_key"),
        (refuse(404), True, "model"),
        (refuse(400), False, "model"),
        (send("<html>"), False, "base_url"),
        (send({}), False, "base_url"),
    ],
)
def test_a_refusal_names_the_setting_and_no_secret(provider, part, reply, certain, setting):
    model, provider.always = client(provider, part), reply
    with pytest.raises(Unavailable) as caught:
        model.probe()
    assert (caught.value.part, caught.value.certain) == (part, certain)
    assert f"{CLIENTS[part][1]}.{setting}" in caught.value.reason
    assert KEY not in "".join(traceback.format_exception(caught.value))
    provider.always = None
    model.probe()


@pytest.mark.parametrize("part", CLIENTS)
def test_a_server_that_hangs_or_is_gone(provider, part):
    provider.always = hang
    with pytest.raises(Unavailable, match="in time") as caught:
        client(provider, part, timeout=0.3).probe()
    assert not caught.value.certain
    provider.stop()
    with pytest.raises(Unavailable, match="cannot be reached"):
        client(provider, part).probe()


def test_passing_faults_are_retried_but_not_for_ever(provider):
    encoder = client(provider)
    provider.then(refuse(500), drop)
    assert encoder.encode(["a"]).shape == (1, 64)
    provider.always = refuse(503)
    with pytest.raises(Unavailable, match="503") as caught:
        encoder.encode(["a"])
    assert not caught.value.certain
    assert len(provider.requests) == 6


def test_a_short_retry_after_is_waited_out(provider):
    provider.then(refuse(429, retry_after=1))
    start = time.monotonic()
    client(provider).encode(["a"])
    assert time.monotonic() - start >= 1
    assert len(provider.requests) == 2


@pytest.mark.parametrize("as_date", [False, True])
def test_a_long_retry_after_fails_at_once_and_holds_back_later_calls(provider, as_date):
    wait = email.utils.formatdate(time.time() + 500, usegmt=True) if as_date else 500
    provider.then(refuse(429, retry_after=wait))
    encoder = client(provider)
    for _ in range(3):
        with pytest.raises(Unavailable, match="over its limit"):
            encoder.encode(["a"])
    assert len(provider.requests) == 1


def test_dashscope_gets_ten_texts_a_call_and_vectors_keep_their_order(provider):
    settings = TextEmbedding(
        provider="dashscope", base_url=provider.url, api_key=f" {KEY}\n", dimensions=512
    )
    encoder, texts = text_encoder(settings, 1), [f"note {n}" for n in range(23)]
    vectors = encoder.encode(texts)
    assert [len(request.body["input"]) for request in provider.requests] == [10, 10, 3]
    assert vectors.shape == (23, 512)
    assert np.allclose(vectors, [encoder.encode_query(text) for text in texts])
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1)


@pytest.mark.parametrize(
    "vectors", [[], [[1]], [[1], [1], [1]], [[1], [1, 2]], [[], []], [[0], [1]], [[None], [1]]]
)
def test_missing_or_unusable_vectors_are_an_outage(provider, vectors):
    provider.then(send({"data": [{"embedding": vector} for vector in vectors]}))
    with pytest.raises(Unavailable, match="protocol"):
        client(provider).encode(["a", "b"])


def test_prefixes_reach_the_server_and_the_address_is_no_part_of_identity(provider):
    encoder = client(provider, query_prefix="query: ", passage_prefix="passage: ")
    encoder.encode(["The 2 cats"])
    encoder.encode_query("a cat")
    assert [r.body["input"] for r in provider.requests] == [
        ["passage: The 2 cats"],
        ["query: a cat"],
    ]
    moved = client(provider, base_url="http://127.0.0.1/v2", api_key="new")
    assert moved.identity == client(provider).identity != encoder.identity


def test_a_local_server_is_not_reached_through_a_proxy(provider, monkeypatch):
    with Provider() as proxy:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        client(provider).probe()
    assert provider.requests and not proxy.requests


@pytest.mark.parametrize("part", CLIENTS)
@pytest.mark.parametrize("key", [KEY, None])
def test_the_sdks_own_variables_have_no_say(part, key, monkeypatch):
    with Provider() as ours, Provider() as other:
        for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"OPENAI_{name}", "stray")
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: stray\nAuthorization: Bearer stray")
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        model = client(ours, part, api_key=key)
        model.probe()
        if part == "llm":
            list(model.stream([], time.monotonic() + 60))
    assert ours.requests and not other.requests
    for request in ours.requests:
        assert "stray" not in str(request.headers)
        assert request.key == (key or "")


def test_the_sdk_is_not_loaded_before_a_call():
    code = (
        "import sys; from eagle_rag import EagleRAG\n"
        "EagleRAG(llm={'provider': 'deepseek'}, rerank={'provider': 'dashscope'}).runner\n"
        "print(*sys.modules)"  # the runner needs every part
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "eagle_rag.models.chat" in loaded and "openai" not in loaded


def test_a_redirect_is_not_followed(provider):
    with Provider() as other:
        provider.always = lambda call: call.send_json({}, 307, {"Location": other.url})
        with pytest.raises(Unavailable, match="base_url"):
            client(provider).probe()
    assert not other.requests


@pytest.mark.parametrize("name", ["api", "dashscope"])
def test_rerank_scores_come_in_the_order_of_the_texts(provider, name):
    ranker = reranker(Rerank(provider=name, model="m", base_url=provider.url, api_key=KEY))
    assert list(ranker.score("red fox", ["a red fox", "a dog", "a fox"])) == [2, 0, 1]
    assert len(ranker.score("red fox", [])) == 0


@pytest.mark.parametrize(("name", "calls"), [("dashscope", 2), ("vllm", 3)])
def test_remote_visual_encoders(provider, name, calls):
    settings = VisualEmbedding(provider=name, base_url=provider.url, api_key=KEY, batch_size=2)
    encoder = get_visual_encoder(settings)
    vectors = encoder.encode_images([drawing(colour) for colour in ("red", "green", "blue")])
    assert len(provider.requests) == calls
    assert (vectors @ encoder.encode_query("blue")).argmax() == 2
    with pytest.raises(BadFile, match="cannot be read"):
        encoder.encode_images([drawing("red")[:200]])


def test_the_llm_probe_is_free_until_a_call_shows_a_spent_quota(provider):
    llm = client(provider, "llm")
    llm.probe()
    assert [request.path for request in provider.requests] == ["/v1/models"]
    provider.then(refuse(402))
    with pytest.raises(Unavailable, match="quota"):
        list(llm.stream([], time.monotonic() + 60))
    llm.probe()
    llm.probe()
    assert [r.path for r in provider.requests[2:]] == ["/v1/chat/completions", "/v1/models"]


def test_nothing_optional_is_on_by_default():
    assert reranker(Rerank()) is language_model(Llm()) is None
    assert get_visual_encoder(VisualEmbedding()) is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"embedding": {"visual": {"provider": "clip"}}}, "'pixelrag', 'dashscope' or 'vllm'"),
        ({"embedding": {"visual": {"provider": "vllm"}}}, "needs `base_url`"),
        ({"embedding": {"text": {"base_url": "http://host/v1"}}}, "runs on this machine"),
        ({"llm": {"provider": "ollama"}}, "needs `model`"),
        ({"llm": {"model": "qwen3"}}, "set `provider`"),
        ({"llm": {"provider": "qwen", "base_url": "localhost:8000"}}, "http://"),
        ({"llm": {"provider": "qwen", "base_url": "http://host:port"}}, "base_url"),
        ({"llm": {"provider": "qwen", "base_url": f"http://me:{KEY}@host"}}, "no password"),
        ({"llm": {"provider": "qwen", "api_key": f"“{KEY}”"}}, "paste it again"),
    ],
)
def test_settings_that_cannot_work_fail_at_start(tmp_path, settings, message):
    with pytest.raises(BadSetting, match=message) as caught:
        load(home=tmp_path, **settings)
    assert KEY not in str(caught.value)
