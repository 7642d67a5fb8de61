"""Settings that choose where data lives and what runs the jobs."""

from pydantic import Field, SecretStr

from eagle_rag.config.section import Section


class Database(Section):
    url: SecretStr | None = Field(None, description="`postgresql://…`. Unset: SQLite in the home.")


class Storage(Section):
    url: str | None = Field(None, description="`s3://bucket/prefix`, or a folder. Unset: the home.")


class Index(Section):
    url: str | None = Field(None, description="Milvus, as `http://host:19530`. Unset: the home.")


class Celery(Section):
    broker_url: SecretStr | None = Field(
        None, description="`redis://…`. Unset: jobs run in the calling process."
    )
    max_retries: int = Field(3, ge=0, description="Retries before a job becomes a dead letter.")
    retry_backoff: float = Field(
        60, ge=0, description="Seconds before the first retry; each later wait is twice as long."
    )
    lease: float = Field(
        15, gt=0, description="Seconds without a heartbeat after which a job is taken back."
    )
    sweep_interval: float = Field(
        3, gt=0, description="Seconds between looks for expired leases and ended outages."
    )
    time_limit: float = Field(3600, gt=0, description="Seconds that one slice of a job may take.")
