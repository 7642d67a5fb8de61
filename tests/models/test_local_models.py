"""The profiles' models and SigLIP, where torch is not installed."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import constants

from eagle_rag import EagleRAG
from eagle_rag.config import Settings, load
from eagle_rag.config.models import Rerank, VisualEmbedding
from eagle_rag.errors import Unavailable
from eagle_rag.models import get_visual_encoder, pull, reranker, text_encoder
from tests.models.drawings import drawing

QUESTION = "How many people live in Berlin?"
TEXTS = ["Berlin has many museums.", "Berlin has 3.7 million inhabitants.", "Cats. " * 900]


@pytest.fixture(autouse=True)
def no_torch(monkeypatch):
    for name in ("torch", "transformers", "sentence_transformers"):
        monkeypatch.setitem(sys.modules, name, None)


@pytest.fixture
def graphs(tmp_path, monkeypatch):
    """An empty cache of graphs."""
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    return tmp_path / "assets"


def scores(**settings):
    return reranker(Rerank(provider="cross-encoder", **settings)).score(QUESTION, TEXTS)


def test_a_multilingual_encoder_crosses_languages_and_reads_past_its_window():
    encoder = text_encoder(load(profile="multilingual").embedding.text, 1)
    encoder.probe()
    start = "The committee met and adjourned. " * 20
    texts = ["保修期为两年。", start, start + "火山喷出炽热的熔岩。" * 15, "", "Le chat dort."]
    vectors = encoder.encode(texts)
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1)
    assert (vectors @ encoder.encode_query("How long is the warranty?")).argmax() == 0
    assert (vectors @ encoder.encode_query("a sleeping cat")).argmax() == 4
    assert (vectors[2] - vectors[1]) @ encoder.encode_query("volcano") > 0.2
    assert encoder.familiarity("中国的首都 Столица 서울 とうきょう") == 1


def test_a_cross_encoder_from_a_pulled_folder(graphs, tmp_path):
    settings = Rerank(provider="cross-encoder", folder=tmp_path)
    assert settings.model in dict(pull(Settings(rerank=settings), tmp_path))
    model = reranker(settings)
    assert model.score(QUESTION, TEXTS).argmax() == 1
    assert np.isfinite(model.score("long " * 900, ["", "\ud800", *TEXTS])).all()
    assert not model.score("柏林有多少人？", ["柏林有很多博物馆。", "猫。"]).any()


def test_a_graph_is_kept_and_built_again_if_it_is_damaged_or_cannot_be_kept(graphs):
    first = scores()
    (kept,) = graphs.rglob("*.onnx")
    written = kept.stat().st_mtime_ns
    assert np.array_equal(scores(), first) and kept.stat().st_mtime_ns == written

    kept.write_bytes(kept.read_bytes()[:5000])
    assert np.array_equal(scores(), first) and kept.stat().st_size > 5000

    shutil.rmtree(graphs)
    graphs.write_text("no folder can be made here")
    assert np.array_equal(scores(), first)


def test_a_model_that_changes_loses_its_graph_and_one_of_another_kind_names_the_extra(
    graphs, tmp_path
):
    settings = Settings(rerank=Rerank(provider="cross-encoder"), reader={"enabled": False})
    own = shutil.copytree(dict(pull(settings, None))[settings.rerank.model], tmp_path / "own")
    config = json.loads((own / "config.json").read_bytes())
    first = scores(model=str(own))

    (own / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 2}))
    assert not np.array_equal(scores(model=str(own)), first)
    assert len(list(graphs.rglob("*.onnx"))) == 1

    (own / "model.safetensors").write_bytes(b"half a download")
    with pytest.raises(Unavailable, match="cannot be loaded"):
        scores(model=str(own))

    (own / "config.json").write_text(json.dumps(config | {"model_type": "deberta-v2"}))
    with pytest.raises(Unavailable, match=r"eagle-rag\[torch\]") as caught:
        reranker(Rerank(provider="cross-encoder", model=str(own))).probe()
    assert caught.value.certain


def test_the_quality_profile_puts_the_answer_before_what_is_only_on_its_subject():
    with EagleRAG(profile="quality") as rag:
        rag.ingest(Path(__file__).parents[2] / "examples" / "documents")
        answer = rag.ask("When is it too windy to use the crane?")
    assert "25 knots" in answer.citations[0].quote
    assert not answer.degraded


def test_siglip_finds_a_picture_from_its_description():
    encoder = get_visual_encoder(VisualEmbedding(provider="pixelrag", batch_size=2))
    pictures = {
        "a red circle": drawing("red", "ellipse"),
        "a red square": drawing("red"),
        "a blue circle": drawing("blue", "ellipse"),
    }
    vectors = encoder.encode_images(list(pictures.values()))
    assert [(vectors @ encoder.encode_query(words)).argmax() for words in pictures] == [0, 1, 2]
    for words in ("long " * 500, "?", "\ud800"):
        assert np.linalg.norm(encoder.encode_query(words)) == pytest.approx(1)
