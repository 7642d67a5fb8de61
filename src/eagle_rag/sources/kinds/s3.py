"""A bucket, or a prefix in one: s3://BUCKET/PREFIX."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cached_property
from typing import Any, ClassVar

from obstore import exceptions
from obstore.store import S3Store

from eagle_rag.errors import BadRequest, Conflict
from eagle_rag.sources.kind import (
    NO_SECRETS,
    Context,
    Denied,
    Item,
    Missing,
    Passing,
    Source,
    parsed,
)
from eagle_rag.sources.web.tunnel import Tunnel

_AMBIENT = re.compile(r"AWS_(ACCESS_KEY_ID|WEB_IDENTITY_TOKEN_FILE|CONTAINER_CREDENTIALS_.*)")
_STATUS = re.compile(r"status code: (\d{3})")
_CODE = re.compile(r"<Code>(\w+)</Code>")


class Bucket(Source):
    parallel = 8
    options: ClassVar = {
        "endpoint": "The server, if it is not AWS",
        "region": "The bucket's region",
        "access_key_id": "Goes with the secret",
        "instance_role": "`true` to use this machine's role at AWS",
    }

    def __init__(self, address: str, context: Context) -> None:
        self._name, _, prefix = address.partition("://")[2].partition("/")
        if not re.fullmatch(r"[\w.-]+", self._name):
            raise BadRequest(NO_SECRETS if "@" in self._name else "Write it as s3://BUCKET/PREFIX.")
        self._prefix = prefix.strip("/")
        self._tunnel: Tunnel | None = None
        super().__init__(f"s3://{self._name}/{self._prefix}", context)

    def items(self) -> Iterator[Item]:
        start, is_empty = len(self._prefix) + bool(self._prefix), True
        with self._translated():
            for page in self._store.list(self._prefix or None, chunk_size=1000):
                is_empty = False
                for it in page:
                    moment = it["last_modified"].timestamp()
                    yield Item(it["path"][start:], it["e_tag"] or f"{moment}", it["size"], moment)
        if is_empty and self._prefix:  # S3 lists what is not there as empty
            raise Missing(f"There is nothing under {self.address}.")

    def open(self, item: Item) -> Iterator[bytes]:
        with self._translated(one_item=True):
            yield from map(bytes, self._store.get(f"{self._prefix}/{item.id}").stream(1 << 20))

    def close(self) -> None:
        if self._tunnel:
            self._tunnel.close()

    @cached_property
    def _store(self) -> S3Store:
        context, options = self.context, self.context.options
        config: Any = {}
        if region := options.get("region"):
            if not re.fullmatch(r"[\w-]+", region):
                raise BadRequest("Write the region as eu-west-1.")
            config["region"] = region
        if endpoint := options.get("endpoint"):
            if parsed(endpoint).scheme not in ("http", "https"):
                raise BadRequest("The endpoint must start with https:// or http://.")
            config["endpoint"] = config["aws_endpoint_url_s3"] = endpoint.rstrip("/")
        if bool(context.secret) != bool(key_id := options.get("access_key_id")):
            raise BadRequest(
                "A bucket needs both the option access_key_id and a secret, or neither."
            )
        if has_role := options.get("instance_role", "").lower() == "true":
            context.require_operator("this machine's role")
        is_ambient = has_role or (context.is_operator and any(map(_AMBIENT.match, os.environ)))
        config["skip_signature"] = not (key_id or is_ambient)
        keys: Any = {
            "access_key_id": key_id,
            "secret_access_key": context.secret,
            "expires_at": None,
        }
        silence = timedelta(seconds=context.settings.sources.timeout)
        client: Any = {"allow_http": True, "read_timeout": silence, "timeout": timedelta(hours=6)}
        if endpoint or not context.is_operator:  # otherwise it is AWS, or the operator's variables
            self._tunnel = Tunnel(context.settings)
            client["proxy_url"] = self._tunnel.url
        return S3Store(
            self._name,
            config=config,
            credential_provider=(lambda: keys) if key_id else None,
            client_options=client,
            retry_config={"max_retries": 2},
        )

    @contextmanager
    def _translated(self, one_item: bool = False) -> Iterator[None]:
        try:
            yield
        except (exceptions.BaseError, FileNotFoundError) as error:
            if self._tunnel:
                self._tunnel.raise_fault()
            text = str(error)
            status, code = (
                found[1] if (found := it.search(text)) else "" for it in (_STATUS, _CODE)
            )
            is_login = status in ("401", "403") or "Token" in code or "Signature" in code
            if code == "NoSuchBucket":
                raise Missing(f"There is no bucket {self._name}.") from None
            if one_item and code in ("NoSuchKey", "AccessDenied", "InvalidObjectState"):
                raise OSError(code) from None
            if is_login:
                raise Denied(f"{self.address} refused the login ({code or status}).") from None
            said = code or text.partition("\n")[0][:300]
            if "redirect without LOCATION" in text or code == "AuthorizationHeaderMalformed":
                raise Conflict(
                    "This bucket is in another region. Give the option region."
                ) from None
            if isinstance(error, exceptions.InvalidPathError) or (status < "408" and status):
                raise (OSError if one_item else Conflict)(said) from None
            raise Passing(said) from None
