"""Settings that choose where data lives and what runs the jobs."""

import os
import re
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator, model_validator

from eagle_rag.config.section import Section


class Database(Section):
    url: SecretStr | None = Field(None, description="`postgresql://…`. Unset: SQLite in the home.")
    timeout: float = Field(
        60, gt=0, description="Seconds that PostgreSQL may take to answer one statement."
    )


class Storage(Section):
    url: str | None = Field(None, description="`s3://bucket/prefix`, or a folder. Unset: the home.")
    endpoint: str | None = Field(
        None, description="The S3 server, as `http://host:9000`. Unset: AWS_ENDPOINT_URL, or AWS."
    )
    region: str | None = Field(None, description="Unset: AWS_REGION, or `us-east-1`.")
    credentials: Literal["keys", "role"] = Field(
        "keys", description="`role` asks AWS for the role of this machine, task or pod."
    )
    access_key_id: SecretStr | None = Field(None, description="Unset: AWS_ACCESS_KEY_ID.")
    secret_access_key: SecretStr | None = Field(None, description="Unset: AWS_SECRET_ACCESS_KEY.")
    timeout: float = Field(10, gt=0, description="Seconds that the S3 server may stay silent.")

    @property
    def on_s3(self) -> bool:
        return self.url is not None and self.url.startswith("s3://")

    @field_validator("url")
    @classmethod
    def _bucket_or_folder(cls, url: str | None) -> str | None:
        if url and "://" in url and not re.fullmatch(r"s3://[\w.-]+(/[^?#]*)?", url):
            raise ValueError("write s3://bucket/prefix or a folder; a server goes in `endpoint`")
        return url

    @field_validator("endpoint")
    @classmethod
    def _server(cls, url: str | None) -> str | None:
        return url and _address(url, "http://host:9000", "`access_key_id` and `secret_access_key`")

    @model_validator(mode="after")
    def _has_keys(self) -> Self:
        # With no keys, the client would go and ask the cloud's metadata service.
        given = [bool(self.access_key_id), bool(self.secret_access_key)]
        usual = all(map(os.environ.get, ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")))
        if self.credentials == "role" and any(given):
            raise ValueError("give either keys or `credentials: role`, not both")
        if self.on_s3 and self.credentials == "keys" and not (all(given) if any(given) else usual):
            raise ValueError(
                "S3 needs `access_key_id` and `secret_access_key`, or `credentials: role` on AWS"
            )
        return self


class Index(Section):
    url: str | None = Field(
        None,
        description="Milvus, as `http://host:19530`. A path, as in `…/staging`, replaces `eagle` "
        "in the names of its databases. Unset: the home.",
    )
    token: SecretStr | None = Field(None, description="Milvus's `user:password`, or an API key.")
    timeout: float = Field(20, gt=0, description="Seconds that Milvus may take to answer a call.")

    def database_of(self, namespace: str) -> str:
        """The name of a namespace's Milvus database."""
        return f"{urlsplit(self.url or '').path.strip('/') or 'eagle'}_{namespace}"

    @field_validator("url")
    @classmethod
    def _server(cls, url: str | None) -> str | None:
        if url and not re.fullmatch(r"/?([A-Za-z_]\w*/?)?", urlsplit(url).path, re.ASCII):
            raise ValueError("it must look like http://host:19530 or http://host:19530/name")
        return url and _address(url, "http://host:19530", "`token`")


class Queue(Section):
    concurrency: int = Field(gt=0, description="Processes that `eagle-rag worker` gives the queue.")


class Queues(Section):
    router_queue: Queue = Queue(concurrency=4)
    knowhere_queue: Queue = Queue(concurrency=8)
    pixelrag_queue: Queue = Queue(concurrency=1)


class Celery(Section):
    broker_url: SecretStr | None = Field(
        None, description="`redis://…`. Unset: jobs run in the calling process."
    )
    queues: Queues = Queues()
    max_retries: int = Field(3, ge=0, description="Retries before a job becomes a dead letter.")
    retry_backoff: float = Field(
        60, ge=0, description="Seconds before the first retry; it doubles, up to 8 times this."
    )
    lease: float = Field(
        15, gt=0, description="Seconds without a heartbeat after which a job is taken back."
    )
    sweep_interval: float = Field(
        3, gt=0, description="Seconds between looks for expired leases and ended outages."
    )
    time_limit: float = Field(3600, gt=0, description="Seconds that one slice of a job may take.")
    history_days: float = Field(
        30,
        gt=0,
        description="Days to keep notifications, queue samples and the jobs of deleted documents.",
    )

    @model_validator(mode="before")
    @classmethod
    def _not_celerys_own(cls, given: Any) -> Any:
        instead = {
            "result_backend": "results are kept in the database's job table",
            "task_routes": "each step has a fixed queue; choose a worker's with -Q",
        }
        for name in instead.keys() & (given if isinstance(given, dict) else ()):
            raise ValueError(f"remove `{name}`: {instead[name]}")
        return given

    @field_validator("broker_url")
    @classmethod
    def _redis(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not re.match(r"rediss?://[^/]+(/\d*)?(\?|$)", url.get_secret_value()):
            raise ValueError("it must look like redis://host:6379/0, or rediss://… for TLS")
        return url


def check_parts(database: Database, storage: Storage, index: Index, celery: Celery) -> None:
    """Refuse a combination in which workers could not share what they write."""
    if celery.broker_url:
        shared = {"database.url": database.url, "index.url": index.url, "storage.url": storage.url}
        if lacking := [name for name, value in shared.items() if not value]:
            raise ValueError(
                f"celery.broker_url also needs {' and '.join(lacking)}, as workers cannot share "
                "one machine's home"
            )


def _address(url: str, example: str, secret_goes_in: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError(f"it must look like {example}")
    if parts.username or parts.password or parts.query:
        raise ValueError(f"it must hold no password or query; use {secret_goes_in}")
    return url.rstrip("/")
