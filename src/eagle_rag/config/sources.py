"""Settings for URLs, synced sources, the tiles of visual search, and the Knowhere parser."""

import ipaddress
import re
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator, model_validator

from eagle_rag.config.section import Section


class Urls(Section):
    allow_private: list[str] = Field(
        [],
        description="Private hosts that may be fetched: names (`wiki.corp`, `*.corp`), addresses "
        "and networks (`10.1.0.0/16`).",
    )
    timeout: float = Field(
        300, gt=0, description="Seconds for a whole download, with its redirects."
    )
    render: Literal["auto", "always", "never"] = Field(
        "auto", description="Which pages Chromium runs. `auto`: those with scripts and little text."
    )
    render_timeout: float = Field(
        20, gt=0, description="Seconds after which a page that still loads is taken as it stands."
    )
    chromium: str | None = Field(
        None, description="The browser's program. Unset: Chromium or Chrome, wherever it is found."
    )
    chromium_sandbox: bool = Field(
        True, description="Run pages in Chromium's sandbox, which root and some containers cannot."
    )

    @field_validator("allow_private", mode="before")
    @classmethod
    def _listed(cls, given: object) -> object:
        return given.split(",") if isinstance(given, str) else given

    @field_validator("allow_private")
    @classmethod
    def _hosts(cls, given: list[str]) -> list[str]:
        hosts = [host.strip().lower().rstrip(".") for host in given]
        for host in hosts:
            if not re.fullmatch(r"(\*\.)?[\w-]+(\.[\w-]+)*", host):
                try:
                    ipaddress.ip_network(host, strict=False)
                except ValueError:
                    reason = f"{host!r} is no host or network; leave out any scheme, port and path"
                    raise ValueError(reason) from None
        return hosts


class Sources(Section):
    patience: float = Field(
        30,
        ge=0,
        description="Seconds for which a sync tries again after a reset or a server error.",
    )
    longest_pause: float = Field(
        900, ge=0, description="The longest `Retry-After`, in seconds, that a sync sits out."
    )
    timeout: float = Field(
        60, gt=0, description="Seconds for which a source's server may be silent."
    )
    at_once: int = Field(4, gt=0, description="Sources that run by their schedules at one time.")


class PixelRag(Section):
    tile_width: int = Field(
        875, ge=320, le=4000, description="Pixels across the window in which a web page is drawn."
    )
    tile_height: int = Field(
        1024, ge=320, le=4000, description="Pixels down each tile of a web page."
    )


class Knowhere(Section):
    base_url: str | None = Field(
        None, description="The server, as `http://host:5005`. Unset: the built-in parser reads all."
    )
    api_key: SecretStr | None = Field(None, description="The server's key.")
    formats: list[
        Literal["pdf", "docx", "doc", "pptx", "xlsx", "xls", "png", "jpeg", "markdown", "text"]
    ] = Field(
        ["pdf", "docx", "pptx", "xlsx"],
        description="The formats that Knowhere reads. The built-in parser has the others.",
    )
    poll_interval: float = Field(5, gt=0, description="Seconds between looks at a remote job.")
    poll_timeout: float = Field(1800, gt=0, description="Seconds that a remote job may take.")
    max_retries: int = Field(2, ge=0, description="The SDK's own retries of each HTTP call.")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.base_url is None:
            if self.api_key:
                raise ValueError("set `base_url` too; no address is ever assumed")
            return self
        parts = urlsplit(self.base_url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
            raise ValueError("`base_url` must be like http://host:5005, with no password")
        key = self.api_key.get_secret_value() if self.api_key else ""
        if not re.fullmatch(r"[!-~]+", key):
            raise ValueError("`api_key` must be set, with no spaces")
        return self
