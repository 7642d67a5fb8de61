"""Settings for encoders, rerankers and language models."""

from pathlib import Path
from typing import Any, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator, model_validator

from eagle_rag.config.section import Section

_MINILM = "Xenova/all-MiniLM-L6-v2"
_SMALL_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
_OPENAI = "https://api.openai.com/v1"
_DASHSCOPE = "https://dashscope.aliyuncs.com"


class Served(Section):
    """A model that a server may run. A provider, or a known model, fills in what is left unset."""

    presets: ClassVar[dict[str, dict[str, Any]]] = {}
    local: ClassVar[tuple[str, ...]] = ()

    provider: str | None = None
    model: str = Field("", description="The model's name. Most providers have a default.")
    base_url: str = Field("", description="The server's address. Most providers have a default.")
    api_key: SecretStr | None = Field(None, description="The server's key, if it needs one.")
    timeout: float = Field(60, gt=0, description="Seconds for a whole call, with its retries.")

    @model_validator(mode="before")
    @classmethod
    def _fill(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        provider = str(given.get("provider", cls.model_fields["provider"].default))
        given = cls.presets.get(provider, {}) | given
        return cls.presets.get(f"{provider}:{given.get('model')}", {}) | given

    @field_validator("base_url")
    @classmethod
    def _plain_address(cls, url: str) -> str:
        parts = urlsplit(url)
        if url and (parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0):
            raise ValueError("it must start with http:// or https://, and name a host")
        if parts.username or parts.password or parts.query:
            raise ValueError("it must hold no password or query; a key goes in `api_key`")
        return url.rstrip("/")

    @field_validator("api_key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        text = key.get_secret_value().strip() if key else ""
        if not (text.isascii() and text.isprintable()):
            raise ValueError("it holds a character that no key has; paste it again")
        return SecretStr(text) if text else None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.provider is None:
            if self.model or self.base_url:
                raise ValueError("set `provider` too")
        elif not self.model and self.provider != "pixelrag":
            raise ValueError(f"provider {self.provider} needs `model`")
        elif self.provider not in self.local and not self.base_url:
            raise ValueError(f"provider {self.provider} needs `base_url`")
        elif self.provider in self.local and self.base_url:
            raise ValueError(f"provider {self.provider} runs on this machine; it has no `base_url`")
        return self


class Runnable(Served):
    """A model that may also run on this machine."""

    revision: str = Field("main", description="A local model's branch, tag or commit on the hub.")
    folder: Path | None = Field(
        None, description="A folder made by `models pull --to`, to use instead of the hub."
    )
    device: str | None = Field(
        None,
        description="`cpu`, `cuda` or `mps`, for a local model. Unset: CUDA if present. A model "
        "with safetensors weights needs the `torch` extra for a GPU.",
    )


class TextEmbedding(Runnable):
    local = ("onnx", "sentence-transformers")
    presets: ClassVar = {
        "onnx": {"model": _MINILM},
        f"onnx:{_MINILM}": {
            "revision": "751bff37182d3f1213fa05d7196b954e230abad9",
            "file": "onnx/model_quantized.onnx",
            "lean": True,
        },
        "openai": {"model": "text-embedding-3-small", "base_url": _OPENAI},
        "dashscope": {
            "model": "text-embedding-v4",
            "base_url": f"{_DASHSCOPE}/compatible-mode/v1",
            "batch_size": 10,
        },
    }

    provider: Literal["onnx", "sentence-transformers", "openai", "dashscope"] = Field(
        "onnx", description="What encodes text. `openai` is any server with that protocol."
    )
    file: str = Field("onnx/model.onnx", description="The graph within an ONNX model.")
    pooling: Literal["mean", "cls", "last"] | None = Field(
        None, description="How an ONNX model's tokens become a vector. Unset: its own, or `mean`."
    )
    window: int = Field(
        256, ge=16, description="Tokens that an ONNX model reads at once. Longer text takes turns."
    )
    lean: bool = Field(
        False,
        description="Leave out markup, bare figures, English stop words, repeated words and, for "
        "ONNX, scripts that the model lacks. On for the default model.",
    )
    query_prefix: str = Field("", description="Put before each query, as `query: ` for E5.")
    passage_prefix: str = Field("", description="Put before each passage, as `passage: ` for E5.")
    dimensions: int | None = Field(
        None, gt=0, description="Shorter vectors, from a model that was trained to allow them."
    )
    batch_size: int = Field(32, gt=0, description="The most texts in one call to the provider.")


class VisualEmbedding(Runnable):
    local = ("pixelrag",)
    presets: ClassVar = {
        "dashscope": {"model": "qwen3-vl-embedding", "base_url": f"{_DASHSCOPE}/api/v1"},
        "vllm": {"model": "Qwen/Qwen3-VL-Embedding-2B"},
    }

    provider: Literal["pixelrag", "dashscope", "vllm"] | None = Field(
        None, description="What encodes page images; `pixelrag` is local. Unset: no visual search."
    )
    dimensions: int | None = Field(
        None, gt=0, description="Shorter vectors, from a model that was trained to allow them."
    )
    batch_size: int = Field(1, gt=0, description="The most images in one call. vLLM takes one.")


class Embedding(Section):
    text: TextEmbedding = TextEmbedding()
    visual: VisualEmbedding = VisualEmbedding()


class Reading(Section):
    enabled: bool = Field(
        True,
        description="Whether small models judge answers. Without, only certain ones are given.",
    )
    folder: Path | None = Field(
        None,
        description="A folder made by `models pull --to`, to use instead of the hub. "
        "Unset: that of any other model.",
    )
    wait: float = Field(
        60,
        ge=0,
        description="Seconds from the start of its download for which questions wait. "
        "Unset, the `ask` command waits to the end.",
    )


class Rerank(Runnable):
    local = ("cross-encoder",)
    presets: ClassVar = {
        "cross-encoder": {"model": _SMALL_RERANKER},
        f"cross-encoder:{_SMALL_RERANKER}": {"candidates": 10, "weight": 0.5},
        "dashscope": {"model": "qwen3-rerank", "base_url": f"{_DASHSCOPE}/api/v1"},
    }

    provider: Literal["cross-encoder", "api", "dashscope"] | None = Field(
        None,
        description="What reorders the best hits. `api` is any server with `/rerank`, "
        "such as Cohere, Jina, TEI or vLLM. Unset: nothing does.",
    )
    candidates: int = Field(
        20,
        gt=0,
        le=500,
        description="How many of the best hits it reads; 10 for the local default.",
    )
    weight: float = Field(
        1,
        gt=0,
        le=1,
        description="Its share in their order, beside the first score; 0.5 for the local default.",
    )
    timeout: float = Field(10, gt=0, description="Seconds for a whole call, with its retries.")


class Llm(Served):
    presets: ClassVar = {
        "openai": {"base_url": _OPENAI},
        "deepseek": {
            "model": "deepseek-flash",
            "base_url": "https://api.deepseek.com",
            "unmarked_reasoning": False,
        },
        "qwen": {
            "model": "qwen-plus",
            "base_url": f"{_DASHSCOPE}/compatible-mode/v1",
            "unmarked_reasoning": False,
        },
        "ollama": {
            "base_url": "http://127.0.0.1:11434",
            "context_tokens": 16_384,
            "context_chars": 24_000,
        },
    }

    provider: Literal["openai", "deepseek", "qwen", "ollama"] | None = Field(
        None,
        description="What writes answers. `openai` is any server with that protocol. "
        "Unset: answers are quotes.",
    )
    timeout: float = Field(
        120, gt=0, description="Seconds for a whole answer, after which quotes replace it."
    )
    max_tokens: int = Field(1024, gt=0, description="The longest reply.")
    steps: int = Field(
        6, ge=1, description="The most calls for an answer, apart from `parts`. 1 offers no tools."
    )
    parts: int = Field(8, ge=1, description="The most calls in which a summary reads a document.")
    context_chars: int = Field(
        48_000,
        ge=500,
        description="The most characters of passages in one prompt; 24,000 for Ollama. With tools, "
        "the first prompt takes a quarter.",
    )
    images: int = Field(
        0,
        ge=0,
        description="Page images sent with the passages, and as many more on request. "
        "Raise it for a vision model.",
    )
    extra_body: dict[str, Any] = Field(
        {}, description="More fields for each request, such as `temperature`."
    )
    context_tokens: int | None = Field(
        None, ge=512, description="The context that Ollama loads the model with; 16,384 if unset."
    )
    unmarked_reasoning: bool | None = Field(
        None,
        description="Whether replies start with reasoning that only `</think>` marks. Unset: the "
        "first reply shows it, and may not stream.",
    )

    @property
    def at_openai(self) -> bool:
        return self.base_url == _OPENAI
