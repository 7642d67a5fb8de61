"""Our graphs against torch, which runs a model when a device other than `cpu` is named."""

import sys
from pathlib import Path

import numpy as np
import pytest

from eagle_rag import EagleRAG
from eagle_rag.config import Settings
from eagle_rag.config.models import Rerank, TextEmbedding, VisualEmbedding
from eagle_rag.models import get_visual_encoder, pull, reranker, text_encoder
from tests.extras import needs
from tests.models.drawings import drawing

pytestmark = needs("sentence_transformers")
ON_TORCH = "cpu:0"
TEXTS = ["Berlin has 3.7 million inhabitants.", "保修期为两年。", "Le chat dort, n'est-ce pas ?"]


def encoder_of(folder, **settings):
    chosen = TextEmbedding(provider="sentence-transformers", model=str(folder), **settings)
    return text_encoder(chosen, 1)


def least_cosine(ours, theirs):
    return (np.asarray(ours) * theirs).sum(axis=-1).min()


def small_model(folder, family, pooling="mean", prompts=None):
    """A family's real layers, with random weights and the default encoder's tokenizer."""
    import torch
    import transformers
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

    ((_, default),) = pull(Settings(reader={"enabled": False}), None)
    words = str(default / "tokenizer.json")
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=words, pad_token="[PAD]")
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
    config = transformers.AutoConfig.for_model(family, initializer_range=0.1, **sizes)
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(folder / "body")
    tokenizer.save_pretrained(folder / "body")
    modules = [Transformer(str(folder / "body"), max_seq_length=64), Pooling(64, pooling)]
    SentenceTransformer(modules=modules, prompts=prompts).save(
        str(folder / "model"), create_model_card=False
    )
    return folder / "model"


def test_a_base_that_torch_embedded_answers_without_it(inbox, monkeypatch):
    monkeypatch.setenv("EAGLE_RAG_SEARCH__TIMEOUT", "200")
    for number, text in enumerate(TEXTS):
        (inbox / f"{number}.txt").write_text(text, encoding="utf-8")
    with monkeypatch.context() as patch:
        patch.setenv("EAGLE_RAG_EMBEDDING__TEXT__DEVICE", ON_TORCH)
        with EagleRAG(profile="multilingual") as rag:
            rag.ingest(inbox)
            before = rag.search("How long is the warranty?").hits

    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with EagleRAG() as rag:  # the base keeps its model
        after = rag.search("How long is the warranty?")
    assert (after.degraded, after.hits[0].name) == ([], "1.txt")
    cosines = {hit.name: hit.similarity for hit in before}
    assert {hit.name: hit.similarity for hit in after.hits} == pytest.approx(cosines, abs=0.02)


def test_vector_spaces_keep_the_names_that_version_0_1_gave_them():
    model = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    assert encoder_of(model).identity == f"{model}@9b3c25d8"
    visual = get_visual_encoder(VisualEmbedding(provider="pixelrag", device="cpu"))
    assert visual.identity == "google/siglip-base-patch16-224@9b3c25d8"


@pytest.mark.parametrize(
    ("family", "pooling", "prompts"),
    [
        ("bert", "cls", {"query": "find: ", "document": "text: "}),
        ("roberta", "mean", None),
        ("distilbert", "mean", None),
    ],
)
def test_each_family_encodes_as_in_torch(family, pooling, prompts, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "assets"))
    folder = small_model(tmp_path, family, pooling, prompts)

    def vectors(**settings):
        encoder = encoder_of(folder, dimensions=48, **settings)
        return [*encoder.encode(TEXTS), encoder.encode_query(TEXTS[0])]

    theirs = vectors(device=ON_TORCH)
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    assert least_cosine(vectors(), theirs) > 0.999


def test_a_model_that_no_graph_fits_goes_through_torch(tmp_path):
    folder = small_model(tmp_path, "bert", "max")
    texts = [*TEXTS, "Longer than its window. " * 30]
    theirs = encoder_of(folder, device=ON_TORCH).encode(texts)
    assert np.allclose(encoder_of(folder).encode(texts), theirs, atol=1e-5)


def test_the_cross_encoder_scores_as_in_torch():
    texts = [*TEXTS, "Berlin has many museums. " * 200]
    ours, theirs = (
        reranker(Rerank(provider="cross-encoder", device=device)).score("Berlin's size", texts)
        for device in ("cpu", ON_TORCH)
    )
    assert ours == pytest.approx(theirs, abs=0.3)


def test_siglip_encodes_as_in_torch_where_a_query_that_names_a_picture_stays_text(tmp_path):
    (path := tmp_path / "secret.png").write_bytes(drawing("red"))
    pictures = [
        path.read_bytes(),
        (Path(__file__).parents[2] / "docs/images/console.png").read_bytes(),
    ]
    queries = ["A red square", "Is A/B <b>testing</b> at 3.5%?", str(path)]

    def vectors(device):
        encoder = get_visual_encoder(VisualEmbedding(provider="pixelrag", device=device))
        return [*encoder.encode_images(pictures), *map(encoder.encode_query, queries)]

    assert least_cosine(vectors("cpu"), vectors(ON_TORCH)) > 0.98
