"""The body of BERT, RoBERTa and DistilBERT, and the graphs that are made of it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from eagle_rag.models.files import read_json

if TYPE_CHECKING:
    from eagle_rag.models.graphs.builder import Graph


@dataclass(frozen=True, slots=True)
class _Names:
    """What a family calls the parts of a layer."""

    layers: str
    queries_keys_values: tuple[str, str, str]
    attended: str
    first_norm: str
    widen: str
    narrow: str
    second_norm: str


_BERT = _Names(
    "encoder.layer",
    ("attention.self.query", "attention.self.key", "attention.self.value"),
    "attention.output.dense",
    "attention.output.LayerNorm",
    "intermediate.dense",
    "output.dense",
    "output.LayerNorm",
)
_DISTILBERT = _Names(
    "transformer.layer",
    ("attention.q_lin", "attention.k_lin", "attention.v_lin"),
    "attention.out_lin",
    "sa_layer_norm",
    "ffn.lin1",
    "ffn.lin2",
    "output_layer_norm",
)
_ROBERTA_HEAD = ("classifier.dense", "classifier.out_proj")
_FAMILIES = {"bert": _BERT, "roberta": _BERT, "xlm-roberta": _BERT, "distilbert": _DISTILBERT}


def fits(config: dict[str, Any]) -> bool:
    return (
        config.get("model_type") in _FAMILIES
        and config.get("hidden_act", config.get("activation")) in ("gelu", "gelu_new")
        and config.get("position_embedding_type", "absolute") == "absolute"
        and not config.get("is_decoder")
    )


def most_tokens(folder: Path) -> int:
    config, tokenizer = (
        read_json(folder / f"{name}.json") for name in ("config", "tokenizer_config")
    )
    positions = config["max_position_embeddings"] - _first_position(config)
    return int(min(positions, tokenizer.get("model_max_length") or positions))


def token_vectors(weights: Path, config: dict[str, Any]) -> bytes:
    graph, rows = body(weights, config)
    return graph.finish(rows)


def pair_score(weights: Path, config: dict[str, Any]) -> bytes:
    """The logit of a BERT or RoBERTa `ForSequenceClassification`."""
    is_bert = config["model_type"] == "bert"
    pooler, last = ("pooler.dense", "classifier") if is_bert else _ROBERTA_HEAD
    graph, row = body(weights, config, only_first_token=True)
    with graph.in_floats():
        pooled = graph.op("Tanh", graph.dense(row, pooler))
        return graph.finish(graph.dense(pooled, last))


def span_scores(weights: Path, config: dict[str, Any]) -> bytes:
    """For each token, the logits that an answer starts and that it ends there."""
    graph, rows = body(weights, config)
    with graph.in_floats():
        return graph.finish(graph.dense(rows, "qa_outputs"))


def body(
    weights: Path, config: dict[str, Any], only_first_token: bool = False
) -> tuple["Graph", str]:
    """A graph up to its last layer's rows, for a head to finish. It takes `input_ids`,
    `token_type_ids` and `position_ids` (from 0) of one text, which has no padding to mask."""
    names = _FAMILIES[config["model_type"]]
    # Importing onnx takes 0.6 s, and a graph that is cached needs none of it.
    from eagle_rag.models.graphs.builder import Graph

    graph = Graph(weights, config["model_type"].removeprefix("xlm-") + ".")
    layers = config.get("num_hidden_layers") or config["n_layers"]
    heads = config.get("num_attention_heads") or config["n_heads"]
    epsilon = config.get("layer_norm_eps", 1e-12)
    rows = graph.norm(_embeddings(graph, config), "embeddings.LayerNorm", epsilon)
    for number in range(layers):
        layer, context = f"{names.layers}.{number}.", rows
        if only_first_token and number == layers - 1:
            rows = graph.token(rows, 0)
        query, key, value = (layer + name for name in names.queries_keys_values)
        projected = graph.dense(rows, query), graph.dense(context, key), graph.dense(context, value)
        attended = graph.dense(graph.attention(*projected, heads), layer + names.attended)
        rows = graph.norm(graph.op("Add", rows, attended), layer + names.first_norm, epsilon)
        fed = graph.feed_forward(rows, layer + names.widen, layer + names.narrow)
        rows = graph.norm(graph.op("Add", rows, fed), layer + names.second_norm, epsilon)
    return graph, rows


def _embeddings(graph: "Graph", config: dict[str, Any]) -> str:
    ids, types, positions = (
        graph.input(name, np.int64, [1, "tokens"])
        for name in ("input_ids", "token_type_ids", "position_ids")
    )
    table = graph.weight("embeddings.position_embeddings.weight")[_first_position(config) :]
    words = graph.lookup(ids, "embeddings.word_embeddings")
    rows = graph.op("Add", words, graph.op("Gather", table, positions))
    if config["model_type"] == "distilbert":
        return rows
    table = graph.weight("embeddings.token_type_embeddings.weight")
    # RoBERTa has one type, for both texts of a pair.
    return graph.op("Add", rows, graph.op("Gather", table, types) if len(table) > 1 else table)


def _first_position(config: dict[str, Any]) -> int:
    """RoBERTa counts on from its padding's number."""
    return config.get("pad_token_id", 1) + 1 if "roberta" in config["model_type"] else 0
