"""Settings for the HTTP server, MCP and telemetry."""

from pydantic import Field

from eagle_rag.config.section import Section


class Server(Section):
    host: str = Field("127.0.0.1", description="The address that `serve` binds.")
    port: int = Field(8000, ge=0, le=65535, description="The port that `serve` binds.")


class Mcp(Section):
    pass


class Telemetry(Section):
    pass
