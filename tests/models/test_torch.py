import sys
from pathlib import Path

import numpy as np
import pytest

from eagle_rag import EagleRAG
from eagle_rag.config import Settings
from eagle_rag.config.models import Rerank, TextEmbedding, VisualEmbedding
from eagle_rag.errors import Unavailable
from eagle_rag.models import get_visual_encoder, pull, reranker, text_encoder
from tests.extras import needs
from tests.models.drawings import drawing

with_torch = needs("sentence_transformers")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(Unavailable, match=r"eagle-rag\[torch\]") as caught:
        reranker(Rerank(provider="cross-encoder")).probe()
    assert caught.value.certain


@with_torch
def test_a_multilingual_encoder_crosses_languages_and_reads_past_its_window():
    model = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    encoder = text_encoder(TextEmbedding(provider="sentence-transformers", model=model), 1)
    encoder.probe()
    start = "The committee met and adjourned. " * 20
    texts = ["保修期为两年。", start, start + "火山喷出炽热的熔岩。" * 15, "", "Le chat dort."]
    vectors = encoder.encode(texts)
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1)
    assert (vectors @ encoder.encode_query("How long is the warranty?")).argmax() == 0
    assert (vectors @ encoder.encode_query("a sleeping cat")).argmax() == 4
    assert (vectors[2] - vectors[1]) @ encoder.encode_query("volcano") > 0.2
    assert encoder.familiarity("中国的首都 Столица 서울 とうきょう") == 1


@with_torch
def test_a_cross_encoder_from_a_pulled_folder(tmp_path):
    settings = Rerank(provider="cross-encoder", folder=tmp_path)
    assert settings.model in dict(pull(Settings(rerank=settings), tmp_path))
    texts = ["Berlin has many museums.", "Berlin has 3.7 million inhabitants.", "Cats. " * 900]
    assert reranker(settings).score("How many people live in Berlin?", texts).argmax() == 1
    assert not reranker(settings).score("柏林有多少人？", ["柏林有很多博物馆。", "猫。"]).any()


@with_torch
def test_the_quality_profile_puts_the_answer_before_what_is_only_on_its_subject(home):
    with EagleRAG(profile="quality") as rag:
        rag.ingest(Path(__file__).parents[2] / "examples" / "documents")
        answer = rag.ask("When is it too windy to use the crane?")
    assert "25 knots" in answer.citations[0].quote
    assert not answer.degraded


@with_torch
def test_siglip_finds_a_picture_from_its_description():
    encoder = get_visual_encoder(VisualEmbedding(provider="pixelrag", device="cpu", batch_size=2))
    assert encoder.identity.startswith("google/siglip-base-patch16-224")
    pictures = {
        "a red circle": drawing("red", "ellipse"),
        "a red square": drawing("red"),
        "a blue circle": drawing("blue", "ellipse"),
    }
    vectors = encoder.encode_images(list(pictures.values()))
    assert [(vectors @ encoder.encode_query(words)).argmax() for words in pictures] == [0, 1, 2]


@with_torch
def test_a_query_that_names_a_picture_stays_text(tmp_path):
    encoder = get_visual_encoder(VisualEmbedding(provider="pixelrag", device="cpu"))
    (path := tmp_path / "secret.png").write_bytes(drawing("red"))
    assert encoder.encode_images([path.read_bytes()])[0] @ encoder.encode_query(str(path)) < 0.5
    assert np.linalg.norm(encoder.encode_query("long " * 500)) == pytest.approx(1)
