"""The tree of all settings."""

import os
from pathlib import Path
from typing import Any, Self

import platformdirs
from pydantic import Field, SecretStr, field_validator, model_validator

from eagle_rag.config.deployment import Celery, Database, Index, Storage, check_parts
from eagle_rag.config.models import Embedding, Llm, Reading, Rerank
from eagle_rag.config.parsing import Parsing
from eagle_rag.config.people import Limits, Retention, SignIn
from eagle_rag.config.section import Section
from eagle_rag.config.serving import Mcp, Server, Telemetry
from eagle_rag.config.sources import Knowhere, PixelRag, Sources, Urls

NAMESPACE = r"^[a-z][a-z0-9_]{0,39}$"


def default_home() -> Path:
    return platformdirs.user_data_path("eagle-rag", appauthor=False)


def _cores() -> int:
    usable = getattr(os, "sched_getaffinity", None)
    return len(usable(0)) if usable else os.cpu_count() or 1


class Plugins(Section):
    enabled: list[str] = Field([], description="The names of the installed plugins to load.")
    options: dict[str, dict[str, Any]] = Field({}, description="Options, by plugin namespace.")
    default_namespace: str = Field(
        "core", pattern=NAMESPACE, description="The namespace that calls use."
    )
    allow_namespace_override: bool = Field(
        False, description="Whether a call may name another `plugin_namespace`."
    )


class Search(Section):
    timeout: float = Field(
        10,
        gt=0,
        description="Seconds after which a search goes on without a slow retriever. "
        "Unset, the `ask` and `search` commands allow 60, as they also load the models.",
    )


class Settings(Section):
    home: Path = Field(default_factory=default_home, description="The folder that holds the data.")
    profile: str | None = Field(None, description="A named bundle of settings.")
    cores: int = Field(
        default_factory=lambda: min(_cores(), 8),
        gt=0,
        description="Jobs that run at once without Celery. Default: the cores, up to 8.",
    )
    secret_key: SecretStr | None = Field(
        None,
        min_length=32,
        description="Encrypts stored secrets. Unset, an embedded home makes a `secret.key`.",
    )
    database: Database = Database()
    storage: Storage = Storage()
    index: Index = Index()
    celery: Celery = Celery()
    parsing: Parsing = Parsing()
    urls: Urls = Urls()
    sources: Sources = Sources()
    knowhere: Knowhere = Knowhere()
    pixelrag: PixelRag = PixelRag()
    embedding: Embedding = Embedding()
    search: Search = Search()
    rerank: Rerank = Rerank()
    reader: Reading = Reading()
    llm: Llm = Llm()
    server: Server = Server()
    sign_in: SignIn = SignIn()
    limits: Limits = Limits()
    retention: Retention = Retention()
    mcp: Mcp = Mcp()
    telemetry: Telemetry = Telemetry()
    plugins: Plugins = Plugins()

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().absolute()

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        check_parts(self.database, self.storage, self.index, self.celery)
        return self
