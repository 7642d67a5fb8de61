"""Settings for the HTTP server, MCP and telemetry."""

from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr

from eagle_rag.config.section import Section


class Server(Section):
    host: str = Field(
        "127.0.0.1", description="The address that `serve` binds. Any but loopback needs keys."
    )
    port: int = Field(8000, ge=0, le=65535, description="The port that `serve` binds.")
    allowed_hosts: list[str] = Field(
        [],
        description="Host names under which a proxy offers the server. All callers need keys.",
    )
    admin_key: SecretStr | None = Field(
        None,
        min_length=24,
        description="An admin key of your own choice, for a container's first start.",
    )
    allowed_folders: list[Path] = Field(
        [], description="Folders on the server whose paths HTTP callers may name."
    )
    body_mb: int = Field(16, gt=0, description="The largest request in MB, but for a file upload.")
    longest_wait: float = Field(
        50,
        gt=0,
        description="Seconds for which an upload's `wait` may last. Proxies often allow 60.",
    )
    search_processes: int | None = Field(
        None,
        ge=0,
        description="Processes that share a crowd's searches. Unset: as many as `cores` and a "
        "quarter of the memory allow; none with plugins, or with another local model than the "
        "default encoder.",
    )
    heartbeat: float = Field(5, gt=0, description="Seconds between heartbeats on an idle stream.")


class Mcp(Section):
    tool_timeout: float = Field(30, gt=0, description="Seconds that a tool call may take.")
    circuit_fail_threshold: int = Field(
        5, gt=0, description="Failures in a row after which a tool rests."
    )
    circuit_reset: float = Field(30, gt=0, description="Seconds that a failing tool rests.")
    cache_ttl: float = Field(
        300, ge=0, description="Seconds that a search result is kept while nothing changes."
    )
    result_chars: int = Field(
        20_000, ge=2000, description="The most characters of documents in one tool result."
    )


class Telemetry(Section):
    enabled: bool = Field(True, description="Whether ingest, route and query events are written.")
    ai_log_file: Path = Field(
        Path("logs/events.jsonl"), description="The file of events, relative to the home."
    )
    op_log_file: Path = Field(
        Path("logs/eagle-rag.log"), description="The operations log, relative to the home."
    )
    level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = Field(
        "INFO", description="The least level in the operations log. DEBUG adds every request."
    )
    rotation_mb: float = Field(
        20, gt=0, description="The size in MB at which a log rotates. Five old files are kept."
    )
    tracing_enabled: bool = Field(False, description="Whether OpenTelemetry spans are exported.")
    otlp_endpoint: str = Field(
        "http://127.0.0.1:4318", description="The collector that takes spans, as OTLP over HTTP."
    )
